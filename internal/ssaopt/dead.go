package ssaopt

import (
	mir "github.com/zrelink/zrelink/machineir"
)

// RemoveDead drops the pure instructions whose results nothing needs.
func RemoveDead(m Machine, fn *mir.Func) {
	values, needed := fn.Values(), mir.NewBits(fn.Virtuals)
	var work []*mir.Inst
	roots := map[*mir.Inst]bool{}
	liveAfterEach(fn, fn.Blocks, func(b *mir.Block, after []mir.RegSet) {
		for i, in := range b.Insts {
			if !m.Pure(in) {
				work = append(work, in)
			} else if in.Defs()&(after[i]|mir.GeneralRegs) != 0 {
				work, roots[in] = append(work, in), true
			}
		}
	})
	for len(work) > 0 {
		in := work[len(work)-1]
		work = work[:len(work)-1]
		for i := range in.Args {
			if arg := &in.Args[i]; arg.IsVirtual() && !arg.Def && !needed.Has(arg.Reg.Index()) {
				needed.Add(arg.Reg.Index())
				work = append(work, values.DefOf(arg))
			}
		}
	}
	for _, b := range fn.Blocks {
		b.Remove(func(in *mir.Inst) bool {
			for i := range in.Args {
				if arg := &in.Args[i]; arg.Def && arg.IsVirtual() && needed.Has(arg.Reg.Index()) {
					return false
				}
			}
			return m.Pure(in) && !roots[in]
		})
	}
}

// PropagateCopies makes the uses of each copy, and of each phi that merges only one
// value, read the original.
func PropagateCopies(fn *mir.Func) {
	original := make([]mir.Reg, fn.Virtuals)
	resolve := func(r mir.Reg) mir.Reg {
		for original[r.Index()] != 0 {
			r = original[r.Index()]
		}
		return r
	}
	for changed := true; changed; {
		changed = false
		for _, in := range fn.Insts() {
			if in.Op != mir.Copy && in.Op != mir.Phi || !in.Args[0].IsVirtual() || !in.Args[1].IsVirtual() || original[in.Args[0].Reg.Index()] != 0 {
				continue
			}
			dst, only, distinct := in.Args[0].Reg, mir.Reg(0), 0
			for _, arg := range in.Args[1:] {
				if src := resolve(arg.Reg); src != dst && src != only {
					only, distinct = src, distinct+1
				}
			}
			if distinct == 1 {
				original[dst.Index()], changed = only, true
			}
		}
	}
	for _, in := range fn.Insts() {
		for i := range in.Args {
			if arg := &in.Args[i]; arg.IsVirtual() && !arg.Def {
				arg.Reg = resolve(arg.Reg)
			}
		}
	}
}
