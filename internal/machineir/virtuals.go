package machineir

import (
	"sync"

	"github.com/zrelink/zrelink/internal/scratch"
)

// VirtualLiveness is the virtual registers that are live at the edges of each
// block, by block ID, in ascending order.
type VirtualLiveness struct{ In, Out [][]Reg }

// VirtualLiveness works out where the virtual registers are live, in SSA form
// or not. A phi reads at the end of the predecessor. It walks back from each
// register's uses, so its cost is the size of the result.
func (f *Func) VirtualLiveness() VirtualLiveness {
	w := liveWalks.Get().(*liveWalk)
	defer liveWalks.Put(w)
	w.start(f.Virtuals)
	for _, b := range f.Blocks {
		for _, in := range b.Insts {
			for i := range in.Args {
				switch arg := &in.Args[i]; {
				case !arg.IsVirtual() || arg.Def:
				case in.Op == Phi:
					w.record(arg.Reg.Index(), b.Preds[i-1], readAtEnd)
				default:
					w.read(arg.Reg.Index(), b)
				}
			}
			for i := range in.Args {
				if arg := &in.Args[i]; arg.Def && arg.IsVirtual() {
					w.write(arg.Reg.Index(), b)
				}
			}
		}
	}
	return w.solve(f)
}

// LivenessOf is VirtualLiveness for any count of variables, of which the nth stands as
// Virtual(n). Scan goes through the reads and writes of a block in order.
func (f *Func) LivenessOf(count int, scan func(b *Block, read, write func(variable int))) VirtualLiveness {
	w := liveWalks.Get().(*liveWalk)
	defer liveWalks.Put(w)
	w.start(count)
	var b *Block
	read, write := func(variable int) { w.read(variable, b) }, func(variable int) { w.write(variable, b) }
	for _, b = range f.Blocks {
		scan(b, read, write)
	}
	return w.solve(f)
}

func (w *liveWalk) solve(f *Func) VirtualLiveness {
	n := len(f.Blocks)
	w.latest, w.found = scratch.Zeroed(w.latest, 3*n), w.found[:0]
	for index := range w.registers {
		if w.registers[index].leaves {
			w.found = scratch.Grow(w.found, 2*n)
			w.walk(f, Virtual(index))
		}
	}
	counts := scratch.Zeroed(w.latest, 2*n)
	for _, m := range w.found {
		counts[m.set]++
	}
	sets, space := scratch.Take[[]Reg](f.Temp(), 2*n), scratch.Empty[Reg](f.Temp(), len(w.found))
	for i, count := range counts {
		sets[i], space = space[:0:count], space[count:count]
	}
	for _, m := range w.found {
		sets[m.set] = append(sets[m.set], m.reg)
	}
	return VirtualLiveness{sets[:n], sets[n:]}
}

var liveWalks = sync.Pool{New: func() any { return new(liveWalk) }}

// liveWalk is the working space of VirtualLiveness. Its sets are numbered: first what
// is live into each block, then what is live out, then what it writes.
type liveWalk struct {
	registers []registerEvents
	events    []registerEvent
	// latest is the register that was last put in each set.
	latest []Reg
	found  []setMember
	work   []int32
}

type registerEvents struct {
	// first starts a chain of events, and definedIn is 1 more than a block's ID.
	first, definedIn int32
	leaves           bool
}

type registerEvent struct {
	block, next int32
	kind        eventKind
}

type eventKind uint8

const (
	defined eventKind = iota
	readInside
	readAtEnd
)

type setMember struct {
	set int32
	reg Reg
}

// start makes room to note the blocks that write each register, and those that read it
// from another.
func (w *liveWalk) start(count int) {
	w.registers, w.events = scratch.Zeroed(w.registers, count), scratch.Zeroed(w.events, 1)
}

func (w *liveWalk) record(index int, b *Block, kind eventKind) {
	r := &w.registers[index]
	w.events = append(scratch.Grow(w.events, 1), registerEvent{int32(b.ID), r.first, kind})
	r.first, r.leaves = int32(len(w.events)-1), r.leaves || kind != defined
}

func (w *liveWalk) read(index int, b *Block) {
	if w.registers[index].definedIn != int32(b.ID+1) {
		w.record(index, b, readInside)
	}
}

func (w *liveWalk) write(index int, b *Block) {
	if r := &w.registers[index]; r.definedIn != int32(b.ID+1) {
		r.definedIn = int32(b.ID + 1)
		w.record(index, b, defined)
	}
}

func (w *liveWalk) add(set int32, r Reg) bool {
	if w.latest[set] == r {
		return false
	}
	w.latest[set], w.found = r, append(w.found, setMember{set, r})
	return true
}

func (w *liveWalk) walk(f *Func, r Reg) {
	n, first := int32(len(f.Blocks)), w.registers[r.Index()].first
	for e := first; e != 0; e = w.events[e].next {
		if w.events[e].kind == defined {
			w.latest[2*n+w.events[e].block] = r
		}
	}
	liveOut := func(block int32) {
		if w.add(n+block, r) && w.latest[2*n+block] != r {
			w.work = append(w.work, block)
		}
	}
	for e := first; e != 0; e = w.events[e].next {
		switch w.events[e].kind {
		case readInside:
			w.work = append(w.work, w.events[e].block)
		case readAtEnd:
			liveOut(w.events[e].block)
		}
	}
	for len(w.work) > 0 {
		block := w.work[len(w.work)-1]
		if w.work = w.work[:len(w.work)-1]; w.add(block, r) {
			for _, pred := range f.Blocks[block].Preds {
				liveOut(int32(pred.ID))
			}
		}
	}
}
