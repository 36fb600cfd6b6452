package program

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// RoutinePrefix starts the names of the routines that zrelink shares among functions.
const RoutinePrefix = "__zrelink_"

// longestName is the base 2 logarithm of the length at which a demangled name is cut.
// A short mangled name can stand for an enormous one.
const longestName = 12

// Demangle spells a C++ or Rust name as its source does, and leaves any other as it is.
func Demangle(name string) string { return demangle.Filter(name, demangle.MaxLength(longestName)) }

// Stem takes off what compilers append to the names of a function's clones and of
// static variables, such as ".constprop.0" and ".3".
func Stem(name string) string {
	for {
		dot := strings.LastIndexByte(name, '.')
		if dot <= 0 {
			return name
		}
		if suffix := name[dot+1:]; strings.Trim(suffix, "0123456789") != "" && !slices.Contains(cloneSuffixes, suffix) {
			return name
		}
		name = name[:dot]
	}
}

var cloneSuffixes = strings.Fields("constprop isra part cold clone lto_priv localalias llvm specialized __uniq")

// OutputName is the section's name, less what -ffunction-sections and its like append.
func (s *Section) OutputName() string {
	if !s.Object.Program.Linked {
		for _, name := range outputSections {
			if strings.HasPrefix(s.Name, name+".") || s.Name == name {
				return name
			}
		}
	}
	return s.Name
}

var outputSections = strings.Fields(
	".text .rodata .data.rel.ro .data .bss .sdata .sbss .tdata .tbss .ARM.exidx .ARM.extab .gcc_except_table .init_array .fini_array")

// Functions finds the functions that a pattern names. It may be a symbol or its stem,
// a demangled name with or without its parameters, or a glob, and may follow the name
// of a source file or a member, and a colon.
func (p *Program) Functions(pattern string) []*Piece {
	find := func(file, name string, matches func(pattern, name string) bool) (found []*Piece) {
		for piece := range p.Pieces {
			if piece.IsFunction() && piece.isIn(file) && (matches(name, piece.Symbol.Name) ||
				slices.ContainsFunc(piece.Aliases, func(alias string) bool { return matches(name, alias) })) {
				found = append(found, piece)
			}
		}
		return found
	}
	for _, matches := range []func(pattern, name string) bool{isCalled, Matches} {
		if found := find("", pattern, matches); found != nil {
			return found
		}
		if file, name, ok := strings.Cut(pattern, ":"); ok {
			if found := find(file, name, matches); found != nil {
				return found
			}
		}
	}
	return nil
}

// NoSuchFunction is the error for a pattern that names nothing. It offers similar names.
func (p *Program) NoSuchFunction(pattern string) error {
	const offers = 5
	var similar []string
	for piece := range p.Pieces {
		if piece.IsFunction() && len(similar) < offers {
			if name := Demangle(piece.Name()); strings.Contains(strings.ToLower(name), strings.ToLower(pattern)) {
				similar = append(similar, name)
			}
		}
	}
	if similar == nil {
		return fmt.Errorf("%s defines no function %q; it may have been inlined or discarded", p.Name, pattern)
	}
	return fmt.Errorf("%s defines no function %q; similar names are %s", p.Name, pattern, strings.Join(similar, ", "))
}

func (p *Piece) isIn(file string) bool {
	return file == "" || file == p.Section.Object.Member || strings.HasSuffix("/"+p.Source, "/"+file)
}

func isCalled(wanted, symbol string) bool {
	stem := Stem(symbol)
	if wanted == symbol || wanted == stem {
		return true
	}
	unspaced := func(text string) string { return strings.ReplaceAll(text, " ", "") }
	return strings.HasPrefix(symbol, "_") && (unspaced(wanted) == unspaced(Demangle(stem)) || wanted == bareName(stem))
}

// bareName is Demangle without the types of the parameters and the result.
func bareName(symbol string) string {
	return demangle.Filter(symbol, demangle.NoParams, demangle.MaxLength(longestName))
}

// Matches reports whether a pattern, as for Functions but with no file, names a symbol.
func Matches(pattern, symbol string) bool {
	glob := func(name string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing, which is reported
		return matched
	}
	return isCalled(pattern, symbol) || glob(symbol) || glob(Demangle(symbol)) || glob(bareName(Stem(symbol)))
}

// Where names the member or the source file of a piece, to tell it from its namesakes.
func (p *Piece) Where() string {
	if member := p.Section.Object.Member; member != "" || p.Source == "" {
		return member
	}
	return path.Base(p.Source)
}
