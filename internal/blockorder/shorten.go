package blockorder

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// A chain is a run of blocks that each fall into the next. It may go between any two
// others, or just after a branch to its start, which is then turned around. Neither
// changes how many instructions any path executes. Where a branch is longer than it could
// be, the search tries the few such moves that would bring its two ends together.

// nearby is the bytes within which a move can change the size of a branch that it passes.
const nearby = 288

// shiftsPerBlock keeps the search of a long function linear.
const shiftsPerBlock = 2048

// shortener holds an order, apart from the labels.
type shortener struct {
	Machine
	order []*mir.Block
	// index, body, offset and seen are by block ID. body leaves out the branches.
	index, body, offset, seen []int32
	// costs holds what each block's branches now take, if its entry in costed is moves.
	costs, costed []int32
	// moves counts from 1 how often the offsets have changed.
	moves int32
	// anchored marks the blocks whose chains stay: the entry, and both ends of a jump table.
	anchored mir.Bits
	trial    int32
	// shifts is how many more blocks moves may pass, as each of those has to be placed again.
	shifts int
}

// move takes the blocks from first to before end, and puts them before the one at index to.
type move struct{ first, end, to int32 }

// Shortened returns a copy of a function with its chains moved so that branches are
// shorter, or nil if it finds no better order.
func Shortened(m Machine, fn *mir.Func) *mir.Func {
	if m.BranchSize(nil, 0) == m.BranchSize(nil, 1<<16) || len(fn.Blocks) < 4 {
		return nil
	}
	s, changed := newShortener(m, fn), false
	const sweeps = 3
	for sweep, better := 0, true; better && sweep < sweeps; sweep++ {
		better = false
		s.measure()
		for _, b := range slices.Clone(s.order) {
			better = s.improve(b) || better
		}
		changed = changed || better
	}
	if !changed {
		return nil
	}
	return inOrder(fn, append(s.order, slices.DeleteFunc(slices.Clone(fn.Blocks[1:]), func(b *mir.Block) bool { return !isLabel(b) })...))
}

func newShortener(m Machine, fn *mir.Func) *shortener {
	n := len(fn.Blocks)
	space := scratch.Take[int32](fn.Temp(), 6*n)
	s := &shortener{
		Machine: m, index: space[:n], body: space[n : 2*n], offset: space[2*n : 3*n], seen: space[3*n : 4*n],
		costs: space[4*n : 5*n], costed: space[5*n:], anchored: fn.TempBits(n), shifts: shiftsPerBlock * n,
	}
	s.order = fn.BlockList(n)
	s.anchored.Add(0)
	live := fn.StateLiveness()
	var after []mir.RegSet
	for _, b := range fn.Blocks {
		if isLabel(b) && b.ID != 0 {
			continue
		}
		s.index[b.ID], s.order, after = int32(len(s.order)), append(s.order, b), live.After(b, after)
		guarded := 0
		for i, in := range b.Insts {
			switch {
			case in.Flow == mir.Jump || in.Flow == mir.Test || in.Op == mir.Entry:
				continue
			case in.Cond != mir.Always:
				guarded++
			case in.Flow == mir.Switch:
				s.anchored.Add(b.ID)
				s.body[b.ID] += int32(len(in.Find(mir.KindTable).Table().Targets))
				for _, to := range b.Succs {
					s.anchored.Add(to.ID)
				}
			}
			s.body[b.ID] += int32(m.Size(in, after[i]))
		}
		s.body[b.ID] += int32(m.GuardSize(guarded))
	}
	s.place(func(*mir.Block) int32 { return 2 })
	return s
}

// place gives each block its offset.
func (s *shortener) place(branches func(*mir.Block) int32) {
	s.moves++
	offset := int32(0)
	for _, b := range s.order {
		s.offset[b.ID] = offset
		offset += s.body[b.ID] + branches(b)
	}
}

// measure places the blocks again, with their branches as long as the last placing shows.
func (s *shortener) measure() {
	sizes := make([]int32, len(s.index))
	for _, b := range s.order {
		sizes[b.ID] = s.cost(b, move{})
	}
	s.place(func(b *mir.Block) int32 { return sizes[b.ID] })
}

// startOf is the offset of the block at an index, which may be just past the last.
func (s *shortener) startOf(index int32) int32 {
	if int(index) < len(s.order) {
		return s.offset[s.order[index].ID]
	}
	last := s.order[len(s.order)-1]
	return s.offset[last.ID] + s.body[last.ID] + 2
}

// offsetAfter is where a block would be after a move.
func (s *shortener) offsetAfter(b *mir.Block, m move) int32 {
	switch i, offset := s.index[b.ID], s.offset[b.ID]; {
	case m.first <= i && i < m.end && m.to < m.first:
		return offset - s.startOf(m.first) + s.startOf(m.to)
	case m.first <= i && i < m.end:
		return offset - s.startOf(m.end) + s.startOf(m.to)
	case m.to <= i && i < m.first:
		return offset + s.startOf(m.end) - s.startOf(m.first)
	case m.end <= i && i < m.to:
		return offset - s.startOf(m.end) + s.startOf(m.first)
	default:
		return offset
	}
}

// following is the block that would come next after a move, or nil.
func (s *shortener) following(b *mir.Block, m move) *mir.Block {
	i := s.index[b.ID] + 1
	switch i {
	case m.end:
		i = m.to
	case m.to:
		i = m.first
	case m.first:
		i = m.end
	}
	if int(i) == len(s.order) {
		return nil
	}
	return s.order[i]
}

// edges is where a block's branch and its jump lead, if another block follows it. Either
// may be nil.
func edges(b, following *mir.Block) (branch, jump *mir.Block) {
	switch last := b.Terminator(); {
	case last != nil && last.Flow == mir.Switch:
		return nil, nil
	case last != nil && (last.Flow == mir.Jump || last.Flow == mir.Test):
		branch = last.Find(mir.KindBlock).Block()
	}
	switch following {
	case nil:
	case b.Next:
		return branch, nil
	case branch:
		return b.Next, nil
	}
	return branch, b.Next
}

// cost is the bytes that a block's branches would take after a move.
func (s *shortener) cost(b *mir.Block, m move) (size int32) {
	from := s.offsetAfter(b, m) + s.body[b.ID]
	branch, jump := edges(b, s.following(b, m))
	if branch != nil {
		size = int32(s.BranchSize(b.Last(), s.offsetAfter(branch, m)-from))
	}
	switch shortest := int32(s.BranchSize(nil, 0)); {
	case jump == nil:
	case returns(jump) && s.body[jump.ID] <= shortest: // it will be repeated
		size += shortest
	default:
		size += int32(s.BranchSize(nil, s.offsetAfter(jump, m)-from-size))
	}
	return size
}

// costNow is cost with no move.
func (s *shortener) costNow(b *mir.Block) int32 {
	if s.costed[b.ID] != s.moves {
		s.costs[b.ID], s.costed[b.ID] = s.cost(b, move{}), s.moves
	}
	return s.costs[b.ID]
}

// startsChain reports whether nothing falls into the block at an index.
func (s *shortener) startsChain(index int32) bool {
	if index == 0 || int(index) == len(s.order) {
		return true
	}
	before, b := s.order[index-1], s.order[index]
	_, jump := edges(before, b)
	return before.Next == nil || jump != nil
}

// boundary is the first start of a chain from an index on, going up or down, or -1 if
// none is near.
func (s *shortener) boundary(from, step int32) int32 {
	for i := from; step*(s.startOf(i)-s.startOf(from)) <= nearby; i += step {
		if s.startsChain(i) {
			return i
		}
	}
	return -1
}

// improve tries to shorten a block's branches, and reports whether it moved anything.
func (s *shortener) improve(b *mir.Block) bool {
	branch, jump := edges(b, s.following(b, move{}))
	if size := s.costNow(b); size == 0 || size == int32(s.BranchSize(nil, 0)) || s.shifts < 0 {
		return false
	}
	at := s.index[b.ID]
	start, end := s.boundary(at, -1), s.boundary(at+1, 1)
	best, most := move{}, int32(0)
	for _, to := range []*mir.Block{branch, jump} {
		if to == nil || isLabel(to) {
			continue
		}
		first, last := s.boundary(s.index[to.ID], -1), s.boundary(s.index[to.ID]+1, 1)
		moves := []move{{first, last, end}, {first, last, start}, {start, end, first}, {start, end, last}}
		// A loop goes on falling through to its own next block.
		if first == s.index[to.ID] && (b.Depth <= to.Depth || jump != nil) {
			moves = append(moves, move{first, last, at + 1})
		}
		for _, m := range moves {
			if gain := s.gain(m); gain > most {
				best, most = m, gain
			}
		}
	}
	if most > 0 {
		s.apply(best)
	}
	return most > 0
}

// gain is the bytes that a move would save, or 0 if it is not allowed.
func (s *shortener) gain(m move) (gain int32) {
	if m.first <= 0 || m.end < 0 || m.to <= 0 || m.first <= m.to && m.to <= m.end ||
		slices.ContainsFunc(s.order[m.first:m.end], func(b *mir.Block) bool { return s.anchored.Has(b.ID) }) {
		return 0
	}
	s.trial++
	count := func(b *mir.Block) {
		if s.seen[b.ID] != s.trial && !isLabel(b) {
			s.seen[b.ID], gain = s.trial, gain+s.costNow(b)-s.cost(b, m)
		}
	}
	const mostPreds = 64
	for _, b := range s.order[m.first:m.end] {
		if count(b); len(b.Preds) > mostPreds {
			return 0
		}
		for _, pred := range b.Preds {
			count(pred)
		}
	}
	for _, place := range []int32{m.first, m.end, m.to} {
		for i := place; int(i) < len(s.order) && s.startOf(i)-s.startOf(place) <= nearby; i++ {
			count(s.order[i])
		}
		for i := place - 1; i >= 0 && s.startOf(place)-s.startOf(i+1) <= nearby; i-- {
			count(s.order[i])
		}
	}
	return gain
}

// apply exchanges two runs of blocks: the chain, and those that it passes.
func (s *shortener) apply(m move) {
	low, cut, high := m.first, m.end, m.to
	if m.to < m.first {
		low, cut, high = m.to, m.first, m.end
	}
	s.moves, s.shifts = s.moves+1, s.shifts-int(high-low)
	up, down := s.startOf(high)-s.startOf(cut), s.startOf(low)-s.startOf(cut)
	s.shift(s.order[low:cut], high-cut, up)
	s.shift(s.order[cut:high], low-cut, down)
	chain := slices.Clone(s.order[m.first:m.end])
	if m.to < m.first {
		copy(s.order[low+high-cut:], s.order[low:cut])
	} else {
		copy(s.order[low:], s.order[cut:high])
	}
	copy(s.order[s.index[chain[0].ID]:], chain)
}

func (s *shortener) shift(blocks []*mir.Block, places, bytes int32) {
	for _, b := range blocks {
		s.index[b.ID] += places
		s.offset[b.ID] += bytes
	}
}
