// Package nops pads a function with instructions that do nothing, to diversify code.
package nops

import (
	"math/rand/v2"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what padding needs to know of an instruction set.
type Machine interface{ Nop() *mir.Inst }

// Insert puts a nop before so many percent of the instructions of a function that is
// ready to encode, wherever there may be one.
func Insert(m Machine, fn *mir.Func, percent int, random *rand.Rand) {
	for _, b := range fn.Blocks {
		inSlot := false
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if !inSlot && !in.Glued && in.Op != mir.Entry && random.IntN(100) < percent {
				nop := m.Nop()
				nop.Origin, nop.Framing = in.Origin, in.Framing
				emit(nop)
			}
			inSlot = in.Hint.InSlot
			emit(in)
		})
	}
}
