package e2e

import (
	"path/filepath"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

// linkAlone links objects with no C library and runs main, which must return 0. The first
// object takes the start of each output section, which is kept for its place alone.
func linkAlone(t *testing.T, target toolchain.Target, main string, inputs ...string) (image string) {
	t.Helper()
	first := compileText(t, target, "first.c", `int main(void); const int constant = 1; int variable = 1;
		const void *volatile seen[] = {&constant, &variable};
		void __aeabi_unwind_cpp_pr0(void) {}
		void _start(void) {
			int status = main() || !seen[0];
		#ifdef __arm__
			__asm__ volatile("mov r0, %0; mov r7, #1; svc 0" :: "r"(status));
		#else
			__asm__ volatile("move $4, %0; li $2, 4001; syscall" :: "r"(status));
		#endif
		}`, "-Os")
	image = filepath.Join(t.TempDir(), "alone")
	command := []string{"-nostdlib", "-static", "-Wl,--gc-sections,-e,_start", "-o", image, first, compileText(t, target, "main.c", main, "-Os")}
	linkWhole(t, smallest, target.GCCCommand(append(command, inputs...)...)...)
	target.Run(t, image)
	return image
}

func TestLinkKeepsDataThatNoRelocationNames(t *testing.T) {
	for _, c := range []struct {
		name       string
		target     toolchain.Target
		data, main string
	}{
		{"flexible array", toolchain.MIPSEL,
			`const struct { int n, a[]; } list = {3, {1, 2, 4}};`,
			`extern const struct { int n, a[]; } list; int main(void) { return list.a[0] + list.a[2] != 5; }`},
		{"table in a named section", toolchain.A32,
			`#define ENTRY __attribute__((section(".rodata.commands"), used)) const int
			ENTRY head = 1; ENTRY middle = 2; ENTRY tail = 4;`,
			`extern const int head, tail; const int *volatile from = &head, *volatile to = &tail;
			int main(void) { return to - from != 2 || from[1] != 2; }`},
		{"end of an array in padding", toolchain.A32,
			`char array[6] = {1, 2, 3, 4, 5, 6}; int next[4] = {9}; __asm__(".global end; .set end, array + 6");`,
			`extern char end[]; char *volatile p = end; int main(void) { return p[-1] + p[-6] != 7; }`},
		{"distance in inline assembly", toolchain.A32,
			`__asm__(".data; .balign 4; .global offset; .type offset, %object; offset: .word entry - .; .size offset, 4;"
				".type entry, %object; entry: .word 77; .size entry, 4");`,
			`extern int offset; int *volatile p = &offset; int main(void) { return p[*p / 4] != 77; }`},
		{"code in a section of data", toolchain.A32,
			`__attribute__((section(".data"), noinline)) static int helper(int x) { return x * 3; }
			__attribute__((section(".data"))) int in_ram(int x) { return helper(x) + 1; }`,
			`int in_ram(int); int (*volatile p)(int) = in_ram; int main(void) { return p(3) != 10; }`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			script := toolchain.WriteFile(t, "ram.ld", `PHDRS { all PT_LOAD FLAGS(7); }
				SECTIONS { .text 0x100000 : { *(.text*) } :all .rodata : { *(.rodata*) } .data : { *(.data*) }
					_gp = ALIGN(16) + 0x7ff0; .got : { *(.got) } }`)
			linkAlone(t, c.target, c.main, "-T", script, "-Wl,--build-id=none",
				compileText(t, c.target, "data.c", c.data, "-Os", "-g0", "-fno-toplevel-reorder", "-fno-data-sections"))
		})
	}
}

func TestLinkKeepsStubsThatAreEnteredByTheirPlace(t *testing.T) {
	for target, body := range map[*toolchain.Target]string{
		&toolchain.A32: `mov r0, #\n; nop; nop; bx lr`, &toolchain.MIPSEL: `li $2, \n; jr $31; .balign 16`,
	} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			stubs := compileText(t, *target, "stubs.s", `.text; .global stub0
				.irp n, 0, 1, 2
				.type stub\n, %function; stub\n: `+body+`; .size stub\n, . - stub\n
				.endr`)
			linkAlone(t, *target, `int stub0(void); volatile int row = 2;
				int main(void) { return ((int (*)(void))((char *)stub0 + 16 * row))() != 2; }`, stubs)
		})
	}
}

func TestLinkKeepsVectorsAtTheirOffsets(t *testing.T) {
	t.Parallel()
	target := toolchain.MIPSEL
	vectors := compileText(t, target, "vectors.s", `.section .vectors, "ax"; .global vector0
		.irp n, 0, 1, 2
		.org 32 * \n; .type vector\n, %function; vector\n: li $2, \n; jr $31; .size vector\n, . - vector\n
		.endr`)
	linkAlone(t, target, `volatile unsigned base = 0x500000;
		int main(void) { return ((int (*)(void))(base + 32))() != 1; }`, vectors, "-Wl,-u,vector0,--section-start=.vectors=0x500000")
}

func TestLinkRemovesADefinitionThatOverridesAnother(t *testing.T) {
	t.Parallel()
	target := toolchain.A32
	defaults := compileText(t, target, "defaults.c", `__attribute__((weak)) int limit = 1; int tentative, level = 2;
		int fallback(void) { return level; } int on_event(void) __attribute__((weak, alias("fallback")));`,
		"-Os", "-fcommon", "-fno-pic")
	overrides := compileText(t, target, "overrides.c", `int limit = 5, tentative = 6, wanted = 7;
		int on_event(void) { return 3; } int other(void) { return 4; }`, "-Os")
	image := linkAlone(t, target, `int fallback(void), other(void), (*volatile hook)(void) = fallback; extern int wanted;
		int main(void) { return hook() + other() + wanted != 13; }`, defaults, overrides)
	checkNames(t, image, "fallback wanted", "on_event limit tentative")
}
