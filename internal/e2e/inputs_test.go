package e2e

import (
	"bytes"
	"debug/elf"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func compileText(t *testing.T, target toolchain.Target, name, text string, flags ...string) string {
	t.Helper()
	return target.Compile(t, toolchain.WriteFile(t, name, text+"\n"), flags...)
}

func TestArchiveLinks(t *testing.T) {
	const main = `int puts(const char *), a(int), b(int), c(int), d(int);
		int main(void) { puts("linked"); return a(1) + b(2) + c(3) + d(4) - 2 - 4 - 9 - 3; }`
	for _, target := range toolchain.Targets {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			archive := filepath.Join(t.TempDir(), "libtest.a")
			toolchain.Output(t, target.Tool("gcc-ar"), "qcs", archive,
				compileText(t, target, "twin.c", "int a(int x) { return x + 1; }"),
				toolchain.WriteFile(t, "notes.txt", "odd"),
				compileText(t, target, "twin.c", "int b(int x) { return x * 2; }"),
				compileText(t, target, "a name that is très long.c", "int c(int x) { return x * x; }"),
				compileText(t, target, "lto.c", "int d(int x) { return x - 1; }", "-flto"))
			serial, report := optimize(t, archive, zrelink.Options{Jobs: 1})
			if parallel, _ := optimize(t, archive, zrelink.Options{Jobs: 4}); !bytes.Equal(serial, parallel) {
				t.Error("the archive differs between -j1 and -j4")
			}
			for i, o := range report.Objects {
				if want := i == 1 || i == 4; (o.PassedThrough != "") != want {
					t.Errorf("%s: passed through because %q", o.Name, o.PassedThrough)
				}
			}
			rewritten := toolchain.WriteFile(t, "libtest.a", serial)
			if got, want := toolchain.Output(t, target.Tool("ar"), "t", rewritten), toolchain.Output(t, target.Tool("ar"), "t", archive); got != want {
				t.Errorf("members:\n%swant:\n%s", got, want)
			}
			if got := target.Run(t, target.Link(t, compileText(t, target, "main.c", main), rewritten)); got != "linked\n" {
				t.Errorf("printed %q", got)
			}
		})
	}
}

func TestMoreSectionsThanTheHeaderCanCount(t *testing.T) {
	t.Parallel()
	const count = 66000
	var source strings.Builder
	for i := range count {
		fmt.Fprintf(&source, ".section .data.%d,\"aw\"\n.align 2\nv%[1]d: .word %[1]d\n", i)
	}
	fmt.Fprintf(&source, `.section .text.main,"ax"
		.globl main
		.type main, %%function
		main: ldr r0, =v%d; ldr r0, [r0]; ldr r1, =%[1]d; subs r0, r0, r1; movne r0, #1; bx lr
		.pool
		.size main, . - main`, count-1)
	target := toolchain.A32
	rewritten := rewrite(t, zrelink.Options{}, target.CompileClang(t, toolchain.WriteFile(t, "many.s", source.String()+"\n")))
	if got := len(readELF(t, toolchain.ReadFile(t, rewritten[0])).Sections); got < count {
		t.Errorf("only %d sections", got)
	}
	target.Run(t, target.LinkLLD(t, rewritten...))
}

func TestCompressedDebugSections(t *testing.T) {
	target := toolchain.M4
	plain := target.Compile(t, testdata+"/sample/sample.c", "-g")
	want, _ := optimize(t, plain, zrelink.Options{})
	for _, scheme := range []string{"zlib", "zlib-gnu", "zstd"} {
		compressed := filepath.Join(t.TempDir(), "sample.o")
		toolchain.Output(t, target.Tool("objcopy"), "--compress-debug-sections="+scheme, plain, compressed)
		got, _ := optimize(t, compressed, zrelink.Options{})
		if !bytes.Equal(code(t, got), code(t, want)) {
			t.Errorf("%s: compression changed the code", scheme)
		}
		section := readELF(t, got).Section(".debug_info")
		if section == nil || section.Flags&elf.SHF_COMPRESSED == 0 {
			t.Fatalf("%s: no compressed .debug_info", scheme)
		}
		dump := func(data []byte) string {
			return toolchain.Output(t, target.Tool("readelf"), "--debug-dump=info,line", toolchain.WriteFile(t, "a.o", data))
		}
		if dump(got) != dump(want) {
			t.Errorf("%s: compression changed the debug information", scheme)
		}
	}
}

func TestStripDebug(t *testing.T) {
	target := toolchain.MIPS
	object := compileText(t, target, "main.c", "int main(void) { return 0; }", "-g3")
	stripped := rewrite(t, zrelink.Options{StripDebug: true}, object)
	for _, s := range readELF(t, toolchain.ReadFile(t, stripped[0])).Sections {
		if strings.Contains(s.Name, ".debug") || s.Type == elf.SHT_GROUP {
			t.Errorf("section %s is left", s.Name)
		}
	}
	target.Run(t, target.Link(t, stripped...))
}

func TestLTOObjectsPassThrough(t *testing.T) {
	source := toolchain.WriteFile(t, "f.c", "int f(void) { return 1; }")
	for want, path := range map[string]string{
		"GCC slim LTO": toolchain.M4.Compile(t, source, "-flto"),
		"LLVM bitcode": toolchain.M4.CompileClang(t, source, "-flto"),
	} {
		output, report := optimize(t, path, zrelink.Options{})
		if note := report.Objects[0].PassedThrough; !bytes.Equal(output, toolchain.ReadFile(t, path)) || !strings.Contains(note, want) {
			t.Errorf("%s: changed, or noted as %q", want, note)
		}
	}
}

// A function that ends in a trap seems to fall into the next, whose address is no stray one for that.
func TestAddressOfAFunctionAfterATrap(t *testing.T) {
	t.Parallel()
	const source = `void stop(int x) { __asm__ volatile("teq $0, %0" : : "r"(x)); __builtin_unreachable(); }
		static int next(int x) { return x + 1; }
		int (*choose(int x))(int) { int y = x * 2; return y ? next : 0; }`
	_, report := optimize(t, compileText(t, toolchain.MIPS, "trap.c", source, "-O0"), zrelink.Options{})
	if f := functionsByName(report)["choose"]; f.Tier != "full" {
		t.Errorf("choose is %s: %s", f.Tier, f.Detail)
	}
}

// rustc leaves out the attributes by which ARM objects show that a compiler made them.
func TestRustIsNoAssembly(t *testing.T) {
	const function = ".thumb; .globl f; .type f, %function; f: movs r1, r0; movs r0, r1; bx lr; .size f, .-f\n"
	for ident, reason := range map[string]string{"rustc version 1.85.0": "", "another": "assembly"} {
		object := compileText(t, toolchain.M4, "core.s", function+`.ident "`+ident+`"`)
		if _, report := optimize(t, object, zrelink.Options{}); functionsByName(report)["f"].Reason != reason {
			t.Errorf("%s: %+v", ident, functionsByName(report)["f"])
		}
	}
}
