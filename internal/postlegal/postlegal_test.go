package postlegal_test

import (
	"errors"
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/postlegal"
	"github.com/zrelink/zrelink/internal/target"
)

// atBase puts slot0 at the frame's base register, so that offsets read as they are.
const atBase = "slot0: size 0x100000 | "

func legalize(m target.Machine, fn *mir.Func) error {
	abi := m.ABI()
	if fn.Frame.Base == 0 {
		fn.Frame.Base = abi.SP
	}
	_, err := postlegal.Legalize(m, fn, abi.Clobbered&mir.GeneralRegs&^abi.Link.Set())
	return err
}

func run(t *testing.T, cases []Case) {
	for _, c := range cases {
		c.On.Each(t, c.Name, func(t *testing.T, m target.Machine) {
			fn := Func(t, m, atBase+c.Before)
			if err := legalize(m, fn); err != nil {
				t.Fatal(err)
			}
			Expect(t, m, fn, c.After)
		})
	}
}

func TestCopies(t *testing.T) {
	const useFlags = " | b.eq b0 [jump]"
	run(t, []Case{
		{"spill and reload", ARM, "copy slot0+8, r0 | copy =r1, slot0+8", "str r0, sp, 8 ; slot0+8 | ldr =r1, sp, 8 ; slot0+8"},
		{"spill and reload", MIPS, "copy slot0+8, $a0 | copy =$v0, slot0+8", "sw $a0, $sp, 8 ; slot0+8 | lw =$v0, $sp, 8 ; slot0+8"},
		{"the predicate stays", A32 | M4, "copy.eq slot0, r0 | copy.ne =r1, slot0", "str.eq r0, sp, 0 ; slot0 | ldr.ne =r1, sp, 0 ; slot0"},
		{"a far spill's base has none", A32 | M4, "copy.eq slot0+4100, r0", "add =r12, sp, 4096 | str.eq r0, r12, 4 ; slot0+4100"},
		{"far spill", MIPS, "copy slot0+65540, $a0", "lui =$at, 1 | addu =$at, $sp, $at | sw $a0, $at, 4 ; slot0+65540"},

		{"address", ARM, "copy =r0, &slot0+8", "add =r0, sp, 8"},
		{"address", MIPS, "copy =$a0, &slot0+8", "addiu =$a0, $sp, 8"},
		{"address of the base", ARM, "copy =r0, &slot0", "copy =r0, sp"},
		{"far address", A32, "copy =r0, &slot0+0x10004", "add =r0, sp, 65536 | add =r0, r0, 4"},
		{"far address", Thumb1, "copy =r0, &slot0+1024", "add =r0, sp, 1020 | add =r0, r0, 4"},
		{"far address", MIPS, "copy =$a0, &slot0+0x12344", "lui =$a0, 1 | ori =$a0, $a0, 9028 | addu =$a0, $sp, $a0"},
		{"predicated address", A32, "copy.eq =r0, &slot0+0x10004", "add.eq =r0, sp, 65536 | add.eq =r0, r0, 4"},
		{"adds would spoil the flags", Thumb1, "copy =r0, &slot0+1024" + useFlags, "ldr =r0, {00040000}, 0 | add =r0, r0, sp" + useFlags},
		{"so would a low move", Thumb5, "copy =r0, r1" + useFlags, "copy =r12, r1 | copy =r0, r12" + useFlags},
		{"but not from ARMv6", A32 | M4 | M0, "copy =r0, r1" + useFlags, "copy =r0, r1" + useFlags},
	})
}

func TestFramePointer(t *testing.T) {
	// The slot is 24 below the entry sp, and the frame pointer 8 below.
	const slot = "slot0: size 16, offset -24 | "
	for _, c := range []Case{
		{"near", A32 | M4, "copy =r0, slot0+4 | copy =r1, &slot0", "ldr =r0, r7, -12 ; slot0+4 | sub =r1, r7, 16"},
		{"near", MIPS, "copy =$a0, slot0+4 | copy =$a1, &slot0", "lw =$a0, $fp, -12 ; slot0+4 | addiu =$a1, $fp, -16"},
		{"no negative offsets", Thumb1, "ldr =r0, &slot0+12, 0 | bx lr [return] [reads r1 r2 r3]", "sub =r0, r7, 4 | ldr =r0, r0, 0 | bx lr [return] [reads r1 r2 r3]"},
		{"far below", A32, "ldr =r0, &slot0-4084, 0", "sub =r12, r7, 8192 | ldr =r0, r12, 4092"},
		{"subtracting is shorter", MIPS, "copy =$a0, &slot0-39984", "ori =$a0, $zero, 40000 | subu =$a0, $fp, $a0"},
		{"the frame pointer changes", A32,
			"ldr =r0, &slot0+4116, 0 | add =r7, r7, r1 | ldr =r0, &slot0+4116, 0",
			"add =r12, r7, 4096 | ldr =r0, r12, 4 | add =r7, r7, r1 | add =r12, r7, 4096 | ldr =r0, r12, 4"},
	} {
		c.On.Each(t, c.Name, func(t *testing.T, m target.Machine) {
			fn := Func(t, m, slot+c.Before)
			fn.Frame.Base, fn.Frame.BaseOffset = m.ABI().FramePointers.First(), -8
			if err := legalize(m, fn); err != nil {
				t.Fatal(err)
			}
			Expect(t, m, fn, c.After)
		})
	}
}

func TestTemporaryBases(t *testing.T) {
	const (
		arm, armMade   = "ldr =r0, &slot0+4100, 0", "add =r12, sp, 4096 | ldr =r0, r12, 4"
		mips, mipsMade = "lw =$v0, &slot0+65540, 0", "lui =$at, 1 | addu =$at, $sp, $at | lw =$v0, $at, 4"
		// Thumb-1 has only r3 to spare.
		low, lowMade, busy = "str r0, &slot0+1024, 0", "add =r3, sp, 1020 | add =r3, r3, 4 | str r0, r3, 0", " | bx lr [return] [reads r0 r1 r2]"
	)
	// twice has the same access on both sides of something that spoils its base.
	twice := func(name string, on CPUs, access, made, between, end string) Case {
		return Case{name, on, access + between + access + end, made + between + made + end}
	}
	run(t, []Case{
		{"used again", A32 | M4, arm + " | strb r0, &slot0+8191, 0", armMade + " | strb r0, r12, 4095"},
		{"used again", Thumb1, low + " | str r1, &slot0+1148, 0" + busy, lowMade + " | str r1, r3, 124" + busy},
		{"used again", MIPS, mips + " | sb $v0, &slot0+32768, 0", mipsMade + " | sb $v0, $at, -32768"},
		{"used again from above", A32, arm + " | ldrh =r1, &slot0+4000, 0", armMade + " | ldrh =r1, r12, -96"},
		{"near accesses leave it alone", A32, arm + " | str r0, &slot0, 0 | " + arm, armMade + " | str r0, sp, 0 | ldr =r0, r12, 4"},
		{"an address serves as one", A32, "copy =r4, &slot0+4096 | " + arm, "add =r4, sp, 4096 | ldr =r0, r4, 4"},
		{"a predicated address does not", A32, "copy.eq =r4, &slot0+4096 | " + arm, "add.eq =r4, sp, 4096 | " + armMade},
		{"made without the predicate", A32 | M4,
			"ldr.eq =r0, &slot0+4100, 0 | str r1, &slot0+4104, 0", "add =r12, sp, 4096 | ldr.eq =r0, r12, 4 | str r1, r12, 8"},
		{"indexed at the base", A32 | M4, "ldr =r0, &slot0, r1 lsl 2", "ldr =r0, sp, r1 lsl 2"},
		{"stepped for an index", A32, arm + " | ldr =r0, &slot0+4100, r1", armMade + " | add =r12, r12, 4 | ldr =r0, r12, r1"},
		{"stepped back for an index", A32, arm + " | ldrb =r0, &slot0+4095, r1", armMade + " | sub =r12, r12, 1 | ldrb =r0, r12, r1"},
		{"stepped", MIPS, mips + " | copy =$a0, &slot0+65544", mipsMade + " | addiu =$a0, $at, 8"},

		twice("end of the block", A32|M4, arm, armMade, " | next b1 | b1: | ", ""),
		twice("end of the block", Thumb1, low, lowMade, " | next b1 | b1: | ", busy),
		twice("end of the block", MIPS, mips, mipsMade, " | next b1 | b1: | ", ""),
		twice("write", A32|M4, arm, armMade, " | mov =r12, 0 | ", ""),
		twice("write", Thumb1, low, lowMade, " | mov =r3, 0 | ", busy),
		twice("write", MIPS, mips, mipsMade, " | lui =$at, 0 | ", ""),
		twice("predicated write", A32|M4, arm, armMade, " | mov.eq =r12, 0 | ", ""),
		twice("second destination", A32|M4, arm, armMade, " | umull =r1, =r12, r0, r0 | ", ""),
		twice("sp changes", A32|M4, arm, armMade, " | push r0 [reads sp] [writes sp] | ", ""),
		// The callee is known to write nothing, but a veneer might.
		twice("call", A32|M4, arm, armMade, ` | bl "f"+0:28 [call] | `, ""),
		twice("call", Thumb1, low, lowMade, ` | bl "f"+0:10 [call] | `, busy),
		twice("call", MIPS, mips, mipsMade, ` | jal "f"+0:4 [call] | `, ""),
		{"writeback", A32,
			"copy =r4, &slot0+4096 | ldr.post =r1, r4, 4, =r4 | " + arm, "add =r4, sp, 4096 | ldr.post =r1, r4, 4, =r4 | " + armMade},
	})
}

func TestScratchInUse(t *testing.T) {
	const armBusy, mipsBusy = " | bx lr [return] [reads r0 r1 r2 r12]", " | jr $ra [return] [reads $at $v0]"
	run(t, []Case{
		{"another is free", A32 | M4, "str r0, &slot0+4100, 0" + armBusy, "add =r3, sp, 4096 | str r0, r3, 4" + armBusy},
		{"another is free", MIPS, "sw $v0, &slot0+65540, 0" + mipsBusy, "lui =$v1, 1 | addu =$v1, $sp, $v1 | sw $v0, $v1, 4" + mipsBusy},
		{"it is what is stored", A32, "str r12, &slot0+4100, 0", "add =r0, sp, 4096 | str r12, r0, 4"},
		{"a load uses its destination", A32 | M4, "ldr =r4, &slot0+4100, 0 | bx lr [return] [reads r0 r1 r2 r3 r4 r12]",
			"add =r4, sp, 4096 | ldr =r4, r4, 4 | bx lr [return] [reads r0 r1 r2 r3 r4 r12]"},
	})
}

func TestNoScratch(t *testing.T) {
	for _, c := range []struct {
		name string
		on   CPUs
		text string
	}{
		{"store", ARM, "str r0, &slot0+8192, 0"},
		{"store", MIPS, "sw $a0, &slot0+65536, 0"},
		{"a predicated load keeps its destination", A32 | M4, "ldr.eq =r0, &slot0+8192, 0 | bx r0 [return]"},
		{"a load whose destination is its index", A32 | M4, "ldr =r0, &slot0+8192, r0"},
		{"a low move under live flags", Thumb5, "copy =r0, r1 | b.eq b0 [jump]"},
	} {
		c.on.Each(t, c.name, func(t *testing.T, m target.Machine) {
			fn := Func(t, m, atBase+c.text)
			fn.Frame.Base = m.ABI().SP
			culprit := fn.Blocks[0].Insts[0]
			_, err := postlegal.Legalize(m, fn, 0)
			if failure, ok := errors.AsType[*postlegal.NoScratchError](err); !ok || !failure.Inst.SameAs(culprit) {
				t.Errorf("got error %v and\n%s", err, fn.Print(m))
			}
		})
	}
}
