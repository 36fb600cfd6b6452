package zrelink

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/report/program"
)

// subject is all that patterns may call a function.
type subject struct {
	symbols []string
	section string
	// file is from fileNames.
	file []string
}

// fileNames is all that patterns may call an object, given its path, with a member's name in
// parentheses, and that name or the file's. Any of the leading folders may be left out.
func fileNames(full, base string) []string {
	names := []string{base}
	file, member := full, ""
	if archive, isMember := strings.CutSuffix(full, "("+base+")"); isMember {
		file, member = archive, full[len(archive):]
	}
	for rest, more := filepath.ToSlash(file), true; more; _, rest, more = strings.Cut(rest, "/") {
		names = append(names, rest, rest+member)
	}
	return names
}

func (s subject) matches(pattern string) bool {
	glob := func(name string) bool {
		matched, _ := path.Match(pattern, name) // Options.Check has seen the pattern
		return matched
	}
	return glob(s.section) || slices.ContainsFunc(s.file, glob) ||
		slices.ContainsFunc(s.symbols, func(symbol string) bool { return program.Matches(pattern, symbol) })
}

func (s subject) matchesAny(patterns []string) bool { return slices.ContainsFunc(patterns, s.matches) }

// keeps reports whether a symbol is used from outside the program.
func (o Options) keeps(symbol string) bool {
	return slices.ContainsFunc(o.Keep, func(pattern string) bool { return program.Matches(pattern, symbol) })
}

// selection picks the functions to rewrite. With a limit it counts them, so
// it must then see them in order.
type selection struct {
	only, skip []string
	limit      *int
	picked     int
}

func (s *selection) picks(function subject) bool {
	if function.matchesAny(s.skip) || len(s.only) > 0 && !function.matchesAny(s.only) {
		return false
	}
	if s.limit == nil {
		return true
	}
	s.picked++
	return s.picked <= *s.limit
}

// idlePatterns warns of those that match nothing in a whole program, as a slip in one would
// leave code unprotected. The rule for one object is mostly that for many, and gets no warning.
func (o Options) idlePatterns(parts []part) (warnings []string) {
	namesSymbol := func(pattern string, f *object.File) bool {
		return f != nil && slices.ContainsFunc(f.Symbols, func(sym *object.Symbol) bool { return program.Matches(pattern, sym.Name) })
	}
	for _, pattern := range o.Keep {
		if !slices.ContainsFunc(parts, func(p part) bool { return namesSymbol(pattern, p.file) }) {
			warnings = append(warnings, fmt.Sprintf("the pattern %q matches no symbol to keep", pattern))
		}
	}
	for _, pattern := range slices.Concat(o.Only, o.Skip, o.Hot, o.NoShare) {
		isSection := func(s *object.Section) bool { return subject{section: s.Name}.matches(pattern) }
		if !slices.ContainsFunc(parts, func(p part) bool {
			return subject{file: p.names}.matches(pattern) || namesSymbol(pattern, p.file) || p.file != nil && slices.ContainsFunc(p.file.Sections, isSection)
		}) {
			warnings = append(warnings, fmt.Sprintf("the pattern %q matches no function, section or file", pattern))
		}
	}
	return warnings
}
