package e2e

import (
	"encoding/binary"
	"regexp"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const layoutChecked = "7 checked\n"

// layoutScript is layout.ld with some strings replaced.
func layoutScript(t *testing.T, pairs ...string) string {
	return toolchain.WriteFile(t, "layout.ld", strings.NewReplacer(pairs...).Replace(string(toolchain.ReadFile(t, imageSources+"layout.ld"))))
}

func TestImageWithCopyTables(t *testing.T) {
	for _, b := range []board{imageM0, imageM4} {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			objects := b.compileAll(t, "cortexm.c "+imageSources+"layout.c")
			for _, linker := range linkerNames {
				t.Run(linker, func(t *testing.T) {
					b.checkTools(t, b.checkShrinks(t, b.linkImage(t, linker, layoutScript(t), objects...), layoutChecked))
				})
			}
		})
	}
}

// Each script relies on something that its image barely shows, and the program checks it.
func TestImageKeepsWhatScriptsMean(t *testing.T) {
	const inside, word, last = "/* INSIDE */", "/* WORD */", "__stack_size = 0x100;"
	b := imageM4
	start := b.compileAll(t, "cortexm.c")
	for name, c := range map[string]struct {
		old, new, check, warning string
		shrinks                  bool
	}{
		"fixed section": {
			old: last, new: last + " .settings 0x3f10 : AT(0x3f10) { KEEP(*(.settings)) }", check: "*(volatile uint32_t *)0x3f10 == 0x5e771265",
		},
		"fixed inside code": {
			old: inside, new: ". = ALIGN(0x100) + 0x1010; __settings = .; KEEP(*(.settings))", check: "({ extern char __settings[]; opaque(__settings) % 0x100 == 0x10; })",
		},
		"fixed after a pattern": {
			old: inside, new: "FILL(0xdeadbeef) . = ALIGN(0x100) + 0x1010; KEEP(*(.settings))", check: "*(const uint32_t *)opaque(&settings) && opaque(&settings) % 0x100 == 0x10",
		},
		"fixed word": {
			old: "*(.rodata .rodata.*)", new: "*(.rodata .rodata.*) . = ALIGN(0x4000) + 0x110; LONG(0x5e771265)", check: "*(volatile uint32_t *)0x4110 == 0x5e771265",
		},
		"aligned inside code": {
			old: inside, new: ". = ALIGN(16); __settings = .; KEEP(*(.settings))", check: "({ extern char __settings[]; opaque(__settings) % 16 == 0; })", shrinks: true,
		},
		"address in a word": {
			old: word, new: "LONG(__script_word)", check: "__script_word[0] == opaque(__script_word)", warning: "has no relocation, and may be an address",
		},
		"function in a word": {
			old: word, new: "LONG(in_flash | 1)", check: "((int (*)(int))__script_word[0])(1) == 8", warning: "has no relocation, and may be an address", shrinks: true,
		},
		"size in a word": {
			old: word, new: "LONG(SIZEOF(.text)) LONG(0) __text_end = ADDR(.text) + SIZEOF(.text);", warning: "may be a size",
			check: "({ extern char __text_end[]; __script_word[0] == opaque(__text_end) - 0x300; })",
		},
		"size of data in a symbol": {
			old: last, new: last + " __size = SIZEOF(.data);", check: "({ extern char __size[]; opaque(__size) == 4 * last->words; })", shrinks: true,
		},
		"size in a symbol": {
			old: last, new: last + " __size = __flash_end - ADDR(.text);", warning: `symbol "__size" may be a size`,
			check: "({ extern char __size[]; opaque(__size) == opaque(__flash_end) - 0x300; })",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects := append(b.compileAll(t, imageSources+"layout.c", "-DEXTRA="+c.check), start...)
			for _, linker := range linkerNames {
				image := b.linkImage(t, linker, layoutScript(t, c.old, c.new), objects...)
				small, warnings := shrinkWithWarnings(t, image)
				if !strings.Contains(warnings, c.warning) || c.warning != "" && !strings.Contains(warnings, "zrelink link") {
					t.Errorf("%s: the warnings are %q", linker, warnings)
				}
				before, after := flashSize(t, image), b.bootImage(t, small, layoutChecked)
				if after > before || after < before != c.shrinks {
					t.Errorf("%s: the flash file went from %d bytes to %d", linker, before, after)
				}
			}
		})
	}
}

// The board shows its flash at two addresses, and the code runs from the second.
func TestImageInAnAlias(t *testing.T) {
	b := imageM4
	script := strings.NewReplacer(
		"RAM  (rwx)", "ALIAS (rx) : ORIGIN = 0x00400100, LENGTH = 256K\n    RAM (rwx)",
		"(.vectors)) }", "(.vectors)) . = 0x100; }", "_etext = .; } > FLASH", "_etext = .; } > ALIAS AT > FLASH",
		"__commands_end = .;\n    } > FLASH", "__commands_end = .;\n    } > ALIAS AT > FLASH",
	).Replace(string(toolchain.ReadFile(t, firmware+b.script)))
	image := b.linkImage(t, "ld", toolchain.WriteFile(t, "alias.ld", script), b.compileAll(t, b.sources)...)
	b.checkShrinks(t, image, string(toolchain.ReadFile(t, firmware+"expected.txt")))
}

// The script has the start-up code copy .data from the uncached view of the flash.
func TestImageLoadsThroughKSEG1(t *testing.T) {
	b := mipsBoard("mipsel")
	script := strings.Replace(string(toolchain.ReadFile(t, firmware+b.script)), "LOADADDR(.data);", "LOADADDR(.data) | 0x20000000;", 1)
	image := b.linkImage(t, "ld", toolchain.WriteFile(t, "uncached.ld", script), b.compileAll(t, b.sources)...)
	b.checkShrinks(t, image, string(toolchain.ReadFile(t, firmware+"expected.txt")))
}

// A physical address in the first megabyte could as well be a number, so what it names stays.
func TestImageKeepsALowPhysicalAddress(t *testing.T) {
	b := mipsBoard("mipsel")
	script := toolchain.WriteFile(t, "low.ld", `ENTRY(start) physical = ABSOLUTE(table) & 0x1fffffff;
		SECTIONS { . = 0x80010000; .text : { *(.text*) } .rodata : { *(.rodata*) } /DISCARD/ : { *(.reginfo .MIPS.abiflags) } }`)
	object := compileText(t, b.Target, "low.c", "extern char physical[]; const int table[] = {1, 2}; int start(int n) { return table[n] + physical[n]; }", "-O0", "-G0")
	small, warnings := shrinkWithWarnings(t, b.linkImage(t, "ld", script, object))
	listed := toolchain.Output(t, b.Tool("nm"), small)
	physical := regexp.MustCompile(`0(\w{7}) A physical`).FindStringSubmatch(listed)
	if physical == nil || !strings.Contains(listed, "8"+physical[1]+" R table") {
		t.Errorf("%s%s", listed, warnings)
	}
}

func TestImageKeepsVectorChecksum(t *testing.T) {
	const source = `extern char checksum[];
		__attribute__((noinline)) int work(int x) { int a = x * 3, b = a + x; return a * b; }
		void reset(void) { for (volatile int i = 0;;) i = work(i); }
		__attribute__((section(".vectors"), used)) void *const vectors[8] = {(void *)0x20001000, reset, [7] = checksum};`
	const script = "ENTRY(reset) SECTIONS { .text : { KEEP(*(.vectors)) *(.text.*) } checksum = 0 - 0x20001000 - (reset | 1); }"
	b := imageM4
	image := b.linkImage(t, "ld", toolchain.WriteFile(t, "lpc.ld", script), b.compileAll(t, toolchain.WriteFile(t, "lpc.c", source), "-O0")...)
	var resets []uint32
	for _, path := range []string{image, shrink(t, image, zrelink.O2)} {
		flash, sum := toolchain.ReadFile(t, flashFile(t, path)), uint32(0)
		for i := range 8 {
			sum += binary.LittleEndian.Uint32(flash[4*i:])
		}
		if resets = append(resets, binary.LittleEndian.Uint32(flash[4:])); sum != 0 {
			t.Errorf("the vectors of %s sum to %#x", path, sum)
		}
	}
	if resets[0] == resets[1] {
		t.Error("the reset handler did not move")
	}
}

func TestImageKeepsBlankLastWord(t *testing.T) {
	const script = "ENTRY(work) SECTIONS { .text : { *(.text.*) . = ALIGN(4); LONG(0xffffffff) } }"
	b := imageM4
	objects := b.compileAll(t, toolchain.WriteFile(t, "work.c", "int work(int x) { int a = x * 3; return a + x; }"), "-O0", "-falign-functions=16")
	image := b.linkImage(t, "ld", toolchain.WriteFile(t, "blank.ld", script), objects...)
	flash := toolchain.ReadFile(t, flashFile(t, shrink(t, image, zrelink.O2)))
	if len(flash) >= flashSize(t, image) || len(flash)%4 != 0 || !strings.HasSuffix(string(flash), "\xff\xff\xff\xff") {
		t.Errorf("the flash file is % x", flash)
	}
}

func TestImageKeepsWhatIsNamed(t *testing.T) {
	b := imageM4
	image := b.linkImage(t, "ld", "", b.compileAll(t, b.sources)...)
	has := func(options zrelink.Options) bool {
		return strings.Contains(toolchain.Output(t, b.Tool("nm"), rewrite(t, options, image)[0]), " T _snprintf_r\n")
	}
	if has(zrelink.Options{Level: zrelink.Oz, StripDebug: true}) || !has(zrelink.Options{Level: zrelink.Oz, Keep: []string{"_snprintf_?"}}) {
		t.Error("a function that nothing calls should stay only if it is kept")
	}
}

func TestImageRefusals(t *testing.T) {
	b := imageM4
	objects := b.compileAll(t, b.sources)
	plain, _ := b.link(t, objects)
	stripped := b.linkImage(t, "ld", "", objects...)
	toolchain.Output(t, b.Tool("strip"), stripped)
	linux := toolchain.MIPSEL.Link(t, toolchain.WriteFile(t, "main.c", "int main(void) { return 0; }"), emitRelocs)
	inText := strings.NewReplacer("*(.text .text.*)", "*(.text .text.*) __exidx_start = .; *(.ARM.exidx*) __exidx_end = .;", "__exidx_start = .; *(.ARM.exidx*) __exidx_end = .;", "")
	script := toolchain.WriteFile(t, "script.ld", inText.Replace(string(toolchain.ReadFile(t, firmware+b.script))))
	for _, c := range [][2]string{
		{plain, "without relocations"}, {stripped, "without relocations"}, {linux, "a Linux executable"},
		{b.linkImage(t, "ld", "", append(objects, "-Wl,--pic-veneer")...), `not to "ram_crc"`},
		{b.linkImage(t, "ld", script, b.compileAll(t, b.sources, "-funwind-tables")...), "the exception index is inside"},
	} {
		_, _, err := zrelink.Optimize(toolchain.ReadFile(t, c[0]), smallest)
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.Contains(err.Error(), "zrelink link") {
			t.Errorf("want %q and a pointer to zrelink link, got %v", c[1], err)
		}
	}
}

func TestImageWithAnUnusedBankInItsCopyTable(t *testing.T) {
	t.Parallel()
	b := imageM4
	script := layoutScript(t,
		"__copy_table_end__ = .;", "__copy_table_end__ = .; LONG(LOADADDR(.bank)) LONG(ADDR(.bank)) LONG(SIZEOF(.bank))",
		"__stack_size = 0x100;", "__stack_size = 0x100; .bank 0x20003000 : AT(__flash_end) { *(.bank) . = ALIGN(4); }")
	b.checkShrinks(t, b.linkImage(t, "ld", script, b.compileAll(t, "cortexm.c "+imageSources+"layout.c")...), layoutChecked)
}

// GNU ld drops the empty section, and gives its symbol to the DWARF that follows.
func TestImageWithItsEndInAnEmptySection(t *testing.T) {
	t.Parallel()
	b := imageM4
	script := layoutScript(t, "__stack_size = 0x100;", "__stack_size = 0x100; .stack (COPY) : { BYTE(0) } > RAM .end __flash_end : { __end = .; }")
	objects := append(b.compileAll(t, imageSources+"layout.c", "-DEXTRA=({ extern char __end[]; opaque(__end) == opaque(__flash_end); })"), b.compileAll(t, "cortexm.c")...)
	b.bootImage(t, shrink(t, b.linkImage(t, "ld", script, objects...), zrelink.Oz), layoutChecked)
}
