package relink

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Options says how to relink.
type Options struct {
	// KeepPadding leaves the padding at the end of a section that has not changed size.
	KeepPadding bool
}

// Plan is a file's new form, worked out but not yet applied.
type Plan struct {
	// Layouts holds the sections whose code changes, in file order.
	Layouts []*Layout

	program   *lift.Program
	target    Target
	bySection map[*object.Section]*Layout
	// contents holds a copy of each section that changes, with its new bytes and relocations.
	contents map[*object.Section]*object.Section
	// added is the symbols that new code needs and the file lacks.
	added []*object.Symbol
	// sections is those that it lacks.
	sections []*object.Section
	// named holds the symbols that references have asked for, by what they asked.
	named    map[object.Symbol]*object.Symbol
	routines map[*object.Symbol]*Routine
	// moved holds the new form of each symbol that changes, or nil for one that goes.
	moved map[*object.Symbol]*object.Symbol
}

// Prepare lays out the sections and resolves all references. Its error is a
// *SectionError.
func Prepare(p *lift.Program, t Target, source Source, options Options) (*Plan, error) {
	farCalls := map[*object.Section]bool{}
	for {
		plan := &Plan{program: p, target: t, bySection: map[*object.Section]*Layout{}, contents: map[*object.Section]*object.Section{}}
		failure := plan.prepare(source, options, farCalls)
		if failure == nil {
			return plan, nil
		}
		// A short branch to another function may no longer reach it.
		if farCalls[failure.Section] {
			return nil, failure
		}
		farCalls[failure.Section] = true
	}
}

func (plan *Plan) prepare(source Source, options Options, farCalls map[*object.Section]bool) *SectionError {
	p := plan.program
	fixups := map[*object.Section][][]encode.Fixup{}
	following, alone, failure := plan.sortRoutines(source)
	if failure != nil {
		return failure
	}
	for _, s := range p.Sections {
		l, err := layOut(s, source, following, options, farCalls[s.Section])
		if err != nil {
			return &SectionError{s.Section, err}
		}
		if l != nil {
			plan.Layouts, plan.bySection[s.Section], fixups[s.Section] = append(plan.Layouts, l), l, l.fixups
			continue
		}
		for _, u := range s.Units {
			fixups[s.Section] = append(fixups[s.Section], keptFixups(u, u.Start))
		}
	}
	for _, l := range alone {
		plan.Layouts, plan.bySection[l.Section.Section], fixups[l.Section.Section] = append(plan.Layouts, l), l, l.fixups
	}
	for _, s := range slices.Concat(p.File.Sections, plan.sections) {
		lists, isCode := fixups[s]
		if refs := p.Refs[s]; !isCode && len(refs) > 0 {
			lists = [][]encode.Fixup{make([]encode.Fixup, len(refs))}
			for i, ref := range refs {
				lists[0][i].PlacedRef = ref
			}
		}
		if err := plan.resolve(s, lists); err != nil {
			return &SectionError{s, err}
		}
	}
	plan.placeSymbols()
	return nil
}

// sortRoutines finds the routines that follow each unit, and lays out those that have
// sections of their own.
func (plan *Plan) sortRoutines(source Source) (following map[*lift.Unit][]*Routine, alone []*Layout, failure *SectionError) {
	following, plan.routines = map[*lift.Unit][]*Routine{}, map[*object.Symbol]*Routine{}
	for _, r := range source.Routines() {
		if plan.routines[r.Symbol], plan.added = r, append(plan.added, r.Symbol); r.Alone == nil {
			following[r.Model] = append(following[r.Model], r)
			continue
		}
		l := &Layout{Section: &lift.Section{Section: r.Alone}}
		if err := l.addRoutine(r, source, true); err != nil {
			return nil, nil, &SectionError{r.Model.Section.Section, err}
		}
		alone, plan.sections = append(alone, l), append(plan.sections, r.Alone)
	}
	return following, alone, nil
}

// resolve works out a section's new bytes and relocations, if they change.
func (plan *Plan) resolve(s *object.Section, lists [][]encode.Fixup) error {
	l, count := plan.bySection[s], 0
	changes := l != nil
	for _, fixups := range lists {
		count += len(fixups)
		changes = changes || slices.ContainsFunc(fixups, func(f encode.Fixup) bool {
			next, ok := plan.follow(f.Ref)
			return !ok || next != f.Ref
		})
	}
	if !changes {
		return nil
	}
	next := *s
	if l != nil {
		next.Data, next.Align = l.data, l.align
	} else {
		next.Data = slices.Clone(s.Data)
	}
	refs := make([]mir.PlacedRef, 0, count)
	for _, fixups := range lists {
		for _, f := range fixups {
			switch ref, ok := plan.restate(s, f); {
			case !ok: // only what is itself unused refers to removed code
			case !ref.Resolved:
				refs = append(refs, ref)
			default:
				if err := plan.target.Resolve(next.Data, ref.Offset, ref.Type, ref.Addend-int32(ref.Offset)); err != nil {
					return err
				}
			}
		}
	}
	plan.contents[s] = &next
	return plan.target.WriteRefs(&next, refs)
}

// restate gives a fixup in a section its final symbol and addend, or fails as follow does.
func (plan *Plan) restate(s *object.Section, f encode.Fixup) (_ mir.PlacedRef, ok bool) {
	if f.Own {
		f.Symbol = plan.symbol(object.Symbol{Type: elf.STT_SECTION, Section: s})
	} else if f.Ref, ok = plan.follow(f.Ref); ok {
		f.Addend += f.Skew
	} else {
		return f.PlacedRef, false
	}
	if f.New && !f.Resolved {
		f.Symbol = plan.symbol(object.Symbol{Name: f.Symbol.Name, Bind: f.Symbol.Bind})
	}
	return f.PlacedRef, true
}

// symbol finds the file's symbol for a section or of a global name, or adds one.
func (plan *Plan) symbol(want object.Symbol) *object.Symbol {
	key := func(sym *object.Symbol) object.Symbol {
		if sym.Type == elf.STT_SECTION {
			return object.Symbol{Section: sym.Section}
		}
		return object.Symbol{Name: sym.Name}
	}
	if plan.named == nil {
		plan.named = map[object.Symbol]*object.Symbol{}
		for _, sym := range slices.Backward(slices.Concat(plan.added, plan.program.File.Symbols)) {
			if sym.Type == elf.STT_SECTION || sym.Bind != elf.STB_LOCAL {
				plan.named[key(sym)] = sym
			}
		}
	}
	if plan.named[key(&want)] == nil {
		plan.named[key(&want)], plan.added = &want, append(plan.added, &want)
	}
	return plan.named[key(&want)]
}

// follow restates a reference in terms of the new layout. It fails if what that names
// is removed with nothing in its place.
func (plan *Plan) follow(ref mir.Ref) (mir.Ref, bool) {
	if r := plan.routines[ref.Symbol]; r != nil {
		if ref.Resolved {
			ref.Addend = int32(r.Start)
		}
		return ref, true
	}
	if ref.Symbol == nil {
		return ref, true
	}
	l, sym := plan.bySection[ref.Symbol.Section], ref.Symbol
	if l == nil {
		return ref, true
	}
	if sym.Type != elf.STT_SECTION {
		if p := l.placed(l.UnitAt(plan.program.SymbolOffset(sym))); p.Gone && ref.Addend == 0 || p.Gone && p.Twin == nil {
			return ref, p.Twin != nil || sym.Bind != elf.STB_LOCAL
		}
	}
	u, offset := plan.program.Locate(&ref)
	if u == nil || u.Section != l.Section || !plan.program.NamesPlace(&ref) {
		return ref, true
	}
	switch p := l.placed(u); {
	case p.Twin != nil:
		section, start := plan.startOf(p.Twin)
		if section != sym.Section {
			ref.Symbol = plan.symbol(object.Symbol{Type: elf.STT_SECTION, Section: section})
		}
		ref.Addend += int32(start - offset)
	case p.Gone && offset < p.End:
		return ref, false
	default:
		ref.Addend += int32(l.Remap(offset) - offset - (plan.symbolValue(sym) - sym.Value))
	}
	return ref, true
}

// startOf is where a unit starts in the new layout.
func (plan *Plan) startOf(u *lift.Unit) (*object.Section, uint32) {
	if l := plan.bySection[u.Section.Section]; l != nil {
		return u.Section.Section, l.placed(u).NewStart
	}
	return u.Section.Section, u.Start
}

func (plan *Plan) symbolValue(sym *object.Symbol) uint32 {
	l := plan.bySection[sym.Section]
	if l == nil || sym.Type == elf.STT_SECTION {
		return sym.Value
	}
	offset := plan.program.SymbolOffset(sym)
	return sym.Value - offset + l.Remap(offset)
}
