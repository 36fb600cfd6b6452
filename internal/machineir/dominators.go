package machineir

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Dominators is the dominator tree of a linked function.
type Dominators struct {
	// Order is the reachable blocks in reverse postorder.
	Order []*Block
	// Parent is indexed by block ID, as the rest are.
	Parent []*Block
	// child is a block's first child, and sibling its parent's next.
	child, sibling []*Block
	enter, leave   []int32
}

// Dominators builds the tree by the iteration of Cooper, Harvey and Kennedy.
func (f *Func) Dominators() *Dominators {
	if f.dominators != nil {
		return f.dominators
	}
	n := len(f.Blocks)
	numbers, blocks := scratch.Take[int32](f.lasting(), 3*n), scratch.Take[*Block](f.lasting(), 3*n)
	d := &Dominators{
		Order: f.ReversePostorder(), Parent: blocks[:n], child: blocks[n : 2*n], sibling: blocks[2*n:],
		enter: numbers[:n], leave: numbers[n : 2*n],
	}
	if f.Workspace != nil {
		f.dominators = d
	}
	entry, rank := f.Blocks[0], numbers[2*n:]
	for i, b := range d.Order {
		rank[b.ID] = int32(i)
		if b.Exposed {
			d.Parent[b.ID] = entry
		}
	}
	rank[entry.ID], d.Parent[entry.ID] = -1, entry
	// What one join's search has passed lies under its result so far. To stop there keeps a
	// join of many edges linear.
	passed, join := scratch.Take[int32](f.Temp(), n), int32(0)
	common := func(a, b *Block) *Block {
		for a != b && passed[b.ID] != join {
			if rank[a.ID] > rank[b.ID] {
				passed[a.ID], a = join, d.Parent[a.ID]
			} else {
				passed[b.ID], b = join, d.Parent[b.ID]
			}
		}
		return a
	}
	// With no edge that leads back, one round settles everything.
	for changed, cyclic := true, false; changed; changed = changed && cyclic {
		changed = false
		for _, b := range d.Order {
			if b == entry || b.Exposed {
				continue
			}
			var parent *Block
			join++
			for _, pred := range b.Preds {
				switch {
				case d.Parent[pred.ID] == nil:
					cyclic = true
				case parent == nil:
					parent = pred
				default:
					parent = common(parent, pred)
				}
			}
			changed = changed || d.Parent[b.ID] != parent
			d.Parent[b.ID] = parent
		}
	}
	d.Parent[entry.ID] = nil
	for _, b := range slices.Backward(d.Order) {
		if parent := d.Parent[b.ID]; parent != nil {
			d.child[parent.ID], d.sibling[b.ID] = b, d.child[parent.ID]
		}
	}
	clock := int32(0)
	d.Walk(entry, func(b *Block) { clock++; d.enter[b.ID] = clock }, func(b *Block) { d.leave[b.ID] = clock })
	return d
}

// Walk visits the subtree of a block depth first.
func (d *Dominators) Walk(b *Block, enter, leave func(*Block)) {
	enter(b)
	for child := d.child[b.ID]; child != nil; child = d.sibling[child.ID] {
		d.Walk(child, enter, leave)
	}
	leave(b)
}

// Dominates reports whether every path to b passes a, which may be b itself.
func (d *Dominators) Dominates(a, b *Block) bool {
	return d.enter[a.ID] <= d.enter[b.ID] && d.enter[b.ID] <= d.leave[a.ID] && d.enter[b.ID] > 0
}

// Loop is a natural loop. Blocks starts with its header.
type Loop struct{ Blocks []*Block }

// FindLoops sets each block's Depth, and returns the loops, inner ones first.
func (f *Func) FindLoops() []Loop {
	backward := false
	for _, b := range f.Blocks {
		b.Depth = 0
		backward = backward || slices.ContainsFunc(b.Succs, func(to *Block) bool { return to.ID <= b.ID })
	}
	if !backward {
		return nil
	}
	d, mark := f.Dominators(), scratch.Take[*Block](f.Temp(), len(f.Blocks))
	var loops []Loop
	for _, header := range slices.Backward(d.Order) {
		var body []*Block
		add := func(b *Block) {
			if mark[b.ID] != header && d.Dominates(header, b) {
				mark[b.ID], body = header, append(body, b)
				b.Depth++
			}
		}
		for _, latch := range header.Preds {
			if d.Dominates(header, latch) {
				add(header)
				add(latch)
			}
		}
		for i := 1; i < len(body); i++ {
			for _, pred := range body[i].Preds {
				add(pred)
			}
		}
		if body != nil {
			loops = append(loops, Loop{body})
		}
	}
	return loops
}
