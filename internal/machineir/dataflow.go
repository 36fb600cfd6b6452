package machineir

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Solve runs a data-flow problem to its fixed point. It calls visit on every
// block in order, and again on a block whenever visit reported a change in one
// of its neighbours: a predecessor, or for a backward problem a successor.
func (f *Func) Solve(backward bool, visit func(*Block) (changed bool)) {
	order := f.ReversePostorder()
	if backward {
		order = slices.Clone(order)
		slices.Reverse(order)
	}
	clean := scratch.Take[bool](f.Temp(), len(f.Blocks))
	for again := true; again; {
		again = false
		for _, b := range order {
			if clean[b.ID] {
				continue
			}
			if clean[b.ID] = true; !visit(b) {
				continue
			}
			affected := b.Succs
			if backward {
				affected = b.Preds
			}
			for _, other := range affected {
				again = again || clean[other.ID]
				clean[other.ID] = false
			}
		}
	}
}

// Liveness is the physical registers that are live at the edges of each block,
// by block ID.
type Liveness struct {
	In, Out []RegSet
	// onlyState says that it leaves out the general registers.
	onlyState bool
	temp      *scratch.Space
}

// Liveness works out where the physical registers are live.
func (f *Func) Liveness() Liveness {
	return f.solveLiveness(func(b *Block) (uses, passes RegSet) {
		passes = ^RegSet(0)
		for _, in := range b.Insts {
			reads, kills := in.usesAndKills()
			uses, passes = uses|reads&passes, passes&^kills
		}
		return uses, passes
	})
}

// StateLiveness is Liveness for the flags and accumulators alone, which is much quicker.
func (f *Func) StateLiveness() Liveness {
	live := f.solveLiveness(func(b *Block) (uses, passes RegSet) {
		passes = StateRegs
		for _, in := range b.Insts {
			reads, kills := in.stateUsesAndKills()
			uses, passes = uses|reads&passes, passes&^kills
		}
		return uses, passes
	})
	live.onlyState = true
	return live
}

// LivenessBy is Liveness with another view of what an instruction reads. The
// step must be of the form after &^ kills | uses.
func (f *Func) LivenessBy(step func(in *Inst, after RegSet) RegSet) Liveness {
	return f.solveLiveness(func(b *Block) (uses, passes RegSet) {
		passes = ^RegSet(0)
		for _, in := range slices.Backward(b.Insts) {
			uses, passes = step(in, uses), step(in, passes)
		}
		return uses, passes
	})
}

// solveLiveness takes what each block reads before writing, and what it lets through.
func (f *Func) solveLiveness(summarize func(*Block) (uses, passes RegSet)) Liveness {
	n := len(f.Blocks)
	sets := scratch.Take[RegSet](f.Temp(), 3*n)
	live, passes := Liveness{In: sets[:n], Out: sets[n : 2*n], temp: f.Temp()}, sets[2*n:]
	for i, b := range f.Blocks {
		live.In[i], passes[i] = summarize(b)
	}
	// One sweep settles the forward edges, and a block behind it is visited again.
	var space [32]*Block
	work := space[:0]
	for swept, first := range slices.Backward(f.Blocks) {
		if live.In[swept] == 0 {
			continue
		}
		for work = append(work, first); len(work) > 0; {
			b := work[len(work)-1]
			work = work[:len(work)-1]
			for _, pred := range b.Preds {
				more := live.In[b.ID] &^ live.Out[pred.ID]
				live.Out[pred.ID] |= more
				if more &= passes[pred.ID] &^ live.In[pred.ID]; more != 0 {
					if live.In[pred.ID] |= more; pred.ID >= swept {
						work = append(work, pred)
					}
				}
			}
		}
	}
	return live
}

// After returns what is live just after each instruction of a block, reusing buf. The
// result lasts no longer than the pass.
func (l Liveness) After(b *Block, buf []RegSet) []RegSet {
	if cap(buf) < len(b.Insts) {
		buf = scratch.Take[RegSet](l.temp, max(2*cap(buf), len(b.Insts)))
	}
	buf = buf[:len(b.Insts)]
	live := l.Out[b.ID]
	for i := len(buf) - 1; i >= 0; i-- {
		if buf[i] = live; l.onlyState {
			live = b.Insts[i].StateLiveBefore(live)
		} else {
			live = b.Insts[i].LiveBefore(live)
		}
	}
	return buf
}

// DropDeadFlags forgets the flag results that nothing reads, and calls changed on
// each instruction that loses some. Whether it then sets them is the encoder's choice.
func (f *Func) DropDeadFlags(changed func(*Inst)) {
	live := f.StateLiveness()
	for _, b := range f.Blocks {
		before := live.Out[b.ID]
		for _, in := range slices.Backward(b.Insts) {
			dead := in.Writes & Flags &^ before
			if before = in.StateLiveBefore(before); dead != 0 && in.Flow == Onward && !in.Op.Is(Effect|System) && len(in.Args) > 0 && in.Args[0].Def {
				in.Writes, in.Partial = in.Writes&^dead, in.Partial&^dead
				changed(in)
			}
		}
	}
}

// Bits is a set of small integers.
type Bits []uint64

// NewBits makes an empty set with room for the integers below n.
func NewBits(n int) Bits { return make(Bits, (n+63)/64) }

// TempBits is NewBits for a set that lasts until the end of the pass.
func (f *Func) TempBits(n int) Bits { return scratch.Take[uint64](f.Temp(), (n+63)/64) }

// Has reports whether i is in the set.
func (s Bits) Has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }

// Add puts i in the set.
func (s Bits) Add(i int) { s[i>>6] |= 1 << (i & 63) }

// Remove takes i out of the set.
func (s Bits) Remove(i int) { s[i>>6] &^= 1 << (i & 63) }
