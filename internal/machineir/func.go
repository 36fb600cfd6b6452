package machineir

import (
	"iter"
	"slices"
	"sync"
)

// Func is a function. Its first block is the entry, and the order of the
// blocks is the order of the code.
type Func struct {
	Name   string
	Blocks []*Block
	// Frame is nil while the function's own instructions manage the stack.
	Frame *Frame
	// Reserved is the registers that stay physical, and whose writes all stay:
	// the untouchable ones, and the frame pointer of a frame that is kept.
	Reserved RegSet
	// Virtuals counts the virtual registers.
	Virtuals int
	// Pools is where the input had its data. Only -O0 honours it.
	Pools []Pool
	// Workspace is where its parts and its analyses come from, or nil for the heap.
	Workspace *Workspace
	// order and dominators are kept, in a workspace, until the next Link.
	order      []*Block
	dominators *Dominators
}

// Pool is a run of constants and padding in the input, after a block.
type Pool struct {
	After  *Block
	Consts []*Const
}

// Block is a basic block.
type Block struct {
	// ID is the index in Func.Blocks as of the last Link.
	ID    int
	Insts []*Inst
	// Next is where control goes from the end, if it gets there. It need not be
	// the next block in order: the encoder then adds a jump.
	Next *Block
	// Pad is the landing pad of the block's last call. Only copies and jumps
	// may follow that call.
	Pad *Block
	// Preds and Succs are as of the last Link, with no block listed twice.
	Preds, Succs []*Block
	// Origin is the input offset that the block started at, or stands for.
	Origin uint32
	// Named says that something outside the code holds the block's address, so
	// the block must last. Exposed says that control may arrive there from
	// anywhere, and not only along the function's own edges.
	Named, Exposed bool
	// Depth is how many loops the block is in, as of the last FindLoops.
	Depth int
	// Notes are those that would belong to an instruction after the last.
	Notes []Note
}

// NewReg makes a virtual register.
func (f *Func) NewReg() Reg {
	f.Virtuals++
	return Virtual(f.Virtuals - 1)
}

// Insts yields every instruction with its block.
func (f *Func) Insts() iter.Seq2[*Block, *Inst] {
	return func(yield func(*Block, *Inst) bool) {
		for _, b := range f.Blocks {
			for _, in := range b.Insts {
				if !yield(b, in) {
					return
				}
			}
		}
	}
}

// InstCount counts the instructions.
func (f *Func) InstCount() (count int) {
	for _, b := range f.Blocks {
		count += len(b.Insts)
	}
	return count
}

// Last is the block's last instruction, or nil.
func (b *Block) Last() *Inst {
	if len(b.Insts) == 0 {
		return nil
	}
	return b.Insts[len(b.Insts)-1]
}

// Terminator is the instruction that ends the block, or nil.
func (b *Block) Terminator() *Inst {
	if last := b.Last(); last != nil && last.EndsBlock() {
		return last
	}
	return nil
}

// Phis is the phis that the block starts with.
func (b *Block) Phis() []*Inst {
	n := 0
	for n < len(b.Insts) && b.Insts[n].Op == Phi {
		n++
	}
	return b.Insts[:n]
}

// Insert puts instructions before the one at index.
func (b *Block) Insert(index int, insts ...*Inst) {
	b.Insts = slices.Insert(b.Insts, index, insts...)
}

// Rewrite replaces each instruction by whatever edit emits for it. The notes of
// an instruction go to the next one emitted, and a definition that is dropped
// leaves a note of its own. The new list goes in the old one's space.
func (b *Block) Rewrite(edit func(in *Inst, emit func(*Inst))) {
	w := rewriters.Get().(*rewriter)
	for _, in := range b.Insts {
		switch {
		case in.Notes == nil:
		case len(w.notes) == 0:
			w.notes, in.Notes = slices.Clip(in.Notes), nil
		default:
			w.notes, in.Notes = append(w.notes, in.Notes...), nil
		}
		before := len(w.out)
		edit(in, w.emit)
		if len(w.out) == before {
			w.notes = in.appendOwnNotes(w.notes)
		}
	}
	if b.Insts = append(b.Insts[:0], w.out...); len(w.notes) > 0 {
		b.Notes = append(w.notes, b.Notes...)
	}
	clear(w.out)
	w.out, w.notes = w.out[:0], nil
	rewriters.Put(w)
}

// rewriter collects what Rewrite emits.
type rewriter struct {
	out   []*Inst
	notes []Note
	emit  func(*Inst)
}

var rewriters = sync.Pool{New: func() any {
	w := new(rewriter)
	w.emit = func(in *Inst) {
		if len(w.notes) > 0 {
			in.Notes, w.notes = append(w.notes, in.Notes...), nil
		}
		w.out = append(w.out, in)
	}
	return w
}}

// Remove drops the instructions that dead selects.
func (b *Block) Remove(dead func(*Inst) bool) {
	kept := b.Insts[:0]
	var notes []Note
	for _, in := range b.Insts {
		if dead(in) {
			notes = in.appendOwnNotes(append(notes, in.Notes...))
			continue
		}
		if len(notes) > 0 {
			in.Notes, notes = append(notes, in.Notes...), nil
		}
		kept = append(kept, in)
	}
	b.Insts = kept
	b.NoteAt(len(kept), notes)
}

// Opening counts the phis and the Entry that the block starts with.
func (b *Block) Opening() int {
	n := 0
	for n < len(b.Insts) && (b.Insts[n].Op == Phi || b.Insts[n].Op == Entry) {
		n++
	}
	return n
}
