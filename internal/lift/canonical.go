package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// canonicalize makes the unit's Func of its raw graph.
func (u *Unit) canonicalize() {
	if u.Raw == nil {
		return
	}
	fn := u.Raw.takeGraph(u.program.Respells)
	fn.Pools = nil
	predicated := false
	for _, in := range fn.Insts() {
		if predicated = predicated || isPredicated(in); !u.machine.IsNop(in) { // a nop is there for its size or its time
			in.Hint = mir.Hint{}
		}
	}
	if predicated {
		u.unpredicate(fn)
	}
	for _, b := range fn.Blocks {
		if b.Exposed {
			u.demote(hold.Errorf(hold.SideEntry, "at %#x", b.Origin))
		}
		for _, in := range b.Insts {
			u.machine.Normalize(in)
			markHomes(in)
		}
		if last := b.Last(); last != nil && last.Flow == mir.Jump && last.Cond == mir.Always {
			b.Insts, b.Next = b.Insts[:len(b.Insts)-1], last.Find(mir.KindBlock).Block()
		}
	}
	// Phis need an entry that nothing branches to.
	fn.Blocks = slices.Insert(fn.Blocks, 0, &mir.Block{Origin: u.Start, Next: fn.Blocks[0]})
	u.cutAtNoReturns(fn)
	u.separatePads(fn)
	u.Func = fn
}

// cutAtNoReturns drops the code that only a return from a call that never returns leads to.
func (u *Unit) cutAtNoReturns(fn *mir.Func) {
	for _, b := range fn.Blocks {
		if i := slices.IndexFunc(b.Insts, func(in *mir.Inst) bool { return in.Flow == mir.Call && u.identify(in).noReturn }); i >= 0 {
			b.Insts, b.Next = b.Insts[:i+1], nil
		}
	}
	fn.Prune()
}

// markHomes records the registers that an instruction named in the input.
func markHomes(in *mir.Inst) {
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Kind == mir.KindReg && arg.Reg.IsGeneral() {
			arg.Home = mir.InReg(arg.Reg)
		}
	}
}

// checkHandlers looks for the mark of -fnon-call-exceptions: a range with a landing
// pad but no call. Any load could then throw, and none has an edge to the pad.
func (u *Unit) checkHandlers(handlers []Handler) {
	for _, h := range handlers {
		lines := u.listing.Lines[max(0, u.listing.IndexAt(h.Start)) : u.listing.IndexAt(h.End)+1]
		if !slices.ContainsFunc(lines, func(line listing.Line) bool { return h.Has(line.Inst.Origin) && line.Inst.Flow == mir.Call }) {
			u.Hold(hold.Errorf(hold.AsyncExceptions, "at %#x", h.Start))
		}
	}
}

// spreadAsyncExceptions holds every unit with a landing pad if one shows that mark,
// as the option goes with the object.
func (p *Program) spreadAsyncExceptions() {
	if !slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Held != nil && u.Held.Reason == hold.AsyncExceptions }) {
		return
	}
	for _, u := range p.Units {
		if len(p.Handlers(u)) > 0 {
			u.Hold(&hold.Error{Reason: hold.AsyncExceptions})
		}
	}
}

// separatePads makes each landing pad a block that only exceptions lead to, and
// that starts by receiving the unwinder's registers.
func (u *Unit) separatePads(fn *mir.Func) {
	pads := map[*mir.Block]*mir.Block{}
	for _, b := range fn.Blocks {
		if b.Pad == nil {
			continue
		}
		if pads[b.Pad] == nil {
			entry := &mir.Inst{Op: mir.Entry, Writes: u.abi.Clobbered, Origin: b.Pad.Origin}
			pads[b.Pad] = &mir.Block{Origin: b.Pad.Origin, Named: true, Next: b.Pad, Insts: []*mir.Inst{entry}}
			b.Pad.Named = u.labels[b.Pad.Origin] != 0
		}
		b.Pad = pads[b.Pad]
	}
	if len(pads) == 0 {
		return
	}
	var blocks []*mir.Block
	for _, b := range fn.Blocks {
		if pads[b] != nil {
			blocks = append(blocks, pads[b])
		}
		blocks = append(blocks, b)
	}
	fn.Blocks = blocks
	fn.Link()
}

func isPredicated(in *mir.Inst) bool {
	return in.Cond != mir.Always && in.Flow != mir.Jump && in.Flow != mir.Switch
}

// unpredicate turns predicated instructions into control flow, so that SSA form
// has one kind of merge. If-conversion predicates them again after allocation.
func (u *Unit) unpredicate(fn *mir.Func) {
	blocks := make([]*mir.Block, 0, len(fn.Blocks)+4)
	for _, b := range fn.Blocks {
		for {
			blocks = append(blocks, b)
			first := slices.IndexFunc(b.Insts, isPredicated)
			if first < 0 {
				break
			}
			var arms []*mir.Block
			arms, b = u.branchAround(b, first)
			blocks = append(blocks, arms...)
		}
	}
	fn.Blocks = blocks
}

// branchAround moves the run of instructions from first on that depend on one
// test into one or two arms. It returns them, and the block with the rest.
func (u *Unit) branchAround(b *mir.Block, first int) (arms []*mir.Block, rest *mir.Block) {
	lead := b.Insts[first]
	cond := lead.Cond
	rest = &mir.Block{Next: b.Next, Pad: b.Pad}
	then, otherwise := &mir.Block{Origin: lead.Origin, Next: rest}, &mir.Block{Next: rest}
	end := first
	for end < len(b.Insts) {
		in, arm := b.Insts[end], then
		if in.Cond == cond.Not() {
			arm = otherwise
		} else if in.Cond != cond {
			break
		}
		if in.Flow == mir.Switch {
			break
		}
		if len(arm.Insts) == 0 {
			arm.Origin = in.Origin
		}
		in.Cond, arm.Insts, rest.Origin = mir.Always, append(arm.Insts, in), in.Origin
		if end++; in.EndsBlock() {
			arm.Next = nil
		}
		if in.Flow == mir.Call && end == len(b.Insts) {
			arm.Pad, rest.Pad = rest.Pad, nil
		}
		if in.Writes&mir.Flags != 0 || in.Flow != mir.Onward || in.Op.Is(mir.System) {
			break
		}
	}
	if rest.Insts = b.Insts[end:]; len(rest.Insts) > 0 {
		rest.Origin = rest.Insts[0].Origin
	}
	arms = []*mir.Block{then}
	skip := u.machine.Jump(rest)
	if len(otherwise.Insts) > 0 {
		arms, skip = append(arms, otherwise), u.machine.Jump(otherwise)
	}
	skip.Cond, skip.Origin, skip.Hint.Guarded = cond.Not(), lead.Origin, true
	b.Insts[first] = skip
	b.Insts, b.Next, b.Pad = slices.Clip(b.Insts[:first+1]), then, nil
	return arms, rest
}
