package semantics

import (
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// TestRefusedEncodings has instructions that a processor does not run as their fields
// suggest, each beside one like it that is in order.
func TestRefusedEncodings(t *testing.T) {
	source := toolchain.WriteFile(t, "empty.c", "")
	reader := func(target toolchain.Target, thumb bool) *machine {
		return &machine{Machine: describe(t, target, target.Compile(t, source)), target: target, thumb: thumb}
	}
	a32, thumb, cortexM := reader(toolchain.A32, false), reader(toolchain.Thumb2, true), reader(toolchain.M4, true)
	outside, inIT := cpu.Position{Mode: 1}, cpu.Position{Mode: 1, Block: 0x08}
	for _, c := range []struct {
		name      string
		machine   *machine
		bad, good encoding
	}{
		{"vadd.f16", a32, encoding{word: 0xee300900}, encoding{word: 0xee300a00}},
		{"vsdot", thumb, encoding{word: 0xfe648d26, at: outside}, encoding{word: 0xfe648326, at: outside}},
		{"vcadd", thumb, encoding{word: 0xfc80f82d, at: outside}, encoding{word: 0xfc80f32d, at: outside}},
		{"Helium's vmul by a scalar", cortexM, encoding{word: 0xee211e60, at: outside}, encoding{word: 0xee211060, at: outside}},
		{"Helium's vadd", cortexM, encoding{word: 0xef220844, at: outside}, encoding{word: 0xee300a00, at: outside}},
		{"bkpt in an IT block", thumb, encoding{word: 0xbeab0000, at: inIT}, encoding{word: 0xbeab0000, at: outside}},
		{"udf in an IT block", thumb, encoding{word: 0xdeff0000, at: inIT}, encoding{word: 0xdf000000, at: inIT}},
		{"udf.w in an IT block", thumb, encoding{word: 0xf7f0a000, at: inIT}, encoding{word: 0xf7f0a000, at: outside}},
		{"cpsid in an IT block", thumb, encoding{word: 0xb6720000, at: inIT}, encoding{word: 0xb6720000, at: outside}},
		{"vsel in an IT block", thumb, encoding{word: 0xfe000a00, at: inIT}, encoding{word: 0xfe000a00, at: outside}},
		{"crc32 in an IT block", thumb, encoding{word: 0xfac1f082, at: inIT}, encoding{word: 0xfac1f082, at: outside}},
		{"bkpteq", a32, encoding{word: 0x01200070}, encoding{word: 0xe1200070}},
		{"udfeq", a32, encoding{word: 0x07f000f0}, encoding{word: 0xe7f000f0}},
		{"crc32eq", a32, encoding{word: 0x01010042}, encoding{word: 0xe1010042}},
		{"strex r0, r1, [r0]", a32, encoding{word: 0xe1800f91}, encoding{word: 0xe1802f91}},
		{"Thumb's strex r0, r1, [r0, #4]", thumb, encoding{word: 0xe8401001, at: outside}, encoding{word: 0xe8401201, at: outside}},
		{"strex sp, r1, [r0]", thumb, encoding{word: 0xe8401d00, at: outside}, encoding{word: 0xe8401c00, at: outside}},
		{"ldrexd r1, r1, [r0]", thumb, encoding{word: 0xe8d0117f, at: outside}, encoding{word: 0xe8d0127f, at: outside}},
		{"swp r0, r1, [r0]", a32, encoding{word: 0xe1000091}, encoding{word: 0xe1002091}},
		{"sadd16 with stray bits", a32, encoding{word: 0xe6110e12}, encoding{word: 0xe6110f12}},
		{"udiv with stray bits", thumb, encoding{word: 0xfbb100f2, at: outside}, encoding{word: 0xfbb1f0f2, at: outside}},
		{"strd r0, r1, [pc]", thumb, encoding{word: 0xe9cf0100, at: outside}, encoding{word: 0xe9df0100, at: outside}},
	} {
		var b cpu.Builder
		if _, _, known := c.machine.decode(&b, c.bad); known {
			t.Errorf("%s: %08x is given a meaning", c.name, c.bad.word)
		}
		if _, _, known := c.machine.decode(&b, c.good); !known {
			t.Errorf("%s: %08x is given no meaning", c.name, c.good.word)
		}
	}
}

// TestWritingAViewOfTheFCSRKeepsTheRest writes one value to the FCCR, the FEXR and the
// FENR from different states.
func TestWritingAViewOfTheFCSRKeepsTheRest(t *testing.T) {
	b, total := newBatch(newMachine(t, toolchain.MIPSEL, "-mfp32"), 1), tally{}
	for _, register := range []uint32{25, 26, 28} {
		for range 8 {
			b.add("ctc1", encoding{word: 0x44c00000 | register<<11}, 1)
		}
	}
	if b.check(t, total); total["ctc1"] != 24 {
		t.Errorf("%d of 24 runs were compared", total["ctc1"])
	}
}
