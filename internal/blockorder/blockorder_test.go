package blockorder_test

import (
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/blockorder"
	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

const exit = "bx lr [return]"

func TestContract(t *testing.T) {
	Run(t, func(_ any, fn *mir.Func) { blockorder.Contract(fn) }, []Case{
		{"join", A32, "mov =r0, 1 | next b2 | b1: | " + exit + " | b2: | mov =r1, 2 | next b1", "mov =r0, 1 | mov =r1, 2 | " + exit},
		{"empty block", A32,
			"b.eq b1 [jump] | next b2 | b1: | next b3 | b2: | nop | next b3 | b3: | " + exit,
			"b.eq b2 [jump] | next b1 | b1: | nop | next b2 | b2: | " + exit},
		{"a branch that decides nothing", MIPS, "bne $a0, $a1, b2 [test] | next b1 | b1: | next b2 | b2: | jr $ra [return]", "jr $ra [return]"},
		{"an empty loop", A32, "nop | next b1 | b1: | next b1", Same},
		{"a call keeps its own pad", A32, "blx r0 [call] | pad b2 | next b1 | b1: | blx r1 [call] | " + exit + " | b2: | udf 0 [halt]", Same},
	})
}

func TestContractKeepsANamedBlock(t *testing.T) {
	Run(t, func(_ any, fn *mir.Func) { fn.Blocks[1].Named = true; blockorder.Contract(fn) }, []Case{
		{"label", A32, "nop | next b1 | b1: | " + exit, Same},
	})
}

func TestReorder(t *testing.T) {
	Run(t, func(_ any, fn *mir.Func) {
		if better := blockorder.Reordered(fn); better != nil {
			*fn = *better
		}
	}, []Case{
		{"chain", A32,
			"mov =r0, 0 | next b2 | b1: | " + exit + " | b2: | mov =r0, 2 | next b1", "mov =r0, 0 | next b1 | b1: | mov =r0, 2 | next b2 | b2: | " + exit},
		{"a diamond needs its jump", A32, "b.eq b2 [jump] | next b1 | b1: | nop | next b3 | b2: | wfi | next b3 | b3: | " + exit, Same},
		{"the entry stays first", A32, "b.eq b2 [jump] | next b1 | b1: | " + exit + " | b2: | nop | next b0", Same},
	})
}

func TestSettle(t *testing.T) {
	Run(t, blockorder.Settle, []Case{
		{"invert", ARM,
			"b.hi b1 [jump] | next b2 | b1: | udf 0 [halt] | b2: | " + exit, "b.ls b2 [jump] | next b1 | b1: | udf 0 [halt] | b2: | " + exit},
		{"invert", MIPS,
			"blez $a0, b1 [test] | next b2 | b1: | break 0 [halt] | b2: | jr $ra [return]",
			"bgtz $a0, b2 [test] | next b1 | b1: | break 0 [halt] | b2: | jr $ra [return]"},
		{"a return in place of a jump", ARM,
			"b.eq b2 [jump] | next b1 | b1: | nop | next b3 | b2: | nop | next b3 | b3: | " + exit,
			"b.eq b2 [jump] | next b1 | b1: | nop | " + exit + " | b2: | nop | next b3 | b3: | " + exit},
		{"but not a longer one", ARM, "b.eq b2 [jump] | next b1 | b1: | nop | next b3 | b2: | nop | next b3 | b3: | add =sp, sp, 8 | " + exit, Same},
	})
}

func TestShareEpilogues(t *testing.T) {
	const start, epilogue = "b.eq b3 [jump] | next b1 | b1: | nop | next b2 | b2: | ", "add =sp, sp, 8 | " + exit
	Run(t, func(m blockorder.Machine, fn *mir.Func) {
		for b, in := range fn.Insts() {
			if b.ID >= 2 {
				in.Framing = &mir.Framing{Epilogue: true}
			}
		}
		blockorder.ShareEpilogues(m, fn)
	}, []Case{
		{"equal", ARM, start + epilogue + " | b3: | " + epilogue, "b.eq b2 [jump] | next b1 | b1: | nop | next b2 | b2: | " + epilogue},
		{"different", ARM, start + epilogue + " | b3: | add =sp, sp, 8 | bx r1 [return]", Same},
		{"no longer than a jump", ARM, start + exit + " | b3: | " + exit, Same},
	})
}

func TestShorten(t *testing.T) {
	long := strings.Repeat("nop | ", 200)
	shorten := func(m blockorder.Machine, fn *mir.Func) {
		if better := blockorder.Shortened(m, fn); better != nil {
			*fn = *better
			blockorder.Settle(m, fn)
		}
	}
	const tail = "b2: | udf 1 [halt] | b3: | udf 2 [halt]"
	Run(t, shorten, []Case{
		{"a far block comes after its branch", M4 | M0,
			"b.eq b3 [jump] | next b1 | b1: | " + long + "next b2 | " + tail,
			"b.ne b2 [jump] | next b1 | b1: | udf 2 [halt] | b2: | " + long + "next b3 | b3: | udf 1 [halt]"},
		{"cbz reaches only forward", M4,
			"b.eq b3 [jump] | next b1 | b1: | udf 0 [halt] | b2: | udf 1 [halt] | b3: | cbz r0, b2 [test] | next b4 | b4: | udf 2 [halt]",
			"b.eq b2 [jump] | next b1 | b1: | udf 0 [halt] | b2: | cbz r0, b4 [test] | next b3 | b3: | udf 2 [halt] | b4: | udf 1 [halt]"},
		{"every branch is as long", A32, "b.eq b3 [jump] | next b1 | b1: | " + long + "next b2 | " + tail, Same},
		{"all are short already", M4, "b.eq b3 [jump] | next b1 | b1: | nop | next b2 | " + tail, Same},
	})
}
