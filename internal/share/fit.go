package share

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// fitting is the work of making one site use a routine. The site first becomes a call
// with an operand for each value that goes in or comes out. Those are then brought into
// the routine's registers by renaming, or failing that by moves.
type fitting struct {
	*outliner
	site
	draft *draft
	fn    *Func
	// parts is the site's instructions, and last the final one if it is a call or an exit.
	parts []*mir.Inst
	last  *mir.Inst
	// enter is the call or jump, at index at.
	enter *mir.Inst
	at    int32
	// spelled is the operands that it has of its own.
	spelled []mir.Operand
	// writes is what going through the routine overwrites, and settled the part that the
	// site left as the routine does.
	writes, settled mir.RegSet
	// own is the registers that the site wrote itself.
	own mir.RegSet
}

// fittingSpace serves one fitting after another.
type fittingSpace struct {
	sites, otherSites []site
	fits              []fitting
	values            []value
	votes             [][mir.FirstState]int32
	operands          [3 * mir.FirstState]mir.Operand
	// wanted is the routine's register for each operand that the call has been given.
	wanted []mir.Reg
}

// fit replaces the site by a call of the routine, and returns the bytes that this saves. If
// that is none, the caller must roll back.
func (f *fitting) fit() int {
	f.fn, f.parts, f.writes = f.places[f.start].run.fn, f.insts(make([]*mir.Inst, 0, f.end-f.start), f.start, f.end), f.draft.writes
	if last := f.parts[len(f.parts)-1]; last.Flow != mir.Onward {
		f.last = last
	}
	if !f.ownsAnchors(f.fn, f.parts) || !f.makeEnter() || !f.findValues() {
		return 0
	}
	saving := f.bytesOf(f.site) + f.emptySlots(f.site)
	f.replace()
	if !f.evict() || !f.bringValues() || !f.seal() {
		return 0
	}
	for i := f.start; i < f.end; i++ {
		if p := &f.places[i]; p.inst != nil {
			if p.size = int16(f.Size(p.inst, p.live)); p.size == 0 {
				return 0
			}
			f.sumUp(p)
			saving -= int(p.size)
		}
	}
	if isOpen(f.enter) { // the return address has to be copied
		saving -= callBytes
	}
	return saving - f.emptySlots(f.site)
}

func (f *fitting) makeEnter() bool {
	r := f.draft.Routine
	ref := &mir.Ref{Symbol: r.Symbol, Resolved: f.inReach(f.fn, &r.Func)}
	if !ref.Resolved && (r.Section != nil && r.Section != f.fn.Section && !f.Linked || f.abi.Veneer&^r.writes != 0 && !f.draft.isNew) {
		return false
	}
	if f.enter = f.Enter(ref, f.jumps, f.places[f.start-1].live, f.Static); f.enter == nil {
		return false
	}
	first := f.parts[0]
	f.enter.Origin, f.enter.Notes, f.enter.Framing = first.Origin, first.Notes, first.Framing
	f.enter.Merged = slices.ContainsFunc(f.parts, func(in *mir.Inst) bool { return in.Merged })
	f.enter.Callee = &mir.Callee{}
	if f.last != nil && f.last.Callee != nil {
		*f.enter.Callee = *f.last.Callee
	}
	return true
}

// inReach reports whether one function can branch to another with no help from the linker.
func (o *outliner) inReach(from, to *Func) bool {
	return to.Section != nil && from.Section == to.Section && max(from.Offset, to.Offset)-min(from.Offset, to.Offset) < o.BranchReach()
}

// findValues gives the call an operand for each value that may change its register.
func (f *fitting) findValues() bool {
	m := matching{values: f.values[:0]}
	defer func() { f.values = m.values }()
	for i, in := range f.draft.body {
		if f.places[f.start+int32(i)].token != f.draft.tokens[i] || !m.step(f.parts[i], in) {
			return false
		}
	}
	// What a final call or exit passes on has to be in its register already.
	free, fixed := f.places[f.end-1].live, mir.RegSet(0)
	if f.last != nil {
		free, fixed = free&^f.last.Writes, f.last.Reads|free&f.last.Partial
		f.enter.Writes, f.enter.Partial = f.enter.Writes|f.last.Writes, f.last.Partial
	}
	state := f.places[f.end-1].live & mir.StateRegs
	for _, in := range slices.Backward(f.parts) {
		if state = in.LiveBefore(state); in != f.last || in.Flow == mir.Return {
			f.own |= in.Defs()
		}
	}
	f.enter.Reads |= state &^ mir.GeneralRegs
	// Until it is sealed, the call borrows the room for its operands.
	f.spelled, f.enter.Args, f.wanted = f.enter.Args, append(f.operands[:0], f.enter.Args...), f.wanted[:0]
	operand := func(arg mir.Operand, wanted mir.Reg) {
		arg.Implicit = true
		f.enter.Args, f.wanted = append(f.enter.Args, arg), append(f.wanted, wanted)
	}
	for _, v := range m.values {
		if v.arrives {
			operand(mir.Use(v.site), v.routine)
		}
	}
	for r := range ((free | fixed) & mir.GeneralRegs).All() {
		switch v, kept := m.result(r); {
		case !v.made && fixed.Has(r):
			f.enter.Reads |= r.Set()
		case !v.made:
		case !kept || fixed.Has(r) && v.routine != r:
			return false
		case fixed.Has(r):
			f.settled |= r.Set()
		default:
			operand(mir.Def(r), v.routine)
		}
	}
	f.enter.Writes |= f.settled | f.own&^mir.GeneralRegs
	f.enter.Partial &^= f.settled
	for _, in := range f.parts {
		f.enter.Reads |= in.Reads & f.abi.SP.Set()
	}
	if f.jumps {
		f.enter.Reads |= state & f.abi.Link.Set()
	}
	return f.enter.Reads&f.writes&^f.abi.Veneer&^f.abi.Untouchable == 0 && f.enter.Reads&f.draft.defs&^f.abi.SP.Set() == 0
}

// replace puts the call in the site's place, with holes around it for moves.
func (f *fitting) replace() {
	f.changes, f.replaced = append(f.changes, change{start: f.start, count: f.end - f.start}), append(f.replaced, f.places[f.start:f.end]...)
	if f.at = f.start + (f.end-f.start)/2; f.last != nil {
		f.at = f.end - 1
	}
	for i := f.start; i < f.end; i++ {
		p := &f.places[i]
		switch p.inst, p.token, p.size, p.role = nil, 0, 0, plain; {
		case i < f.at:
			p.saved = f.places[f.start-1].saved
		case i == f.at:
			p.inst, p.role, p.size = f.enter, call, callBytes
		}
		f.sumUp(p)
	}
	f.updateLiveness()
}

func (f *fitting) updateLiveness() {
	for i := f.end - 1; i > f.start; i-- {
		p := &f.places[i]
		if f.places[i-1].live = p.live; p.inst != nil {
			f.places[i-1].live = p.inst.LiveBefore(p.live)
		}
	}
}

// passing is the general registers whose values outlive the call.
func (f *fitting) passing() mir.RegSet {
	return f.places[f.at].live &^ f.enter.Kills() & mir.GeneralRegs
}

// evict moves the values that the routine would overwrite to other registers.
func (f *fitting) evict() bool {
	for r := range (f.passing() & f.writes).All() {
		p := &f.places[f.at]
		others := p.writable.regs() &^ f.writes &^ p.live &^ f.enter.Writes &^ f.abi.Reluctant
		const mostTries = 3
		for tries := 0; !f.swap(f.at, exchange{r, others.First()}); tries++ {
			if others &= others - 1; others == 0 || tries == mostTries {
				return false
			}
		}
	}
	return true
}

// bringValues gives each operand the routine's register.
func (f *fitting) bringValues() bool {
	args := f.enter.Args[len(f.spelled):]
	pin := func() {
		for i := range args {
			if args[i].Reg == f.wanted[i] {
				args[i] = args[i].In(args[i].Reg)
			}
		}
		f.sumUp(&f.places[f.at])
	}
	for i := range args {
		at, x := f.at, exchange{args[i].Reg, f.wanted[i]}
		if !args[i].Def {
			at--
		}
		if x.a != x.b && (args[i].Def || !f.passing().Has(x.a) || !f.writes.Has(x.b)) {
			pin()
			f.swap(at, x)
		}
	}
	before, after := f.start, f.end-1
	for i := range args {
		arg, to := &args[i], f.wanted[i]
		switch {
		case arg.Reg == to:
			continue
		case !arg.Def && before < f.at && !isOpen(f.enter) && !f.places[f.at-1].live.Has(to) && f.places[before].writable.regs().Has(to):
			move := f.enter.Derive(mir.Copy, mir.Def(to), mir.Use(arg.Reg))
			move.Framing, f.places[before].inst, before = f.enter.Framing, move, before+1
		case arg.Def && after > f.at && !(f.places[f.at].live | f.enter.Defs()).Has(to):
			f.places[after].inst, after = f.parts[len(f.parts)-1].Derive(mir.Copy, mir.Def(arg.Reg), mir.Use(to)), after-1
		default:
			return false
		}
		arg.Reg = to
		f.updateLiveness()
	}
	return true
}

// seal checks that the routine now fits, and makes the call say all that it does.
func (f *fitting) seal() bool {
	enter, p := f.enter, &f.places[f.at]
	allowed := f.places[f.end-1].writable.regs() | f.own
	linkerKills := f.abi.Veneer | mir.Flags
	if enter.Args[0].Ref().Resolved {
		linkerKills = 0
	}
	if f.passing()&f.writes != 0 || f.writes&^allowed != 0 || f.places[f.at-1].live&linkerKills != 0 {
		return false
	}
	for _, arg := range enter.Args[len(f.spelled):] {
		if arg.Def && enter.Writes.Has(arg.Reg) {
			return false // the function that the routine jumps to overwrites it
		}
	}
	enter.Reads, enter.Args = enter.Uses(), f.spelled
	enter.Writes |= f.writes | mir.Flags&^p.live
	enter.Callee.Clobbers |= enter.Writes
	return true
}
