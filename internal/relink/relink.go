package relink

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/encode"
	"github.com/zrelink/zrelink/lift"
	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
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
	// values holds the new value and size of each symbol that moves.
	values map[*object.Symbol][2]uint32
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
	fixups := map[*object.Section][]encode.Fixup{}
	for _, s := range p.Sections {
		l, err := layOut(s, source, options, farCalls[s.Section])
		if err != nil {
			return &SectionError{s.Section, err}
		}
		if l != nil {
			plan.Layouts, plan.bySection[s.Section], fixups[s.Section] = append(plan.Layouts, l), l, l.fixups
			continue
		}
		for _, u := range s.Units {
			fixups[s.Section] = append(fixups[s.Section], keptFixups(u, u.Start)...)
		}
	}
	for _, s := range p.File.Sections {
		list, isCode := fixups[s]
		for _, ref := range p.Refs[s] {
			if !isCode {
				list = append(list, encode.Fixup{PlacedRef: ref})
			}
		}
		if err := plan.resolve(s, list); err != nil {
			return &SectionError{s, err}
		}
	}
	return nil
}

// resolve works out a section's new bytes and relocations, if they change.
func (plan *Plan) resolve(s *object.Section, fixups []encode.Fixup) error {
	l := plan.bySection[s]
	if l == nil && !slices.ContainsFunc(fixups, func(f encode.Fixup) bool { return plan.addend(&f.Ref) != f.Addend }) {
		return nil
	}
	next := *s
	if l != nil {
		next.Data, next.Align = l.data, max(s.Align, l.align)
	} else {
		next.Data = slices.Clone(s.Data)
	}
	refs := make([]mir.PlacedRef, 0, len(fixups))
	for _, f := range fixups {
		if f.Own {
			f.Symbol = plan.symbol(object.Symbol{Type: elf.STT_SECTION, Section: s})
		} else {
			f.Addend = plan.addend(&f.Ref) + f.Skew
		}
		if f.Resolved {
			if err := plan.target.Resolve(next.Data, f.Offset, f.Type, f.Addend-int32(f.Offset)); err != nil {
				return err
			}
			continue
		}
		if f.New {
			f.Symbol = plan.symbol(object.Symbol{Name: f.Symbol.Name, Bind: f.Symbol.Bind})
		}
		refs = append(refs, f.PlacedRef)
	}
	plan.contents[s] = &next
	return plan.target.WriteRefs(&next, refs)
}

// symbol finds the file's symbol for a section or of a global name, or adds one.
func (plan *Plan) symbol(want object.Symbol) *object.Symbol {
	for _, list := range [][]*object.Symbol{plan.added, plan.program.File.Symbols} {
		if i := slices.IndexFunc(list, func(sym *object.Symbol) bool {
			if want.Type == elf.STT_SECTION {
				return sym.Type == want.Type && sym.Section == want.Section
			}
			return sym.Name == want.Name && sym.Bind != elf.STB_LOCAL
		}); i >= 0 {
			return list[i]
		}
	}
	plan.added = append(plan.added, &want)
	return &want
}

// addend is a reference's addend in terms of the new layout.
func (plan *Plan) addend(ref *mir.Ref) int32 {
	if ref.Symbol == nil || plan.bySection[ref.Symbol.Section] == nil {
		return ref.Addend
	}
	u, offset := plan.program.Locate(ref)
	if u == nil || !plan.program.NamesPlace(ref) {
		return ref.Addend
	}
	moved := plan.bySection[ref.Symbol.Section].Remap(offset) - offset
	return ref.Addend + int32(moved-(plan.symbolValue(ref.Symbol)-ref.Symbol.Value))
}

func (plan *Plan) symbolValue(sym *object.Symbol) uint32 {
	l := plan.bySection[sym.Section]
	if l == nil || sym.Type == elf.STT_SECTION {
		return sym.Value
	}
	offset := plan.program.SymbolOffset(sym)
	return sym.Value - offset + l.Remap(offset)
}
