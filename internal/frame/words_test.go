package frame_test

import (
	"testing"

	"github.com/zrelink/zrelink/internal/frame"
	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

func TestShare(t *testing.T) {
	const (
		double, word = "slot0: size 8, align 8, private, origin 0 | ", "slot1: size 4, align 4, private | "
		useDouble    = "vstr.64 d0, &slot0, 0 | vldr.64 =d1, &slot0, 0 | "
		marked       = "vstr.64 d0, &slot0, 0 ; slot0, slot0+4 | vldr.64 =d1, &slot0, 0 | "
	)
	Run(t, func(_ any, fn *mir.Func) { frame.Share(fn) }, []Case{
		{"one after the other", M4, double + word + useDouble + "copy slot1, r0 | copy =r1, slot1", marked + "copy slot0, r0 | copy =r1, slot0"},
		{"one within the other", M4, double + word + "copy slot1, r0 | " + useDouble + "copy =r1, slot1", Same},
		{"a half that is dead", M4,
			double + word + "vstr.64 d0, &slot0, 0 | copy slot1, r0 | ldr =r2, &slot0, 0 | copy =r1, slot1",
			"vstr.64 d0, &slot0, 0 ; slot0, slot0+4 | copy slot0+4, r0 | ldr =r2, &slot0, 0 | copy =r1, slot0+4"},
		{"a byte keeps the rest of its word", M4,
			double + word + "vstr.64 d0, &slot0, 0 | copy slot1, r0 | copy =r1, slot1 | strb r0, &slot0, 0 | strb r0, &slot0+4, 0 | vldr.64 =d1, &slot0, 0", Same},
		{"around a loop", M4,
			double + word + "copy slot1, r0 | next b1 | b1: | copy =r1, slot1 | " + useDouble + "next b1", Same},
		{"not private", M4, "slot0: size 8, align 8, origin 0 | " + word + useDouble + "copy slot1, r0 | copy =r1, slot1", Same},
	})
}

func TestMergeAccesses(t *testing.T) {
	const slots = "slot0: size 16, private, offset 0 | slot1: size 8, offset 16 | "
	merge := func(m target.Machine, fn *mir.Func) {
		fn.Frame.Base = m.ABI().SP
		frame.MergeAccesses(m, fn)
	}
	Run(t, merge, []Case{
		{"spills", M4, slots + "copy slot0+12, r8 | copy slot0+8, r1", "strd r1, r8, sp, 8 ; slot0+8, slot0+12"},
		{"two narrow ones are as short", M4, slots + "copy slot0+8, r0 | copy slot0+12, r1", Same},
		{"a list", A32 | M4, slots + "ldr =r1, &slot0, 0 | ldr =r2, &slot0+4, 0 | ldr =r4, &slot0+8, 0", "ldm sp, =r1, =r2, =r4"},
		{"past other work", A32, slots + "copy =r2, slot0+8 | add =r0, r0, r2 | copy =r3, slot0+12", "ldrd =r2, =r3, sp, 8 ; slot0+8, slot0+12 | add =r0, r0, r2"},
		{"not past a use of the register", A32, slots + "copy =r2, slot0+8 | add =r0, r0, r3 | copy =r3, slot0+12", Same},
		{"nor past a change of what is stored", A32, slots + "copy slot0+8, r2 | mov =r2, 0 | copy slot0+12, r3", Same},
		{"nor past a store to it", A32, slots + "copy =r2, slot0+8 | copy slot0+12, r0 | copy =r3, slot0+12", Same},
		{"no pair", A32, slots + "copy =r1, slot0+8 | copy =r2, slot0+12", Same},
		{"not private", A32, slots + "ldr =r2, &slot1, 0 | ldr =r3, &slot1+4, 0", Same},
		{"no such instruction", Thumb1, slots + "copy =r1, slot0 | copy =r2, slot0+4 | copy =r3, slot0+8", Same},
	})
}

func TestSavesGoInHoles(t *testing.T) {
	m := MIPS.Machine()
	fn := Func(t, m, "slot0: size 16, align 8, origin -16 | copy =$s0, &slot0 | copy slot0+4, $s0 | jr $ra [return]")
	fn.Frame.InputSize, fn.Frame.Align, fn.Frame.Slots[0].Holes = 16, 8, []int32{4, 8}
	if err := frame.Layout(m, fn, frame.Options{}); err != nil {
		t.Fatal(err)
	}
	if saves := fn.Frame.Saves; fn.Frame.Size != 16 || len(saves) != 1 || saves[0].Offset != -8 {
		t.Errorf("the frame has %d bytes and saves %v, want 16 and one at -8", fn.Frame.Size, saves)
	}
}
