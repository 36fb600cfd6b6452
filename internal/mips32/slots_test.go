package mips32_test

import (
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// finish also checks that what stands before each branch is marked as its slot.
func finish(t *testing.T, slots mir.Slots) func(target.Machine, *mir.Func) {
	return func(m target.Machine, fn *mir.Func) {
		if err := m.Finish(fn, slots); err != nil {
			t.Error(err)
		}
		for _, b := range fn.Blocks {
			for i, in := range b.Insts {
				if m.Delayed(in) != (i > 0 && b.Insts[i-1].Hint.InSlot) {
					t.Errorf("just the branches must have slots:\n%s", fn.Print(m))
				}
			}
		}
	}
}

const (
	exit = "jr $ra [return] [reads $v0]"
	call = `jal "f"+0:4 [call] [reads $a0] [writes $v0 $ra]`
)

func TestSlotsFromAbove(t *testing.T) {
	Run(t, finish(t, mir.SlotsFilled), []Case{
		{"result", MIPS, "lui =$v0, 1 | " + exit, Same},
		{"argument", MIPS, "lui =$a0, 1 | " + call, Same},
		{"the branch reads it", MIPS, "lw =$ra, $sp, 0 | " + exit, "lw =$ra, $sp, 0 | nop | " + exit},
		{"past what the branch reads", MIPS, "lui =$v0, 1 | lw =$t9, $a0, 0 | jr $t9 [tailcall]", "lw =$t9, $a0, 0 | lui =$v0, 1 | jr $t9 [tailcall]"},
		{"not past its reader", MIPS, "lui =$a0, 1 | lw =$t9, $a0, 0 | jr $t9 [tailcall]", "lui =$a0, 1 | lw =$t9, $a0, 0 | nop | jr $t9 [tailcall]"},
		{"accesses keep their order", MIPS,
			"lw =$v0, $a1, 0 | lw =$t9, $a0, 0 | jr $t9 [tailcall]", "lw =$v0, $a1, 0 | lw =$t9, $a0, 0 | nop | jr $t9 [tailcall]"},
		{"the link comes before the slot", MIPS, "sw $ra, $sp, 0 | " + call, "sw $ra, $sp, 0 | nop | " + call},
		{"no barrier", MIPS, "sync 0 | " + exit, "sync 0 | nop | " + exit},
		{"no trap", MIPS, "add =$v0, $a0, $a1 | " + exit, "add =$v0, $a0, $a1 | nop | " + exit},
		{"not past a call", MIPS, "lui =$s0, 1 | lui =$a0, 1 | " + call + " | " + exit, "lui =$s0, 1 | lui =$a0, 1 | " + call + " | nop | " + exit},
	})
}

func TestSlotsFromSuccessors(t *testing.T) {
	const branch, halt = "bne $a0, $a1, b2 [test] | next b1 | ", "break 0 [halt] [reads $v0 $v1]"
	Run(t, finish(t, mir.SlotsFilled), []Case{
		{"dead on the other way", MIPS,
			branch + "b1: | lui =$t0, 1 | " + halt + " | b2: | " + halt, "lui =$t0, 1 | " + branch + "b1: | " + halt + " | b2: | " + halt},
		{"live on the other way", MIPS,
			branch + "b1: | lui =$v0, 1 | " + halt + " | b2: | " + halt, "nop | " + branch + "b1: | lui =$v0, 1 | " + halt + " | b2: | " + halt},
		{"a load may fault", MIPS,
			branch + "b1: | lw =$t0, $a0, 0 | " + halt + " | b2: | " + halt, "nop | " + branch + "b1: | lw =$t0, $a0, 0 | " + halt + " | b2: | " + halt},
		{"on both ways", MIPS,
			branch + "b1: | sw $v0, $a0, 0 | " + halt + " | b2: | sw $v0, $a0, 0 | " + halt, "sw $v0, $a0, 0 | " + branch + "b1: | " + halt + " | b2: | " + halt},
		{"copied from a shared target", MIPS,
			"next b1 | b1: | sw $v0, $a0, 0 | sync 0 | next b1",
			"next b1 | b1: | sw $v0, $a0, 0 | next b2 | b2: | sync 0 | sw $v0, $a0, 0 | b b2 [jump]"},
	})
}

func TestEmptySlots(t *testing.T) {
	Run(t, finish(t, mir.SlotsEmpty), []Case{
		{"nop", MIPS, "copy =$v0, $a0 | " + exit, "or =$v0, $a0, $zero | nop | " + exit},
	})
}

// mul leaves the accumulator undefined, which an emulator does not show.
func TestAccumulatorIsReadBeforeMul(t *testing.T) {
	const code = "mflo =$v0 [reads $lo] | mul =$t9, $a0, $a1 [writes $hi $lo] | "
	Run(t, func(m target.Machine, fn *mir.Func) {
		fn.DropDeadFlags(m.Normalize)
		finish(t, mir.SlotsFilled)(m, fn)
	}, []Case{{"mflo", MIPS, code + "jr $t9 [tailcall] [reads $v0]", code + "nop | jr $t9 [tailcall] [reads $v0]"}})
}
