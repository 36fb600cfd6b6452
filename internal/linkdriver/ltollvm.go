package linkdriver

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/lazy"
	"github.com/zrelink/zrelink/internal/object"
)

// lld compiles bitcode itself, and can save the objects but not take them back. So the
// link is turned into one without bitcode that has the same result:
//
//   - Each bitcode file becomes an empty object.
//   - The saved objects go last, where lld puts them, and under lld's names for them,
//     which scripts may match. They hold only definitions that prevailed, so those are
//     made strong.
//   - An object in first place defines the same names weakly, so that no archive is
//     searched for them meanwhile.
//   - The members that the bitcode selected are asked for by name, so that they join
//     the link in the same order, and their constructors run in it.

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
	loaded := s.loadedInputs(first.trace)
	names := s.compiledNames(first, files)
	opening, closing := emptyLike(files[0]), emptyLike(files[0])
	if err := s.emptyBitcode(loaded, emptyLike(files[0])); err != nil {
		return err
	}
	opening.Symbols, closing.Symbols = askFor(loaded)
	for _, f := range files {
		opening.Symbols = append(opening.Symbols, prevail(f)...)
	}

	var paths []string
	for i, f := range append([]*object.File{opening, closing}, files...) {
		data, err := elfout.Object(f)
		if err != nil {
			return err
		}
		path := names[f]
		if path != "" {
			s.inventory.addCompiled(path, data)
		} else {
			path = fmt.Sprintf("%s%s.%d.lto.o", s.lto.native(), filepath.Base(s.Output()), i)
			if err := os.WriteFile(path, data, 0o600); err != nil {
				return err
			}
		}
		paths = append(paths, path)
	}
	// The command may end with files of raw data.
	s.args = slices.Concat(parseArguments(paths[:1]), s.args, parseArguments(append([]string{"--format=elf"}, paths[1:]...)))
	return nil
}

// compiledNames finds what lld calls the objects that it saved under other names. Each
// name in the map goes to the object that has most of what is listed for it.
func (s *Session) compiledNames(first *trial, files []*object.File) map[*object.File]string {
	type part struct{ section, symbol string }
	holders := map[part][]int{}
	for i, f := range files {
		for _, section := range f.Sections {
			holders[part{section.Name, ""}] = append(holders[part{section.Name, ""}], i)
		}
		for _, sym := range f.Symbols {
			if sym.Section != nil && sym.Name != "" {
				holders[part{sym.Section.Name, sym.Name}] = append(holders[part{sym.Section.Name, sym.Name}], i)
			}
		}
	}
	scores := map[string][]int{}
	for _, p := range first.sections {
		if s.inventory.inputs[p.file] != nil || !strings.Contains(p.file, filepath.Base(s.Output())+".lto.") {
			continue
		}
		if scores[p.file] == nil {
			scores[p.file] = make([]int, len(files))
		}
		for _, symbol := range append([]string{""}, p.symbols...) {
			for _, i := range holders[part{p.name, symbol}] {
				scores[p.file][i]++
			}
		}
	}
	names := map[*object.File]string{}
	for _, name := range slices.Sorted(maps.Keys(scores)) {
		best := files[slices.Index(scores[name], slices.Max(scores[name]))]
		names[best] = strings.Replace(name, first.image, s.Output(), 1)
	}
	return names
}

// native starts the path of each new object that lld has no name for.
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

// loadedInputs reads a trace.
func (s *Session) loadedInputs(trace string) (loaded []*input) {
	for line := range strings.Lines(trace) {
		// Not every line names a file.
		if in, err := s.inventory.input(strings.TrimRight(line, "\r\n")); err == nil {
			loaded = append(loaded, in)
		}
	}
	return loaded
}

func (s *Session) emptyBitcode(loaded []*input, empty *object.File) error {
	nothing, err := elfout.Object(empty)
	if err != nil {
		return err
	}
	for _, in := range loaded {
		for _, m := range in.members {
			f, err := object.Parse(m.Data)
			if errors.Is(err, object.ErrLTO) || err == nil && s.args.has("fat-lto-objects") && hasSection(f, ".llvm.lto") {
				m.Data, m.Definitions, in.in.altered = nothing, nil, true
			}
		}
	}
	return nil
}

// askFor returns a reference to each native member that was loaded. lld goes through
// the archives once, and loads a member on the way if it is wanted by then: those are
// early. For the late ones it went back, and asking early would put them too far ahead.
func askFor(loaded []*input) (early, late []*object.Symbol) {
	var current *container
	reached := map[*container]int{}
	for _, in := range loaded {
		at := slices.Index(in.in.members, in.members[0])
		furthest, seen := reached[in.in]
		references := &late
		if !seen || in.in == current && at > furthest {
			references, current, reached[in.in] = &early, in.in, at
		}
		if !in.in.isArchive || len(in.members) > 1 {
			continue
		}
		f, err := object.Parse(in.members[0].Data)
		if err != nil {
			continue
		}
		if i := slices.IndexFunc(f.Symbols, func(sym *object.Symbol) bool { return sym.Bind == elf.STB_GLOBAL && sym.Section != nil }); i >= 0 {
			*references = append(*references, &object.Symbol{Name: f.Symbols[i].Name, Bind: elf.STB_GLOBAL})
		}
	}
	return early, late
}

// checkReplacement compares the link of the bitcode with that of what replaced it.
func (s *Session) checkReplacement(withBitcode *trial) error {
	const subject = "the result of link-time optimisation"
	if !s.before.usable() {
		return obstacle("%s does not link again: %s", subject, s.before.complaint())
	}
	if !slices.Equal(withBitcode.members(), s.before.members()) {
		return obstacle("%s selects other archive members than its bitcode", subject)
	}
	oldPlaces, oldOrder := withBitcode.arrangement(s.Output())
	places, order := s.before.arrangement(s.Output())
	if !maps.Equal(oldPlaces, places) {
		return obstacle("%s is placed differently when it is linked again", subject)
	}
	if !slices.Equal(oldOrder, order) {
		return obstacle("%s would run constructors in another order than its bitcode", subject)
	}
	return nil
}

var runsInOrder = lazy.Regexp(`^\.((pre)?init_array|fini_array|ctors|dtors|init|fini)(\.|$)`)

// arrangement has each section with the output section that it is in, and the order of
// those that run one after another.
func (t *trial) arrangement(output string) (places map[string]bool, order []string) {
	places = map[string]bool{}
	for _, p := range t.sections {
		if !p.counts() || describesCode().MatchString(p.name) {
			continue
		}
		section := strings.Replace(p.String(), t.image, output, 1)
		if places[section+" in "+p.output] = true; runsInOrder().MatchString(p.name) {
			order = append(order, section)
		}
	}
	return places, order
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
