package unwind

import (
	"slices"

	"github.com/zrelink/zrelink/internal/object"
)

// firstPreserved is the lowest register that either ABI has a callee save for its
// caller. ARM pushes lower ones to store arguments or to make room for locals.
const firstPreserved = 4

// IsSaveSlot reports whether the input's call frame information has one of the
// caller's registers at an offset from the frame address, at an old offset in s.
// Rewrite does not change the answer.
func (t *Tables) IsSaveSlot(s *object.Section, at uint32, fromCFA int64) bool {
	for c := range t.claimsOn(s, at, at+1) {
		if f, ok := c.entry.(*fde); ok {
			return slices.ContainsFunc(f.rowAt(at).rules, func(r rule) bool {
				return r.kind == atOffset && r.reg >= firstPreserved && r.value == fromCFA
			})
		}
	}
	return false
}
