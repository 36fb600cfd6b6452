package regalloc

import (
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// finish writes the colouring into the function.
func (a *allocator) finish() error {
	for i := range a.sites {
		s := &a.sites[i]
		if s.uniform = false; a.siteCost(s) >= impossible { // nothing is taken on trust here
			return fmt.Errorf("%w: %s at %#x", ErrNoRegister, s.inst.Op.Name, s.inst.Origin)
		}
	}
	slots := a.assignSlots()
	for _, b := range a.fn.Blocks {
		for _, in := range b.Insts {
			a.finishInst(in, slots)
		}
		b.Remove(func(in *mir.Inst) bool {
			idle := in.Op == mir.Copy && in.Args[1].IsPlain() && in.Args[0].Is(in.Args[1].Reg)
			if idle {
				in.Notes = in.Hoisted()
			}
			return idle || in.Op == mir.Undef || in.Op == mir.Entry && b.ID == 0
		})
		// What a branch itself writes cannot be moved afterwards.
		if i := slices.IndexFunc(b.Insts, (*mir.Inst).EndsBlock); i >= 0 && i < len(b.Insts)-1 {
			return fmt.Errorf("%w after %s at %#x", ErrNoRegister, b.Insts[i].Op.Name, b.Insts[i].Origin)
		}
	}
	a.fn.Virtuals = 0
	return nil
}

func (a *allocator) finishInst(in *mir.Inst, slots map[int32]mir.Operand) {
	kept := 0
	for i := range in.Args {
		arg := &in.Args[i]
		if arg.IsVirtual() {
			home, n := arg.Home, int32(arg.Reg.Index())
			if at := a.at[n]; at == memory {
				*arg = slots[n]
				arg.Home = home
			} else {
				arg.Reg = mir.Reg(at)
			}
		}
		switch {
		case !arg.Implicit || arg.Kind != mir.KindReg:
			if kept++; kept <= i {
				in.Args[kept-1] = *arg
			}
		case !arg.Def:
			in.Reads |= arg.Reg.Set()
		case in.Op != mir.Entry:
			in.Writes |= arg.Reg.Set()
		}
	}
	in.Args = in.Args[:kept]
}

// assignSlots gives each spilled value a word of the frame. Values that do not
// interfere share one, and words that promotion vacated are used first.
func (a *allocator) assignSlots() map[int32]mir.Operand {
	var spilled []int32
	for i := range a.nodes {
		if a.at[i] == memory && len(a.nodes[i].sites) > 0 {
			spilled = append(spilled, int32(i))
		}
	}
	if len(spilled) == 0 {
		return nil
	}
	a.sortNodes(spilled, func(nd *node) int { return -len(nd.sites) })
	var words []mir.Operand
	for _, s := range a.fn.Frame.Slots {
		for _, offset := range s.Holes {
			words = append(words, mir.Spilled(s, offset))
		}
	}
	slots, wordOf := map[int32]mir.Operand{}, scratch.Take[int](a.fn.Temp(), len(a.nodes))
	for _, n := range spilled {
		taken := mir.NewBits(len(words) + 2)
		for _, other := range a.nodes[n].neighbors {
			taken.Add(wordOf[other])
		}
		for wordOf[n] = 1; taken.Has(wordOf[n]); {
			wordOf[n]++
		}
		if wordOf[n] > len(words) {
			words = append(words, mir.Spilled(a.fn.Frame.AddSlot(mir.Slot{Size: 4, Align: 4, Private: true}), 0))
		}
		slots[n] = words[wordOf[n]-1]
	}
	return slots
}
