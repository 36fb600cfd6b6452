package unwind

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
)

// Rewrite makes the tables describe the code as m says it now is, and adds
// usedRegs to the general registers that MIPS's .reginfo lists. It leaves the
// values of code symbols to its caller, and may add symbols and sections to
// the file, and remove an index that it empties. It uses t up.
func (t *Tables) Rewrite(m codemap.Map, usedRegs uint32) error {
	if t.rewritten {
		return errors.New("the unwind tables were rewritten already")
	}
	t.rewritten = true
	if err := t.checkModels(m); err != nil {
		return err
	}
	for _, tab := range t.tables {
		tab.dropGone(m)
	}
	for _, s := range t.file.Sections {
		if code := m[s]; code != nil {
			if err := t.follow(s, code); err != nil {
				return fmt.Errorf("unwind tables of %q: %w", s.Name, err)
			}
		}
	}
	t.noteRegisters(usedRegs)
	if len(m) == 0 || t.file.Type != elf.ET_REL {
		return nil
	}

	l := newLinker(t.file, m)
	t.settleIndexes()
	// An index entry needs to know where its handler went.
	for _, indexes := range []bool{false, true} {
		for _, tab := range t.tables {
			if tab.frozen == nil && (tab.format == armIndex) == indexes {
				l.add(tab.build(l))
			}
		}
	}
	l.link()
	t.removeEmptiedIndexes()
	return nil
}

// checkModels makes sure that no routine goes without unwind data because its model
// is described in another file.
func (t *Tables) checkModels(m codemap.Map) error {
	own := make(map[*object.Section]bool, len(t.file.Sections))
	for _, s := range t.file.Sections {
		own[s] = true
	}
	for _, s := range t.file.Sections {
		if code := m[s]; code != nil && slices.ContainsFunc(code.Routines, func(r *codemap.Routine) bool { return !own[r.Model] }) {
			return fmt.Errorf("a routine in %q has its model in another file", s.Name)
		}
	}
	return nil
}

// follow updates the entries that describe one section.
func (t *Tables) follow(s *object.Section, code *codemap.Section) error {
	for _, fn := range code.Funcs {
		if err := t.Describe(s, fn.OldStart, fn.OldEnd).permits(fn); err != nil {
			return fmt.Errorf("function at %#x: %w", fn.OldStart, err)
		}
	}
	for _, c := range t.claims[s] {
		if c.entry == nil || !survives(code, c.start, c.end()) {
			continue
		}
		var err error
		if fn := code.FuncAt(c.start); fn.Spans != nil && !fn.Vanished() {
			err = c.entry.regenerate(fn)
		} else {
			err = c.entry.shift(code)
		}
		if err != nil {
			return fmt.Errorf("function at %#x: %w", c.start, err)
		}
	}
	if err := t.describeRoutines(s, code); err != nil {
		return err
	}
	return t.reindex(s, code)
}

// permits checks that a function kept to its description.
func (d Description) permits(fn *codemap.Func) error {
	switch {
	case d.Immovable != "" && (fn.Gone || fn.Spans != nil || fn.NewStart != fn.OldStart):
		return errors.New("it had to stay in place: " + d.Immovable)
	case d.Obstacle != "" && fn.Spans != nil:
		return errors.New("it had to stay unchanged: " + d.Obstacle)
	case d.KeepFrame && fn.Frame != nil:
		return errors.New("it had to keep its frame")
	}
	return nil
}

func (t *table) build(l *linker) *builder {
	b := &builder{old: t, data: make([]byte, 0, len(t.data)), refs: make([]ref, 0, len(t.refs))}
	switch t.format {
	case armIndex:
		t.buildIndex(b, l)
	case armHandlers, gccHandlers:
		t.buildHandlers(b)
	case ehFrame, debugFrame:
		t.buildFrames(b, l)
	case procedures:
		t.buildProcedures(b, l)
	}
	return b
}

// newAddress returns where the code at an old offset went.
func newAddress(code *codemap.Section, old uint32) uint32 {
	if old >= code.OldSize || len(code.Funcs) == 0 {
		return code.NewSize + (old - code.OldSize)
	}
	fn := code.FuncAt(old)
	if fn.Spans == nil || old == fn.OldStart {
		return min(fn.NewStart+(old-fn.OldStart), fn.NewEnd)
	}
	if label, ok := fn.Labels[old]; ok {
		return label
	}
	if i := slices.IndexFunc(fn.Spans, func(s codemap.Span) bool { return s.Origin == old }); i >= 0 {
		return fn.Spans[i].New
	}
	return fn.NewEnd
}

// newEnd returns where a range that ended in a function that only moved now ends.
func newEnd(code *codemap.Section, old uint32) uint32 {
	fn := code.FuncAt(old - 1)
	return min(fn.NewStart+(old-fn.OldStart), fn.NewEnd)
}
