package lift

import (
	"debug/elf"
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Fitting changes the units' Funcs by what is known of their callers and callees. Any
// function may yet keep its old code, so it goes by two rules:
//
//   - A callee may assume what its callers' old code already does, and their new code
//     goes on doing: it passes this constant, it has the global pointer at hand. If only
//     a caller's new code has that pointer and is given up, Settle changes the callee back.
//   - A caller may count on a callee's new code, and then leaves out what that no longer
//     reads. Only the call changes, and the instructions that feed it die by themselves.
//     If the callee keeps its old code after all, Settle changes the call back.

// Fitting says what Link.Fit may do.
type Fitting struct {
	// Absolute uses absolute addresses and direct calls in a static process.
	Absolute bool
	// GlobalPointer lets a fitted function use its callers' global pointer.
	GlobalPointer bool
	// Constants moves into a fitted function the arguments that are always the same.
	Constants bool
	// MayMove says whether a fitted function's code may be put in another. If it is nil,
	// nothing is inlined.
	MayMove func(from, to *Unit) bool
}

// fitting is what has been done to a unit.
type fitting struct {
	// supplied is the registers that its old code reads and its new code does not.
	supplied  mir.RegSet
	constants map[mir.Reg]int32
	inlined   []Inlined
	gpSave    int32
	// needsAddress says that its old code reads its own address from a register.
	needsAddress bool
	// inherits says that it takes the global pointer from its callers, and keeps that
	// it also gives it back.
	inherits, keeps bool
	// couldKeep says that its Func has the global pointer set at every exit.
	couldKeep bool
	// lenders is the callers that have it set only in their new code.
	lenders []*Unit
	// disinherit makes its Func set up the global pointer again, and tidy drops idle reloads of it.
	disinherit, tidy func()
}

// call is a site and the unit that it is in.
type call struct {
	*site
	from *Unit
}

// plainCall is the part of a call that fitting changes. Nothing writes to its operands.
type plainCall struct {
	op    *mir.Op
	args  []mir.Operand
	reads mir.RegSet
}

// Fit follows Analyze.
func (l *Link) Fit(f Fitting) {
	l.direct = f.Absolute && l.absolute
	calls := map[*Unit][]call{}
	for _, u := range l.units {
		for i := 0; i < len(u.sites) && u.regular(); i++ {
			s := &u.sites[i]
			if s.plain = (plainCall{s.inst.Op, s.inst.Args, s.inst.Reads}); s.unit != nil && s.unit.isPrivate() {
				calls[s.unit] = append(calls[s.unit], call{s, u})
			}
		}
	}
	l.each(func(u *Unit) {
		if u.regular() {
			u.observeCalls(f)
		}
	})
	l.each(func(u *Unit) {
		if !u.regular() || u.Held != nil {
			return
		}
		own := u.isPrivate() && len(calls[u]) > 0
		if l.direct {
			u.findGlobalPointerSave()
			u.machine.MakeAbsolute(u.Func, u.absoluteRef)
		} else if own && f.GlobalPointer {
			u.inheritGlobalPointer(calls[u])
		}
		if (l.direct || u.inherits || u.tidy != nil) && u.needsAddress && !u.readsOwnAddress() {
			u.supplied |= u.abi.ownAddress
		}
		if own && !u.pinned { // no program can tell how well it is aligned
			u.Align = min(u.Align, instructionAlign(u.Mode))
		}
		if own && f.Constants {
			u.takeConstants(calls[u])
		}
	})
	l.inheriting = slices.ContainsFunc(l.units, func(u *Unit) bool { return u.inherits })
	l.settleKeeping()
	l.each(func(u *Unit) {
		if u.fitCalls(); u.keeps {
			u.keepGlobalPointer()
		}
		if u.tidy != nil {
			u.tidy()
		}
	})
	if f.MayMove != nil {
		n := &inliner{mayMove: f.MayMove, calls: calls, bodies: map[*Unit]*mir.Func{}}
		for _, u := range l.units {
			n.visit(u)
		}
	}
}

// isPrivate reports whether the unit's convention is between it and its callers.
func (u *Unit) isPrivate() bool { return u.fitted && !u.exported }

// Settle takes back all that was assumed of the functions that are not rewritten. It
// returns the units whose Func has changed.
func (l *Link) Settle(rewritten func(*Unit) bool) (changed []*Unit) {
	for _, u := range l.units {
		switch {
		case u.inherits && slices.ContainsFunc(u.lenders, func(from *Unit) bool { return !rewritten(from) }):
			u.disinherit()
			u.inherits, changed = false, append(changed, u)
		case u.supplied == 0 && !u.keeps || rewritten(u):
			continue
		}
		u.supplied, u.keeps, changed = 0, false, append(changed, u.callers...)
	}
	l.settleKeeping()
	for _, u := range changed {
		u.fitCalls()
	}
	return changed
}

// observeCalls notes what the unit has in its registers at each call.
func (u *Unit) observeCalls(f Fitting) {
	callsPrivate := slices.ContainsFunc(u.sites, func(s site) bool { return s.unit != nil && s.unit.isPrivate() })
	if !u.isPrivate() && !callsPrivate {
		return
	}
	if f.Constants && callsPrivate {
		u.observeConstants()
	}
	if m, ok := u.machine.(globalPointerMachine); ok && f.GlobalPointer && !u.program.link.direct {
		u.spreadGlobalPointer(m)
	}
}

// findGlobalPointerSave notes where the unit stores the global pointer, if that is one place.
func (u *Unit) findGlobalPointerSave() {
	gp, saves := u.abi.globalPointer, 0
	if u.own.writes&gp == 0 {
		return
	}
	t := u.solveFrame(nil)
	defer t.release()
	t.replay(func(m *moment) {
		if in := m.in; in.Op.Is(mir.Stores) && in.Op.Width == 4 && gp.Has(in.Args[0].Reg) {
			if u.gpSave, saves = m.ft.at, saves+1; !m.inFrame || saves > 1 {
				u.gpSave = 0
			}
		}
	}, nil)
}

// readsOwnAddress reports whether the unit's Func uses the address that it is called at.
// One that it only leaves as it was does not count.
func (u *Unit) readsOwnAddress() bool {
	address := u.abi.ownAddress
	if address == 0 {
		return false
	}
	seen := mir.NewBits(len(u.Func.Blocks))
	var reads func(b *mir.Block) bool
	reads = func(b *mir.Block) bool {
		if seen.Has(b.ID) {
			return false
		}
		seen.Add(b.ID)
		for _, in := range b.Insts {
			uses := in.Uses()
			if in.Flow == mir.Return || in.Op.Is(mir.System) && u.program.link.absolute {
				uses &^= in.Reads
			}
			if (uses|in.Kills())&address != 0 {
				return uses&address != 0
			}
		}
		return slices.ContainsFunc(b.Succs, reads)
	}
	return reads(u.Func.Blocks[0])
}

// fitCalls makes each call as short as its callee now allows.
func (u *Unit) fitCalls() {
	if !u.regular() {
		return
	}
	abi := u.abi
	for i := range u.sites {
		s := &u.sites[i]
		in, to := s.inst, s.unit
		in.Op, in.Args, in.Reads, s.madeDirect = s.plain.op, s.plain.args, s.plain.reads, false
		if in.Flow == mir.TailCall && u.keeps {
			in.Reads |= abi.globalPointer
		}
		if s.trusted && to.regular() {
			if in.Reads &^= to.supplied; to.inherits {
				in.Reads |= abi.globalPointer
			}
		}
		if !u.program.link.direct && !u.program.link.inheriting {
			continue
		}
		arg := in.Find(mir.KindRef)
		if arg == nil || !arg.Implicit || s.after&abi.Veneer != 0 || in.Flow == mir.TailCall && u.atExit&abi.Veneer&^u.spoils != 0 {
			continue
		}
		if to = u.certainTarget(arg.Ref()); to == nil || to.needsAddress && to.supplied&abi.ownAddress == 0 {
			continue
		}
		if u.program.link.direct && outputOf(to) == outputOf(u) {
			s.madeDirect = u.machine.CallAbsolutely(in)
		} else if to.inherits {
			u.callNearby(in, to, 0)
		}
		if in.Op != s.plain.op {
			in.Reads &^= abi.ownAddress
		}
		if s.madeDirect && in.Flow == mir.Call {
			in.Writes |= abi.Veneer
		}
	}
}

// certainTarget is the unit that a reference is sure to reach the start of, if its code is known.
func (u *Unit) certainTarget(ref *mir.Ref) *Unit {
	p := u.program
	to, offset := p.Resolve(ref)
	if to == nil || offset != to.Start || to.Func == nil {
		return nil
	}
	if def := p.definition(ref.Symbol); def.Type == elf.STT_GNU_IFUNC || def == ref.Symbol && !p.binds(def, u) {
		return nil
	}
	return to
}

// outputOf is the output section of a unit, whichever stretch of it that is.
func outputOf(u *Unit) string {
	name, _, _ := strings.Cut(u.program.View.Output[u.Section.Section], "#")
	return name
}

// absoluteRef restates a reference so that a relocation for an absolute address, or for
// an offset from the thread pointer, may use it.
func (u *Unit) absoluteRef(ref mir.Ref) (mir.Ref, bool) {
	p := u.program
	if ref.Resolved {
		to, offset := p.Locate(&ref)
		if to == nil || offset != to.Start {
			return ref, false
		}
		i := slices.IndexFunc(to.entries, func(sym *object.Symbol) bool {
			return sym.Value == uint32(ref.Addend) && sym.Type == elf.STT_FUNC && p.binds(sym, u)
		})
		if i < 0 {
			return ref, false
		}
		return mir.Ref{Symbol: to.entries[i]}, true
	}
	if ref.Symbol == nil {
		return ref, false
	}
	// A weak name that nothing defines has the address 0, but no place in a thread's data.
	def := p.definition(ref.Symbol)
	return mir.Ref{Symbol: ref.Symbol, Addend: ref.Addend}, def.Section != nil || def.Type != elf.STT_TLS || def.Bind != elf.STB_WEAK
}
