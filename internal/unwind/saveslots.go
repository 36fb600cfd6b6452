package unwind

import (
	"slices"
	"sort"

	"github.com/zrelink/zrelink/object"
)

// firstPreserved is the lowest register that either ABI has a callee save for its
// caller. ARM pushes lower ones to store arguments or to make room for locals.
const firstPreserved = 4

// IsSaveSlot reports whether the input's call frame information has one of the
// caller's registers at an offset from the frame address, at an old offset in s.
// Rewrite does not change the answer.
func (t *Tables) IsSaveSlot(s *object.Section, at uint32, fromCFA int64) bool {
	for _, c := range t.claims[s] {
		f, ok := c.entry.(*fde)
		if !ok || f.err != nil || at < c.start || at-c.start >= c.length {
			continue
		}
		next := sort.Search(len(f.steps), func(i int) bool { return f.steps[i].at > at-c.start })
		return next > 0 && slices.ContainsFunc(f.steps[next-1].row.rules, func(r rule) bool {
			return r.kind == atOffset && r.reg >= firstPreserved && r.value == fromCFA
		})
	}
	return false
}
