// Package relink puts sections back together from their functions, old and new, and
// makes every symbol and reference follow. Nothing in the file changes until all of
// that is known to work.
package relink

import (
	"fmt"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Target is what relinking needs to know of an architecture.
type Target interface {
	WriteRefs(*object.Section, []mir.PlacedRef) error
	// Resolve fills a pc-relative field that has no relocation.
	Resolve(data []byte, offset, relocation uint32, distance int32) error
	// MappingSymbol is the name of the symbol that starts a run in a mode, or "".
	MappingSymbol(listing.Mode) string
}

// Source gives the new code of units.
type Source interface {
	// Encode returns a unit's code for an offset in its section, or nil if the
	// unit keeps its bytes.
	Encode(u *lift.Unit, start uint32, farCalls bool) (*encode.Code, error)
	// Fill pads the code after a unit.
	Fill(u *lift.Unit, gap []byte)
	// Gone reports whether a unit is to be removed, and the unit of the same file that
	// takes its place, if one does.
	Gone(u *lift.Unit) (gone bool, twin *lift.Unit)
	// Routines is the shared code, in the order in which it is to lie.
	Routines() []*Routine
}

// Routine is code that the input did not have. References name it by its Symbol.
type Routine struct {
	// Symbol gets its section, value and size from the layout.
	Symbol *object.Symbol
	// Model is a unit in the same instruction set. The routine follows it, unless Alone
	// is set: then it is in that new section.
	Model  *lift.Unit
	Alone  *object.Section
	Encode func(start uint32, farCalls bool) (*encode.Code, error)

	// Start and Code are set by the layout.
	Start uint32
	Code  *encode.Code
}

// SectionError says that a section cannot be put together as asked.
type SectionError struct {
	Section *object.Section
	Err     error
}

func (e *SectionError) Error() string { return fmt.Sprintf("section %s: %v", e.Section.Name, e.Err) }

// Placed is a unit in the new layout.
type Placed struct {
	*lift.Unit
	NewStart, NewEnd uint32
	// Code is nil if the unit kept its bytes.
	Code *encode.Code
	Gone bool
	// Twin is what references to a unit that is gone lead to, if anything.
	Twin *lift.Unit
}

// Layout is the new form of a section.
type Layout struct {
	*lift.Section
	Placed   []Placed
	Routines []*Routine
	data     []byte
	align    uint32
	// fixups holds those of each unit and routine in turn.
	fixups [][]encode.Fixup
	index  map[*lift.Unit]int
}

// Size is the section's new size.
func (l *Layout) Size() uint32 { return uint32(len(l.data)) }

// dataPhase is the most alignment that data among code is taken to need.
const dataPhase = 16

func alignUp(offset, align uint32) uint32 { return (offset + align - 1) &^ (align - 1) }

// inPhase is the first offset from one on that is as aligned as an old one was.
func inPhase(offset, old, align uint32) uint32 { return offset + (old-offset)&(align-1) }

// layOut places a section's units and the routines that follow each, or returns nil if
// nothing changes.
func layOut(s *lift.Section, source Source, following map[*lift.Unit][]*Routine, options Options, farCalls bool) (*Layout, error) {
	l := &Layout{Section: s, align: s.NeededAlign(), index: make(map[*lift.Unit]int, len(s.Units))}
	l.Placed, l.data = make([]Placed, 0, len(s.Units)), make([]byte, 0, len(s.Data))
	changed := false
	for i, u := range s.Units {
		p, err := l.place(i, source, farCalls)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", u.Name, err)
		}
		l.pad(p.NewStart, source)
		switch {
		case p.Gone:
		case p.Code != nil:
			l.add(p.Code)
		default:
			l.data = append(l.data, s.Data[u.Start:u.End]...)
			l.fixups = append(l.fixups, keptFixups(u, p.NewStart))
		}
		p.NewEnd, l.index[u] = l.Size(), i
		l.Placed, changed = append(l.Placed, p), changed || p.Gone || p.Code != nil || following[u] != nil
		for _, r := range following[u] {
			if err := l.addRoutine(r, source, farCalls); err != nil {
				return nil, err
			}
		}
	}
	// Padding at the end is no saving if the linker would only put it back.
	if old := uint32(len(s.Data)); old%l.align == 0 && l.align > 4 {
		l.pad(alignUp(l.Size(), l.align), source)
	} else if last := l.Placed[len(l.Placed)-1]; options.KeepPadding && last.NewEnd == last.End {
		l.pad(old, source)
	}
	if !changed {
		return nil, nil
	}
	return l, nil
}

func (l *Layout) add(code *encode.Code) {
	l.data, l.fixups, l.align = append(l.data, code.Bytes...), append(l.fixups, code.Fixups), max(l.align, code.Align)
}

func (l *Layout) addRoutine(r *Routine, source Source, farCalls bool) (err error) {
	align, modeBit := uint32(4), uint32(0)
	if r.Model.Mode == listing.Compact {
		align, modeBit = 2, 1
	}
	r.Start, l.align = alignUp(l.Size(), align), max(l.align, align)
	l.pad(r.Start, source)
	if r.Code, err = r.Encode(r.Start, farCalls); err != nil {
		return fmt.Errorf("%s: %w", r.Symbol.Name, err)
	}
	l.add(r.Code)
	l.Routines = append(l.Routines, r)
	r.Symbol.Section, r.Symbol.Value, r.Symbol.Size = l.Section.Section, r.Start|modeBit, uint32(len(r.Code.Bytes))
	return nil
}

// place finds where a unit starts, and encodes it for there.
func (l *Layout) place(i int, source Source, farCalls bool) (Placed, error) {
	u, sectionAlign := l.Units[i], max(l.Align, 1)
	// What lies between units that keep their distance has to stay.
	if gone, twin := source.Gone(u); gone {
		return Placed{Unit: u, NewStart: l.Size(), Gone: true, Twin: twin}, nil
	}
	if u.Glued {
		before := &l.Placed[i-1]
		return Placed{Unit: u, NewStart: before.NewStart + u.Start - before.Start}, nil
	}
	start, phase := alignUp(l.Size(), u.Align), min(sectionAlign, dataPhase)
	code, err := source.Encode(u, start, farCalls)
	if code != nil && start+uint32(len(code.Bytes)) > u.End && start < u.Start && start%phase != u.Start%phase {
		// It was measured in its old phase, where its pools may need less padding.
		start = inPhase(start, u.Start, phase)
		code, err = source.Encode(u, start, farCalls)
	}
	if code != nil || err != nil {
		return Placed{Unit: u, NewStart: start, Code: code}, err
	}
	align := u.Align
	for j := i; j == i || j < len(l.Units) && l.Units[j].Glued; j++ {
		if align = max(align, l.Units[j].Align); l.Units[j].HasData() {
			align = max(align, phase)
		}
	}
	return Placed{Unit: u, NewStart: inPhase(l.Size(), u.Start, align)}, nil
}

// pad extends the section to an offset, with the padding that it had if that fits.
func (l *Layout) pad(to uint32, source Source) {
	from := l.Size()
	if to == from {
		return
	}
	l.data = append(l.data, make([]byte, to-from)...)
	if last := l.Placed[len(l.Placed)-1]; last.Limit-last.End == to-from && last.NewEnd == from {
		copy(l.data[from:], l.Data[last.End:last.Limit])
	} else {
		source.Fill(last.Unit, l.data[from:])
	}
}

// keptFixups is the references of a unit that keeps its bytes.
func keptFixups(u *lift.Unit, start uint32) []encode.Fixup {
	fixups := make([]encode.Fixup, len(u.Fixups))
	for i, ref := range u.Fixups {
		if fixups[i].PlacedRef = ref; ref.Anchor != nil {
			fixups[i].Skew = int32(ref.Offset - ref.Anchor.Origin - ref.Anchor.Bias)
		}
		fixups[i].Offset += start - u.Start
	}
	return fixups
}

// Remap is the new offset of an old one. Inside new code that is exact for the
// labels that something refers to, and otherwise the nearest instruction after.
func (l *Layout) Remap(old uint32) uint32 {
	if old == uint32(len(l.Data)) {
		return l.Size()
	}
	p := l.placed(l.UnitAt(old))
	switch {
	case old >= p.End || p.Gone:
		return p.NewEnd
	case p.Code == nil || old == p.Start:
		return p.NewStart + old - p.Start
	}
	if offset, ok := p.Code.Labels[old]; ok {
		return offset
	}
	nearest, origin := p.NewEnd, p.End
	for _, span := range p.Code.Spans {
		if span.Inst != nil && old <= span.Inst.Origin && span.Inst.Origin < origin {
			nearest, origin = span.Offset, span.Inst.Origin
		}
	}
	return nearest
}

func (l *Layout) placed(u *lift.Unit) *Placed { return &l.Placed[l.index[u]] }
