package ssaopt

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// RemoveDead drops the pure instructions whose results nothing needs.
func RemoveDead(m Machine, fn *mir.Func) {
	temp, count, live := fn.Temp(), fn.InstCount(), fn.StateLiveness()
	w := &sweep{
		insts: scratch.Empty[*mir.Inst](temp, count), needed: scratch.Empty[bool](temp, count),
		defs: scratch.Take[int32](temp, fn.Virtuals), work: scratch.Empty[int32](temp, count),
	}
	var after []mir.RegSet
	for _, b := range fn.Blocks {
		after = live.After(b, after)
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
			if physical&(after[i]|mir.GeneralRegs) != 0 || !m.Pure(in) {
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
}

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
