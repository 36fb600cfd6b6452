// Package floatalloc allocates the floating-point registers of a function in SSA form,
// and brings into them the private words of the frame that hold floating-point values.
//
// It follows 32-bit words. A word's home is where the input kept it: a floating-point
// register, the frame, or a general register that only carries it between those two. A
// move can be spelled for any pair of places, so a word of the last two kinds may stay at
// home or come into a register, and nothing ever has to be spilled. The input's
// allocation is the start, and every step from there keeps it valid: words come in where
// that saves bytes, the two sides of each move are given one register where they can
// share it, and callee-saved registers are vacated.
//
// Arithmetic stays as it is, in number and order. No path gains a floating-point
// instruction before the point where the input shows that the FPU is turned on.
package floatalloc

import (
	"encoding/binary"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what the allocator needs to know of an instruction set.
type Machine interface {
	mir.FloatDialect
	ByteOrder() binary.ByteOrder
	Size(in *mir.Inst, live mir.RegSet) int
	Access(data, address mir.Operand, size int32) *mir.Inst
	// FloatReg is the register that is one or two words, if there is one.
	FloatReg(word mir.Reg, count int) (mir.Reg, bool)
	// HasDoubles reports whether an instruction shows that the FPU can move a double.
	HasDoubles(*mir.Inst) bool
	// MoveFloat copies one or two words, or returns nil.
	MoveFloat(to, from mir.Reg, count int, doubles bool) []*mir.Inst
	// ExchangeFloat copies words to the general operands if those are definitions, and
	// otherwise from them. It returns nil if it cannot.
	ExchangeFloat(word mir.Reg, general []mir.Operand) *mir.Inst
	// FloatSaves is the saves that cover some callee-saved words, and the bytes of code
	// that those take.
	FloatSaves(words mir.FloatSet) (saves []mir.Save, size int)
}

type allocator struct {
	Machine
	abi   *mir.FloatABI
	fn    *mir.Func
	facts *mir.FloatFacts
	// saved is the callee-saved words that the input saved, and usable all that may be given out.
	saved, usable mir.FloatSet
	doubles       bool
	// steps holds, by block ID, the instructions that have to do with words.
	steps [][]*step
	nodes []node
	// webs joins the nodes that are one value, as a union-find forest.
	webs []int32
	// users counts the nodes in each word.
	users [64]int
	// room is the bytes by which the saves may grow.
	room int32
	// work bounds the merging by the interferences that it has looked at.
	work int
}

// Allocate works on a function as the lifter leaves it, with its frame dissolved. Room,
// unless nil, says by how many bytes the frame can grow. It reports whether the function
// now saves more registers.
func Allocate(m Machine, fn *mir.Func, facts *mir.FloatFacts, room func() int32) bool {
	a := &allocator{Machine: m, abi: &m.ABI().Floats, fn: fn, facts: facts}
	if facts == nil || !a.survey() {
		return false
	}
	fn.FindLoops()
	a.findSteps()
	if !a.keepFPUOff() || room == nil || facts.MayLongjmp && a.abi.LostByLongjmp {
		a.usable &^= a.abi.Preserved &^ a.saved
	}
	a.constrain()
	a.interfere()
	a.bringIn(a.chooseWanted(), room)
	a.coalesce()
	a.vacateSaves()
	return a.rewrite()&^a.saved != 0
}

// survey finds the words that may be used, and reports whether there is anything to do.
func (a *allocator) survey() bool {
	var named, written mir.FloatSet
	moves := false
	for _, in := range a.fn.Insts() {
		if !in.Op.Is(mir.Effect) {
			continue
		}
		switch role := a.FloatRole(in); role {
		case mir.NoFloats:
		case mir.FloatsOpaque:
			return false
		default:
			reads, writes := mir.NamedFloats(a, in)
			named, written, a.doubles = named|reads|writes, written|writes, a.doubles || a.HasDoubles(in)
			address := in.Find(mir.KindSlot)
			moves = moves || role == mir.FloatMove || address != nil && address.IsPrivate(int32(in.Op.Width))
		}
	}
	for _, save := range a.fn.Frame.SavedFloats {
		words, _ := mir.NamedFloats(a, a.Access(mir.Use(save.Reg), mir.Operand{}, save.Size))
		a.saved |= words
	}
	if a.usable = (a.abi.Clobbered | a.abi.Preserved) &^ (a.facts.Globals &^ a.saved); named&a.abi.Optional == 0 {
		a.usable &^= a.abi.Optional
	} else {
		a.doubles = true
	}
	return (moves || a.saved != 0) && written&a.abi.Preserved&^a.saved == 0
}

// keepFPUOff leaves at home what is moved without the FPU where that may be off, and
// reports whether it is sure to be on at the entry. It is on after any floating-point
// instruction, and before one if nothing in between could have turned it on.
func (a *allocator) keepFPUOff() (onAtEntry bool) {
	if a.saved != 0 {
		return true
	}
	const off = mir.RegSet(1)
	offBefore := func(in *mir.Inst, after mir.RegSet) mir.RegSet {
		address := in.Find(mir.KindSlot)
		switch {
		case a.FloatRole(in) != mir.NoFloats:
			return 0
		case in.Op == mir.Entry, in.Op.Is(mir.Stores) && address != nil:
		case in.Op.Is(mir.Stores | mir.Effect), in.Flow == mir.Call, in.Flow >= mir.Return:
			return off
		}
		return after
	}
	ahead := a.fn.LivenessBy(offBefore)
	// untouched marks the blocks that a path with no floating-point instruction leads to.
	untouched := mir.NewBits(len(a.fn.Blocks))
	untouched.Add(0)
	for work := a.fn.Blocks[:1:1]; len(work) > 0; work = work[1:] {
		b := work[0]
		end := slices.IndexFunc(b.Insts, func(in *mir.Inst) bool { return a.FloatRole(in) != mir.NoFloats })
		state, steps := ahead.Out[b.ID], a.steps[b.ID]
		for i, in := range slices.Backward(b.Insts) {
			state = offBefore(in, state)
			if last := len(steps) - 1; last >= 0 && steps[last].inst == in {
				if steps[last].move && state == off && (end < 0 || i < end) {
					a.pin(&steps[last].uses[0])
					a.pin(&steps[last].defs[0])
				}
				steps = steps[:last]
			}
		}
		for _, to := range b.Succs {
			if (end < 0 || to == b.Pad) && !untouched.Has(to.ID) {
				untouched.Add(to.ID)
				work = append(work, to)
			}
		}
	}
	return ahead.In[0] != off
}
