package lift

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// A linker collects garbage by the section. Here it is done by the function and by the
// variable, along relocations and the distances that the assembler resolved. The same
// walk shows which functions data or the outside world holds the address of.

// reach is the state of that walk.
type reach struct {
	*Link
	work []func()
	// addressed holds the sections of assembly that are reached other than by a branch.
	addressed map[*Section]bool
}

// impliedUses are the starts of names that new code, new unwind data or the linker may
// refer to, though the input does not.
var impliedUses = []string{"__gnu_thumb1_case_", "__aeabi_unwind_cpp_pr", "__acle_se_"}

// hasOrdinaryName reports whether a section is one of a kind, perhaps with a suffix. A
// script may put any other at an address that something relies on.
func hasOrdinaryName(s *object.Section, kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return s.Name == kind || strings.HasPrefix(s.Name, kind+".") })
}

func (l *Link) findLive(a Analysis) {
	r := &reach{Link: l, addressed: map[*Section]bool{}}
	l.data = map[*object.Section]*dataSection{}
	named, unbound := map[*object.Section]bool{}, map[string]bool{}
	for _, p := range l.programs {
		p.divideData(l.data)
		if l.view == nil {
			continue // every name and every section stays
		}
		for s, refs := range p.Refs {
			for i := range refs {
				if sym := refs[i].Symbol; sym != nil && p.definition(sym).Section != s {
					named[p.definition(sym).Section] = true
				}
			}
		}
		for _, sym := range p.File.Symbols {
			if sym.Section == nil && p.definition(sym) == sym {
				unbound[unversioned(sym.Name)] = true
			}
		}
	}
	for _, p := range l.programs {
		r.addNamedRoots(p, unbound)
		r.addRoots(p, a, named)
	}
	for r.drain(); r.addUnnamedStubs(); {
		r.drain()
	}
	l.units = slices.DeleteFunc(l.units, func(u *Unit) bool {
		if u.Dead = !u.reached; u.Dead {
			u.Func = nil
		}
		return u.Dead
	})
}

func (r *reach) drain() {
	for len(r.work) > 0 {
		next := r.work[len(r.work)-1]
		r.work = r.work[:len(r.work)-1]
		next()
	}
}

// addUnnamedStubs keeps, at their distances, the functions of assembly that nothing names
// but that lie beside one whose address is known. They may be entered at an offset from
// it, as exception vectors and rows of stubs are. It reports whether there were any.
func (r *reach) addUnnamedStubs() (found bool) {
	for s := range r.addressed {
		if i := slices.IndexFunc(s.Units, func(u *Unit) bool { return !u.reached }); i >= 0 {
			s.Freeze(hold.Errorf(hold.FixedDistance, "%s may be entered by its place", s.Units[i].Name))
			r.addSection(s)
			found = true
		}
	}
	clear(r.addressed)
	return found
}

func unversioned(name string) string {
	name, _, _ = strings.Cut(name, "@")
	return name
}

// addNamedRoots starts from the symbols that something out of sight may use.
func (r *reach) addNamedRoots(p *Program, unbound map[string]bool) {
	for _, sym := range p.File.Symbols {
		open := r.view != nil && r.view.Open[sym]
		if sym.Bind != elf.STB_LOCAL {
			open = open || r.view == nil || r.view.Bound[sym] == nil || unbound[unversioned(sym.Name)] ||
				slices.ContainsFunc(impliedUses, func(prefix string) bool { return strings.HasPrefix(sym.Name, prefix) })
		}
		if open {
			r.follow(p, &mir.Ref{Symbol: sym}, true)
		}
	}
}

// addRoots starts from what has to stay. Named holds the sections that another refers
// to. One that none does is in the link for a reason that relocations do not show, or
// because the linker was not asked to collect any; only a compiler's functions then go.
func (r *reach) addRoots(p *Program, a Analysis, named map[*object.Section]bool) {
	const retained = 0x200000 // SHF_GNU_RETAIN
	all := !a.Prune || r.view == nil
	kept := func(s *object.Section) bool { return r.view != nil && r.view.Kept[s] || s.Flags&retained != 0 }
	for _, s := range p.Sections {
		placed := kept(s.Section) || !hasOrdinaryName(s.Section, ".text")
		if len(s.Units) > 1 && !p.compiled(s.Section) && (placed || r.view != nil && !named[s.Section]) {
			// What looks like padding may be an .org that puts each vector in its place.
			s.keepPlaces()
		}
		for i, u := range s.Units {
			unexplained := r.view != nil && !named[s.Section] && (u.Raw == nil || u.Irregular != nil)
			// Hardware or another program may enter these by their place.
			u.exported = u.exported || unexplained || placed && slices.ContainsFunc(u.entries, isGlobal)
			if u.pinned = u.pinned || placed || unexplained || s.immovable || a.Keep != nil && a.Keep(u); u.pinned || all {
				r.addUnit(u)
			}
			// A neighbour may reach these in ways that are not understood.
			u.exported = u.exported || u.Glued || i+1 < len(s.Units) && s.Units[i+1].Glued
		}
	}
	for _, s := range p.File.Sections {
		if d := r.data[s]; d != nil && (all || kept(s) || !named[s] || !d.ordinary()) {
			r.addWhole(d)
		}
	}
	r.followUnwindData(p)
}

func isGlobal(sym *object.Symbol) bool { return sym.Bind != elf.STB_LOCAL }

func (r *reach) addUnit(u *Unit) {
	if u.reached {
		return
	}
	u.reached = true
	r.work = append(r.work, func() {
		if u.Glued {
			r.addUnit(u.Section.UnitAt(u.Start - 1))
		}
		if next := u.Section.UnitAt(u.Limit); next.Glued {
			r.addUnit(next)
		}
		for i := range u.Fixups {
			r.follow(u.program, &u.Fixups[i].Ref, false)
		}
	})
}

// addSection is for a reference that may lead anywhere in a section.
func (r *reach) addSection(s *Section) {
	for _, u := range s.Units {
		u.exported, u.pinned = true, true
		r.addUnit(u)
	}
}

// follow marks what a reference of a program leads to. Indirect says that the reference
// is not in code, so that a function that it names may be called from anywhere.
func (r *reach) follow(from *Program, ref *mir.Ref, indirect bool) {
	if ref.Symbol == nil {
		return
	}
	def := from.definition(ref.Symbol)
	if def.Section == nil {
		return
	}
	if d := r.data[def.Section]; d != nil {
		r.addData(d, def, ref)
		return
	}
	owner := r.owners[def.Section]
	if owner == nil || !owner.IsCode(def.Section) {
		return
	}
	s, place := owner.bySection[def.Section], *ref
	if place.Symbol = def; !indirect && !owner.NamesPlace(&place) {
		place.Addend = 0
	}
	to, offset := owner.Locate(&place)
	skewed := ref.Addend != 0 && ref.Anchor == nil && from.Target.IsPCRelative(ref.Type) && !from.Target.IsBranch(ref.Type)
	switch {
	case def != ref.Symbol && (to == nil || offset != owner.SymbolOffset(def)):
		// Only the section's own object has its references corrected.
		why := hold.Errorf(hold.FixedDistance, "another object refers to %s%+d", def.Name, ref.Addend)
		if s.Freeze(why); to != nil && offset != to.Start {
			to.demote(why)
		}
		r.addSection(s)
	case to == nil || skewed && indirect:
		r.addSection(s)
	case indirect && to.labels[offset] == fromData && to.Raw != nil && to.text.Compiled && !s.frozen:
		// A jump table is of use only to its own function.
	default:
		if !owner.compiled(def.Section) && (indirect || !from.Target.IsBranch(ref.Type) && !from.Target.IsMarker(ref.Type)) {
			r.addressed[s] = true
		}
		to.exported = to.exported || indirect || def.Type == elf.STT_GNU_IFUNC
		if r.addUnit(to); def.Type != elf.STT_SECTION {
			r.addUnit(s.UnitAt(owner.SymbolOffset(def)))
		}
	}
}

// followUnwindData marks the personality routines and the type information that a
// program's unwind data names, but not the code that it describes.
func (r *reach) followUnwindData(p *Program) {
	for _, s := range p.File.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || !p.Describes(s) {
			continue
		}
		describes := func(uint32) bool { return s.Type == elfext.ARMIndex }
		if s.Name == ".eh_frame" {
			describes = p.frameStarts(s)
		}
		for _, reloc := range s.Relocs {
			switch sym := reloc.Symbol; {
			case sym == nil || describes(reloc.Offset) && !p.Target.IsMarker(reloc.Type):
			case sym.Type != elf.STT_SECTION:
				r.follow(p, &mir.Ref{Symbol: sym}, true)
			case p.IsCode(sym.Section):
				r.addSection(p.bySection[sym.Section])
			case r.data[sym.Section] != nil:
				r.addWhole(r.data[sym.Section])
			}
		}
	}
}

// frameStarts says which words of an .eh_frame section are the address of an FDE's code.
func (p *Program) frameStarts(s *object.Section) func(offset uint32) bool {
	starts := map[uint32]bool{}
	for at := uint64(0); at+8 <= uint64(len(s.Data)); at += 4 + uint64(p.File.Order.Uint32(s.Data[at:])) {
		starts[uint32(at)+8] = p.File.Order.Uint32(s.Data[at+4:]) != 0
	}
	return func(offset uint32) bool { return starts[offset] }
}
