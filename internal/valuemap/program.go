package valuemap

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// input and output number a function's locations from 1, so that 0 is one that is not followed.
type (
	input  int32
	output int32
)

// program is a function reduced to its effects on locations. Blocks are replayed several
// times, and this is far less to read than their instructions.
type program struct {
	Machine
	replaced map[*mir.Callee][]*mir.Inst
	// floats is the floating-point words that are followed, and preservedFloats those that calls keep.
	floats, preservedFloats mir.FloatSet

	// outputAt lists those that last longer later. The first are the scratch registers.
	inputAt, outputAt []mir.Location
	inputOf           numbering[input]
	outputOf          numbering[output]
	hasFloatInputs    bool

	effects []effect
	blocks  []extent
	// steps is by Time, less 1.
	steps []step
	// overwritten holds the registers that each call writes.
	overwritten []mir.RegSet
	after       []mir.RegSet
}

// extent is where a block's effects and instructions are.
type extent struct {
	start, end int
	firstTime  Time
}

// step says what cannot be shown just before an instruction.
type step struct {
	early  mir.RegSet
	merged bool
	// continues says that it stands for the same instruction of the input as the one before,
	// which had not yet written what that one does.
	continues bool
}

type effect struct {
	kind   effectKind
	input  input
	output output
	// from is an input for copyInput, an output for definitions, and an index into
	// overwritten for calls.
	from int32
}

type effectKind uint8

const (
	// These give the input the value of another location.
	copyInput effectKind = iota
	copyOutput
	// These write the output and the input with the value of an output, or a new one.
	define
	mayDefine
	// clobber writes the output, and leaves the input unknown.
	clobber
	forgetFloats
	mayThrow
	// begin starts the next instruction.
	begin

	// A call starts with enterCall or enterMergedCall and ends with leaveCall. If it is of
	// shared code, a location counts only if it is the same at that code's last call or end.
	enterCall
	enterMergedCall
	enterLastCall
	endSharedCode
	leaveCall
)

// numbering gives locations their numbers.
type numbering[N input | output] struct {
	regs  [2 * mir.FirstFloat]N
	other map[mir.Location]N
}

func (n *numbering[N]) get(loc mir.Location) N {
	if r, ok := loc.Reg(); ok && int(r) < len(n.regs) {
		return n.regs[r]
	}
	return n.other[loc]
}

func (n *numbering[N]) set(loc mir.Location, number N) {
	if r, ok := loc.Reg(); ok && int(r) < len(n.regs) {
		n.regs[r] = number
		return
	}
	if n.other == nil {
		n.other = map[mir.Location]N{}
	}
	n.other[loc] = number
}

func (p *program) input(loc mir.Location) input {
	if loc == 0 {
		return 0
	}
	in := p.inputOf.get(loc)
	if in == 0 {
		_, isFloat := loc.Float()
		in, p.inputAt, p.hasFloatInputs = input(len(p.inputAt)), append(p.inputAt, loc), p.hasFloatInputs || isFloat
		p.inputOf.set(loc, in)
	}
	return in
}

func (p *program) compile(m Machine, fn *mir.Func, early map[uint32]mir.RegSet, replaced map[*mir.Callee][]*mir.Inst) {
	*p = program{
		Machine: m, replaced: replaced, preservedFloats: m.ABI().Floats.Preserved,
		inputAt: append(p.inputAt[:0], 0), outputAt: append(p.outputAt[:0], 0), blocks: scratch.Zeroed(p.blocks, len(fn.Blocks)),
		effects: p.effects[:0], steps: p.steps[:0], overwritten: p.overwritten[:0], after: p.after,
	}
	p.listOutputs(fn)
	live := fn.Liveness()
	for _, b := range fn.Blocks {
		start, firstTime := len(p.effects), Time(len(p.steps)+1)
		if slices.ContainsFunc(b.Insts, func(in *mir.Inst) bool { return in.Writes&mir.GeneralRegs != 0 || in.Callee != nil }) {
			p.after = live.After(b, p.after)
		} else {
			p.after = scratch.Zeroed(p.after, len(b.Insts)) // nothing will ask
		}
		for i, in := range b.Insts {
			p.addNotes(in.Notes)
			p.steps = append(p.steps, step{early: early[in.Origin], merged: in.Merged, continues: i > 0 && b.Insts[i-1].Origin == in.Origin})
			p.add(effect{kind: begin})
			p.addStep(in, p.after[i])
			if in.Flow == mir.Call && b.Pad != nil {
				p.add(effect{kind: mayThrow})
			}
		}
		p.addNotes(b.Notes)
		p.blocks[b.ID] = extent{start, len(p.effects), firstTime}
	}
	p.Machine, p.replaced = nil, nil
}

func spillLocation(arg *mir.Operand) mir.Location { return mir.InFrame(arg.Slot().Offset + arg.Imm) }

func (p *program) listOutputs(fn *mir.Func) {
	abi, moved := p.ABI(), fn.Frame != nil && fn.Frame.FloatsMoved
	var spills []mir.Location
	var survey func([]*mir.Inst)
	survey = func(insts []*mir.Inst) {
		for _, in := range insts {
			for i := range in.Args {
				if arg := &in.Args[i]; arg.Kind == mir.KindSpill {
					spills = append(spills, spillLocation(arg))
				} else if moved && arg.IsFloat() {
					p.floats |= p.FloatWords(in, i) | abi.Floats.Args
				}
			}
			if in.Callee != nil {
				survey(p.replaced[in.Callee])
			}
		}
	}
	for _, b := range fn.Blocks {
		survey(b.Insts)
	}
	add := func(loc mir.Location) {
		p.outputOf.set(loc, output(len(p.outputAt)))
		p.outputAt = append(p.outputAt, loc)
	}
	addRegs := func(regs mir.RegSet, first mir.Reg) {
		for r := range regs.All() {
			add(mir.InReg(first + r))
			p.input(mir.InReg(first + r))
		}
	}
	addRegs(p.floats&^abi.Floats.Preserved, mir.FirstFloat)
	addRegs((abi.Clobbered|abi.Untouchable)&mir.GeneralRegs&^abi.Preserved, 0)
	addRegs(p.floats&abi.Floats.Preserved, mir.FirstFloat)
	addRegs(abi.Preserved, 0)
	for _, loc := range spills {
		if p.outputOf.get(loc) == 0 {
			add(loc)
		}
	}
}

func (p *program) add(e effect) { p.effects = append(scratch.Grow(p.effects, 1), e) }

func (p *program) addNotes(notes []mir.Note) {
	for _, note := range notes {
		if note.InOutput {
			p.add(effect{kind: copyOutput, input: p.input(note.Dst), output: p.outputOf.get(note.Src)})
		} else {
			p.add(effect{kind: copyInput, input: p.input(note.Dst), from: int32(p.input(note.Src))})
		}
	}
}

// addStep adds an instruction of the function, given what is live after it.
func (p *program) addStep(in *mir.Inst, live mir.RegSet) {
	if in.Flow != mir.Call {
		p.addParts(in, live, false)
		return
	}
	if in.Merged {
		p.addCall(enterMergedCall, in)
	} else {
		p.addCall(enterCall, in)
	}
	p.addParts(in, live, true)
	p.add(effect{kind: leaveCall})
}

func (p *program) addCall(kind effectKind, call *mir.Inst) {
	p.add(effect{kind: kind, from: int32(len(p.overwritten))})
	p.overwritten = append(p.overwritten, call.Writes)
}

// addParts adds an instruction, or all that it stands for. observed says that it is a
// call, during which values are to be found.
func (p *program) addParts(in *mir.Inst, live mir.RegSet, observed bool) {
	var parts []*mir.Inst
	if in.Callee != nil {
		parts = p.replaced[in.Callee]
	}
	if parts == nil {
		p.addWrites(in, live)
		return
	}
	endsInCall := false
	for i, part := range parts {
		p.addNotes(part.Notes)
		if endsInCall = observed && i == len(parts)-1 && part.Flow == mir.Call; endsInCall && part.Merged {
			p.addCall(enterMergedCall, part)
		} else if endsInCall {
			p.addCall(enterLastCall, part)
		}
		p.addParts(part, live, endsInCall)
	}
	if observed && !endsInCall {
		p.add(effect{kind: endSharedCode})
	}
	for r := range (in.Writes & mir.GeneralRegs &^ live).All() {
		p.add(effect{kind: clobber, output: p.outputOf.get(mir.InReg(r))})
	}
}

func (p *program) addWrites(in *mir.Inst, live mir.RegSet) {
	for r := range (in.Writes & mir.GeneralRegs).All() {
		e := effect{kind: clobber, input: p.input(mir.InReg(r)), output: p.outputOf.get(mir.InReg(r))}
		if live.Has(r) {
			e.kind = define // what is read afterwards must be what the input had there
		}
		p.add(e)
	}
	if in.RunsOtherCode() || in.Op == mir.Entry {
		for word := range (p.floats &^ p.preservedFloats).All() {
			p.add(effect{kind: clobber, output: p.outputOf.get(mir.InFloat(word))})
		}
		p.add(effect{kind: forgetFloats})
	}
	kind := define
	if in.Cond != mir.Always {
		kind = mayDefine
	}
	for i := range in.Args {
		switch arg := &in.Args[i]; {
		case !arg.Def:
		case arg.IsFloat() && p.floats != 0:
			home := arg.Home
			for word := range p.FloatWords(in, i).All() {
				p.add(effect{kind: kind, input: p.input(home), output: p.outputOf.get(mir.InFloat(word))})
				home = p.highHalf(home)
			}
		case locationOf(arg) != 0:
			e := effect{kind: kind, input: p.input(arg.Home), output: p.outputOf.get(locationOf(arg))}
			if source := p.sourceOf(in, i); source != nil && kind == define {
				e.from = int32(p.outputOf.get(locationOf(source)))
			}
			p.add(e)
		}
	}
}
