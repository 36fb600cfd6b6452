package machineir

import (
	"iter"
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Targets yields each place where the block names a successor.
func (b *Block) Targets() iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		if b.Next != nil && !yield(b.Next) {
			return
		}
		if last := b.Terminator(); last != nil {
			for i := range last.Args {
				if to := last.Args[i].Block(); to != nil && !yield(to) {
					return
				}
				if table := last.Args[i].Table(); table != nil {
					for _, to := range table.Targets {
						if !yield(to) {
							return
						}
					}
				}
			}
		}
		if b.Pad != nil {
			yield(b.Pad)
		}
	}
}

// Retarget sends the block's edges elsewhere, but for those that something
// outside the code records: its landing pad and an external table.
func (b *Block) Retarget(to func(*Block) *Block) {
	if b.Next != nil {
		b.Next = to(b.Next)
	}
	if last := b.Terminator(); last != nil {
		last.Retarget(to)
	}
}

// Retarget is that of Block for the edges that one instruction names.
func (in *Inst) Retarget(to func(*Block) *Block) {
	for i := range in.Args {
		arg := &in.Args[i]
		if old := arg.Block(); old != nil {
			arg.target = to(old)
		}
		if table := arg.Table(); table != nil && table.Format != ExternalTable {
			for j, old := range table.Targets {
				table.Targets[j] = to(old)
			}
		}
	}
}

// Link numbers the blocks and works out their edges. Phis lose the operands of
// edges that are gone; a block with phis must not gain an edge.
func (f *Func) Link() {
	type merge struct {
		block *Block
		preds []*Block
	}
	var merges []merge
	for i, b := range f.Blocks {
		if len(b.Insts) > 0 && b.Insts[0].Op == Phi {
			merges, b.Preds = append(merges, merge{b, b.Preds}), nil
		}
		b.ID, b.Preds, b.Succs = i, b.Preds[:0], b.Succs[:0]
	}
	for _, b := range f.Blocks {
		for to := range b.Targets() {
			if n := len(to.Preds); n == 0 || to.Preds[n-1] != b {
				b.Succs, to.Preds = append(b.Succs, to), append(to.Preds, b)
			}
		}
	}
	f.order, f.dominators = nil, nil
	if merges == nil {
		return
	}
	position := scratch.Take[int32](f.Temp(), len(f.Blocks))
	for _, m := range merges {
		if len(m.preds) == 0 || slices.Equal(m.preds, m.block.Preds) {
			continue
		}
		for i, pred := range m.preds {
			if pred.ID < len(f.Blocks) && f.Blocks[pred.ID] == pred {
				position[pred.ID] = int32(1 + i)
			}
		}
		for _, phi := range m.block.Phis() {
			args := []Operand{phi.Args[0]}
			for _, pred := range m.block.Preds {
				args = append(args, phi.Args[position[pred.ID]])
			}
			phi.Args = args
		}
	}
}

// ReversePostorder lists the blocks that the entry or an exposed block reaches,
// each before its successors except along a back edge. The list must not be changed.
func (f *Func) ReversePostorder() []*Block {
	if f.order != nil {
		return f.order
	}
	w := postorder{scratch.Take[*Block](f.lasting(), len(f.Blocks)), len(f.Blocks), scratch.Take[bool](f.Temp(), len(f.Blocks))}
	w.visit(f.Blocks[0])
	for _, b := range f.Blocks {
		if b.Exposed && !w.seen[b.ID] {
			w.visit(b)
		}
	}
	if f.Workspace != nil {
		f.order = w.order[w.first:]
	}
	return w.order[w.first:]
}

// postorder fills a list from its end.
type postorder struct {
	order []*Block
	first int
	seen  []bool
}

func (w *postorder) visit(b *Block) {
	w.seen[b.ID] = true
	for i := len(b.Succs) - 1; i >= 0; i-- {
		if to := b.Succs[i]; !w.seen[to.ID] {
			w.visit(to)
		}
	}
	w.first--
	w.order[w.first] = b
}

// Prune links the function and drops the blocks that nothing reaches. A named
// block stays, but with nothing in it.
func (f *Func) Prune() {
	f.Link()
	order := f.ReversePostorder()
	if len(order) == len(f.Blocks) {
		return
	}
	reached := scratch.Take[bool](f.Temp(), len(f.Blocks))
	for _, b := range order {
		reached[b.ID] = true
	}
	f.Blocks = slices.DeleteFunc(f.Blocks, func(b *Block) bool {
		if !reached[b.ID] {
			b.Insts, b.Next, b.Pad, b.Notes = nil, nil, nil, nil
		}
		return !reached[b.ID] && !b.Named
	})
	f.Link()
}

// Following is the block after b in the order of the code, or nil. The function
// must be linked.
func (f *Func) Following(b *Block) *Block {
	if b.ID+1 < len(f.Blocks) {
		return f.Blocks[b.ID+1]
	}
	return nil
}

// MakeJumps adds a jump wherever a block's Next does not follow it. The jump past
// a table is left to the encoder.
func (f *Func) MakeJumps(jump func(to *Block) *Inst) {
	blocks := f.BlockList(len(f.Blocks) + len(f.Blocks)/4)
	for i, b := range f.Blocks {
		blocks = append(blocks, b)
		last := b.Last()
		if b.Next == nil || i+1 < len(f.Blocks) && b.Next == f.Blocks[i+1] || last != nil && last.Flow == Switch {
			continue
		}
		in := jump(b.Next)
		if in.Origin = b.Origin; last != nil {
			in.Origin = last.Origin
		}
		if b.Terminator() != nil {
			b.Next = &Block{Origin: in.Origin, Depth: b.Depth}
			b = b.Next
			blocks = append(blocks, b)
		}
		in.Notes, b.Notes = b.Notes, nil
		b.Insts, b.Next = append(b.Insts, in), nil
	}
	f.Blocks = blocks
	f.Link()
}
