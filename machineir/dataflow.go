package machineir

import (
	"iter"
	"math/bits"
	"slices"
)

// Solve runs a data-flow problem to its fixed point. It calls visit on every
// block in order, and again on a block whenever visit reported a change in one
// of its neighbours: a predecessor, or for a backward problem a successor.
func (f *Func) Solve(backward bool, visit func(*Block) (changed bool)) {
	order := f.ReversePostorder()
	if backward {
		slices.Reverse(order)
	}
	clean := make([]bool, len(f.Blocks))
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
type Liveness struct{ In, Out []RegSet }

// Liveness works out where the physical registers are live.
func (f *Func) Liveness() Liveness { return f.LivenessBy((*Inst).LiveBefore) }

// LivenessBy is Liveness with another view of what an instruction reads. The
// step must be of the form after &^ kills | uses.
func (f *Func) LivenessBy(step func(in *Inst, after RegSet) RegSet) Liveness {
	n := len(f.Blocks)
	sets := make([]RegSet, 4*n)
	live, uses, passes := Liveness{sets[:n], sets[n : 2*n]}, sets[2*n:3*n], sets[3*n:]
	for i, b := range f.Blocks {
		passes[i] = ^RegSet(0)
		for _, in := range slices.Backward(b.Insts) {
			uses[i], passes[i] = step(in, uses[i]), step(in, passes[i])
		}
		live.In[i] = uses[i]
	}
	f.Solve(true, func(b *Block) bool {
		for _, to := range b.Succs {
			live.Out[b.ID] |= live.In[to.ID]
		}
		before := live.In[b.ID]
		live.In[b.ID] |= live.Out[b.ID] & passes[b.ID]
		return live.In[b.ID] != before
	})
	return live
}

// After returns what is live just after each instruction of a block, reusing buf.
func (l Liveness) After(b *Block, buf []RegSet) []RegSet {
	buf = slices.Grow(buf[:0], len(b.Insts))[:len(b.Insts)]
	live := l.Out[b.ID]
	for i, in := range slices.Backward(b.Insts) {
		buf[i], live = live, in.LiveBefore(live)
	}
	return buf
}

// DropDeadFlags forgets the flag results that nothing reads, and calls changed on
// each instruction that loses some. Whether it then sets them is the encoder's choice.
func (f *Func) DropDeadFlags(changed func(*Inst)) {
	live := f.Liveness()
	var after []RegSet
	for _, b := range f.Blocks {
		after = live.After(b, after)
		for i, in := range b.Insts {
			if dead := in.Writes & Flags &^ after[i]; dead != 0 && in.Flow == Onward && !in.Op.Is(Effect|System) && len(in.Args) > 0 && in.Args[0].Def {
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

// Has reports whether i is in the set.
func (s Bits) Has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }

// Add puts i in the set.
func (s Bits) Add(i int) { s[i>>6] |= 1 << (i & 63) }

// Remove takes i out of the set.
func (s Bits) Remove(i int) { s[i>>6] &^= 1 << (i & 63) }

// Union adds another set's members, and reports whether any was new.
func (s Bits) Union(other Bits) (changed bool) {
	for i, word := range other {
		changed = changed || word&^s[i] != 0
		s[i] |= word
	}
	return changed
}

// All yields the members in ascending order.
func (s Bits) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// VirtualLiveness is the virtual registers that are live at the edges of each
// block, by block ID, in ascending order.
type VirtualLiveness struct{ In, Out [][]Reg }

// VirtualLiveness works out where the virtual registers are live, in SSA form
// or not. A phi reads at the end of the predecessor. It walks back from each
// register's uses, so its cost is the size of the result.
func (f *Func) VirtualLiveness() VirtualLiveness {
	type event struct {
		block *Block
		next  int32
		kind  uint8
	}
	const defined, readInside, readAtEnd = 0, 1, 2
	events, head := make([]event, 1, 2*f.Virtuals+1), make([]int32, f.Virtuals)
	record := func(r Reg, b *Block, kind uint8) {
		events = append(events, event{b, head[r.Index()], kind})
		head[r.Index()] = int32(len(events) - 1)
	}
	definedIn, leaves := make([]*Block, f.Virtuals), make([]bool, f.Virtuals)
	for b, in := range f.Insts() {
		for i := range in.Args {
			switch arg := &in.Args[i]; {
			case !arg.IsVirtual() || arg.Def:
			case in.Op == Phi:
				record(arg.Reg, b.Preds[i-1], readAtEnd)
				leaves[arg.Reg.Index()] = true
			case definedIn[arg.Reg.Index()] != b:
				record(arg.Reg, b, readInside)
				leaves[arg.Reg.Index()] = true
			}
		}
		for i := range in.Args {
			if arg := &in.Args[i]; arg.Def && arg.IsVirtual() && definedIn[arg.Reg.Index()] != b {
				definedIn[arg.Reg.Index()] = b
				record(arg.Reg, b, defined)
			}
		}
	}

	n := len(f.Blocks)
	live, writes := VirtualLiveness{make([][]Reg, n), make([][]Reg, n)}, make([]Reg, n)
	add := func(sets [][]Reg, b *Block, r Reg) bool {
		set := sets[b.ID]
		if len(set) > 0 && set[len(set)-1] == r {
			return false
		}
		sets[b.ID] = append(set, r)
		return true
	}
	var work []*Block
	for index, first := range head {
		if !leaves[index] {
			continue
		}
		r := Virtual(index)
		for e := first; e != 0; e = events[e].next {
			if events[e].kind == defined {
				writes[events[e].block.ID] = r
			}
		}
		liveOut := func(b *Block) {
			if add(live.Out, b, r) && writes[b.ID] != r {
				work = append(work, b)
			}
		}
		for e := first; e != 0; e = events[e].next {
			switch events[e].kind {
			case readInside:
				work = append(work, events[e].block)
			case readAtEnd:
				liveOut(events[e].block)
			}
		}
		for len(work) > 0 {
			b := work[len(work)-1]
			if work = work[:len(work)-1]; add(live.In, b, r) {
				for _, pred := range b.Preds {
					liveOut(pred)
				}
			}
		}
	}
	return live
}
