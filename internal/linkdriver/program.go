package linkdriver

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
)

// Program is the objects of a link, parsed for the optimiser to change in place.
type Program struct {
	// Objects is in the order of the map.
	Objects []*Object
	View    *linkage.View

	// outside has the names that objects which are not rewritten define or use.
	outside map[string]bool
	// listed has the sections that the map names. Others of the view are inferred.
	listed map[*object.Section]*placed
	// pinned has the kept sections that the linker holds on to with no reference.
	pinned map[*object.Section]bool
	// outputs maps the view's names of places to the linker's output sections.
	outputs map[string]string
}

// Object is one input of a link.
type Object struct {
	// Name is a path, with a member's name in parentheses, and Base is the name of the
	// member or file alone.
	Name, Base string
	// File is nil if the object is not to be rewritten, and Stays then says why.
	File  *object.File
	Stays string

	input *input
	// placed has the map's entries by the section's name.
	placed map[string][]*placed
	// globals is the symbols that are not local, as they were before the rewriting.
	globals []object.Symbol
	// original has the sections that it had then.
	original map[*object.Section]bool
}

func isRelocatable(data []byte) bool {
	f, err := elf.NewFile(bytes.NewReader(data))
	return err == nil && f.Type == elf.ET_REL
}

// Leave keeps an object out of the programs that are loaded from now on.
func (o *Object) Leave(reason string) { o.input.stays = reason }

// Load parses the objects that [Session.Survey] found. Symbols that match a pattern
// of keep are open.
func (s *Session) Load(keep func(symbol string) bool) (*Program, error) {
	p := &Program{outside: map[string]bool{}, listed: map[*object.Section]*placed{}, pinned: map[*object.Section]bool{}, outputs: map[string]string{}}
	byMember := map[*object.Member]*Object{}
	for _, entry := range s.before.sections {
		in := s.inventory.inputs[entry.file]
		if in == nil || !in.isObject {
			continue
		}
		o := byMember[in.members[0]]
		if o != nil && o.input != in {
			o.Leave("is in the link under two names")
		} else if o == nil {
			name := strings.TrimPrefix(strings.TrimPrefix(in.name, s.lto.handed()), s.lto.native())
			o = &Object{Name: name, Base: filepath.Base(in.members[0].Name), input: in, placed: map[string][]*placed{}}
			byMember[in.members[0]], p.Objects = o, append(p.Objects, o)
		}
		o.placed[entry.name] = append(o.placed[entry.name], entry)
	}
	for _, o := range p.Objects {
		if err := p.parse(o); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Name, err)
		}
	}
	if len(p.rewritten()) == 0 {
		if len(p.Objects) == 0 {
			return nil, obstacle("it keeps nothing of any ELF object")
		}
		return nil, obstacle("%s %s", p.Objects[0].Name, p.Objects[0].Stays)
	}
	p.View = s.view(p, keep)
	return p, nil
}

func (p *Program) parse(o *Object) error {
	f, err := object.Parse(o.input.members[0].Data)
	switch {
	case o.input.stays != "":
		o.Stays = o.input.stays
	case o.input.in.stays != "":
		o.Stays = o.input.in.stays
	case err != nil:
		o.Stays = "cannot be read: " + err.Error()
	case o.isAmbiguous(f):
		o.Stays = "has sections of one name in different places"
	default:
		o.File, o.original = f, map[*object.Section]bool{}
		for _, s := range f.Sections {
			o.original[s] = true
		}
		for _, sym := range f.Symbols {
			if sym.Bind != elf.STB_LOCAL {
				o.globals = append(o.globals, *sym)
			}
		}
		return nil
	}
	for _, m := range o.input.members {
		if err := p.noteOutsider(m.Data); err != nil {
			return Obstacle(err.Error())
		}
	}
	return nil
}

// isAmbiguous reports whether names fail to tell where the object's sections go. The
// map has nothing else to go by.
func (o *Object) isAmbiguous(f *object.File) bool {
	count := map[string]int{}
	for _, s := range f.Sections {
		count[s.Name]++
	}
	for name, entries := range o.placed {
		entries = slices.DeleteFunc(slices.Clone(entries), func(e *placed) bool { return e.size == 0 })
		if count[name] == 0 || name == ".eh_frame" {
			continue
		}
		if len(entries) > count[name] || slices.ContainsFunc(entries, func(e *placed) bool { return e.place != entries[0].place }) {
			return true
		}
	}
	return false
}

func (p *Program) noteOutsider(data []byte) error {
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return err
	}
	symbols, err := f.Symbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return err
	}
	for _, sym := range symbols {
		if elf.ST_BIND(sym.Info) != elf.STB_LOCAL {
			p.outside[unversioned(sym.Name)] = true
		}
	}
	return nil
}

func unversioned(name string) string {
	name, _, _ = strings.Cut(name, "@")
	return name
}

func (p *Program) rewritten() []*Object {
	return slices.DeleteFunc(slices.Clone(p.Objects), func(o *Object) bool { return o.File == nil })
}
