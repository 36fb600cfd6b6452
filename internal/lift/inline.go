package lift

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	"github.com/zrelink/zrelink/internal/elfext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A function with no frame and no calls means the same in place of its call, register
// for register. So nothing has to be renamed, no stack gets deeper, and its caller's
// summary stands. Compilers inline the rest where it pays, and two merged frames would
// be in use during every other call that the caller makes.

// Inlined is a call whose callee's code has taken its place.
type Inlined struct {
	// Origin is the input offset of the call, which the callee's instructions have too.
	Origin uint32
	Callee *Unit
	// Moved says that this was the only call, so that the callee's own copy can go.
	Moved bool
}

// debuggerHooks are empty functions that are called so that a debugger can stop there.
var debuggerHooks = []string{"_dl_debug_state", "_Unwind_DebugHook", "__jit_debug_register_code", "__nptl_create_event", "__nptl_death_event"}

type inliner struct {
	mayMove func(from, to *Unit) bool
	calls   map[*Unit][]call
	// bodies holds the code of each unit that has been visited, or nil if that cannot be inlined.
	bodies map[*Unit]*mir.Func
}

// visit inlines into a unit, after its callees, so that it may become a leaf itself.
func (n *inliner) visit(u *Unit) {
	if _, seen := n.bodies[u]; seen || !u.fitted {
		return
	}
	if n.bodies[u] = nil; !u.regular() || u.Held != nil {
		return
	}
	for _, callee := range u.Callees {
		n.visit(callee)
	}
	if !u.ReturnsTwice && u.program.NeverGrows {
		n.inlineInto(u)
	}
	if u.isPrivate() && len(u.sites) == 0 && !u.neverExits && !slices.Contains(debuggerHooks, u.Name) {
		n.bodies[u] = u.leafBody()
	}
}

func (n *inliner) inlineInto(u *Unit) {
	bodies := map[*mir.Inst]*mir.Func{}
	guarded := slices.ContainsFunc(u.Func.Blocks, func(b *mir.Block) bool { return b.Pad != nil })
	u.sites = slices.DeleteFunc(u.sites, func(s site) bool {
		to := s.unit
		if guarded || !s.trusted || n.bodies[to] == nil || to.Mode != u.Mode || s.inst.Callee.ReadsAll || !n.mayMove(to, u) {
			return false
		}
		moved := len(n.calls[to]) == 1 && !to.pinned
		if !moved && u.sizeInPlace(n.bodies[to], s.inst) > u.machine.Size(s.inst, 0) {
			return false
		}
		body := n.bodies[to].Clone()
		if !u.adopt(body, to) {
			return false
		}
		bodies[s.inst], u.inlined = body, append(u.inlined, Inlined{s.inst.Origin, to, moved})
		u.own.writes |= to.own.writes &^ to.abi.globalPointer
		return true
	})
	if len(bodies) == 0 {
		return
	}
	var blocks []*mir.Block
	for _, b := range u.Func.Blocks {
		for b != nil {
			blocks = append(blocks, b)
			i := slices.IndexFunc(b.Insts, func(in *mir.Inst) bool { return bodies[in] != nil })
			if i < 0 {
				break
			}
			body := bodies[b.Insts[i]]
			b, blocks = u.splice(b, i, body), append(blocks, body.Blocks...)
		}
	}
	u.Func.Blocks = blocks
	if u.Func.Link(); u.keeps {
		u.keepGlobalPointer()
	}
}

// leafBody returns a copy of the unit's Func without its dead instructions, if that may
// stand in place of a call.
func (u *Unit) leafBody() *mir.Func {
	abi, fn := u.abi, u.Func.Clone()
	for changed := true; changed; {
		changed = false
		live := fn.Liveness()
		for _, b := range fn.Blocks {
			after, index := live.After(b, nil), -1
			b.Remove(func(in *mir.Inst) bool {
				index++
				dead := in.IsPure() && in.Defs()&after[index] == 0
				changed = changed || dead
				return dead
			})
		}
	}
	own := mir.Regs(abi.SP, abi.Link) | abi.Preserved | abi.globalPointer
	for b, in := range fn.Insts() {
		touched := in.Defs() | in.Uses()
		switch {
		case b.Named, in.Op.Is(mir.Effect | mir.System | mir.Exclusive | mir.Privileged), in.Find(mir.KindAnchor) != nil, in.Find(mir.KindTable) != nil:
			return nil
		case in.Flow == mir.Return && !in.Op.Is(mir.Loads):
		case in.Flow != mir.Onward && in.Flow != mir.Jump && in.Flow != mir.Test, touched&own != 0:
			return nil
		}
	}
	if fn.Liveness().In[0]&abi.ownAddress != 0 {
		return nil
	}
	return fn
}

// sizeInPlace estimates the bytes of a body that replaces a call. Each return but the
// last becomes a jump.
func (u *Unit) sizeInPlace(body *mir.Func, call *mir.Inst) int {
	size := cost.Function(u.machine, body)
	if call.Flow == mir.Call {
		size -= u.machine.Size(u.machine.Return(), 0)
	}
	return size
}

// adopt makes another unit's code valid in this one's object, and reports whether it could.
func (u *Unit) adopt(body *mir.Func, from *Unit) bool {
	ok := from.Section.Group == nil || from.Section.Group == u.Section.Group
	restate := func(ref mir.Ref) mir.Ref {
		if sym := ref.Symbol; sym != nil && from.program != u.program {
			def := from.program.View.Bound[sym]
			ok, ref.New = ok && def != nil && def.Type != elf.STT_TLS, true
		}
		return ref
	}
	live := body.Liveness()
	for _, b := range body.Blocks {
		after := live.After(b, nil)
		for i, in := range b.Insts {
			if in.Flow == mir.Return {
				continue
			}
			ok = ok && u.machine.Size(in, after[i]) != 0 && in.Defs()&u.abi.Untouchable == 0
			if arg := in.Find(mir.KindRef); arg != nil {
				implicit := arg.Implicit
				*arg = mir.RefTo(new(restate(*arg.Ref())))
				arg.Implicit = implicit
			}
			if arg := in.Find(mir.KindConst); arg != nil {
				c := *arg.Const()
				c.Refs, c.Origin = slices.Clone(c.Refs), 0
				for k := range c.Refs {
					c.Refs[k].Ref = restate(c.Refs[k].Ref)
				}
				*arg, ok = mir.ConstAt(&c, arg.Imm), ok && u.Section.Flags&elfext.ARMPureCode == 0 && in.Op.Width > 0
			}
		}
	}
	return ok
}

// splice puts a body in place of the call at an index. It returns the block with what
// followed the call, or nil after a tail call.
func (u *Unit) splice(b *mir.Block, index int, body *mir.Func) (rest *mir.Block) {
	call := b.Insts[index]
	if call.Flow == mir.Call {
		rest = &mir.Block{Origin: call.Origin, Insts: b.Insts[index+1:], Next: b.Next, Notes: b.Notes}
	}
	b.Insts, b.Next, b.Notes = b.Insts[:index:index], body.Blocks[0], call.Notes
	for _, inner := range body.Blocks {
		if last := inner.Last(); last != nil && last.Flow == mir.Return {
			if inner.Insts, inner.Next = inner.Insts[:len(inner.Insts)-1], rest; rest == nil {
				exit := u.machine.Return()
				exit.Reads = u.readAtReturn()
				inner.Insts = append(inner.Insts, exit)
			}
		}
		inner.Origin = call.Origin
		for _, in := range inner.Insts {
			in.Origin = call.Origin
		}
	}
	return rest
}
