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
	matches := func(pattern string) bool {
		return slices.ContainsFunc([]string{function, section, object}, func(name string) bool {
			matched, _ := path.Match(pattern, name) // Options.Check has seen the pattern
			return matched
		})
	}
	if slices.ContainsFunc(s.skip, matches) || len(s.only) > 0 && !slices.ContainsFunc(s.only, matches) {
		return false
	}
	if s.limit == nil {
		return true
	}
	s.picked++
	return s.picked <= *s.limit
}
