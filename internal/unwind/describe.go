package unwind

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
)

// Description is what the tables know of a function and what they ask of it.
type Description struct {
	// Obstacle, if not empty, says why the function's instructions must not
	// change. It may still move as a whole.
	Obstacle string
	// Immovable, if not empty, says why the whole section must stay as it is.
	Immovable string
	// KeepFrame forbids laying the frame out anew.
	KeepFrame bool
	// Unwinds says that the function has a run-time entry other than CANTUNWIND.
	Unwinds bool
	// Handles says that a personality routine looks at exceptions that pass through: the
	// function may catch them, clean up or end the program. Its calls must stay in it.
	Handles bool
	// FramePointer is the DWARF number of a register other than sp from which
	// the tables find the frame somewhere in the function, if HasFramePointer.
	FramePointer    uint16
	HasFramePointer bool
	// CallSites is in ascending order.
	CallSites []CallSite
}

// CallSite is a range of code from which exceptions go to one landing pad, or
// straight on to the caller. Offsets are within the section.
type CallSite struct {
	Start, End uint32
	Pad        uint32
	HasPad     bool
}

// A claim is the interest of one table entry in a run of code.
type claim struct {
	traits
	entry entry // nil if there is nothing to regenerate
	start uint32
	// length spans the code whose offsets the entry records.
	length uint32
	// covers spans the code that the entry applies to, if that is more: an
	// index entry holds until the next.
	covers uint32
	// rigid says that the recorded offsets cannot be corrected.
	rigid bool
	// advisory says that the entry follows its code but never restricts it.
	advisory bool
	// reach is the furthest end of this claim and all that start before it.
	reach uint32
}

// traits is what an entry adds to the description of its function.
type traits struct {
	obstacle        string
	keepFrame       bool
	unwinds         bool
	handles         bool
	framePointer    uint16
	hasFramePointer bool
}

// basedOn records that the frame is found from a register other than sp.
func (t *traits) basedOn(reg uint16) {
	if !t.hasFramePointer {
		t.framePointer, t.hasFramePointer = reg, true
	}
	// A description has room for one, so a second must keep its place.
	t.keepFrame = t.keepFrame || reg != t.framePointer
}

// An entry is a part of a table that depends on the layout of its code.
type entry interface {
	// growth returns how many allocated bytes regenerate would add.
	growth(fn *codemap.Func) (int, error)
	// regenerate makes the entry describe its rewritten function.
	regenerate(fn *codemap.Func) error
	// shift corrects the entry for functions that only moved, perhaps apart.
	shift(code *codemap.Section) error
}

func (c *claim) end() uint32 { return c.start + max(c.length, c.covers) }

func (t *Tables) addClaim(at place, c claim) {
	if c.start = at.offset; c.end() > c.start {
		t.claims[at.section] = append(t.claims[at.section], c)
	}
}

func sortClaims(claims []claim) {
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.start, b.start) })
	var reach uint32
	for i := range claims {
		reach = max(reach, claims[i].end())
		claims[i].reach = reach
	}
}

// claimsOn yields the claims that overlap a range of code.
func (t *Tables) claimsOn(s *object.Section, start, end uint32) iter.Seq[*claim] {
	return func(yield func(*claim) bool) {
		claims := t.claims[s]
		i := sort.Search(len(claims), func(i int) bool { return claims[i].reach > start })
		for ; i < len(claims) && claims[i].start < end; i++ {
			if claims[i].end() > start && !yield(&claims[i]) {
				return
			}
		}
	}
}

// Describe describes the function in an old range of s, which takes in the
// padding after it. It is safe for concurrent use.
func (t *Tables) Describe(s *object.Section, start, end uint32) Description {
	d := Description{Immovable: t.immovable[s]}
	var sum traits
	for c := range t.claimsOn(s, start, end) {
		if c.advisory {
			continue
		}
		obstacle := c.obstacle
		switch last := c.start + c.length; {
		case c.start < start && last > start, last > end:
			obstacle = cmp.Or(obstacle, "one unwind entry covers several functions")
			if c.rigid {
				d.Immovable = cmp.Or(d.Immovable, obstacle+", in an entry that covers several functions")
			}
		case c.start > start:
			obstacle = cmp.Or(obstacle, "an unwind entry starts inside the function")
		}
		shared := c.start < start || c.end() > end

		sum.obstacle = cmp.Or(sum.obstacle, obstacle)
		sum.keepFrame = sum.keepFrame || c.keepFrame || shared
		sum.unwinds = sum.unwinds || c.unwinds
		d.Handles = d.Handles || c.handles
		if c.hasFramePointer {
			sum.basedOn(c.framePointer)
		}
		if l, ok := c.entry.(*lsda); ok {
			d.CallSites = l.appendCallSites(d.CallSites, start, end)
		}
	}
	d.Obstacle, d.KeepFrame, d.Unwinds = sum.obstacle, sum.keepFrame, sum.unwinds
	d.FramePointer, d.HasFramePointer = sum.framePointer, sum.hasFramePointer
	return d
}

// Unencodable is the growth of a function that the tables cannot describe, such
// as one whose landing pad is at its very start. No saving outweighs it.
const Unencodable = 1 << 28

// Growth returns by how many bytes the allocated unwind data of a function in s
// would grow if it were rewritten as fn says. Where alignment makes that depend
// on other functions it errs upwards. It is safe for concurrent use.
func (t *Tables) Growth(s *object.Section, fn *codemap.Func) int {
	if fn.Spans == nil || fn.Vanished() {
		return 0
	}
	total := 0
	for c := range t.claimsOn(s, fn.OldStart, fn.OldEnd) {
		if c.entry == nil || c.start != fn.OldStart {
			continue
		}
		n, err := c.entry.growth(fn)
		if err != nil {
			return Unencodable
		}
		total += n
	}
	return total
}
