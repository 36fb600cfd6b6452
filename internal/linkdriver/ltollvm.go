package linkdriver

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
)

// lld compiles bitcode itself, and can save the objects but not take them back. So the
// link is turned into one without bitcode that has the same result:
//
//   - Each bitcode file becomes an empty object.
//   - The saved objects go last, where lld puts them. They hold only definitions that
//     prevailed, so those are made strong.
//   - An object in first place defines the same names weakly, so that no archive is
//     searched for them meanwhile.
//   - The members that the bitcode selected are asked for by name.

const (
	savedByLLD  = "lld.o"
	groupComdat = 1 // GRP_COMDAT
)

// compiledByLLD lists the objects that the last trial saved, in lld's order.
func (l ltoStore) compiledByLLD() ([]string, error) {
	entries, err := os.ReadDir(string(l))
	var paths []string
	for _, e := range entries {
		if path := string(l) + "/" + e.Name(); strings.HasPrefix(e.Name(), savedByLLD) && len(readHead(path)) > 0 {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return paths, err
}

// replaceBitcode changes the session's command. The trial must have traced its inputs.
func (s *Session) replaceBitcode(first *trial, compiled []string) error {
	var files []*object.File
	for _, path := range compiled {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		f, err := object.Parse(data)
		if err != nil {
			return fmt.Errorf("the result of link-time optimisation: %w", err)
		}
		files = append(files, f)
	}
	selected, err := s.emptyBitcode(first.trace, emptyLike(files[0]))
	if err != nil {
		return err
	}
	placeholders := emptyLike(files[0])
	for _, f := range files {
		placeholders.Symbols = append(placeholders.Symbols, prevail(f)...)
	}
	last := files[len(files)-1]
	last.Symbols = append(last.Symbols, selected...)

	var paths []string
	for i, f := range append([]*object.File{placeholders}, files...) {
		data, err := elfout.Object(f)
		if err != nil {
			return err
		}
		paths = append(paths, fmt.Sprintf("%s%s.%d.lto.o", s.lto.native(), filepath.Base(s.Output()), i))
		if err := os.WriteFile(paths[i], data, 0o600); err != nil {
			return err
		}
	}
	s.args = slices.Concat(parseArguments(paths[:1]), s.args, parseArguments(paths[1:]))
	return nil
}

// native starts the path of each object that takes the place of bitcode.
func (l ltoStore) native() string { return string(l) + "/native-" }

func emptyLike(f *object.File) *object.File {
	empty := *f
	empty.Sections, empty.Symbols = nil, nil
	for _, s := range f.Sections {
		if s.Name == ".MIPS.abiflags" || s.Name == ".note.GNU-stack" {
			empty.Sections = append(empty.Sections, s)
		}
	}
	return &empty
}

// emptyBitcode returns a reference to each other member that was loaded.
func (s *Session) emptyBitcode(trace string, empty *object.File) ([]*object.Symbol, error) {
	nothing, err := elfout.Object(empty)
	if err != nil {
		return nil, err
	}
	var selected []*object.Symbol
	for line := range strings.Lines(trace) {
		in, err := s.inventory.input(strings.TrimRight(line, "\r\n"))
		if err != nil {
			continue // not every line names a file
		}
		for _, m := range in.members {
			f, err := object.Parse(m.Data)
			switch {
			case errors.Is(err, object.ErrLTO), err == nil && s.args.has("fat-lto-objects") && hasSection(f, ".llvm.lto"):
				m.Data, m.Definitions, in.in.altered = nothing, nil, true
			case err == nil && in.in.isArchive && len(in.members) == 1:
				if i := slices.IndexFunc(f.Symbols, func(sym *object.Symbol) bool { return sym.Bind == elf.STB_GLOBAL && sym.Section != nil }); i >= 0 {
					selected = append(selected, &object.Symbol{Name: f.Symbols[i].Name, Bind: elf.STB_GLOBAL})
				}
			}
		}
	}
	return selected, nil
}

func hasSection(f *object.File, name string) bool {
	return slices.ContainsFunc(f.Sections, func(s *object.Section) bool { return s.Name == name })
}

// prevail makes the file's definitions win over all others, and returns a weak
// placeholder for each.
func prevail(f *object.File) []*object.Symbol {
	for _, s := range f.Sections {
		s.GroupFlags &^= groupComdat
	}
	var placeholders []*object.Symbol
	for _, sym := range f.Symbols {
		if sym.Bind != elf.STB_LOCAL && sym.Section != nil {
			sym.Bind = elf.STB_GLOBAL
			placeholders = append(placeholders, &object.Symbol{Name: sym.Name, Type: sym.Type, Bind: elf.STB_WEAK, Special: elf.SHN_ABS})
		}
	}
	return placeholders
}
