package toolchain

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Target is a CPU and ABI that tests can build for and run.
type Target struct {
	Name     string
	Triple   string
	Flags    []string
	emulator []string
}

const (
	bareMetalTriple = "arm-none-eabi"
	ownSections     = " -ffunction-sections -fdata-sections"
)

// The targets. M4 and M0 are bare metal with newlib, and the rest run Linux.
var (
	M4 = newTarget("m4", bareMetalTriple, "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard"+ownSections,
		"qemu-system-arm -M mps2-an386")
	M0 = newTarget("m0", bareMetalTriple, "-mcpu=cortex-m0 -mthumb"+ownSections,
		"qemu-system-arm -M microbit -global nrf51-soc.flash-size=4194304 -global nrf51-soc.sram-size=16777216")
	A32    = newTarget("a32", "arm-linux-gnueabihf", "-marm", "qemu-arm")
	Thumb2 = newTarget("thumb2", "arm-linux-gnueabihf", "-mthumb", "qemu-arm")
	Thumb1 = newTarget("thumb1", "arm-linux-gnueabi", "-mthumb", "qemu-arm")
	MIPSEL = newTarget("mipsel", "mipsel-linux-gnu", "-fno-pic"+ownSections, "qemu-mipsel")
	MIPS   = newTarget("mips", "mips-linux-gnu", "", "qemu-mips")

	Targets = []Target{M4, M0, A32, Thumb2, Thumb1, MIPSEL, MIPS}
)

func newTarget(name, triple, flags, emulator string) Target {
	return Target{name, triple, strings.Fields(flags), strings.Fields(emulator)}
}

// BareMetal reports whether programs run without an operating system.
func (tg Target) BareMetal() bool { return tg.Triple == bareMetalTriple }

// IsMIPS reports whether the CPU is a MIPS of either byte order.
func (tg Target) IsMIPS() bool { return strings.HasPrefix(tg.Triple, "mips") }

// Tool names the target's version of a GNU program, such as "objdump".
func (tg Target) Tool(name string) string { return tg.Triple + "-" + name }

// Compile builds a C, C++ or assembly file with GCC, and returns the object's path.
func (tg Target) Compile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return tg.compile(t, []string{tg.Tool("gcc")}, source, flags)
}

// CompileClang is Compile with Clang.
func (tg Target) CompileClang(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return tg.compile(t, tg.clang(), source, flags)
}

func (tg Target) compile(t testing.TB, compiler []string, source string, flags []string) string {
	t.Helper()
	object := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))+".o")
	Output(t, slices.Concat(compiler, tg.Flags, flags, []string{"-c", source, "-o", object})...)
	return object
}

// Library returns the path of one of the toolchain's libraries, such as "libc.a".
func (tg Target) Library(t testing.TB, name string) string {
	t.Helper()
	return strings.TrimSpace(Output(t, tg.LibraryCommand(name)...))
}

// Link makes a static program with GNU ld, and returns its path. Inputs are
// objects, archives and flags; C++ needs "-lstdc++" among them.
func (tg Target) Link(t testing.TB, inputs ...string) string {
	t.Helper()
	if tg.BareMetal() {
		inputs = append([]string{tg.Compile(t, WriteFile(t, "reset.c", CortexMReset), "-Os")}, inputs...)
	}
	image := filepath.Join(t.TempDir(), "program.elf")
	Output(t, tg.LinkCommand(image, inputs...)...)
	return image
}

// LinkLLD is Link with lld, for targets that run Linux.
func (tg Target) LinkLLD(t testing.TB, inputs ...string) string {
	t.Helper()
	Require(t, "ld.lld-19")
	lld, err := exec.LookPath("ld.lld-19")
	if err != nil {
		t.Fatal(err)
	}
	// A cross GCC looks for ld.lld only under that name and in its own folders.
	folder := t.TempDir()
	if err := os.Symlink(lld, filepath.Join(folder, "ld.lld")); err != nil {
		t.Fatal(err)
	}
	return tg.Link(t, append([]string{"-B" + folder, "-fuse-ld=lld"}, inputs...)...)
}

// Run runs a program under QEMU, requires exit status 0, and returns its
// standard output.
func (tg Target) Run(t testing.TB, image string) string {
	t.Helper()
	return Output(t, tg.RunCommand(image)...)
}
