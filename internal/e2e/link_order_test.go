package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// Once main has absorbed current_rate, it refers to the member that was selected last. The
// constructors still have to run in the order that the program relies on.
func TestLinkKeepsTheOrderOfMembers(t *testing.T) {
	target := toolchain.Thumb2
	compile := func(name, source string) string {
		return compileText(t, target, name, source, "-Os", "-fno-pie", "-ffunction-sections")
	}
	main := compile("main.c", "int current_rate(void); int main(void) { return current_rate() != 3; }")
	library := filepath.Join(t.TempDir(), "libboard.a")
	toolchain.Output(t, target.Tool("ar"), "rcs", library,
		compile("board.c", "extern int ticks; int rate; __attribute__((constructor)) static void derive(void) { rate = ticks / 16; }"),
		compile("clock.c", `extern int rate; int ticks; int current_rate(void) { return rate; }
			__attribute__((constructor)) static void start(void) { ticks = 48; }`))
	for _, linker := range linkerNames {
		image := filepath.Join(t.TempDir(), "ordered")
		command := target.GCCCommand(append(useLinker(t, linker), main, library, "-no-pie", "-Wl,--gc-sections", "-o", image)...)
		toolchain.Output(t, command...)
		runDynamic(t, target, image)
		linkWhole(t, smallest, command...)
		runDynamic(t, target, image)
	}
}

// Without the argument that the callee ignores, the two differ only in what they catch.
func TestLinkKeepsHandlersFromBeingFolded(t *testing.T) {
	const types = "struct Late {}; struct Bad {}; void transfer(int device, int trace);"
	target := toolchain.Thumb2
	compile := func(name, source string) string {
		return target.CompileClang(t, toolchain.WriteFile(t, name, types+source), "-Os", "-g", "-fno-pie", "-ffunction-sections")
	}
	objects := []string{
		compile("main.cc", `
			__attribute__((noinline)) bool read(int d) { try { transfer(d, 2); } catch (Late &) { return false; } return true; }
			__attribute__((noinline)) bool check(int d) { try { transfer(d, 3); } catch (Bad &) { return false; } return true; }
			int main(int n, char **) { return read(n) + check(n + 1) + read(n + 5) + check(n + 6) != 2; }`),
		compile("transfer.cc", "void transfer(int device, int) { if (device == 1) throw Late(); if (device == 2) throw Bad(); }"),
	}
	image := filepath.Join(t.TempDir(), "folded")
	inputs := slices.Concat(objects, useLinker(t, "lld"), []string{"-lstdc++", "-Wl,--gc-sections,--icf=safe"})
	linkWhole(t, zrelink.Options{Level: zrelink.O2}, target.LinkCommand(image, inputs...)...)
	target.Run(t, image)
}
