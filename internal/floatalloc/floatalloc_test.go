package floatalloc_test

import (
	"testing"

	"github.com/zrelink/zrelink/internal/floatalloc"
	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// allocate takes every call and return to pass one float, and every call to spoil all it may.
func allocate(m target.Machine, fn *mir.Func) {
	abi := m.ABI().Floats
	facts := &mir.FloatFacts{
		AtExit: abi.Results.First().Set(),
		Calls:  map[uint32]mir.FloatCall{0: {Reads: abi.Args.First().Set(), Spoils: abi.Clobbered}},
	}
	floatalloc.Allocate(m, fn, facts, func() int32 { return 16 })
}

func TestAllocate(t *testing.T) {
	const (
		word   = "slot0: size 4, private | "
		double = "slot0: size 8, private | "
		call   = ` | bl "f"+0:10 [call] | `
		exit   = " | bx lr [return]"
	)
	Run(t, allocate, []Case{
		{"a variable becomes a register", M4 | A32,
			word + "vstr.32 s0, &slot0, 0 | vldr.32 =s15, &slot0, 0 | vldr.32 =s14, &slot0, 0 | vmul.f32 =s15, s14, s15 | vmov.f32 =s0, s15" + exit,
			"vmul.f32 =s0, s0, s0" + exit},
		{"a word that is not private stays", M4,
			"slot0: size 4 | vstr.32 s0, &slot0, 0 | vldr.32 =s0, &slot0, 0" + exit, Same},
		{"so does one with a byte that is read", M4,
			word + "vstr.32 s0, &slot0, 0 | ldrb =%0, &slot0+3, 0 | vldr.32 =s0, &slot0, 0" + exit, Same},
		{"and an argument on the stack", M4,
			"slot0: size 4, incoming, private | vldr.32 =s0, &slot0, 0" + exit, Same},
		{"a general register that only carries it goes", M4,
			word + "vstr.32 s1, &slot0, 0 | ldr =%0, &slot0, 0 | vmov_to_s =s15, %0 | vadd.f32 =s0, s0, s15" + exit,
			"vadd.f32 =s0, s0, s1" + exit},
		{"also through a phi", M4,
			word + `vcmp.f32 s0, s1 | b.eq b2 [jump] | next b1 | b1: | vmov_from_s =%0, s0 | next b3 | b2: | vmov_from_s =%1, s1 | next b3
			b3: | phi =%2, %0, %1 | vmov_to_s =s0, %2` + exit,
			"vcmp.f32 s0, s1 | b.eq b2 [jump] | next b1 | b1: | next b3 | b2: | vmov.f32 =s0, s1 | next b3 | b3:" + exit},
		{"a value that changes is still copied", M4,
			word + "vstr.32 s0, &slot0, 0 | vneg.f32 =s0, s0 | vldr.32 =s15, &slot0, 0 | vadd.f32 =s0, s0, s15" + exit,
			"vneg.f32 =s15, s0 | vadd.f32 =s0, s15, s0" + exit},
		{"an accumulator stays tied", M4,
			word + "vmov.f32 =s15, s1 | vmla.f32 =s15, s0, s0, s15 | vadd.f32 =s0, s15, s1" + exit, Same},
		{"a single-precision FPU moves a double by halves", M4,
			double + "vstr.64 d1, &slot0, 0 | vldr.64 =d0, &slot0, 0" + exit,
			"vmov.f32 =s0, s2 | vmov.f32 =s1, s3" + exit},
		{"one use across a call is not worth a save", M4,
			word + "vstr.32 s0, &slot0, 0" + call + "vldr.32 =s0, &slot0, 0" + exit, Same},
		{"several are", M4,
			word + "vneg.f32 =s15, s0 | vstr.32 s15, &slot0, 0" + call + "vldr.32 =s15, &slot0, 0 | vadd.f32 =s0, s0, s15" + call + "vldr.32 =s15, &slot0, 0 | vadd.f32 =s0, s0, s15" + exit,
			"vneg.f32 =s16, s0" + call + "vadd.f32 =s0, s0, s16" + call + "vadd.f32 =s0, s0, s16" + exit},
		{"a store may be what turns the FPU on", M4,
			word + "entry ; =%0@r0 | str %0, &slot0, 0 | str %0, %0, 0 | vldr.32 =s14, &slot0, 0 | vldr.32 =s15, &slot0, 0 | vadd.f32 =s0, s14, s15" + exit, Same},
		{"NEON stays", A32,
			word + "vstr.32 s0, &slot0, 0 | neon 0 | vldr.32 =s0, &slot0, 0" + exit, Same},
		{"a double on MIPS", MIPS,
			double + "sdc1 $f12, &slot0, 0 | ldc1 =$f2, &slot0, 0 | add.d =$f0, $f2, $f2 | jr $ra [return]",
			"add.d =$f0, $f12, $f12 | jr $ra [return]"},
	})
}

func TestSavesFollowUse(t *testing.T) {
	m := M4.Machine()
	d8, _ := m.RegByName("d8")
	for text, want := range map[string]int{
		"vneg.f32 =s18, s0 | vadd.f32 =s0, s18, s0":                      0,
		`vneg.f32 =s18, s0 | bl "f"+0:10 [call] | vadd.f32 =s0, s18, s0`: 1,
	} {
		fn := Func(t, m, "slot0: size 4 | "+text+" | bx lr [return]")
		fn.Frame.SavedFloats = []mir.Save{{Reg: d8, Size: 8}, {Reg: d8 + 1, Size: 8}}
		if allocate(m, fn); len(fn.Frame.SavedFloats) != want {
			t.Errorf("%s: saves %v, want %d", text, fn.Frame.SavedFloats, want)
		}
	}
}
