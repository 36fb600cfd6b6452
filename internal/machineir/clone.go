package machineir

import (
	"slices"
)

// Clone copies the function's blocks, instructions, tables and frame.
// Constants, references and callees are shared, as nothing changes them.
func (f *Func) Clone() *Func {
	out := &Func{Name: f.Name, Reserved: f.Reserved, Virtuals: f.Virtuals, Blocks: make([]*Block, len(f.Blocks))}
	blocks, count, operands, edges := make([]Block, len(f.Blocks)), 0, 0, 0
	for i, b := range f.Blocks {
		b.ID, out.Blocks[i] = i, &blocks[i]
		count, edges = count+len(b.Insts), edges+len(b.Preds)+len(b.Succs)
		for _, in := range b.Insts {
			operands += len(in.Args)
		}
	}
	twin := func(b *Block) *Block {
		if b == nil {
			return nil
		}
		return out.Blocks[b.ID]
	}
	if f.Frame != nil {
		frame := *f.Frame
		frame.Slots, frame.Promoted, out.Frame = nil, slices.Clip(frame.Promoted), &frame
		for _, s := range f.Frame.Slots {
			frame.AddSlot(*s).Holes = slices.Clip(s.Holes)
		}
	}
	tables := map[*Table]*Table{}
	retarget := func(arg *Operand) {
		switch old := arg.target.(type) {
		case *Block:
			arg.target = twin(old)
		case *Slot:
			arg.target = out.Frame.Slots[old.ID]
		case *Table:
			if tables[old] == nil {
				tables[old] = &Table{Format: old.Format}
				for _, b := range old.Targets {
					tables[old].Targets = append(tables[old].Targets, twin(b))
				}
			}
			arg.target = tables[old]
		}
	}
	insts, args := make([]Inst, 0, count), make([]Operand, 0, operands)
	lists, neighbors := make([]*Inst, count), make([]*Block, 0, edges)
	twins := func(blocks []*Block) []*Block {
		for _, b := range blocks {
			neighbors = append(neighbors, twin(b))
		}
		return slices.Clip(neighbors[len(neighbors)-len(blocks):])
	}
	for i, b := range f.Blocks {
		blocks[i] = *b
		nb := &blocks[i]
		nb.Next, nb.Pad, nb.Notes = twin(b.Next), twin(b.Pad), slices.Clip(b.Notes)
		nb.Preds, nb.Succs, nb.Insts = twins(b.Preds), twins(b.Succs), slices.Clip(lists[len(insts):][:len(b.Insts)])
		for j, in := range b.Insts {
			insts, args = append(insts, *in), append(args, in.Args...)
			copied := &insts[len(insts)-1]
			copied.Args, copied.Notes = slices.Clip(args[len(args)-len(in.Args):]), slices.Clip(in.Notes)
			for k := range copied.Args {
				if copied.Args[k].Kind >= KindBlock {
					retarget(&copied.Args[k])
				}
			}
			nb.Insts[j] = copied
		}
	}
	for _, pool := range f.Pools {
		out.Pools = append(out.Pools, Pool{After: twin(pool.After), Consts: pool.Consts})
	}
	return out
}
