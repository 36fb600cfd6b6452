package machineir

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Originals gives, by Reg.Index, the register that each is always a copy of, or the
// register itself. It sees through phis, and takes a loop's to merge only one value
// until shown otherwise.
func (f *Func) Originals() []Reg {
	originals := scratch.Take[Reg](f.Temp(), f.Virtuals)
	for i := range originals {
		originals[i] = Virtual(i)
	}
	copies := scratch.Empty[*Inst](f.Temp(), f.Virtuals)
	for _, b := range f.ReversePostorder() {
		for _, in := range b.Insts {
			if (in.Op == Copy || in.Op == Phi) && in.Args[0].IsVirtual() && in.Args[1].IsVirtual() {
				copies = append(copies, in)
			}
		}
	}
	// source is what the operands that are known so far agree on, or else the result itself.
	source := func(in *Inst) (only Reg) {
		for i := 1; i < len(in.Args); i++ {
			if from := originals[in.Args[i].Reg.Index()]; only == 0 {
				only = from
			} else if from != 0 && from != only {
				return in.Args[0].Reg
			}
		}
		return only
	}
	const patientRounds = 8
	merged := scratch.Empty[Reg](f.Temp(), len(copies))
	for round := 0; ; round++ {
		for _, in := range copies {
			originals[in.Args[0].Reg.Index()] = 0
		}
		for _, in := range copies {
			originals[in.Args[0].Reg.Index()] = source(in)
		}
		merged = merged[:0]
		copies = slices.DeleteFunc(copies, func(in *Inst) bool {
			dst := in.Args[0].Reg
			wrong := originals[dst.Index()] != dst && (source(in) == dst || in.Op == Phi && round >= patientRounds)
			if wrong {
				merged = append(merged, dst)
			}
			return wrong
		})
		if len(merged) == 0 {
			return originals
		}
		for _, r := range merged {
			originals[r.Index()] = r
		}
	}
}
