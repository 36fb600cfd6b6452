package linkdriver

import (
	"debug/elf"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
)

// Adopt makes the program's objects, as they now are, the inputs of the link. It
// returns an [Obstacle] if the linker does not treat them as the view said.
func (s *Session) Adopt(p *Program) error {
	replaced := map[*object.Member][]byte{}
	for _, o := range p.rewritten() {
		o.restoreGlobals()
		data, err := elfout.Object(o.File)
		if err != nil {
			return obstacle("%s: %v", o.Name, err)
		}
		replaced[o.input.members[0]] = data
	}
	staged, err := s.stage(s.movable(), replaced)
	if err != nil {
		return err
	}
	t, err := s.try(staged)
	if err != nil {
		return err
	}
	if !t.usable() || s.before.ok && !t.ok {
		return obstacle("the rewritten inputs do not link: %s", t.complaint())
	}
	if err := s.check(p, t); err != nil {
		return Obstacle(err.Error())
	}
	if s.loosened {
		s.loosened = false
		if staged, err = s.stage(s.movable(), replaced); err != nil {
			return err
		}
	}
	s.final, s.adopted = staged, t
	return nil
}

// restoreGlobals puts back the global symbols that went with dead code, as they steer
// the search of archives: a reference selects a member that may hold a constructor or
// shared code, and a definition keeps a second one out. The definitions go in a section
// that linkers discard, so they take no space and any use of one is an error.
func (o *Object) restoreGlobals() {
	present := map[string]*object.Symbol{}
	for _, sym := range o.File.Symbols {
		if sym.Bind != elf.STB_LOCAL {
			present[sym.Name] = sym
		}
	}
	var grave *object.Section
	for _, old := range o.globals {
		sym := present[old.Name]
		if sym != nil && (old.Section == nil || sym.Section != nil || sym.Special != elf.SHN_UNDEF) {
			continue
		}
		if sym == nil {
			sym = new(object.Symbol)
			o.File.Symbols = append(o.File.Symbols, sym)
		}
		if *sym = old; old.Section == nil {
			continue
		}
		if grave == nil {
			grave = &object.Section{Name: ".zrelink.removed", Type: elf.SHT_PROGBITS, Flags: elfext.Exclude, Align: 1}
			o.File.Sections = append(o.File.Sections, grave)
		}
		*sym = object.Symbol{Name: old.Name, Bind: old.Bind, Other: uint8(elf.ST_VISIBILITY(old.Other)), Section: grave}
		if old.Section.Group != nil {
			sym.Bind = elf.STB_WEAK // other objects have the group too
		}
	}
}
