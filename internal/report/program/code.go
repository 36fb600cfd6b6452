package program

import (
	"sort"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what the reports need to know of an instruction set.
type Machine interface {
	mir.Dialect
	ABI() *mir.ABI
	Inspect(text *listing.Text, address uint32) *listing.Listing
	Spell(in *mir.Inst, place string) string
	Expr(*mir.Inst) mir.Expr
	Transfer(*mir.Inst) (mir.Transfer, bool)
	Pure(*mir.Inst) bool
	IsNop(*mir.Inst) bool
	IsPadding([]byte) bool
}

// Machines is the object's instruction sets, by listing.Mode.
func (o *Object) Machines() []Machine {
	machines := make([]Machine, len(o.target.Machines))
	for i, m := range o.target.Machines {
		machines[i] = m.(Machine)
	}
	return machines
}

// Foreign names the instruction set of the object's code that cannot be decoded.
func (o *Object) Foreign() string { return o.target.Foreign() }

// Run is the part of a piece that is in one instruction set, with the data in it.
type Run struct {
	listing.Listing
	Text listing.Text
	Mode listing.Mode
	// Machine is nil, and there are no lines, if the instruction set is not modelled.
	Machine Machine
}

// Decode disassembles a piece of code. Only veneers and assembly have several runs.
func (p *Piece) Decode() []*Run {
	s, t := p.Section, p.Section.Object.target
	mode := listing.Primary
	if p.Symbol != nil {
		mode, _ = t.Mode(p.Symbol)
	}
	var runs []*Run
	for _, part := range s.runs(p.Range, mode) {
		if part.mode != listing.Data {
			mode = part.mode
		}
		if len(runs) == 0 || runs[len(runs)-1].Mode != mode {
			runs = append(runs, &Run{Mode: mode, Text: listing.Text{
				Bytes: s.Data, Range: part.Range, Refs: s.refs, Compiled: t.Compiled(), Target: s.offsetOf,
			}})
		}
		text := &runs[len(runs)-1].Text
		if text.End = part.End; part.mode == listing.Data {
			text.Data = append(text.Data, part.Range)
		}
	}
	machines := s.Object.Machines()
	for _, run := range runs {
		if int(run.Mode) < len(machines) {
			run.Machine = machines[run.Mode]
			run.Listing = *run.Machine.Inspect(&run.Text, s.Address)
		}
	}
	return runs
}

func (s *Section) offsetOf(ref *mir.Ref) (uint32, bool) {
	if ref.Symbol == nil || ref.Symbol.Section != s.Section {
		return 0, false
	}
	return s.Object.target.CodeOffset(ref.Symbol.Value + uint32(ref.Addend)), true
}

// Place is the address that an instruction of the section names in an operand.
func (s *Section) Place(in *mir.Inst) (uint32, bool) {
	for _, arg := range in.Explicit() {
		switch arg.Kind {
		case mir.KindAddress:
			return s.Address + uint32(arg.Imm), true
		case mir.KindRef:
			return s.Object.Program.Resolve(arg.Ref()), true
		}
	}
	return 0, false
}

type modeRun struct {
	listing.Range
	mode listing.Mode
}

// runs divides a range where the mapping symbols change its mode.
func (s *Section) runs(r listing.Range, unmarked listing.Mode) []modeRun {
	runs := []modeRun{{r, s.modeAt(r.Start, unmarked)}}
	for _, m := range s.marks[s.markAfter(r.Start):s.markAfter(r.End-1)] {
		if last := &runs[len(runs)-1]; m.offset == last.Start {
			last.mode = m.mode
		} else if m.mode != last.mode {
			last.End = m.offset
			runs = append(runs, modeRun{listing.Range{Start: m.offset, End: r.End}, m.mode})
		}
	}
	return runs
}

func (s *Section) markAfter(offset uint32) int {
	return sort.Search(len(s.marks), func(i int) bool { return s.marks[i].offset > offset })
}

func (s *Section) modeAt(offset uint32, unmarked listing.Mode) listing.Mode {
	if i := s.markAfter(offset); i > 0 {
		return s.marks[i-1].mode
	}
	return unmarked
}
