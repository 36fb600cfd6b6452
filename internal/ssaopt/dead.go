package ssaopt

import (
	"slices"
	"sync"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// RemoveDead drops the pure instructions whose results nothing needs.
func RemoveDead(m Machine, fn *mir.Func) {
	w := sweeps.Get().(*sweep)
	defer sweeps.Put(w)
	w.insts, w.needed, w.defs = w.insts[:0], w.needed[:0], scratch.Zeroed(w.defs, fn.Virtuals)
	live := fn.StateLiveness()
	for _, b := range fn.Blocks {
		w.after = live.After(b, w.after)
		for i, in := range b.Insts {
			index, physical := int32(len(w.insts)), in.Writes
			for j := range in.Args {
				switch arg := &in.Args[j]; {
				case !arg.Def || arg.Kind != mir.KindReg:
				case arg.Reg.IsVirtual():
					w.defs[arg.Reg.Index()] = index
				default:
					physical |= arg.Reg.Set()
				}
			}
			w.insts, w.needed = append(w.insts, in), append(w.needed, false)
			if physical&(w.after[i]|mir.GeneralRegs) != 0 || !m.Pure(in) {
				w.need(index)
			}
		}
	}
	for len(w.work) > 0 {
		in := w.insts[w.work[len(w.work)-1]]
		w.work = w.work[:len(w.work)-1]
		for i := range in.Args {
			if arg := &in.Args[i]; arg.IsVirtual() && !arg.Def {
				w.need(w.defs[arg.Reg.Index()])
			}
		}
	}
	rest := w.needed
	for _, b := range fn.Blocks {
		needed, index := rest[:len(b.Insts)], -1
		if rest = rest[len(b.Insts):]; slices.Contains(needed, false) {
			b.Remove(func(*mir.Inst) bool {
				index++
				return !needed[index]
			})
		}
	}
}

// sweep is the working space of RemoveDead, which numbers the instructions in order.
type sweep struct {
	insts  []*mir.Inst
	needed []bool
	// defs is the instruction that defines each register.
	defs, work []int32
	after      []mir.RegSet
}

var sweeps = sync.Pool{New: func() any { return new(sweep) }}

func (w *sweep) need(index int32) {
	if !w.needed[index] {
		w.needed[index], w.work = true, append(w.work, index)
	}
}

// PropagateCopies makes the uses of each copy, and of each phi that merges only one
// value, read the original.
func PropagateCopies(fn *mir.Func) {
	originals := fn.Originals()
	for _, in := range fn.Insts() {
		for i := range in.Args {
			if arg := &in.Args[i]; arg.IsVirtual() && !arg.Def {
				arg.Reg = originals[arg.Reg.Index()]
			}
		}
	}
}
