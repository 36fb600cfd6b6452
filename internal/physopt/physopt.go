// Package physopt holds the optimisations on physical form. They change no
// allocation, so each can only make the code smaller.
package physopt

import (
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// Machine is what these passes need to know of an instruction set.
type Machine interface {
	cost.Speller
	ABI() *mir.ABI
	Expr(*mir.Inst) mir.Expr
	Pure(*mir.Inst) bool
	Normalize(*mir.Inst)
	Zero() (mir.Reg, bool)
	Jump(to *mir.Block) *mir.Inst
	Return() *mir.Inst
	// Compare describes a conditional branch, given the instruction that last set
	// the flags: the branch is taken if cond holds between a and b.
	Compare(branch, setter *mir.Inst) (cond mir.Cond, a, b mir.Operand, ok bool)
	// Predicable reports whether an instruction may be made conditional.
	Predicable(in *mir.Inst, wasPredicated bool) bool
	// GuardSize is the bytes that predicating so many instructions adds.
	GuardSize(count int) int
}

// Idioms is a Machine that has some in physical form.
type Idioms interface {
	// FuseBranch merges a block's compare into its branch if it can, and returns the
	// bytes that saves. Without commit it only says how many. liveOut has only the flags.
	FuseBranch(b *mir.Block, liveOut mir.RegSet, commit bool) int
	// Peephole applies the instruction set's idioms to one instruction of a block,
	// and reports whether it changed the block. The free registers may be
	// overwritten where they are dead.
	Peephole(b *mir.Block, index int, after []mir.RegSet, free mir.RegSet) bool
}

// RemoveDead drops the pure instructions whose results nothing reads, and the spills
// that nothing reloads.
func RemoveDead(m Machine, fn *mir.Func) {
	var dead []*mir.Inst
	for again := true; again; {
		again = false
		reloaded := scratch.NewMap[cellContents, bool](fn.Temp())
		isReloaded := func(word *mir.Operand) *bool { return reloaded.At(cellContents{slot: word.Slot(), offset: word.Imm}) }
		for _, in := range fn.Insts() {
			if in.Op == mir.Copy && in.Args[1].Kind == mir.KindSpill {
				*isReloaded(&in.Args[1]) = true
			}
		}
		live := fn.Liveness()
		for _, b := range fn.Blocks {
			after := live.Out[b.ID]
			for _, in := range slices.Backward(b.Insts) {
				spill := in.Op == mir.Copy && in.Args[0].Kind == mir.KindSpill && !*isReloaded(&in.Args[0])
				if spill || in.Defs()&(after|fn.Reserved) == 0 && m.Pure(in) {
					dead, again = append(dead, in), again || in.Find(mir.KindSpill) != nil
				} else {
					after = in.LiveBefore(after)
				}
			}
			// Only what the block no longer reads on entry can have died elsewhere.
			if len(dead) > 0 {
				again = again || after != live.In[b.ID]
				b.Remove(func(in *mir.Inst) bool {
					found := len(dead) > 0 && in == dead[len(dead)-1]
					if found {
						dead = dead[:len(dead)-1]
					}
					return found
				})
			}
		}
	}
	fn.DropDeadFlags(m.Normalize)
}

// Peephole applies the target's idioms throughout.
func Peephole(m Machine, fn *mir.Func, free mir.RegSet) {
	idioms, ok := m.(Idioms)
	if !ok {
		return
	}
	live := fn.Liveness()
	var after []mir.RegSet
	for _, b := range fn.Blocks {
		after = live.After(b, after)
		for i := 0; i < len(b.Insts); i++ {
			if in := b.Insts[i]; in.Framing == nil && in.Defs()&fn.Reserved == 0 && idioms.Peephole(b, i, after, free) {
				after, i = live.After(b, after), max(i-3, -1)
			}
		}
	}
}

// FuseBranches merges compares into the branches that can do them.
func FuseBranches(m Machine, fn *mir.Func) {
	idioms, ok := m.(Idioms)
	if !ok {
		return
	}
	live := fn.StateLiveness()
	for _, b := range fn.Blocks {
		idioms.FuseBranch(b, live.Out[b.ID], true)
	}
}
