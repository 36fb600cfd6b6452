package physopt_test

import (
	"strings"
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	"github.com/zrelink/zrelink/internal/physopt"
)

func TestIfConvert(t *testing.T) {
	const join = "nop | bx lr [return]"
	around := func(arm string) string {
		return "b.gt b2 [jump] | next b1 | b1: | " + arm + " | next b2 | b2: | " + join
	}
	const diamond = "b.gt b2 [jump] | next b1 | b1: | mov =r0, 1 | next b3 | b2: | mov =r0, 2 | next b3 | b3: | " + join
	Run(t, physopt.IfConvert, []Case{
		{"one arm", A32, around("ldr =r0, r0, 0"), "ldr.le =r0, r0, 0 | next b1 | b1: | " + join},
		{"two arms", A32 | M4, diamond, "mov.le =r0, 1 | mov.gt =r0, 2 | next b1 | b1: | " + join},
		{"no predicates", Thumb1, diamond, Same},
		{"a return", A32, "b.eq b2 [jump] | next b1 | b1: | " + strings.Repeat("nop | ", 3) + "next b2 | b2: | bx lr [return]",
			"bx.eq lr [return] | next b1 | b1: | nop | nop | nop | next b2 | b2: | bx lr [return]"},
		{"the arm changes the flags midway", A32, around("cmp r0, 1" + nzcv + "mov =r0, 1"), Same},
		{"a call would need a veneer", A32, around(`bl "f"+0:28 [call]`), Same},
		{"an exclusive store", A32, around("strex =r2, r0, r1, 0"), Same},
		{"a long arm", A32, around(strings.Repeat("str r0, r1, 0 | ", 20)), Same},
	})
}
