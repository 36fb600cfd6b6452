package blockorder

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// Each block can fall into one successor and be fallen into by one predecessor, so
// the best order is a largest matching of the two that has no cycle. The search
// starts from the present order, which the compiler chose with more knowledge, and
// only ever adds to the matching, so no path gains a jump.

// matching is which block falls into which, by block ID.
type matching struct {
	fallsInto, fallenFrom []*mir.Block
	visited               []*mir.Block
}

// Reordered returns a copy of a function with its blocks moved so that fewer jumps are
// needed, or nil if it finds no better order.
func Reordered(fn *mir.Func) *mir.Func {
	n := len(fn.Blocks)
	space := scratch.Take[*mir.Block](fn.Temp(), 3*n)
	m := &matching{space[:n], space[n : 2*n], space[2*n:]}
	for _, b := range fn.Blocks {
		if next := afterLabels(fn, b); next != nil && slices.Contains(candidates(b), next) {
			m.link(b, next)
		}
	}
	changed := false
	for _, b := range fn.Blocks {
		changed = m.fallsInto[b.ID] == nil && m.augment(b, b, 0) || changed
	}
	if !changed {
		return nil
	}
	var chains [][]*mir.Block
	for _, head := range fn.Blocks {
		if m.fallenFrom[head.ID] == nil {
			var chain []*mir.Block
			for b := head; b != nil; b = m.fallsInto[b.ID] {
				chain = append(chain, b)
			}
			chains = append(chains, chain)
		}
	}
	// A chain stays where its middle was, so that branches stay short.
	slices.SortStableFunc(chains[1:], func(a, b []*mir.Block) int { return a[len(a)/2].ID - b[len(b)/2].ID })
	return inOrder(fn, slices.Concat(chains...))
}

// inOrder returns a copy of a function with its blocks in an order, which it overwrites.
func inOrder(fn *mir.Func, order []*mir.Block) *mir.Func {
	out := fn.CloneIn(fn.Workspace)
	for i, b := range order {
		order[i] = out.Blocks[b.ID]
	}
	out.Blocks = order
	out.Link()
	return out
}

// isLabel reports whether a block is only a name for its successor.
func isLabel(b *mir.Block) bool { return b.Named && len(b.Insts) == 0 && b.Next != nil && b.Next != b }

// afterLabels is the first block after b that is no mere label.
func afterLabels(fn *mir.Func, b *mir.Block) *mir.Block {
	for b = fn.Following(b); b != nil && isLabel(b); {
		b = fn.Following(b)
	}
	return b
}

// candidates is the successors that a block could fall into.
func candidates(b *mir.Block) []*mir.Block {
	switch last := b.Terminator(); {
	case b.Next == nil || isLabel(b) || last != nil && last.Flow == mir.Switch:
		return nil
	case last != nil && (last.Flow == mir.Jump || last.Flow == mir.Test):
		return []*mir.Block{b.Next, last.Find(mir.KindBlock).Block()}
	}
	return []*mir.Block{b.Next}
}

func (m *matching) link(from, to *mir.Block) { m.fallsInto[from.ID], m.fallenFrom[to.ID] = to, from }

// leadsTo reports whether one block falls, in the end, into another.
func (m *matching) leadsTo(from, to *mir.Block) bool {
	for ; from != nil; from = m.fallsInto[from.ID] {
		if from == to {
			return true
		}
	}
	return false
}

// augment finds an unmatched block a successor to fall into, taking it from another
// block if that one can fall elsewhere.
func (m *matching) augment(b, root *mir.Block, depth int) bool {
	const deepest = 4
	for _, to := range candidates(b) {
		if to.ID == 0 || m.visited[to.ID] == root || m.leadsTo(to, b) {
			continue
		}
		m.visited[to.ID] = root
		rival := m.fallenFrom[to.ID]
		if m.link(b, to); rival == nil {
			return true
		}
		if m.fallsInto[rival.ID] = nil; depth < deepest && m.augment(rival, root, depth+1) {
			return true
		}
		m.fallsInto[b.ID] = nil
		m.link(rival, to)
	}
	return false
}

// Settle makes the most of the present order: it turns branches around so that they
// fall into the next block, repeats returns in place of jumps to them, and puts each
// label just before what it names.
func Settle(m Machine, fn *mir.Func) {
	labels := map[*mir.Block][]*mir.Block{}
	fn.Blocks = slices.DeleteFunc(fn.Blocks, func(b *mir.Block) bool {
		if moves := isLabel(b) && !isLabel(b.Next) && b.ID != 0 && b.Next.ID != 0; moves {
			labels[b.Next] = append(labels[b.Next], b)
			return true
		}
		return false
	})
	blocks := fn.BlockList(len(fn.Blocks) + len(labels))
	for i, b := range fn.Blocks {
		blocks = append(append(blocks, labels[b]...), b)
		if i+1 == len(fn.Blocks) {
			break
		}
		if next := fn.Blocks[i+1]; b.Next != next && slices.Contains(candidates(b), next) && m.Invert(b.Last()) {
			*b.Last().Find(mir.KindBlock), b.Next = mir.BlockAt(b.Next), next
		}
	}
	for i, b := range blocks {
		if i+1 < len(blocks) && isLabel(blocks[i+1]) && b.Next == blocks[i+1].Next {
			b.Next = blocks[i+1]
		}
	}
	fn.Blocks = blocks
	fn.Link()
	repeatReturns(m, fn)
}
