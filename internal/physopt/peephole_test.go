package physopt_test

import (
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/physopt"
)

// toExit completes a branch.
const toExit = " b1 [jump] | next b1 | b1: | bx lr [return] [reads r0]"

func TestPeephole(t *testing.T) {
	Run(t, func(m physopt.Machine, fn *mir.Func) { physopt.Peephole(m, fn, mir.Regs(3)) }, []Case{
		{"compare with zero", ARM, "add =r0, r0, r1 | cmp r0, 0" + nzcv + "b.eq" + toExit, "add =r0, r0, r1 [writes Z] | b.eq" + toExit},
		{"sign, where the sum may overflow", ARM, "add =r0, r0, r1 | cmp r0, 0" + nzcv + "b.lt" + toExit, "add =r0, r0, r1 [writes N] | b.mi" + toExit},
		{"no such condition for gt", ARM, "add =r0, r0, r1 | cmp r0, 0" + nzcv + "b.gt" + toExit, Same},
		{"same subtraction", ARM, "sub =r0, r1, r2 | cmp r1, r2" + nzcv + "b.cc" + toExit, "sub =r0, r1, r2 [writes C] | b.cc" + toExit},
		{"of an old value", ARM, "sub =r0, r0, r2 | cmp r0, r2" + nzcv + "b.cc" + toExit, Same},
		{"a call between", A32, "add =r4, r0, r1 | blx r2 [call]" + nzcv + "cmp r4, 0" + nzcv + "b.eq" + toExit, Same},
		{"one bit", M4, "tst r0, 16 [writes N Z] | b.ne" + toExit, "lsl =r3, r0, 27 [writes N] | b.mi" + toExit},
		{"low bits", M4, "tst r0, 7 [writes N Z] | b.ne" + toExit, "lsl =r3, r0, 29 [writes Z] | b.ne" + toExit},
		{"no register to shift into", M4, "tst r0, 7 [writes N Z] | b.ne b1 [jump] | next b1 | b1: | bx r3 [return]", Same},
		{"post-index", A32 | M4, "ldr =r1, r0, 0 | add =r0, r0, 4", "ldr.post =r1, r0, 4, =r0"},
		{"pre-index", A32, "sub =r0, r0, 4 | str r1, r0, 0", "str.pre r1, r0, -4, =r0"},
		{"no writeback", Thumb1, "ldrb =r1, r0, 0 | add =r0, r0, 1", Same},
		{"the base is read between", A32, "ldr =r1, r0, 0 | str r0, r2, 0 | add =r0, r0, 4", Same},
		{"the base is stored", A32 | M4, "str r0, r0, 0 | add =r0, r0, 4", Same},
	})
}

func TestFuseBranches(t *testing.T) {
	const fused = ", b1 [test] | next b1 | b1: | bx lr [return] [reads r0]"
	Run(t, physopt.FuseBranches, []Case{
		{"cbz", M4, "cmp r0, 0" + nzcv + "b.eq" + toExit, "cbz r0" + fused},
		{"cbnz", M4, "cmp r0, 0" + nzcv + "ldr =r1, r2, 0 | b.ne" + toExit, "ldr =r1, r2, 0 | cbnz r0" + fused},
		{"no such instruction", A32 | Thumb1, "cmp r0, 0" + nzcv + "b.eq" + toExit, Same},
		{"high register", M4, "cmp r8, 0" + nzcv + "b.eq" + toExit, Same},
		{"not zero", M4, "cmp r0, 1" + nzcv + "b.eq" + toExit, Same},
		{"overwritten", M4, "cmp r0, 0" + nzcv + "ldr =r0, r2, 0 | b.eq" + toExit, Same},
		{"the flags are read later", M4, "cmp r0, 0" + nzcv + "b.eq b1 [jump] | next b1 | b1: | bx.gt lr [return]", Same},
	})
}
