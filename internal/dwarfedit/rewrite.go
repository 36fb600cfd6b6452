package dwarfedit

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// Rewrite makes every debug section but .debug_frame describe the new code.
//
// Call it once, while symbols still have their old values and debug sections
// are as Parse saw them. Afterwards those sections refer to changed code through
// section symbols with new offsets, or to a function or object by its own
// symbol with no addend. It fails only if code with an Obstacle changed.
func (i *Info) Rewrite(m codemap.Map) error {
	for _, s := range i.file.Sections {
		if why := i.Obstacle(s); why != "" && m[s] != nil {
			return fmt.Errorf("code changed, but its debug information cannot: %s", why)
		}
	}
	r := newRewriter(i, m)
	if len(r.layouts) == 0 {
		return nil
	}
	r.indexSequences()
	r.adoptRoutines(m)
	r.markUnoptimizedUnits()
	r.writeLineTables() // first, since units need their offsets and views
	r.writeUnits()
	r.writeAranges()
	r.copySections()
	r.install()
	return nil
}

// rewriter is the state of one Rewrite.
type rewriter struct {
	*Info
	cpu     cpu
	layouts map[*object.Section]*layout
	// altered says that some function's values or frame are not as they were.
	altered bool
	// removed says that some function has no code left.
	removed   bool
	sequences rangeIndex[tableSequence]
	routines  map[*dwarfobj.Unit][]routine
	// marked holds the units whose producer gets dwarfobj.RewrittenMark.
	marked map[*dwarfobj.Unit]bool

	named          map[string]*object.Section
	buffers        map[*object.Section]*buffer
	sectionSymbols map[*object.Section]*object.Symbol
	placed         map[*dwarfobj.Unit]*placement
	finder         pointFinder
}

// placement is where a unit and its entries went.
type placement struct {
	start, size uint32
	// entries holds offsets from start, by Entry.Index; 0 for one that was dropped.
	entries []uint32
}

func newRewriter(i *Info, m codemap.Map) *rewriter {
	r := &rewriter{
		Info:           i,
		cpu:            newCPU(i),
		layouts:        map[*object.Section]*layout{},
		sequences:      rangeIndex[tableSequence]{},
		routines:       map[*dwarfobj.Unit][]routine{},
		named:          map[string]*object.Section{},
		marked:         map[*dwarfobj.Unit]bool{},
		buffers:        map[*object.Section]*buffer{},
		sectionSymbols: map[*object.Section]*object.Symbol{},
		placed:         map[*dwarfobj.Unit]*placement{},
	}
	for s, changed := range m {
		if i.described[s] && len(changed.Funcs) > 0 {
			r.layouts[s] = newLayout(&r.cpu, s, changed)
			for _, f := range r.layouts[s].funcs {
				r.altered, r.removed = r.altered || f.altered, r.removed || f.Vanished()
			}
		}
	}
	for _, s := range slices.Backward(i.file.Sections) {
		if s.Group == nil && roleOf(s) != roleNone {
			r.named[s.Name] = s
		}
	}
	for _, s := range i.file.Symbols {
		if s.Type == elf.STT_SECTION && s.Value == 0 {
			r.sectionSymbols[s.Section] = s
		}
	}
	return r
}

// bufferFor returns the new contents of a section.
func (r *rewriter) bufferFor(s *object.Section) *buffer {
	if r.buffers[s] == nil {
		r.buffers[s] = newBuffer(r, s)
	}
	return r.buffers[s]
}

// sectionNamed returns the debug section of that name that is in no group,
// making it after the pattern of another if there is none.
func (r *rewriter) sectionNamed(name string, pattern *object.Section) *object.Section {
	if s := r.named[name]; s != nil {
		return s
	}
	s := &object.Section{Name: name, Type: pattern.Type, Align: 1, ExplicitAddends: pattern.ExplicitAddends}
	r.file.Sections, r.named[name] = append(r.file.Sections, s), s
	return s
}

func (r *rewriter) sectionSymbol(s *object.Section) *object.Symbol {
	symbol := r.sectionSymbols[s]
	if symbol == nil {
		symbol = &object.Symbol{Type: elf.STT_SECTION, Bind: elf.STB_LOCAL, Section: s}
		r.sectionSymbols[s] = symbol
		r.file.Symbols = append(r.file.Symbols, symbol)
	}
	return symbol
}

// copySections copies the sections that keep their layout but hold pointers.
func (r *rewriter) copySections() {
	for _, s := range r.file.Sections {
		if role := roleOf(s); role == roleIndex || (role == roleAddresses || role == roleOpaque) && len(s.Relocs) > 0 {
			r.bufferFor(s).copyFrom(r.data.Open(dwarfobj.Place{Section: s}))
		}
	}
	for _, index := range r.indexes {
		b := r.bufferFor(index.section)
		b.fixups = append(b.fixups, index.fixups...)
	}
}

// install replaces the old contents, which were being read until now.
func (r *rewriter) install() {
	for _, s := range r.file.Sections {
		if b := r.buffers[s]; b != nil {
			b.resolveFixups()
			s.Data, s.Relocs = b.data, b.relocs
		} else if roleOf(s) == roleLists {
			s.Data, s.Relocs = nil, nil
		}
	}
	// Nothing refers through the labels that assemblers leave in these sections
	// any more, but they must not lie beyond the end.
	for _, s := range r.file.Symbols {
		switch roleOf(s.Section) {
		case roleUnits, roleAbbrevs, roleLists, roleLines, roleAranges:
			s.Value, s.Size = 0, 0
		}
	}
}
