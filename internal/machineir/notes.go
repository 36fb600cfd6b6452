package machineir

import "slices"

// Debug information says where variables are in terms of the input's registers and
// frame. To translate it, the IR keeps a trace of what the input wrote where: a
// definition's Home while its instruction lasts, and a Note once it has gone or
// moved. Replaying those beside the output's own writes shows which output
// location holds what each input location would.

// Note records that the input wrote a location.
type Note struct {
	// Dst received what Src held, or an unknown value if Src is no location.
	Dst, Src Location
	// InOutput says that Src is a location of the output, not of the input.
	InOutput bool
}

// appendOwnNotes records the input locations that in would have written.
func (in *Inst) appendOwnNotes(notes []Note) []Note {
	switch {
	case in.Op == Phi:
	case in.Op == Copy && in.Cond == Always && in.Args[0].Home != 0:
		notes = append(notes, Note{Dst: in.Args[0].Home, Src: in.Args[1].Home})
	default:
		for i := range in.Args {
			if arg := &in.Args[i]; arg.Def && arg.Home != 0 {
				notes = append(notes, Note{Dst: arg.Home})
			}
		}
	}
	return notes
}

// Disown takes the instruction's part in the trace from it, and returns it as notes.
func (in *Inst) Disown() []Note {
	notes := in.appendOwnNotes(slices.Clip(in.Notes))
	in.Notes = nil
	for i := range in.Args {
		in.Args[i].Home = 0
	}
	return notes
}

// Hoisted is Disown for a physical instruction whose results are already in their
// registers by the time that control reaches its place.
func (in *Inst) Hoisted() []Note {
	notes := slices.Clip(in.Notes)
	for i := range in.Args {
		if arg := &in.Args[i]; arg.Def && arg.Home != 0 && arg.Kind == KindReg {
			notes, arg.Home = append(notes, Note{Dst: arg.Home, Src: InReg(arg.Reg), InOutput: true}), 0
		}
	}
	in.Notes = notes
	return in.Disown()
}

// NoteAt puts notes before the instruction at index, or at the end of the block.
func (b *Block) NoteAt(index int, notes []Note) {
	if len(notes) == 0 {
		return
	}
	list := &b.Notes
	if index < len(b.Insts) {
		list = &b.Insts[index].Notes
	}
	*list = slices.Concat(notes, *list)
}

// Hoist takes out the physical instruction at index, which is to run earlier.
func (b *Block) Hoist(index int) *Inst {
	in := b.Insts[index]
	b.Insts = slices.Delete(b.Insts, index, index+1)
	b.NoteAt(index, in.Hoisted())
	return in
}

// Sink moves the instruction at index from down to index to. It stays in the trace
// unless what it passes has to do with the same input locations.
func (b *Block) Sink(from, to int) {
	if from == to {
		return
	}
	in, passed := b.Insts[from], b.Insts[from+1:to+1]
	notes := in.appendOwnNotes(slices.Clip(in.Notes))
	own := notes[len(in.Notes):]
	in.Notes = nil
	for _, other := range passed {
		for _, note := range other.appendOwnNotes(slices.Clip(other.Notes)) {
			if slices.ContainsFunc(own, func(mine Note) bool { return mine.Dst == note.Dst }) {
				in.Disown()
			}
		}
	}
	copy(b.Insts[from:], passed)
	b.Insts[to] = in
	b.NoteAt(from, notes)
}

// Forget returns notes that say only which locations the given ones wrote, for a
// place that control also reaches without passing them.
func Forget(notes []Note) []Note {
	out := make([]Note, len(notes))
	for i, note := range notes {
		out[i].Dst = note.Dst
	}
	return out
}
