package e2e

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const (
	imageSources = "testdata/image/"
	throwSources = imageSources + "throw.cc " + imageSources + "runtime.c"
	thrown       = "cleaned\ncaught\n"
	emitRelocs   = "-Wl,--emit-relocs"
)

var (
	imageM4, imageM0 = cortexMBoard("m4", "mps2-an386"), cortexMBoard("m0", "microbit")
	imageFlags       = []string{"-Os", "-g", "-ffunction-sections", "-fdata-sections", "-I", firmware}
)

// compileAll takes plain names to be the demo firmware's.
func (b board) compileAll(t *testing.T, sources string, flags ...string) (objects []string) {
	for source := range strings.FieldsSeq(sources) {
		if !strings.Contains(source, "/") {
			source = firmware + source
		}
		objects = append(objects, b.Compile(t, source, slices.Concat(imageFlags, flags)...))
	}
	return objects
}

// linkImage keeps the relocations. The script is the board's own if it is "".
func (b board) linkImage(t *testing.T, linker, script string, inputs ...string) string {
	image := filepath.Join(t.TempDir(), "linked.elf")
	rest := append([]string{"-T", cmp.Or(script, firmware+b.script), "-o", image}, inputs...)
	if b.IsMIPS() {
		// This GCC gives lld options that it lacks.
		ld := map[string]string{"ld": b.Tool("ld"), "lld": "ld.lld-19"}[linker]
		toolchain.Output(t, append([]string{ld, "--gc-sections", "--emit-relocs"}, rest...)...)
	} else {
		toolchain.Output(t, b.GCCCommand(slices.Concat(useLinker(t, linker), []string{"-Wl,--gc-sections", emitRelocs}, rest)...)...)
	}
	return image
}

// shrink rewrites an image, which must give no warning.
func shrink(t *testing.T, image string, level zrelink.Level) string {
	t.Helper()
	return rewrite(t, zrelink.Options{Level: level}, image)[0]
}

// shrinkWithWarnings rewrites an image at -Oz, and returns its warnings as lines.
func shrinkWithWarnings(t *testing.T, image string) (small, warnings string) {
	t.Helper()
	output, report, err := zrelink.Optimize(toolchain.ReadFile(t, image), smallest)
	if err != nil {
		t.Fatal(err)
	}
	return toolchain.WriteFile(t, "small.elf", output), strings.Join(report.Objects[0].Warnings, "\n")
}

func flashSize(t *testing.T, image string) int {
	return len(toolchain.ReadFile(t, flashFile(t, image)))
}

// checkShrinks boots an image at -Oz, that image rewritten in turn, and one that grew.
func (b board) checkShrinks(t *testing.T, image, want string) (small string) {
	t.Helper()
	small = shrink(t, image, zrelink.Oz)
	before, after := flashSize(t, image), b.bootImage(t, small, want)
	// Its new addresses may be round by chance, which is worth a warning.
	twice, _ := shrinkWithWarnings(t, small)
	if again := b.bootImage(t, twice, want); after >= before || again > after {
		t.Errorf("the flash file went from %d bytes to %d, and then to %d", before, after, again)
	}
	if grown := b.bootImage(t, shrink(t, image, zrelink.Om1), want); grown <= after {
		t.Errorf("-Om1 gave %d bytes, and -Oz %d", grown, after)
	}
	return small
}

func TestImageFirmware(t *testing.T) {
	want := string(toolchain.ReadFile(t, firmware+"expected.txt"))
	for _, b := range []board{imageM0, imageM4, mipsBoard("mipsel"), mipsBoard("mips")} {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			objects := b.compileAll(t, b.sources)
			for _, linker := range linkerNames {
				t.Run(linker, func(t *testing.T) {
					image := b.linkImage(t, linker, "", objects...)
					b.checkTools(t, b.checkShrinks(t, image, want))
					if same := shrink(t, image, zrelink.O0); !bytes.Equal(toolchain.ReadFile(t, same), toolchain.ReadFile(t, image)) {
						t.Error("-O0 changed the image")
					}
				})
			}
		})
	}
}

// checkTools requires the same flash file by way of each tool that builds pass it through.
func (b board) checkTools(t *testing.T, image string) {
	want := toolchain.ReadFile(t, flashFile(t, image))
	for _, tool := range []string{b.Tool("strip"), b.Tool("objcopy"), "llvm-strip-19", "llvm-objcopy-19"} {
		copied := toolchain.WriteFile(t, "copy.elf", toolchain.ReadFile(t, image))
		if outcome := toolchain.Try(t, tool, copied); outcome.Status != 0 || outcome.Stderr != "" {
			t.Errorf("%s: %s", tool, outcome.Stderr)
		}
		toolchain.Output(t, b.Tool("objcopy"), "-O", "binary", copied, copied+".bin")
		if !bytes.Equal(toolchain.ReadFile(t, copied+".bin"), want) {
			t.Errorf("%s changed the flash file", tool)
		}
	}
	if outcome := toolchain.Try(t, b.Tool("readelf"), "--all", "--debug-dump=info,line,frames", image); strings.Contains(outcome.Stderr, "Error") {
		t.Errorf("readelf: %s", outcome.Stderr)
	}
}

func TestImageFromOtherBuilds(t *testing.T) {
	want, b := string(toolchain.ReadFile(t, firmware+"expected.txt")), imageM4
	for name, flags := range map[string]string{
		"no DWARF": "-g0 -fno-function-sections", "DWARF 3": "-gdwarf-3 -O2 -gz", "LTO": "-flto", "movw": "-mpure-code -funwind-tables",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags := strings.Fields(flags)
			b.checkShrinks(t, b.linkImage(t, "ld", "", slices.Concat(b.compileAll(t, b.sources, flags...), imageFlags, flags)...), want)
		})
	}
	t.Run("Clang", func(t *testing.T) {
		t.Parallel()
		var objects []string
		for source := range strings.FieldsSeq(b.sources) {
			clang := toolchain.Target{Triple: b.Triple, Flags: []string{"-mcpu=cortex-m4", "-mfloat-abi=soft"}}
			objects = append(objects, clang.CompileClang(t, firmware+source, imageFlags...))
		}
		b.checkShrinks(t, b.linkImage(t, "lld", "", objects...), want)
	})
}

func TestImageThrows(t *testing.T) {
	for _, b := range []board{imageM0, imageM4} {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			objects := b.compileAll(t, "crt.c cortexm.c "+throwSources, "-funwind-tables")
			for _, linker := range linkerNames {
				t.Run(linker, func(t *testing.T) {
					b.checkShrinks(t, b.linkImage(t, linker, "", append(objects, "-Wl,--target2=rel")...), thrown)
				})
			}
		})
	}
}

func TestImageDebugs(t *testing.T) {
	for _, b := range []board{imageM4, mipsBoard("mipsel")} {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			objects := b.compileAll(t, debuggee+" "+strings.Replace(b.sources, "demo.c", "", 1), "-O0")
			for _, linker := range linkerNames {
				image := shrink(t, b.linkImage(t, linker, "", objects...), zrelink.O2)
				b.ask(t, image, flashFile(t, image), questions(t, b))
				b.checkInlining(t, image)
			}
		})
	}
}

func (b board) compileParts(t *testing.T, success string, flags [2]string) (objects []string) {
	for i, part := range []string{"-DPART=0", "-DPART=1"} {
		objects = append(objects, b.compileAll(t, imageSources+"parts.c", append(strings.Fields(flags[i]), "-O2", part, "-DSUCCESS="+success)...)...)
	}
	return objects
}

// scriptWithTables adds the linker's tables to the board's script. They go in flash, as
// start-up code needs the offset table before it has copied anything.
func (b board) scriptWithTables(t *testing.T) string {
	const tables = `.eh_frame_hdr : { frame_index = .; *(.eh_frame_hdr) } > FLASH
		.eh_frame : { KEEP(*(.eh_frame)) } > FLASH
		.gcc_except_table : { *(.gcc_except_table*) } > FLASH
		/DISCARD/ : { *(.rel.dyn) }
		.data.rel.ro : { *(.data.rel.ro*) } > FLASH
		.got : { _gp = ALIGN(16) + 0x7ff0; *(.got.plt .got) } > FLASH
	`
	edit := strings.NewReplacer("*(.got)", "", "_gp = ALIGN(16) + 0x7ff0;", "", "    .init_array", tables+".init_array")
	return toolchain.WriteFile(t, "script.ld", edit.Replace(string(toolchain.ReadFile(t, firmware+b.script))))
}

func TestImageThrowsWithFrameTables(t *testing.T) {
	b := mipsBoard("mipsel")
	b.Flags = strings.Fields("-march=mips32r2 -ffreestanding -fno-pic -G0 -fasynchronous-unwind-tables")
	inputs := append(b.compileAll(t, "crt.c mips.c "+imageSources+"pic_start.S "+throwSources), b.Library(t, "libgcc_eh.a"), "--eh-frame-hdr", "-znorelro", "--no-gc-sections")
	for _, linker := range linkerNames {
		t.Run(linker, func(t *testing.T) {
			t.Parallel()
			b.checkTools(t, b.checkShrinks(t, b.linkImage(t, linker, b.scriptWithTables(t), inputs...), thrown))
		})
	}
}

func TestImageOffsetTables(t *testing.T) {
	const pic, calls = "-mabicalls -fPIC -G0", "-mabicalls -mno-shared -G0"
	mips := mipsBoard("mipsel")
	for _, c := range []struct {
		name string
		board
		start string
		flags [2]string
	}{
		{"ARM", imageM4, "cortexm.c", [2]string{"-fPIC", ""}},
		{"MIPS", mips, imageSources + "pic_start.S mips.c", [2]string{pic, pic}},
		{"MIPS, partly PIC", mips, imageSources + "pic_start.S mips.c", [2]string{calls, pic}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			objects := append(c.compileAll(t, c.start+" crt.c", append(strings.Fields(c.flags[0]), "-O0")...), c.compileParts(t, "42", c.flags)...)
			if c.IsMIPS() {
				objects = append(objects, "--no-gc-sections") // with which GNU ld 2.40 fails an assertion here
			}
			for _, linker := range linkerNames {
				t.Run(linker, func(t *testing.T) {
					c.checkShrinks(t, c.linkImage(t, linker, c.scriptWithTables(t), objects...), "")
				})
			}
		})
	}
}

// ARMv4T changes instruction set through veneers, ARMv5 with blx but for tail calls, and
// lld builds ARMv7's veneers from movw and movt.
func TestImageInterworks(t *testing.T) {
	const script = "ENTRY(_start) SECTIONS { . = 0x10000; .text : { *(.text .text.*) *(.rodata*) } .ARM.exidx : { *(.ARM.exidx*) }\n" +
		". = 0x80000; .data : { *(.data*) } .bss : { *(.bss*) } }"
	const start = ".global _start\n.type _start, %function\n_start: bl main\n mov r7, #1\n svc 0\n"
	for _, arch := range []string{"armv4t", "armv5te", "armv7-a"} {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			b := board{Target: toolchain.Target{Triple: "arm-none-eabi", Flags: []string{"-nostartfiles", "-march=" + arch}}}
			objects := append(b.compileParts(t, "0", [2]string{"-mthumb", "-marm"}), b.compileAll(t, toolchain.WriteFile(t, "start.s", start))...)
			for _, linker := range linkerNames {
				image := b.linkImage(t, linker, toolchain.WriteFile(t, "script.ld", script), objects...)
				for _, level := range []zrelink.Level{zrelink.Oz, zrelink.Om1} {
					next := shrink(t, image, level)
					if bytes.Equal(code(t, toolchain.ReadFile(t, next)), code(t, toolchain.ReadFile(t, image))) {
						t.Errorf("%s, -%s: no code changed", linker, level)
					}
					toolchain.Output(t, "chmod", "+x", next)
					toolchain.Output(t, "qemu-arm", next)
				}
			}
		})
	}
}

// These have the linker's default script, and newlib's start-up code.
func TestImageTraps(t *testing.T) {
	for i, target := range []toolchain.Target{toolchain.M4, toolchain.M0} {
		for j, p := range trapsFor(t, target) {
			hosted := slices.Contains(p.ldflags, "-lstdc++") || slices.Contains(p.ldflags, "-pthread") ||
				bytes.Contains(toolchain.ReadFile(t, p.sources[0]), []byte("#include <sys/"))
			if hosted || (i+j)%2 != 0 || testing.Short() && j%3 != 0 {
				continue
			}
			t.Run(target.Name+"/"+p.name, func(t *testing.T) {
				t.Parallel()
				image := target.Link(t, slices.Concat(p.compile(t, target, "-"+inputLevels[j%3]), p.ldflags, []string{emitRelocs})...)
				small, _ := shrinkWithWarnings(t, image)
				target.Run(t, small)
			})
		}
	}
}

// lld gives an image the attributes of its first input, which say nothing of the others.
func TestImageWithAssemblyFirst(t *testing.T) {
	t.Parallel()
	b := imageM4
	first := compileText(t, b.Target, "first.s", ".syntax unified; .thumb; .text; nop")
	image := filepath.Join(t.TempDir(), "first.elf")
	objects := append(b.compileAll(t, "crt.c cortexm.c", "-O0"), compileText(t, b.Target, "main.c", "int main(void) { int a = 6, b = 7; return a * b; }", "-g"))
	toolchain.Output(t, append([]string{"ld.lld-19", "--emit-relocs", "-T", firmware + b.script, "-o", image, first}, objects...)...)
	output, report := optimize(t, image, zrelink.Options{})
	if f := functionsByName(report)["main"]; f.Tier != "full" {
		t.Errorf("main is %s: %s", f.Tier, f.Reason)
	}
	b.bootImage(t, toolchain.WriteFile(t, "small.elf", output), "")
}
