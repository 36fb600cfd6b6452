package dwarfedit

import (
	"slices"

	"github.com/zrelink/zrelink/object"
)

// Strip removes the debug sections, their symbols, and the groups that held nothing else.
func Strip(f *object.File) {
	gone := map[*object.Section]bool{}
	for _, s := range f.Sections {
		if roleOf(s) != roleNone || s.Name == ".debug_frame" {
			gone[s] = true
			if s.Group != nil {
				gone[s.Group] = true
			}
		}
	}
	for _, s := range f.Sections {
		if !gone[s] {
			delete(gone, s.Group)
		}
	}
	f.Sections = slices.DeleteFunc(f.Sections, func(s *object.Section) bool { return gone[s] })
	for _, s := range f.Sections {
		if s.Signature != nil && gone[s.Signature.Section] {
			s.Signature.Section, s.Signature.Value = s, 0 // the group still needs its name
		}
	}
	f.Symbols = slices.DeleteFunc(f.Symbols, func(s *object.Symbol) bool { return gone[s.Section] })
}

func isGroupSignature(s *object.Symbol) bool {
	return s.Section.Group != nil && s.Section.Group.Signature == s
}
