package dwarfedit

import (
	"math/bits"
	"slices"
)

// pointIndex holds each point's number below an old offset, in ascending order.
type pointIndex []uint64

func indexPoints(points []point, offset func(*point) uint32) pointIndex {
	index := make(pointIndex, len(points))
	for i := range points {
		index[i] = uint64(offset(&points[i]))<<32 | uint64(i)
	}
	slices.Sort(index)
	return index
}

// from returns the part of the index at or after an old offset.
func (x pointIndex) from(old uint32) pointIndex {
	i, _ := slices.BinarySearch(x, uint64(old)<<32)
	return x[i:]
}

// first returns the point that comes first in the index, which must not be empty.
func (x pointIndex) first() int { return int(uint32(x[0])) }

// pointFinder is the working space for looking up ranges in an index.
type pointFinder struct {
	// marks has a bit for each point, and is clear between calls.
	marks  []uint64
	points []int
	// last is the question that points answers. The variables of a scope all ask the same.
	last pointQuery
}

type pointQuery struct {
	index      *uint64
	begin, end uint32
}

// within returns the points of an old range in their new order. They last until the next call.
func (f *pointFinder) within(x pointIndex, begin, end uint32) []int {
	if len(x) == 0 {
		return nil
	}
	query := pointQuery{&x[0], begin, end}
	if query == f.last {
		return f.points
	}
	f.last = query
	if words := len(x)/64 + 1; words > len(f.marks) {
		f.marks = make([]uint64, words)
	}
	low, high := len(f.marks), -1
	for _, entry := range x.from(begin) {
		if uint32(entry>>32) >= end {
			break
		}
		word := int(uint32(entry) / 64)
		f.marks[word] |= 1 << (entry % 64)
		low, high = min(low, word), max(high, word)
	}
	points := f.points[:0]
	for word := low; word <= high; word++ {
		for set := f.marks[word]; set != 0; set &= set - 1 {
			points = append(points, 64*word+bits.TrailingZeros64(set))
		}
		f.marks[word] = 0
	}
	f.points = points
	return points
}
