package nops_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	"github.com/zrelink/zrelink/internal/nops"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestNoNopPartsAPair(t *testing.T) {
	m := irtext.MIPS.Machine()
	fn := irtext.Func(t, m, "lui =$v0, 1 | lui =$v1, 2 | lui =$a0, 3 | jr $ra [return]")
	fn.Blocks[0].Insts[1].Glued, fn.Blocks[0].Insts[2].Hint.InSlot = true, true
	nops.Insert(m, fn, 100, seeded(1))
	irtext.Expect(t, m, fn, "nop | lui =$v0, 1 | lui =$v1, 2 | nop | lui =$a0, 3 | jr $ra [return]")
}

func TestShareAndSeed(t *testing.T) {
	m := irtext.A32.Machine()
	padded := func(percent int, seed uint64) string {
		fn := irtext.Func(t, m, strings.Repeat("mov =r0, 1 | ", 1000))
		nops.Insert(m, fn, percent, seeded(seed))
		return fn.Print(m)
	}
	for percent, bounds := range map[int][2]int{0: {0, 0}, 30: {240, 360}, 100: {1000, 1000}} {
		if count := strings.Count(padded(percent, 1), "nop"); count < bounds[0] || count > bounds[1] {
			t.Errorf("%d%% of 1000 came to %d", percent, count)
		}
	}
	if first := padded(30, 1); first != padded(30, 1) || first == padded(30, 2) {
		t.Error("the seed alone must decide where the nops go")
	}
}
