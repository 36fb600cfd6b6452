package frame_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// Frames of every size and set of saves are run around a body that overwrites all
// that it may.
func TestFramesGiveEverythingBack(t *testing.T) {
	(irtext.ARM | irtext.MIPS).Each(t, "random", func(t *testing.T, m target.Machine) {
		random, abi := rand.New(rand.NewPCG(1, 2)), m.ABI()
		for range 300 {
			size, above := 4+4*random.IntN(1<<random.IntN(16)), 8*random.IntN(3)
			fn := irtext.Func(t, m, fmt.Sprintf("slot0: size %d | slot1: size 64, incoming, origin %d", size, -above))
			body, exit := &mir.Inst{Op: mir.Undef}, m.Return()
			for r := range (mir.RegSet(random.Uint64()) & (abi.Preserved | abi.Link.Set())).All() {
				body.Args = append(body.Args, mir.Def(r))
			}
			body.Args = append(body.Args, mir.SlotAt(fn.Frame.Slots[0], 0), mir.SlotAt(fn.Frame.Slots[1], 0))
			body.Reads, exit.Reads = mir.Regs(abi.Args...), mir.Regs(abi.Results[:2]...)
			fn.Blocks[0].Insts = []*mir.Inst{body, exit}
			layOut(t, m, fn)
			if problem := runFrame(t, m, fn, body); problem != "" {
				t.Fatalf("%s:\n%s", problem, fn.Print(m))
			}
		}
	})
}

func runFrame(t *testing.T, m target.Machine, fn *mir.Func, body *mir.Inst) (problem string) {
	abi, state := m.ABI(), irtext.NewState(m)
	entry := state.Regs
	keeps := func(regs mir.RegSet) bool {
		for r := range regs.All() {
			if state.Regs[r] != entry[r] {
				return false
			}
		}
		return true
	}
	for _, in := range fn.Insts() {
		depth := entry[abi.SP] - state.Regs[abi.SP]
		if in == body {
			if depth != fn.Frame.Size || !keeps(body.Reads) {
				return "the prologue leaves sp or an argument wrong"
			}
			for r := range body.Defs().All() {
				state.Regs[r] = -1
			}
			for _, s := range fn.Frame.Slots {
				for address := range state.Memory {
					if offset := address - entry[abi.SP] - s.Offset; offset >= 0 && offset < s.Size {
						state.Memory[address] = -1
					}
				}
			}
			continue
		}
		// Unwind data is made from this.
		if in.Framing.Depth != depth {
			return "wrong depth at " + in.Print(m)
		}
		for i, save := range fn.Frame.Saves {
			if in.Framing.Saved>>i&1 == 1 && state.Memory[entry[abi.SP]+save.Offset] != entry[save.Reg] {
				return m.RegName(save.Reg) + " is not in its save at " + in.Print(m)
			}
		}
		state.Step(t, m, in, 0)
	}
	exit := fn.Blocks[1].Last()
	if to := exit.Explicit()[len(exit.Explicit())-1]; state.Regs[to.Reg] != entry[abi.Link] {
		return "it returns to the wrong place"
	}
	if !keeps(abi.Preserved | abi.SP.Set() | mir.Regs(abi.Results[:2]...)) {
		return "a register is not as it was"
	}
	return ""
}
