package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// joinExtents sorts extents and joins those that overlap.
func joinExtents(extents []mir.Extent) []mir.Extent {
	slices.SortFunc(extents, func(a, b mir.Extent) int { return int(a.Start) - int(b.Start) })
	joined := extents[:0]
	for _, e := range extents {
		if last := len(joined) - 1; last >= 0 && e.Start < joined[last].End {
			joined[last].End = max(joined[last].End, e.End)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// without removes an extent from a list of them.
func without(extents []mir.Extent, hole mir.Extent) []mir.Extent {
	var rest []mir.Extent
	for _, e := range extents {
		if !e.Overlaps(hole) {
			rest = append(rest, e)
			continue
		}
		if e.Start < hole.Start {
			rest = append(rest, mir.Extent{Start: e.Start, End: hole.Start})
		}
		if hole.End < e.End {
			rest = append(rest, mir.Extent{Start: hole.End, End: e.End})
		}
	}
	return rest
}
