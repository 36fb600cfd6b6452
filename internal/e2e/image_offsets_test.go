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
	assembly := compileText(t, b.Target, "last_folded.s", ".syntax unified; .thumb; .text; .type last, %function; last: bx lr; .size last, 2")
	link := func(t *testing.T, offset int, flag string, more ...string) string {
		own := b.compileAll(t, imageSources+"folded.c", "-O0", flag, fmt.Sprint("-DOFFSET=", offset))
		return b.linkImage(t, "ld", script, slices.Concat(own, start, more)...)
	}
	const plain = "-DPLAIN"
	letters := addressIn(t, link(t, 400, plain), "letters")
	for name, c := range map[string]struct {
		offset int
		flag   string
		more   []string
		// costly says that much code has to stay as it is.
		costly bool
	}{
		"near":                  {200, plain, nil, false},
		"own file":              {400, "-fno-function-sections", nil, true},
		"two":                   {500, "-DTWO", nil, false},
		"after assembly":        {400, plain, []string{assembly}, false},
		"string after assembly": {400, "-DSTRING", []string{assembly}, false},
		"far":                   {6000, plain, nil, true},
		"vectors":               {letters - 24, plain, nil, true},
		"before flash":          {0x100000, plain, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			small, warnings := shrinkWithWarnings(t, link(t, c.offset, c.flag, c.more...))
			if strings.Contains(warnings, "less an offset") != c.costly || !c.costly && warnings != "" {
				t.Errorf("the warnings are %q", warnings)
			}
			b.bootImage(t, small, "")
		})
	}
}

// An ALIGN that happens to leave no gap still counts.
func TestImageKeepsAlignmentWithNoGap(t *testing.T) {
	const source = `const int table[4] __attribute__((section(".table"))) = {1, 2, 3, 4};
		int main(void) { const void *volatile p = table; return (unsigned)p % 128 ? 1 : 42; }`
	b := imageM4
	objects := append(b.compileAll(t, "crt.c cortexm.c", "-O0"), compileText(t, b.Target, "aligned.c", source, "-g"))
	for name, rest := range map[string]string{
		"symbol":  "KEEP(*(.pad)) before = .; . = ALIGN(128); aligned = .; *(.table) } > FLASH",
		"section": "KEEP(*(.pad)) before = .; } > FLASH .table ALIGN(128) : { *(.table) } > FLASH",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := strings.Replace(string(toolchain.ReadFile(t, firmware+b.script)), "_etext = .; } > FLASH", rest, 1)
			link := func(nops int) string {
				pad := fmt.Sprintf(`__attribute__((section(".pad"))) void pad(void) { __asm__ volatile(".rept %d; nop; .endr"); }`, nops)
				return b.linkImage(t, "ld", toolchain.WriteFile(t, "aligned.ld", script), append(slices.Clone(objects), compileText(t, b.Target, "pad.c", pad, "-Os", "-g"))...)
			}
			small, _ := shrinkWithWarnings(t, link(-addressIn(t, link(0), "before")&127/2))
			b.bootImage(t, small, "")
		})
	}
}

// With everything in RAM, the symbol for the start of .bss belongs to the end of .data.
func TestImageKeepsTheSizeOfZeroes(t *testing.T) {
	t.Parallel()
	const source = `extern char bss_start[], bss_size[]; int data = 5; char zeroes[64];
		int _start(void) { char *volatile start = bss_start; return start[(int)bss_size] + zeroes[data]; }`
	const script = `ENTRY(_start) SECTIONS { . = 0x20000100; .text : { *(.text*) } .data : { *(.data*) }
		bss_start = .; .bss : { *(.bss*) } bss_end = .; bss_size = bss_end - bss_start; }`
	b := imageM4
	image := b.linkImage(t, "ld", toolchain.WriteFile(t, "ram.ld", script), compileText(t, b.Target, "ram.c", source, "-g"))
	small, _ := shrinkWithWarnings(t, image)
	if end, want := addressIn(t, small, "bss_start")+addressIn(t, small, "bss_size"), addressIn(t, small, "zeroes")+64; end != want {
		t.Errorf("clearing would end at %#x, not at %#x", end, want)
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

func TestImageKeepsThreadDataBesideItsZeroes(t *testing.T) {
	t.Parallel()
	const source = `__thread int data = 5, zero; void *__aeabi_read_tp(void) { return 0; }
		int _start(int a) { int b = a * a, c = b + a; return data + zero + c; }`
	const script = `ENTRY(_start) SECTIONS { . = 0x110; .text : { *(.text*) }
		.tdata : { data_start = .; *(.tdata*) } .tbss : { zero_start = .; *(.tbss*) } }`
	b := imageM4
	image := b.linkImage(t, "ld", toolchain.WriteFile(t, "tls.ld", script), compileText(t, b.Target, "tls.c", source, "-g", "-O0"))
	small, _ := shrinkWithWarnings(t, image)
	if distance := addressIn(t, small, "zero_start") - addressIn(t, small, "data_start"); distance != 4 {
		t.Errorf("the zeroes start %d bytes into the block", distance)
	}
}
