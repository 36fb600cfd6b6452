package e2e

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func addressIn(t *testing.T, image, name string) int {
	symbols, _ := readELF(t, toolchain.ReadFile(t, image)).Symbols()
	i := slices.IndexFunc(symbols, func(sym elf.Symbol) bool { return sym.Name == name })
	if i < 0 {
		t.Fatalf("the image has no symbol %s", name)
	}
	return int(symbols[i].Value)
}

// Where one output section has the vectors, the code and the constants, only its address says
// what a pointer is to.
func TestImageWithOffsetsFoldedIntoAddresses(t *testing.T) {
	b := imageM4
	script := toolchain.WriteFile(t, "joined.ld", strings.NewReplacer(
		".vectors : { KEEP(*(.vectors)) } > FLASH", "",
		"*(.text .text.*)", "KEEP(*(.vectors)) *(EXCLUDE_FILE(*folded*) .text*) KEEP(*folded*(.text*)) *(.rodata .rodata.*)",
	).Replace(string(toolchain.ReadFile(t, firmware+b.script))))
	start := b.compileAll(t, "crt.c cortexm.c")
	link := func(t *testing.T, offset int, sections string) string {
		own := b.compileAll(t, imageSources+"folded.c", "-O0", sections, fmt.Sprint("-DOFFSET=", offset))
		return b.linkImage(t, "ld", script, append(own, start...)...)
	}
	const apart, together = "-ffunction-sections", "-fno-function-sections"
	letters := addressIn(t, link(t, 400, apart), "letters")
	for name, c := range map[string]struct {
		offset   int
		sections string
	}{
		"near": {200, apart}, "own file": {400, together}, "far": {6000, apart}, "vectors": {letters - 24, apart}, "before flash": {0x100000, apart},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b.bootImage(t, shrink(t, link(t, c.offset, c.sections), zrelink.Oz), "")
		})
	}
}

func TestImageWithHalvesInTwoRegisters(t *testing.T) {
	t.Parallel()
	b := imageM4
	start := b.compileAll(t, "crt.c cortexm.c", "-O0")
	link := func(words int) string {
		return b.linkImage(t, "ld", "", append(b.compileAll(t, imageSources+"moves.S", fmt.Sprint("-DWORDS=", words)), start...)...)
	}
	const boundary = 0x10000
	small := shrink(t, link(4+(boundary-addressIn(t, link(1), "array"))/4), zrelink.O2)
	if at := addressIn(t, small, "array"); at >= boundary {
		t.Errorf("the array is still at %#x", at)
	}
	b.bootImage(t, small, "")
}
