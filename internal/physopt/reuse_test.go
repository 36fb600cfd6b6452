package physopt_test

import (
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	"github.com/zrelink/zrelink/internal/physopt"
)

const (
	private = "slot0: size 8, private | "
	nzcv    = " [writes N Z C V] | "
)

func TestReuse(t *testing.T) {
	Run(t, physopt.Reuse, []Case{
		{"already there", ARM, "mov =r0, 5 | str r0, r1, 0 | mov =r0, 5", "mov =r0, 5 | str r0, r1, 0"},
		{"already there", MIPS, "lui =$v0, 5 | sw $v0, $a0, 0 | lui =$v0, 5", "lui =$v0, 5 | sw $v0, $a0, 0"},
		{"only perhaps there", A32, "mov.eq =r0, 5 | mov =r0, 5", Same},
		{"input changed", A32, "add =r0, r1, 1 | ldr =r1, r0, 0 | add =r0, r1, 1", Same},
		{"lost in a call", A32, "mov =r0, 5 | blx r4 [call] [writes r0] | mov =r0, 5", Same},
		{"on every path", A32,
			"mov =r0, 5 | b.eq b2 [jump] | next b1 | b1: | nop | next b2 | b2: | mov =r0, 5",
			"mov =r0, 5 | b.eq b2 [jump] | next b1 | b1: | nop | next b2 | b2:"},
		{"on one path", A32, "mov =r0, 5 | b.eq b2 [jump] | next b1 | b1: | mov =r0, 6 | next b2 | b2: | mov =r0, 5", Same},
		{"changed around a loop", A32, "mov =r0, 5 | next b1 | b1: | mov =r0, 5 | ldr =r0, r0, 0 | next b1", Same},
		{"known from a branch", M4,
			"cbnz r0, b2 [test] | next b1 | b1: | mov =r0, 0 | b2: | mov =r0, 0", "cbnz r0, b2 [test] | next b1 | b1: | b2: | mov =r0, 0"},
		{"near another constant", M4 | Thumb1, "ldr =r0, {00563412}, 0 | ldr =r1, {04563412}, 0", "ldr =r0, {00563412}, 0 | add =r1, r0, 4"},
		{"compare again", A32,
			"cmp r0, 1" + nzcv + "str.eq r0, r1, 0 | cmp r0, 1" + nzcv + "bx.gt lr [return]", "cmp r0, 1" + nzcv + "str.eq r0, r1, 0 | bx.gt lr [return]"},
		{"reload", A32 | M4 | M0, private + "copy slot0, r0 | copy =r1, slot0", "copy slot0, r0 | copy =r1, r0"},
		{"store back", ARM, private + "copy =r0, slot0 | copy slot0, r0", "copy =r0, slot0"},
		{"part overwritten", A32, private + "str r0, &slot0, 0 | strb r1, &slot0+1, 0 | ldr =r0, &slot0, 0", Same},
		{"volatile accesses stay", ARM, "ldr =r1, r0, 0 | ldr =r1, r0, 0 | str r1, r0, 0 | str r1, r0, 0 | ldr =r1, r0, 0", Same},
		{"volatile accesses stay", MIPS, "lw =$v0, $a0, 0 | lw =$v0, $a0, 0 | sw $v0, $a0, 0 | sw $v0, $a0, 0", Same},
		{"so do those to an escaped slot", ARM, "slot0: size 4 | str r0, &slot0, 0 | ldr =r0, &slot0, 0 | str r0, &slot0, 0", Same},
		{"an interrupt may change $k0", MIPS, "copy =$v0, $k0 | copy =$v0, $k0", Same},
	})
}

func TestReuseThreadsDecidedEdges(t *testing.T) {
	const exits = " | b4: | bx lr [return] | b5: | bx r3 [return]"
	const test = "b3: | cmp r0, 0" + nzcv + "b.eq b5 [jump] | next b4" + exits
	Run(t, physopt.Reuse, []Case{
		{"both edges", A32,
			"b.mi b2 [jump] | next b1 | b1: | mov =r0, 1 | next b3 | b2: | mov =r0, 0 | next b3 | " + test,
			"b.mi b2 [jump] | next b1 | b1: | mov =r0, 1 | next b3 | b2: | mov =r0, 0 | next b4 | b3: | bx lr [return] | b4: | bx r3 [return]"},
		{"neither edge", A32, "b.mi b2 [jump] | next b1 | b1: | ldr =r0, r1, 0 | next b3 | b2: | ldr =r0, r2, 0 | next b3 | " + test, Same},
		{"the flags are read later", A32, `b.mi b2 [jump] | next b1 | b1: | mov =r0, 1 | next b3 | b2: | mov =r0, 2 | next b3
			b3: | cmp r0, 0` + nzcv + "b.eq b5 [jump] | next b4 | b4: | bx.gt lr [return] | next b5 | b5: | bx r3 [return]", Same},
	})
}

func TestRemoveDead(t *testing.T) {
	const exit = "bx lr [return] [reads r0]"
	Run(t, physopt.RemoveDead, []Case{
		{"chain across blocks", ARM, "mov =r1, 1 | next b1 | b1: | add =r2, r1, 1 | " + exit, "next b1 | b1: | " + exit},
		{"perhaps overwritten", A32, "mov =r0, 1 | mov.eq =r0, 2 | " + exit, Same},
		{"volatile load", ARM, "ldr =r1, r0, 0 | " + exit, Same},
		{"reserved register", ARM, "add =sp, sp, 8 | " + exit, Same},
		{"spill with no reload", ARM, private + "copy slot0, r1 | copy slot0+4, r2 | copy =r0, slot0 | " + exit, "copy slot0, r1 | copy =r0, slot0 | " + exit},
		{"dead flags", ARM, "mov =r0, r1 [writes N Z] | " + exit, "copy =r0, r1 | " + exit},
	})
}
