package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// Each program returns 0 only if it is linked as lld would link its bitcode.
func TestLinkBitcodeAsLLDDoes(t *testing.T) {
	target := toolchain.Thumb2
	const start = `int main(void);
		void _start(void) { register int status __asm__("r0") = main(); __asm__ volatile("mov r7, #1; svc 0" :: "r"(status)); }`
	const placed = `
		int fast(void); int (*volatile where)(void) = fast;
		int main(void) { return (unsigned)where >> 16 != 8; }`
	const constructs = `
		extern volatile int seen; extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
		__attribute__((constructor)) static void own(void) { seen = seen * 10 + 3; }
		int main(void) {
			for (void (**next)(void) = __init_array_start; next < __init_array_end; next++) (*next)();
			return seen != 123;
		}`
	inRAM := func(file string) []string {
		return []string{"-T", toolchain.WriteFile(t, "link.ld",
			"SECTIONS { .ram 0x80000 : { "+file+"(.text*) } .text 0x90000 : { *(.text*) } .data 0xa0000 : { *(.data*) } }")}
	}
	compile := func(t *testing.T, name, source string, flags ...string) string {
		return target.CompileClang(t, toolchain.WriteFile(t, name+".c", source), append(flags, "-Os", "-fno-pic")...)
	}
	// The first member is selected by the second, and so follows it.
	library := filepath.Join(t.TempDir(), "libseen.a")
	toolchain.Output(t, "llvm-ar-19", "rc", library,
		compile(t, "first", `extern volatile int seen; int step = 1; __attribute__((constructor)) static void two(void) { seen = seen * 10 + 2; }`),
		compile(t, "second", `volatile int seen; extern int step; __attribute__((constructor)) static void one(void) { seen = seen * 10 + step; }`))

	for name, c := range map[string]struct {
		mode, program string
		last          []string
	}{
		"thin object by name": {"-flto=thin", placed, inRAM("*fast*.o")},
		"full object by name": {"-flto", placed, inRAM("*program.lto.o")},
		"constructors":        {"-flto", constructs, []string{library}},
		"raw data last":       {"-flto", "int main(void) { return 0; }", []string{"-b", "binary", toolchain.WriteFile(t, "data.bin", "data")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image := filepath.Join(t.TempDir(), "program")
			command := slices.Concat([]string{
				"ld.lld-19", "--gc-sections", "-o", image, "--dependency-file=" + image + ".d", compile(t, "start", start),
				compile(t, "main", c.program, c.mode), compile(t, "fast", "int fast(void) { return 1; }", c.mode),
			}, c.last)
			toolchain.Output(t, command...)
			toolchain.Output(t, target.RunCommand(image)...)
			linkWhole(t, smallest, command...)
			toolchain.Output(t, target.RunCommand(image)...)
			if rule := string(toolchain.ReadFile(t, image+".d")); strings.Contains(rule, ".lto.") {
				t.Errorf("the link depends on a file that does not exist:\n%s", rule)
			}
		})
	}
}
