package lift

import (
	"cmp"
	"slices"
	"sort"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// span is the shape of an extent in the frame, and of a range in a section.
type span[T int32 | uint32] = struct{ Start, End T }

// join sorts spans and joins those that overlap, in place.
func join[S ~span[T], T int32 | uint32](spans []S) []S {
	slices.SortFunc(spans, func(a, b S) int { return cmp.Compare(span[T](a).Start, span[T](b).Start) })
	joined := spans[:0]
	for _, s := range spans {
		if n, next := len(joined), span[T](s); n > 0 && next.Start < span[T](joined[n-1]).End {
			last := span[T](joined[n-1])
			joined[n-1] = S{last.Start, max(last.End, next.End)}
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// extents is parts of the frame that are apart and in order.
type extents []mir.Extent

// extentsOf joins the extents that pick finds in some items.
func extentsOf[T any](items []T, pick func(*T) (mir.Extent, bool)) extents {
	var found []mir.Extent
	for i := range items {
		if e, ok := pick(&items[i]); ok {
			found = append(found, e)
		}
	}
	return join(found)
}

// from is those that end after an offset.
func (es extents) from(offset int32) extents {
	return es[sort.Search(len(es), func(i int) bool { return es[i].End > offset }):]
}

func (es extents) overlaps(e mir.Extent) bool {
	rest := es.from(e.Start)
	return len(rest) > 0 && rest[0].Overlaps(e)
}

// without returns what lies outside some holes.
func (es extents) without(holes extents) (rest extents) {
	for _, e := range es {
		for _, hole := range holes.from(e.Start) {
			if !e.Overlaps(hole) {
				break
			}
			if e.Start < hole.Start {
				rest = append(rest, mir.Extent{Start: e.Start, End: hole.Start})
			}
			e.Start = hole.End
		}
		if e.Start < e.End {
			rest = append(rest, e)
		}
	}
	return rest
}
