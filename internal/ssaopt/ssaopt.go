// Package ssaopt holds the optimisations on SSA form. None of them moves, adds or
// removes an access to memory outside the private parts of the frame.
package ssaopt

import (
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what these passes need to know of an instruction set.
type Machine interface {
	cost.Speller
	Expr(*mir.Inst) mir.Expr
	// FieldWidth bounds the bits of a result that is no Expr, if it can.
	FieldWidth(*mir.Inst) (int32, bool)
	Pure(*mir.Inst) bool
	Rematerializable(*mir.Inst) bool
	Access(data, address mir.Operand, size int32) *mir.Inst
	// Zero is the register that always holds 0, if there is one.
	Zero() (mir.Reg, bool)
	// Compare describes a conditional branch, given the instruction that last set
	// the flags: the branch is taken if cond holds between a and b.
	Compare(branch, setter *mir.Inst) (cond mir.Cond, a, b mir.Operand, ok bool)
	// Combine applies the instruction set's own idioms to one instruction, and
	// reports whether it changed anything.
	Combine(in *mir.Inst, facts *mir.Facts) bool
	// Rebase returns what replaces a frame access that has no encoding from sp.
	Rebase(in *mir.Inst, newReg func() mir.Reg) []*mir.Inst
}

// liveAfterEach calls visit on each block with the flags and accumulators that are
// live after each of its instructions.
func liveAfterEach(fn *mir.Func, blocks []*mir.Block, visit func(b *mir.Block, after []mir.RegSet)) {
	live := fn.StateLiveness()
	var after []mir.RegSet
	for _, b := range blocks {
		after = live.After(b, after)
		visit(b, after)
	}
}

// Rebase gives a base register to each frame access that cannot use sp. What such an
// access reaches is no longer private, as later passes cannot see where it goes.
func Rebase(m Machine, fn *mir.Func) {
	needs := func(in *mir.Inst) bool {
		return in.AccessesSlot() && m.Size(in, 0) == 0
	}
	for _, b := range fn.Blocks {
		if !slices.ContainsFunc(b.Insts, needs) {
			continue
		}
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if !needs(in) {
				emit(in)
				return
			}
			in.Args[in.Op.Base].Publish(int32(in.Op.Width))
			for _, made := range m.Rebase(in, fn.NewReg) {
				emit(made)
			}
		})
	}
}
