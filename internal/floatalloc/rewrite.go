package floatalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// spell returns the instructions of a move between two different places, or nil.
func (a *allocator) spell(s *step, to, from mir.Reg) []*mir.Inst {
	outside, word, data := &s.uses[0], to, mir.Def
	count := len(outside.nodes)
	switch {
	case to == atHome && from == atHome:
		return []*mir.Inst{s.inst}
	case to != atHome && from != atHome:
		return a.MoveFloat(to, from, count, a.doubles)
	case to == atHome:
		outside, word, data = &s.defs[0], from, mir.Use
	}
	var made *mir.Inst
	if outside.home == inGeneral {
		var general []mir.Operand
		for _, arg := range outside.args {
			general = append(general, arg.Anywhere())
		}
		made = a.ExchangeFloat(word, general)
	} else if r, ok := a.FloatReg(word, count); ok {
		made = a.Access(data(r), *outside.args[0], int32(4*count))
	}
	if made == nil {
		return nil
	}
	return []*mir.Inst{made}
}

// rewrite writes the allocation into the function, and returns the callee-saved words
// that it then needs.
func (a *allocator) rewrite() mir.FloatSet {
	frame, written := a.fn.Frame, mir.FloatSet(0)
	for o := range a.operands {
		word, inRegister := o.homes[0].Float()
		if at := a.nodes[o.nodes[0]].at; inRegister && at != word || !inRegister && at != atHome && !o.implicit {
			frame.FloatsMoved = true
		}
	}
	for s := range a.allSteps {
		frame.FloatsMoved = frame.FloatsMoved || s.dead && s.defs[0].home == inFloat
	}
	for _, b := range a.fn.Blocks {
		if frame.FloatsMoved {
			a.rewriteBlock(b)
		}
		for _, in := range b.Insts {
			_, writes := mir.NamedFloats(a, in)
			written |= writes & a.abi.Preserved
		}
	}
	for _, nd := range a.nodes {
		if nd.home == inFrame && nd.at != atHome {
			frame.Promote(nd.cell.slot, nd.cell.offset, 4)
		}
	}
	if needed, _ := a.covered(written); written&^a.saved != 0 || a.saved&^needed != 0 {
		frame.SavedFloats, _ = a.FloatSaves(written)
	}
	return written
}

func (a *allocator) rewriteBlock(b *mir.Block) {
	var out []*mir.Inst
	var notes []mir.Note
	steps := a.steps[b.ID]
	for _, in := range b.Insts {
		notes, in.Notes = append(notes, in.Notes...), nil
		insts, after := []*mir.Inst{in}, []mir.Note(nil)
		if len(steps) > 0 && steps[0].inst == in {
			insts, after = a.rewriteStep(steps[0])
			steps = steps[1:]
		} else if in.Op == mir.Phi && a.nodes[a.web(int32(in.Args[0].Reg.Index()))].at != atHome {
			insts = nil
		}
		for _, made := range insts {
			made.Origin, made.Notes, notes = in.Origin, slices.Clip(notes), nil
		}
		out, notes = append(out, insts...), append(notes, after...)
	}
	b.Insts = out
	b.NoteAt(len(out), notes)
}

// rewriteStep returns what replaces a step, and the notes that follow.
func (a *allocator) rewriteStep(s *step) (insts []*mir.Inst, notes []mir.Note) {
	if s.move {
		return a.rewriteMove(s)
	}
	for _, o := range slices.Concat(s.uses, s.defs) {
		if !o.implicit {
			o.args[0].Reg, _ = a.FloatReg(a.nodes[o.nodes[0]].at, len(o.nodes))
			o.args[0].Home = o.homes[0]
		}
	}
	for word := range s.kept.All() {
		notes = append(notes, mir.Note{Dst: mir.InFloat(word), Src: mir.InFloat(word), InOutput: true})
	}
	return []*mir.Inst{s.inst}, notes
}

func (a *allocator) rewriteMove(s *step) (insts []*mir.Inst, notes []mir.Note) {
	dst, src := &s.defs[0], &s.uses[0]
	to, from := a.nodes[dst.nodes[0]].at, a.nodes[src.nodes[0]].at
	if to == atHome {
		return a.spell(s, to, from), nil
	}
	if to != from && !s.dead {
		if insts = a.spell(s, to, from); insts == nil { // it is pinned, as the input has it
			insts = []*mir.Inst{s.inst}
		}
	}
	// A home stands for two words only if those were a double in the input too.
	if insts != nil && (dst.home != inGeneral || len(dst.nodes) == len(insts)) {
		for i, in := range insts {
			in.Args[0].Home = dst.homes[i]
		}
		return insts, nil
	}
	for i := range dst.nodes {
		notes = append(notes, mir.Note{Dst: dst.homes[i], Src: src.homes[i]})
	}
	return insts, notes
}
