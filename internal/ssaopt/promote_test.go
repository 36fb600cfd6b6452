package ssaopt_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/ssaopt"
)

// How the test functions start.
const (
	arm  = "entry ; =%0@r0, =%1@r1 | "
	mips = "entry ; =%0@$a0, =%1@$a1 | "
)

func TestPromote(t *testing.T) {
	const private, escaped = "slot0: size 8, private, origin -8 | ", "slot0: size 8, origin -8 | "
	const incoming = "slot0: size 16, incoming, private, origin 0 | "
	Run(t, func(m ssaopt.Machine, fn *mir.Func) { ssaopt.Promote(m, fn, true) }, []Case{
		{"word", ARM, private + arm + "str %0, &slot0, 0 | ldr =%2, &slot0, 0", arm + "copy =%2, %0 | copy =%3, %2"},
		{"word", MIPS, private + mips + "sw %0, &slot0, 0 | lw =%2, &slot0, 0", mips + "copy =%2, %0 | copy =%3, %2"},
		{"paths meet", A32,
			private + arm + "str %0, &slot0, 0 | b.eq b2 [jump] | next b1 | b1: | str %1, &slot0, 0 | next b2 | b2: | ldr =%2, &slot0, 0",
			arm + "copy =%2, %0 | b.eq b2 [jump] | next b1 | b1: | copy =%3, %1 | next b2 | b2: | phi =%4, %2, %3 | copy =%5, %4"},
		{"a narrow load extends", A32 | M4 | M0,
			private + arm + "strh %0, &slot0, 0 | ldrsh =%2, &slot0, 0", arm + "copy =%2, %0 | copy =%3, %2 | sxth =%4, %3"},
		{"a narrow load extends", Thumb5,
			private + arm + "strb %0, &slot0, 0 | ldrb =%2, &slot0, 0", arm + "copy =%2, %0 | copy =%3, %2 | lsl =%4, %3, 24 | lsr =%5, %4, 24"},
		{"a narrow load extends", MIPS,
			private + mips + "sb %0, &slot0, 0 | lbu =%2, &slot0, 0", mips + "copy =%2, %0 | copy =%3, %2 | andi =%4, %3, 255"},
		{"extending would spoil live flags", Thumb5, private + arm + "strb %0, &slot0, 0 | ldrb =%2, &slot0, 0 | bx.eq lr [return]", Same},
		{"pair", M4, private + arm + "strd %0, %1, &slot0, 0 | ldr =%2, &slot0+4, 0", arm + "copy =%2, %0 | copy =%3, %1 | copy =%4, %3"},
		{"escaped", ARM, escaped + arm + "str %0, &slot0, 0 | ldr =%2, &slot0, 0", Same},
		{"a scalar in an escaped slot", A32,
			"slot0: size 8, origin -8, scalar 4 8 | " + arm + "str %0, &slot0, 0 | str %1, &slot0+4, 0", arm + "str %0, &slot0, 0 | copy =%2, %1"},
		{"two widths", A32, private + arm + "str %0, &slot0, 0 | ldrb =%2, &slot0, 0", Same},
		{"overlap", A32, private + arm + "str %0, &slot0, 0 | ldrh =%2, &slot0+2, 0", Same},
		{"floating point", A32, private + arm + "str %0, &slot0, 0 | vldr.32 =s0, &slot0, 0", Same},
		{"an argument that is read", MIPS, incoming + mips + "lw =%2, &slot0, 0 | sw %0, &slot0, 0", Same},
		{"a home that is stored first", MIPS, incoming + mips + "sw %0, &slot0, 0 | lw =%2, &slot0, 0", mips + "copy =%2, %0 | copy =%3, %2"},
	})
}

func TestPromoteLeavesSparseCellsUnderPressure(t *testing.T) {
	const cells = 100
	var text strings.Builder
	fmt.Fprintf(&text, "slot0: size %d, private, origin %d | %s", 4*cells, -4*cells, arm)
	for i := range cells {
		fmt.Fprintf(&text, "str %%0, &slot0+%d, 0 | ", 4*i)
	}
	// The first cell is also used between all the others.
	for i := range cells {
		fmt.Fprintf(&text, "ldr =%%%d, &slot0+%d, 0 | str %%1, &slot0, 0 | ", 2+i, 4*i)
	}
	fn := Func(t, A32.Machine(), text.String()+"bx lr [return]")
	ssaopt.Promote(A32.Machine(), fn, true)
	left := map[int32]bool{}
	for _, in := range fn.Insts() {
		if in.AccessesSlot() {
			left[in.Find(mir.KindSlot).Imm] = true
		}
	}
	if len(left) < cells/2 || len(left) > 3*cells/4 || left[0] {
		t.Errorf("these are left in the frame: %v", left)
	}
}

func TestRebase(t *testing.T) {
	const frame = "slot0: size 64, origin -64 | "
	Run(t, ssaopt.Rebase, []Case{
		{"a word reaches from sp", ARM, frame + "ldr =%0, &slot0+8, 0", Same},
		{"so does a byte", A32 | M4, frame + "ldrb =%0, &slot0+37, 0", Same},
		{"so does a byte", MIPS, frame + "lb =%0, &slot0+37, 0", Same},
		{"a byte needs a low base", Thumb1, frame + "ldrb =%0, &slot0+37, 0", "copy =%0, &slot0+32 | ldrb =%1, %0, 5"},
	})
}
