package fold_test

import (
	"testing"

	"github.com/zrelink/zrelink/internal/fold"
	. "github.com/zrelink/zrelink/internal/irtext"
)

func TestVirtualOnARM(t *testing.T) {
	const in = "slot0: size 64, origin -64 | entry ; =%0@r0, =%1@r1 | "
	const out = "entry ; =%0@r0, =%1@r1 | "
	Run(t, fold.Virtual, []Case{
		{"constant", ARM, in + "add =%2, %0, 8 | ldr =%3, %2, 4", out + "ldr =%3, %0, 12"},
		{"subtracted constant", A32 | M4, in + "sub =%2, %0, 8 | ldr =%3, %2, 4", out + "ldr =%3, %0, -4"},
		{"no negative offset", Thumb1, in + "sub =%2, %0, 8 | ldr =%3, %2, 4", Same},
		{"index", ARM, in + "add =%2, %0, %1 | ldrb =%3, %2, 0", out + "ldrb =%3, %0, %1"},
		{"subtracted index", A32, in + "sub =%2, %0, %1 | ldr =%3, %2, 0", out + "ldr =%3, %0, -%1"},
		{"no subtracted index", M4 | Thumb1, in + "sub =%2, %0, %1 | ldr =%3, %2, 0", Same},
		{"index and offset", ARM, in + "add =%2, %0, %1 | ldr =%3, %2, 4", Same},
		{"shifted index", A32 | M4, in + "add =%2, %0, %1 lsl 2 | ldr =%3, %2, 0", out + "ldr =%3, %0, %1 lsl 2"},
		{"shift, then add", A32 | M4, in + "lsl =%2, %1, 2 | add =%3, %0, %2 | str %0, %3, 0", out + "str %0, %0, %1 lsl 2"},
		{"shift as the base", A32 | M4, in + "lsl =%2, %1, 2 | ldr =%3, %2, %0", out + "ldr =%3, %0, %1 lsl 2"},
		{"no shifted index", Thumb1, in + "lsl =%2, %1, 2 | add =%3, %0, %2 | ldr =%4, %3, 0", out + "lsl =%2, %1, 2 | ldr =%4, %0, %2"},
		{"no shifted index for a halfword", A32, in + "add =%2, %0, %1 lsl 1 | ldrh =%3, %2, 0", Same},
		{"shift too large", M4, in + "add =%2, %0, %1 lsl 4 | ldr =%3, %2, 0", Same},
		{"chain through copies", ARM, in + "add =%2, %0, 4 | copy =%3, %2 | add =%4, %3, 8 | copy =%5, %4 | ldr =%6, %5, 4", out + "ldr =%6, %0, 16"},
		{"every use is an address", ARM, in + "add =%2, %0, 8 | ldr =%3, %2, 0 | strb %3, %2, 5", out + "ldr =%3, %0, 8 | strb %3, %0, 13"},
		{"one use is not", ARM, in + "add =%2, %0, 8 | ldr =%3, %2, 0 | eor =%4, %3, %2", Same},
		{"one use is an argument", ARM, in + "add =%2, %0, 8 | ldr =%3, %2, 0 | blx %3 ; %2@r0 [call]", Same},
		{"one use cannot hold it", A32, in + "add =%2, %0, 256 | ldr =%3, %2, 0 | ldrh =%4, %2, 0", Same},
		{"stored", ARM, in + "add =%2, %0, 8 | ldr =%3, %2, 0 | str %2, %1, 0", Same},
		{"stored at itself", ARM, in + "add =%2, %0, 8 | str %2, %2, 0", Same},
		{"base and index at once", ARM, in + "copy =%2, %0 | ldr =%3, %2, %2", Same},
		{"index used in another block", ARM, in + "add =%2, %0, %1 | ldr =%3, %2, 0 | next b1 | b1: | ldr =%4, %2, 0", Same},
		{"constant used in another block", ARM, in + "add =%2, %0, 8 | next b1 | b1: | ldr =%3, %2, 0", out + "next b1 | b1: | ldr =%3, %0, 8"},
		{"used by a phi", ARM, in + "add =%2, %0, 8 | ldr =%3, %2, 0 | next b1 | b1: | phi =%4, %2", Same},
		{"last offset in range", A32 | M4, in + "add =%2, %0, 4080 | ldrb =%3, %2, 15", out + "ldrb =%3, %0, 4095"},
		{"offset out of range", A32 | M4, in + "add =%2, %0, 4080 | ldrb =%3, %2, 16", Same},
		{"offset out of range", Thumb1, in + "add =%2, %0, 4 | ldr =%3, %2, 124", Same},
		{"the code would grow", M4, in + "add =%2, %0, 128 | ldr =%3, %2, 0 | ldr =%4, %2, 4 | ldr =%5, %2, 8", Same},
		{"flags are wanted", ARM, in + "add =%2, %0, 4 [writes Z] | ldr =%3, %2, 0", Same},
		{"the access writes back", A32 | M4, in + "add =%2, %0, 4 | ldr.post =%3, %2, 4, =%4", Same},
		{"a physical input may be overwritten", A32, in + "add =%2, r11, 4 | mov =r11, 0 | ldr =%3, %2, 0", Same},
		{"frame address", ARM, in + "copy =%2, &slot0+8 | add =%3, %2, 4 | ldr =%4, %3, 4", out + "ldr =%4, &slot0+16, 0"},
		{"frame address with other uses", ARM,
			in + "copy =%2, &slot0 | str %2, %0, 0 | next b1 | b1: | ldr =%3, %2, 4",
			out + "copy =%2, &slot0 | str %2, %0, 0 | next b1 | b1: | ldr =%3, &slot0+4, 0"},
		{"frame address with an index", ARM, in + "copy =%2, &slot0 | ldr =%3, %2, %1", Same},
		{"a shared low base is smaller", M4 | Thumb1, in + "copy =%2, &slot0 | strb %0, %2, 0 | strb %0, %2, 1 | strb %0, %2, 2", Same},
	})
}

func TestVirtualOnMIPS(t *testing.T) {
	const in = "slot0: size 64, origin -64 | entry ; =%0@$a0, =%1@$a1 | "
	const out = "entry ; =%0@$a0, =%1@$a1 | "
	Run(t, fold.Virtual, []Case{
		{"constant", MIPS, in + "addiu =%2, %0, -8 | lw =%3, %2, 4", out + "lw =%3, %0, -4"},
		{"no index", MIPS, in + "addu =%2, %0, %1 | lw =%3, %2, 0", Same},
		{"no shifted index", MIPS, in + "sll =%2, %1, 2 | addu =%3, %0, %2 | lw =%4, %3, 0", Same},
		{"a sum that traps", MIPS, in + "addi =%2, %0, 8 | lw =%3, %2, 0", Same},
		{"chain through copies", MIPS, in + "addiu =%2, %0, 4 | copy =%3, %2 | addiu =%4, %3, 8 | lw =%5, %4, 4", out + "lw =%5, %0, 16"},
		{"every use is an address", MIPS, in + "addiu =%2, %0, 8 | lw =%3, %2, 0 | sb %3, %2, 5", out + "lw =%3, %0, 8 | sb %3, %0, 13"},
		{"one use is not", MIPS, in + "addiu =%2, %0, 8 | lw =%3, %2, 0 | xor =%4, %3, %2", Same},
		{"stored", MIPS, in + "addiu =%2, %0, 8 | sw %2, %2, 0", Same},
		{"constant used in another block", MIPS, in + "addiu =%2, %0, 8 | next b1 | b1: | lw =%3, %2, 0", out + "next b1 | b1: | lw =%3, %0, 8"},
		{"last offset in range", MIPS, in + "addiu =%2, %0, 32760 | lb =%3, %2, 7", out + "lb =%3, %0, 32767"},
		{"offset out of range", MIPS, in + "addiu =%2, %0, 32760 | lb =%3, %2, 0 | lb =%4, %2, 8", Same},
		{"frame address stored at itself", MIPS, in + "copy =%2, &slot0 | sw %2, %2, 4", Same},
		{"frame address", MIPS, in + "copy =%2, &slot0 | sw %2, %0, 0 | lw =%3, %2, 4", out + "copy =%2, &slot0 | sw %2, %0, 0 | lw =%3, &slot0+4, 0"},
		{"low half", MIPS, in + `addiu =%2, %0, "v"+4:6 | lw =%3, %2, 0`, out + `lw =%3, %0, "v"+4:6`},
		{"low half plus an offset may carry", MIPS, in + `addiu =%2, %0, "v"+0:6 | lw =%3, %2, 4`, Same},
		{"constant plus a low half", MIPS, in + `addiu =%2, %0, 4 | lw =%3, %2, "v"+0:6`, Same},
	})
}

func TestPhysical(t *testing.T) {
	Run(t, fold.Physical, []Case{
		{"constant", ARM, "add =r2, r0, 4 | ldr =r3, r2, 4", "ldr =r3, r0, 8"},
		{"into its own base", ARM, "add =r0, r0, 4 | ldr =r0, r0, 4 | bx r0 [return]", "ldr =r0, r0, 8 | bx r0 [return]"},
		{"index", ARM, "add =r2, r0, r1 | str r3, r2, 0", "str r3, r0, r1"},
		{"shifted index", A32 | M4, "lsl =r2, r1, 2 | add =r3, r0, r2 | ldr =r0, r3, 0", "ldr =r0, r0, r1 lsl 2"},
		{"chain through copies", ARM, "add =r1, r0, 4 | copy =r2, r1 | ldr =r3, r2, 4", "ldr =r3, r0, 8"},
		{"predicated access", A32 | M4, "add =r2, r0, 4 | ldr.eq =r3, r2, 0", "ldr.eq =r3, r0, 4"},
		{"predicated computation", A32 | M4, "add.eq =r2, r0, 4 | ldr =r3, r2, 0", Same},
		{"only perhaps overwritten", A32 | M4, "add =r2, r0, 4 | ldr.eq =r2, r2, 0 | bx r2 [return]", Same},
		{"one use is no address", ARM, "add =r2, r0, 4 | ldr =r3, r2, 0 | eor =r3, r3, r2", Same},
		{"one use is an argument", ARM, "add =r2, r0, 4 | ldr =r3, r2, 0 | blx r3 [call] [reads r2]", Same},
		{"stored", ARM, "add =r2, r0, 4 | str r2, r2, 0", Same},
		{"used in another block", ARM, "add =r2, r0, 4 | ldr =r3, r2, 0 | next b1 | b1: | ldr =r3, r2, 4", Same},
		{"offset out of range", A32, "add =r2, r0, 252 | ldrh =r3, r2, 4", Same},
		{"base overwritten", ARM, "add =r2, r0, 4 | mov =r0, 0 | ldr =r3, r2, 0", Same},
		{"index overwritten", ARM, "add =r2, r0, r1 | mov =r1, 0 | ldr =r3, r2, 0", Same},
		{"base overwritten by the first use", ARM, "add =r2, r0, 4 | ldr =r0, r2, 0 | ldr =r3, r2, 4", Same},
		{"base overwritten by a call", ARM, "add =r4, r0, 4 | blx r3 [call] [writes r0] | ldr =r3, r4, 0", Same},
		{"a write to sp stays", A32 | M4, "sub =sp, sp, 8 | str r0, sp, 0", Same},
		{"frame address", ARM, "slot0: size 16 | copy =r2, &slot0+4 | ldr =r3, r2, 4", "ldr =r3, &slot0+8, 0"},

		{"constant", MIPS, "addiu =$v0, $a0, 4 | lw =$v0, $v0, 4", "lw =$v0, $a0, 8"},
		{"no index", MIPS, "addu =$v0, $a0, $a1 | lw =$v0, $v0, 0", Same},
		{"chain through copies", MIPS, "addiu =$v0, $a0, 4 | copy =$v1, $v0 | sh $a1, $v1, 2", "sh $a1, $a0, 6"},
		{"one use is no address", MIPS, "addiu =$v0, $a0, 4 | lw =$v1, $v0, 0 | xor =$v1, $v1, $v0", Same},
		{"stored", MIPS, "addiu =$v0, $a0, 4 | sw $v0, $v0, 0", Same},
		{"used in another block", MIPS, "addiu =$v0, $a0, 4 | lw =$v1, $v0, 0 | next b1 | b1: | lw =$v1, $v0, 4", Same},
		{"offset out of range", MIPS, "addiu =$v0, $a0, -32768 | lw =$v0, $v0, -4", Same},
		{"base overwritten", MIPS, "addiu =$v0, $a0, 4 | lui =$a0, 1 | lw =$v0, $v0, 0", Same},
		{"frame address", MIPS, "slot0: size 16 | copy =$v0, &slot0+4 | lw =$v0, $v0, 4", "lw =$v0, &slot0+8, 0"},
		{"low half", MIPS, `addiu =$v0, $v0, "v"+0:6 | lw =$v0, $v0, 0`, `lw =$v0, $v0, "v"+0:6`},
	})
}
