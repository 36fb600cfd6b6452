package linkdriver

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
)

// checker compares the link of the rewritten inputs with what the optimiser was told.
type checker struct {
	*Program
	// now has the sections that take space, by their input and name.
	now map[*input]map[string][]*placed
	// definers has the files under which the map lists each symbol.
	definers map[string][]string
}

func (s *Session) check(p *Program, t *trial) error {
	c := checker{p, map[*input]map[string][]*placed{}, map[string][]string{}}
	before := map[string]bool{}
	for _, entry := range s.before.sections {
		before[entry.file] = true
	}
	for _, o := range p.rewritten() {
		c.now[o.input] = map[string][]*placed{}
	}
	for _, entry := range t.sections {
		for _, name := range entry.symbols {
			c.definers[name] = append(c.definers[name], entry.file)
		}
		switch sections := c.now[s.inventory.inputs[entry.file]]; {
		case !entry.counts():
		case !before[entry.file]:
			return fmt.Errorf("%s would join the link", entry.file)
		case sections != nil && !t.staged[entry.file]:
			return fmt.Errorf("the linker would not use the rewritten %s", entry.file)
		case sections != nil:
			sections[entry.name] = append(sections[entry.name], entry)
		}
	}
	return cmp.Or(c.checkPlaces(), c.checkSurvivors(), c.checkWinners(), c.checkOrder(s.before, t))
}

// checkPlaces sees that each of the view's places is still one stretch of the same
// output section. Old sections come first, and say which stretch that is.
func (c checker) checkPlaces() error {
	places := map[string]place{}
	for _, added := range []bool{false, true} {
		for _, o := range c.rewritten() {
			for _, s := range o.File.Sections {
				if added && o.original[s] || !added && c.listed[s] == nil || describesCode().MatchString(s.Name) || s.Flags&elf.SHF_ALLOC == 0 {
					continue
				}
				name := c.View.Output[s]
				for _, entry := range c.now[o.input][s.Name] {
					if _, known := places[name]; !known && entry.output == c.outputs[name] {
						places[name] = entry.place
					}
					if entry.place != places[name] && (added || c.listed[s].size > 0) {
						return fmt.Errorf("%v would go to %s, apart from the rest of %s", entry, entry.output, name)
					}
				}
			}
		}
	}
	return nil
}

// checkSurvivors sees that nothing has gone that needs no reference to stay.
func (c checker) checkSurvivors() error {
	for _, o := range c.rewritten() {
		for _, s := range o.File.Sections {
			entry := c.listed[s]
			if c.pinned[s] && entry != nil && entry.counts() && s.Size() > 0 && s.Flags&elf.SHF_MERGE == 0 && len(c.now[o.input][s.Name]) == 0 {
				return fmt.Errorf("%v would drop out of the link", entry)
			}
		}
	}
	return nil
}

// checkWinners sees that no name which was bound now resolves to another object.
func (c checker) checkWinners() error {
	rivals := map[string]map[string]bool{}
	for _, o := range c.rewritten() {
		for _, sym := range o.globals {
			if sym.Section != nil {
				if rivals[sym.Name] == nil {
					rivals[sym.Name] = map[string]bool{}
				}
				rivals[sym.Name][o.input.name] = true
			}
		}
	}
	for _, o := range c.rewritten() {
		for _, sym := range o.File.Symbols {
			if c.View.Bound[sym] != sym || slices.Contains(c.definers[sym.Name], o.input.name) {
				continue
			}
			// lld also lists local symbols, which may have the same name.
			for _, file := range c.definers[sym.Name] {
				if rivals[sym.Name][file] || c.outside[sym.Name] {
					return fmt.Errorf("%s would resolve to %s and no longer to %s", sym.Name, file, o.Name)
				}
			}
		}
	}
	return nil
}

// checkOrder sees that constructors, and the entries of tables that a script collects, have
// not changed places.
func (c checker) checkOrder(before, after *trial) error {
	kept := map[string]bool{}
	for s, entry := range c.listed {
		kept[entry.String()] = c.View.Kept[s]
	}
	// Where a file has several sections of one name, the first stands for all.
	type rank struct {
		before int
		seen   bool
	}
	ranks := map[string]*rank{}
	for i, entry := range before.sections {
		if name := entry.String(); entry.counts() && ranks[name] == nil && (kept[name] || runsInOrder().MatchString(entry.name)) {
			ranks[name] = &rank{before: i}
		}
	}
	var last *placed
	for _, entry := range after.sections {
		r := ranks[entry.String()]
		if r == nil || r.seen || !entry.counts() {
			continue
		}
		if last != nil && last.output == entry.output && r.before < ranks[last.String()].before {
			return fmt.Errorf("%v would come after %v", entry, last)
		}
		last, r.seen = entry, true
	}
	return nil
}
