package machineir

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Clone copies the function's blocks, instructions, tables and frame to the heap.
// Constants, references and callees are shared, as nothing changes them.
func (f *Func) Clone() *Func { return f.CloneIn(nil) }

// CloneIn is Clone into a workspace.
func (f *Func) CloneIn(w *Workspace) *Func {
	c := cloner{Func: &Func{Name: f.Name, Reserved: f.Reserved, Virtuals: f.Virtuals, Workspace: w}}
	count, operands, links := 0, 0, len(f.Blocks)
	for i, b := range f.Blocks {
		b.ID, count, links = i, count+len(b.Insts), links+len(b.Preds)+len(b.Succs)
		for _, in := range b.Insts {
			operands += len(in.Args)
		}
	}
	// In a workspace, each list gets room for the copies that allocation adds.
	room := func(n int) int { return n }
	if w != nil {
		room = func(n int) int { return 3*n + 4 }
	}
	lists := scratch.Empty[*Inst](c.lasting(), room(count)+room(0)*len(f.Blocks))
	insts, args := c.roomForInsts(count), c.OperandList(operands)[:operands]
	c.blocks, c.links = scratch.Empty[Block](c.lasting(), len(f.Blocks))[:len(f.Blocks)], scratch.Take[*Block](c.lasting(), links)
	c.Blocks = c.twins(f.Blocks)
	if f.Frame != nil {
		c.Frame = f.Frame.clone()
	}
	for i, b := range f.Blocks {
		twin, n := &c.blocks[i], len(b.Insts)
		*twin = *b
		twin.Next, twin.Pad, twin.Notes = c.twin(b.Next), c.twin(b.Pad), slices.Clip(b.Notes)
		twin.Preds, twin.Succs = c.twins(b.Preds), c.twins(b.Succs)
		twin.Insts, lists = lists[:n:room(n)], lists[room(n):room(n)]
		for j, in := range b.Insts {
			copied, n := &insts[j], copy(args, in.Args)
			*copied = *in
			copied.Args, copied.Notes, args = args[:n:n], slices.Clip(in.Notes), args[n:]
			for k := range copied.Args {
				if copied.Args[k].Kind >= KindBlock {
					c.retarget(&copied.Args[k])
				}
			}
			twin.Insts[j] = copied
		}
		insts = insts[n:]
	}
	for _, pool := range f.Pools {
		c.Pools = append(c.Pools, Pool{After: c.twin(pool.After), Consts: pool.Consts})
	}
	return c.Func
}

// cloner holds a copy as it is made.
type cloner struct {
	*Func
	blocks []Block
	// links is the room that is left for lists of blocks.
	links  []*Block
	tables map[*Table]*Table
}

func (c *cloner) twin(b *Block) *Block {
	if b == nil {
		return nil
	}
	return &c.blocks[b.ID]
}

func (c *cloner) twins(blocks []*Block) (twins []*Block) {
	twins, c.links = c.links[:len(blocks):len(blocks)], c.links[len(blocks):]
	for i, b := range blocks {
		twins[i] = c.twin(b)
	}
	return twins
}

func (c *cloner) retarget(arg *Operand) {
	switch old := arg.target.(type) {
	case *Block:
		arg.target = c.twin(old)
	case *Slot:
		arg.target = c.Frame.Slots[old.ID]
	case *Table:
		if c.tables == nil {
			c.tables = map[*Table]*Table{}
		}
		if c.tables[old] == nil {
			c.tables[old] = &Table{Format: old.Format, Targets: make([]*Block, len(old.Targets))}
			for i, b := range old.Targets {
				c.tables[old].Targets[i] = c.twin(b)
			}
		}
		arg.target = c.tables[old]
	}
}

func (f *Frame) clone() *Frame {
	out, slots := *f, make([]Slot, len(f.Slots))
	out.Slots, out.Promoted = make([]*Slot, len(f.Slots)), slices.Clip(f.Promoted)
	for i, s := range f.Slots {
		slots[i], out.Slots[i] = *s, &slots[i]
		slots[i].Holes = slices.Clip(s.Holes)
	}
	return &out
}
