package linkdriver

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/elfout"
	"github.com/zrelink/zrelink/object"
)

const sectionExcluded elf.SectionFlag = 0x80000000 // SHF_EXCLUDE

// Adopt makes the program's objects, as they now are, the inputs of the link. It
// returns an [Obstacle] if the linker does not treat them as the view said.
func (s *Session) Adopt(p *Program) error {
	for _, o := range p.rewritten() {
		o.restoreGlobals()
	}
	o, t, replaced, err := s.tryProgram(p)
	if err == nil && t.usable() && p.renameMisplaced(t) {
		o, t, replaced, err = s.tryProgram(p)
	}
	if err != nil {
		return err
	}
	if !t.usable() || s.before.ok && !t.ok {
		return obstacle("the rewritten inputs do not link: %s", t.complaint())
	}
	if err := s.check(p, t); err != nil {
		return Obstacle{err}
	}
	if s.loosened {
		s.loosened = false
		if o, err = s.stage(s.movable(), replaced); err != nil {
			return err
		}
	}
	s.final, s.adopted = o, t
	return nil
}

func (s *Session) tryProgram(p *Program) (*overlay, *trial, map[*object.Member][]byte, error) {
	replaced := map[*object.Member][]byte{}
	for _, o := range p.rewritten() {
		data, err := elfout.Object(o.File)
		if err != nil {
			return nil, nil, nil, fmt.Errorf("%s: %w", o.Name, err)
		}
		replaced[o.input.members[0]] = data
	}
	o, err := s.stage(s.movable(), replaced)
	if err != nil {
		return nil, nil, nil, err
	}
	t, err := s.try(o)
	return o, t, replaced, err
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
			grave = &object.Section{Name: ".zrelink.removed", Type: elf.SHT_PROGBITS, Flags: sectionExcluded, Align: 1}
			o.File.Sections = append(o.File.Sections, grave)
		}
		// Weak, as it may be one copy of a group that another object defines too.
		*sym = object.Symbol{Name: old.Name, Bind: old.Bind, Other: old.Other & 3, Section: grave}
		if old.Section.Group != nil {
			sym.Bind = elf.STB_WEAK
		}
	}
}

// outcome is where a trial put each object's sections, by their names.
type outcome map[*input]map[string][]*placed

func (p *Program) outcomeOf(t *trial) outcome {
	inputs, result := map[string]*input{}, outcome{}
	for _, o := range p.Objects {
		result[o.input] = map[string][]*placed{}
		for _, entries := range o.placed {
			for _, entry := range entries {
				inputs[entry.file] = o.input
			}
		}
	}
	for _, entry := range t.sections {
		if in := inputs[entry.file]; in != nil && entry.size > 0 {
			result[in][entry.name] = append(result[in][entry.name], entry)
		}
	}
	return result
}

// misplaced calls found for each section that is not where the view has it. The
// sections that were there before say where each of the view's places now is.
func (p *Program) misplaced(t *trial, found func(o *Object, s *object.Section, entry *placed)) {
	result, places := p.outcomeOf(t), map[string]place{}
	for _, added := range []bool{false, true} {
		for _, o := range p.rewritten() {
			for _, s := range o.File.Sections {
				name := p.View.Output[s]
				isNew := !o.original[s]
				if isNew != added || !isNew && p.listed[s] == nil || s.Flags&elf.SHF_ALLOC == 0 || describesCode.MatchString(s.Name) {
					continue
				}
				for _, entry := range result[o.input][s.Name] {
					if _, known := places[name]; !known && entry.output == p.outputs[name] {
						places[name] = entry.place
					}
					if entry.place != places[name] {
						found(o, s, entry)
					}
				}
			}
		}
	}
}

// renameMisplaced gives each new section that a script put elsewhere the very name of
// an old one in its object and place, which no pattern can tell it from.
func (p *Program) renameMisplaced(t *trial) (renamed bool) {
	p.misplaced(t, func(o *Object, s *object.Section, _ *placed) {
		if o.original[s] {
			return
		}
		for _, old := range o.sections {
			if p.listed[old] != nil && p.View.Output[old] == p.View.Output[s] && (old.Flags^s.Flags)&(elf.SHF_EXECINSTR|elf.SHF_WRITE) == 0 {
				s.Name, renamed = old.Name, true
				return
			}
		}
	})
	return renamed
}

// check compares the link of the rewritten inputs with what the optimiser was told.
func (s *Session) check(p *Program, t *trial) (err error) {
	before := map[string]bool{}
	for _, entry := range s.before.sections {
		before[entry.file] = true
	}
	definers := map[string][]string{}
	for _, entry := range t.sections {
		in := s.inventory.inputs[entry.file]
		switch {
		case !entry.counts():
		case !before[entry.file]:
			return fmt.Errorf("%s would join the link", entry.file)
		case in != nil && !t.staged[entry.file] && in.stays == "" && in.in.stays == "" && isRelocatable(in.members[0].Data):
			return fmt.Errorf("the linker would not use the rewritten %s", entry.file)
		}
		for _, name := range entry.symbols {
			definers[name] = append(definers[name], entry.file)
		}
	}
	p.misplaced(t, func(_ *Object, section *object.Section, entry *placed) {
		if err == nil {
			err = fmt.Errorf("%v would go to %s, apart from the rest of %s", entry, entry.output, p.View.Output[section])
		}
	})
	if err != nil {
		return err
	}
	result := p.outcomeOf(t)
	for _, o := range p.rewritten() {
		if err := p.checkObject(o, result[o.input], definers, s.isLLD); err != nil {
			return err
		}
	}
	return nil
}

// checkObject sees that what must stay has, and that the object's definitions still win.
func (p *Program) checkObject(o *Object, now map[string][]*placed, definers map[string][]string, listsLocals bool) error {
	for _, s := range o.sections {
		// Under --gc-sections, a section that is only named specially goes with its last user.
		entry := p.listed[s]
		if entry != nil && entry.size > 0 && p.pinned[s] && s.Flags&elf.SHF_MERGE == 0 && len(now[s.Name]) == 0 {
			return fmt.Errorf("%v would drop out of the link", entry)
		}
	}
	for _, sym := range o.File.Symbols {
		if p.View.Bound[sym] != sym || sym.Section == nil || p.listed[sym.Section] == nil {
			continue
		}
		files := definers[sym.Name]
		live := len(now[sym.Section.Name]) > 0 && sym.Section.Size() > 0
		if !slices.Contains(files, p.listed[sym.Section].file) && len(files) > 0 && (live || !listsLocals) {
			return fmt.Errorf("%s would resolve to %s and no longer to %s", sym.Name, files[0], o.Name)
		}
	}
	return nil
}
