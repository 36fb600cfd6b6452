package unwind

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
)

// RoutineShape is what the size of a routine's unwind data depends on.
type RoutineShape struct {
	// Frame is nil for a routine that has none. One that is jumped to has its users'.
	Frame *codemap.Frame
	// NewSection says that the routine does not go into the section of its model.
	NewSection bool
	// Follows says that it comes right after another routine, of a like model and frame.
	Follows bool
}

// RoutineCost estimates how many allocated bytes of unwind data a routine takes
// whose model is at an old offset in s. It is safe for concurrent use.
func (t *Tables) RoutineCost(s *object.Section, at uint32, shape RoutineShape) int {
	model, cost := place{s, at}, 0
	frame := shape.Frame
	if frame == nil {
		frame = &codemap.Frame{}
	}
	if e := t.indexEntryAt(model); e != nil && !e.cantUnwind {
		opcodes, err := frameOpcodes(frame)
		if err != nil {
			return Unencodable
		}
		if words := headerWords(opcodes, false); words != nil || !shape.Follows {
			cost += indexEntrySize + wordSize*len(words)
		}
	} else if !shape.NewSection && !shape.Follows && t.hasOpcodes[s] {
		cost += indexEntrySize // to keep it from under a neighbour's entry
	}
	for _, f := range t.fdesAt(model) {
		if f.table.section.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		rows := 0
		if frame.Size > 0 {
			// Each rule is made and unmade, in about three bytes together.
			rows = 3 * (2 + len(frame.Saves))
		}
		if pattern := f.pattern(); !shape.Follows {
			rows = pattern.sizeWith(make([]byte, rows))
		}
		cost += rows
	}
	return cost
}

// fdesAt returns the FDEs that describe some old code.
func (t *Tables) fdesAt(at place) (found []*fde) {
	for c := range t.claimsOn(at.section, at.offset, at.offset+1) {
		if f, ok := c.entry.(*fde); ok {
			found = append(found, f)
		}
	}
	return found
}

// pattern returns the FDE whose CIE and header a routine's FDE takes, in place of
// its model's: one that names no personality routine, if the table has any.
func (f *fde) pattern() *fde {
	if plain := f.table.plainFDE; plain != nil && !f.cie.isPlain() {
		return plain
	}
	return f
}

func (c *cie) isPlain() bool { return !c.hasPersonality && !c.hasLSDA && !c.signalFrame }

// A newFDE describes routines that follow one another.
type newFDE struct {
	pattern *fde
	code    place // in the output
	last    *codemap.Routine
	steps   []step
	program []byte
}

func modelOf(r *codemap.Routine) place { return place{r.Model, r.Origin()} }

// describeRoutines gives the routines of s entries in the kinds of table that their models have.
func (t *Tables) describeRoutines(s *object.Section, code *codemap.Section) error {
	var made []*newFDE
	var before *codemap.Routine
	for _, piece := range code.Pieces() {
		r := piece.Routine
		if r != nil {
			for _, model := range t.fdesAt(modelOf(r)) {
				if f := model.pattern().describe(s, r, before); f.code.offset == r.NewStart {
					made = append(made, f)
				}
			}
			if tab := t.procedureTables[r.Model]; tab != nil {
				tab.procedures = append(tab.procedures, &procedure{code: place{s, r.NewStart}, newFrame: &r.Frame, added: true})
			}
		}
		before = r
	}
	for _, f := range made {
		var err error
		if f.program, err = f.pattern.encode(f.steps); err != nil {
			return fmt.Errorf("routine at %#x: %w", f.code.offset, err)
		}
	}
	return nil
}

// describe adds a routine's rows to the table, and returns the FDE that has them.
// Where bytes count, that is the FDE of the routine before it.
func (f *fde) describe(s *object.Section, r, before *codemap.Routine) *newFDE {
	t := f.table
	n := len(t.newFDEs)
	if n == 0 || t.format != ehFrame || t.newFDEs[n-1].last != before || t.newFDEs[n-1].pattern.cie != f.cie {
		t.newFDEs = append(t.newFDEs, &newFDE{pattern: f, code: place{s, r.NewStart}})
	}
	made := t.newFDEs[len(t.newFDEs)-1]
	made.last = r
	for _, next := range f.newSteps(&codemap.Func{NewStart: made.code.offset, Spans: r.Spans, Frame: &r.Frame}) {
		made.steps = appendStep(made.steps, next.at, next.row)
	}
	return made
}

func (f *newFDE) build(b *builder, l *linker) {
	pattern, at := f.pattern, b.pos()
	b.duplicate(pattern.start, pattern.start+fdeCode)
	b.pointer(pattern.table.refAt(pattern.start+fdeCode).Type, l.sectionSymbol(f.code.section), f.code.offset)
	b.word(f.last.NewEnd - f.code.offset)
	if pattern.cie.augmented {
		var noLSDA []byte
		if pattern.cie.hasLSDA {
			noLSDA = make([]byte, wordSize)
		}
		b.bytes(slices.Concat([]byte{byte(len(noLSDA))}, noLSDA))
	}
	b.bytes(f.program)
	b.alignLike(at)
	b.setWord(at, b.pos()-at-wordSize)
}
