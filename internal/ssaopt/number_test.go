package ssaopt_test

import (
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/ssaopt"
)

const aroundCall = arm + "add =%2, %0, 1 | blx %1 [call] | add =%3, %0, 1"

func TestNumberValues(t *testing.T) {
	Run(t, func(m ssaopt.Machine, fn *mir.Func) { ssaopt.NumberValues(m, fn, false) }, []Case{
		{"chain", ARM,
			arm + "add =%2, %0, 1 | lsl =%3, %2, 2 | next b1 | b1: | add =%4, %0, 1 | lsl =%5, %4, 2",
			arm + "add =%2, %0, 1 | lsl =%3, %2, 2 | next b1 | b1: | copy =%4, %2 | copy =%5, %3"},
		{"not dominated", A32, arm + "b.eq b2 [jump] | next b1 | b1: | add =%2, %0, 1 | next b2 | b2: | add =%3, %0, 1", Same},
		{"other operands", A32, arm + "sub =%2, %0, %1 | sub =%3, %1, %0 | sub =%4, %0, %1 lsl 1", Same},
		{"loads are volatile", A32, arm + "ldr =%2, %0, 0 | ldr =%3, %0, 0", Same},
		{"the frame may change", A32, "slot0: size 4, private | " + arm + "ldr =%2, &slot0, 0 | str %0, &slot0, 0 | ldr =%3, &slot0, 0", Same},
		{"literals are not", ARM, `ldr =%0, {"v"+0:2}, 0 | ldr =%1, {"v"+0:2}, 0`, `ldr =%0, {"v"+0:2}, 0 | copy =%1, %0`},
		{"nor is the GOT", MIPS, mips + `lw =%2, %0, "v"+0:9 | lw =%3, %0, "v"+0:9`, mips + `lw =%2, %0, "v"+0:9 | copy =%3, %2`},
		{"flags are read", A32, arm + "adc =%2, %0, %1 [reads C] | cmp %0, 1 [writes C] | adc =%3, %0, %1 [reads C]", Same},
		{"flags are wanted", A32, arm + "add =%2, %0, 1 | add =%3, %0, 1 [writes Z] | bx.eq lr [return]", Same},
		{"a call between", A32, aroundCall, Same},
	})
	Run(t, func(m ssaopt.Machine, fn *mir.Func) { ssaopt.NumberValues(m, fn, true) }, []Case{
		{"across calls", A32, aroundCall, arm + "add =%2, %0, 1 | blx %1 [call] | copy =%3, %2"},
	})
}

func TestRemoveDead(t *testing.T) {
	Run(t, ssaopt.RemoveDead, []Case{
		{"chain", ARM, arm + "add =%2, %0, 1 | lsl =%3, %2, 2", arm},
		{"cycle", A32, arm + "next b1 | b1: | phi =%2, %0, %3 | add =%3, %2, 1 | next b1", arm + "next b1 | b1: | next b1"},
		{"private load", A32, "slot0: size 4, private | " + arm + "ldr =%2, &slot0, 0", arm},
		{"any other load", A32, "slot0: size 4 | " + arm + "add =%2, %0, 1 | ldr =%3, %2, 0 | ldr =%4, &slot0, 0", Same},
		{"dead flags", A32, arm + "cmp %0, 1 [writes N Z C V]", arm},
		{"live flags", A32, arm + "add =%2, %0, 1 | sub =%3, %2, 1 [writes Z] | bx.eq lr [return]", Same},
		{"a sum that traps", MIPS, mips + "add =%2, %0, %1", Same},
		{"barrier and nop", A32, "dmb 15 | nop", Same},
	})
}
