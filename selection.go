package zrelink

import (
	"path"
	"slices"
)

// selection picks the functions to rewrite. With a limit it counts them, so
// it must then see them in order.
type selection struct {
	only, skip []string
	limit      *int
	picked     int
}

func (s *selection) picks(function, section, object string) bool {
	if anyMatch(s.skip, function, section, object) || len(s.only) > 0 && !anyMatch(s.only, function, section, object) {
		return false
	}
	if s.limit == nil {
		return true
	}
	s.picked++
	return s.picked <= *s.limit
}

func anyMatch(patterns []string, names ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			matched, _ := path.Match(pattern, name) // Options.Check has seen the pattern
			return matched
		})
	})
}
