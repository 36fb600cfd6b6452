package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// A jal from absolute code to position-independent code goes through a stub that loads $t9.
// Those of lld 19 are wrong at this board's addresses: high bits spill into the jump's opcode.
func TestImageJumpsThroughStubs(t *testing.T) {
	t.Parallel()
	const absolute, pic = "-mabicalls -mno-shared -mplt -G0", "-mabicalls -fPIC -G0"
	b := mipsBoard("mipsel")
	objects := slices.Concat(b.compileAll(t, imageSources+"pic_start.S mips.c crt.c", strings.Fields(absolute+" -O0")...),
		b.compileParts(t, "42", [2]string{absolute, pic}), []string{"--no-gc-sections"})
	image := b.linkImage(t, "ld", b.scriptWithTables(t), objects...)
	if !strings.Contains(toolchain.Output(t, b.Tool("nm"), image), ".pic.step1") {
		t.Fatal("the linker made no stub")
	}
	b.checkShrinks(t, image, "")
}

// Unlike GCC for Cortex-M, Clang reaches each entry of the offset table from the pc.
func TestImageWithEntriesFromThePC(t *testing.T) {
	t.Parallel()
	b := imageM4
	clang := b.Target
	clang.Flags = strings.Fields("-mcpu=cortex-m4 -mthumb -fPIC -O1 -g -DSUCCESS=42")
	objects := b.compileAll(t, "cortexm.c crt.c", "-O0")
	for _, part := range []string{"-DPART=0", "-DPART=1"} {
		objects = append(objects, clang.CompileClang(t, imageSources+"parts.c", part))
	}
	for _, linker := range linkerNames {
		t.Run(linker, func(t *testing.T) {
			image := b.linkImage(t, linker, b.scriptWithTables(t), objects...)
			if !strings.Contains(toolchain.Output(t, b.Tool("readelf"), "-r", image), "R_ARM_GOT_PREL") {
				t.Fatal("no code reaches the table from the pc")
			}
			b.checkShrinks(t, image, "")
		})
	}
}

// The distance to the answer is in no relocation, and spans a routine that nothing uses and
// padding that the alignment explains.
func TestImageKeepsDistancesFromThePC(t *testing.T) {
	t.Parallel()
	const source = `.syntax unified; .thumb
		.global main; .type main, %function
	main:	movs r1, #answer - 1f - 4
	1:	add r1, pc
		ldrb r0, [r1]
		bx lr
		.size main, . - main
		.type unused, %function
	unused:	bx lr
		.size unused, . - unused
		.balign 16
		.type answer, %object
	answer:	.byte 42
		.size answer, 1
	`
	b := imageM4
	objects := append(b.compileAll(t, "cortexm.c crt.c", "-O0"), b.compileAll(t, toolchain.WriteFile(t, "main.s", source), "-g0")...)
	b.checkShrinks(t, b.linkImage(t, "ld", "", objects...), "")
}
