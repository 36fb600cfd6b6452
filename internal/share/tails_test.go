package share_test

import (
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/share"
)

func TestMergeTails(t *testing.T) {
	const stores, exit = "str r0, r1, 0 | str r0, r1, 4", "bx lr [return]"
	diamond := func(left, right string) string {
		return "b.gt b2 [jump] | next b1 | b1: | mov =r0, 1 | " + left + " | next b3 | b2: | mov =r0, 2 | " + right + " | next b3 | b3: | " + exit
	}
	Run(t, func(m share.Machine, fn *mir.Func) { share.MergeTails(m, fn, true) }, []Case{
		{"equal ends", ARM, diamond(stores, stores),
			"b.gt b2 [jump] | next b1 | b1: | mov =r0, 1 | next b3 | b2: | mov =r0, 2 | next b3 | b3: | " + stores + " | next b4 | b4: | " + exit},
		{"another offset", ARM, diamond("str r0, r1, 0", "str r0, r1, 8"), Same},
		{"exclusive stores", A32, diamond("strex =r2, r0, r1, 0", "strex =r2, r0, r1, 0"), Same},
		{"no more than a jump", ARM, "b.gt b2 [jump] | next b1 | b1: | mov =r0, 1 | " + exit + " | b2: | mov =r0, 2 | " + exit, Same},
	})
}
