package e2e

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

var linkerNames = []string{"ld", "lld"}

// useLinker returns the flags that make a cross GCC use the linker.
func useLinker(t *testing.T, name string) []string {
	t.Helper()
	if name == "ld" {
		return nil
	}
	toolchain.Require(t, "ld.lld-19")
	lld, _ := exec.LookPath("ld.lld-19")
	folder := t.TempDir()
	if err := os.Symlink(lld, filepath.Join(folder, "ld.lld")); err != nil {
		t.Fatal(err)
	}
	return []string{"-B" + folder, "-fuse-ld=lld"}
}

// linkWhole is strict, so that a link which is merely passed on fails the test.
func linkWhole(t *testing.T, options zrelink.Options, command ...string) *zrelink.Report {
	t.Helper()
	toolchain.Require(t, command[0])
	options.Strict = true
	var messages strings.Builder
	report, err := zrelink.Link(t.Context(), zrelink.LinkCommand{Args: command, Stderr: &messages}, options)
	if report != nil {
		for _, o := range report.Objects {
			if len(o.Warnings) > 0 {
				t.Logf("%s: %q", o.Name, o.Warnings)
			}
		}
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, &messages)
	}
	return report
}

var smallest = zrelink.Options{Level: zrelink.Oz}

// runDynamic runs a program with the toolchain's shared libraries.
func runDynamic(t *testing.T, target toolchain.Target, image string) string {
	t.Helper()
	return toolchain.Output(t, target.RunCommand(image, "-L", "/usr/"+target.Triple, "-E", "LD_LIBRARY_PATH=/usr/"+target.Triple+"/lib")...)
}

func (p trap) compile(t *testing.T, target toolchain.Target, flags ...string) (objects []string) {
	for _, source := range p.sources {
		objects = append(objects, target.Compile(t, source, slices.Concat(flags, []string{"-g", "-w"}, p.cflags)...))
	}
	return objects
}

// steersLinker reports whether the trap needs a layout that its flags get from GNU ld.
func (p trap) steersLinker() bool {
	return slices.ContainsFunc(p.ldflags, func(flag string) bool { return strings.HasPrefix(flag, "-Wl,") })
}

// A dynamic link leaves the C library out, so each trap can have one of its own.
func TestLinkTraps(t *testing.T) {
	for i, target := range []toolchain.Target{toolchain.A32, toolchain.Thumb1, toolchain.MIPSEL} {
		for j, p := range trapsFor(t, target) {
			if testing.Short() && (i+j)%5 != 0 {
				continue
			}
			linker, level := linkerNames[(i+j)%2], inputLevels[j%3]
			if p.steersLinker() {
				linker = "ld"
			}
			t.Run(strings.Join([]string{target.Name, linker, level, p.name}, "/"), func(t *testing.T) {
				t.Parallel()
				image := filepath.Join(t.TempDir(), "trap")
				flags := append(useLinker(t, linker), "-no-pie", "-Wl,--gc-sections", "-lm", "-o", image)
				linkWhole(t, smallest, target.GCCCommand(slices.Concat(p.compile(t, target, "-"+level), p.ldflags, flags)...)...)
				runDynamic(t, target, image)
			})
		}
	}
}

// A static link takes the C and C++ libraries along, so all the traps share one. Among
// them is a C++ program that throws.
func TestLinkTrapsStatically(t *testing.T) {
	for i, target := range []toolchain.Target{toolchain.MIPS, toolchain.Thumb2} {
		t.Run(target.Name+"/"+linkerNames[i], func(t *testing.T) {
			t.Parallel()
			inputs, names := []string{"-pthread"}, []string{}
			var declarations, calls strings.Builder
			for _, p := range trapsFor(t, target) {
				if p.steersLinker() {
					continue
				}
				objects := p.compile(t, target, "-Os")
				prefixSymbols(t, target, p.name+"_", objects)
				inputs, names = append(inputs, objects...), append(names, p.name)
				fmt.Fprintf(&declarations, "int %s_main(int, char **);\n", p.name)
				fmt.Fprintf(&calls, "if (!__builtin_strcmp(v[1], %[1]q)) return %[1]s_main(1, v);\n", p.name)
			}
			chooser := toolchain.WriteFile(t, "main.c", fmt.Sprintf("%sint main(int c, char **v) {\n%sreturn 1; }\n", &declarations, &calls))
			image := filepath.Join(t.TempDir(), "traps")
			report := linkWhole(t, smallest, target.LinkCommand(image, slices.Concat(inputs, useLinker(t, linkerNames[i]), []string{chooser, "-lstdc++"})...)...)
			for _, member := range []string{"libc.a(malloc.o)", "libstdc++.a(eh_personality.o)"} {
				if !slices.ContainsFunc(report.Objects, func(o zrelink.ObjectReport) bool {
					return strings.HasSuffix(o.Name, member) && o.CodeAfter < o.CodeBefore
				}) {
					t.Errorf("%s did not shrink", member)
				}
			}
			for _, name := range names {
				toolchain.Output(t, append(target.RunCommand(image), name)...)
			}
		})
	}
}

// prefixSymbols keeps the names that some objects define apart from those of others.
func prefixSymbols(t *testing.T, target toolchain.Target, prefix string, objects []string) {
	var flags []string
	for _, path := range objects {
		f, err := object.Parse(toolchain.ReadFile(t, path))
		if err != nil {
			t.Fatal(err)
		}
		for _, sym := range f.Symbols {
			if sym.Bind != elf.STB_LOCAL && sym.Section != nil && sym.Section.Group == nil && !strings.HasPrefix(sym.Name, "__") {
				flags = append(flags, "--redefine-sym="+sym.Name+"="+prefix+sym.Name)
			}
		}
	}
	slices.Sort(flags)
	for _, path := range objects {
		toolchain.Output(t, slices.Concat([]string{target.Tool("objcopy"), path}, slices.Compact(slices.Clone(flags)))...)
	}
}

func TestLinkThrowsAcrossModules(t *testing.T) {
	for i, target := range []toolchain.Target{toolchain.MIPS, toolchain.Thumb2} {
		t.Run(target.Name+"/"+linkerNames[i], func(t *testing.T) {
			t.Parallel()
			image := filepath.Join(t.TempDir(), "throw")
			linkWhole(t, smallest, slices.Concat([]string{target.Tool("g++"), "-O1", "testdata/throw_through.cc", "-Wl,--gc-sections", "-o", image},
				target.Flags, useLinker(t, linkerNames[i]))...)
			if got, want := runDynamic(t, target, image), "unwound\nout of range\nrefused 7, bad 1\n"; got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
		})
	}
}

// The library's own call of a function that the program replaces must reach the
// program's, and what only the program calls must survive in the library.
func TestLinkSharedLibrary(t *testing.T) {
	const library = `
		int hook(int x) { return 1; }
		int called_back(int, int);
		int entry(int unused, int x) { return hook(x) + called_back(x, 2); }`
	const program = `
		int entry(int, int);
		int hook(int x) { return 10 * x; }
		int called_back(int x, int y) { return x * y; }
		int main(void) { return entry(0, 3) != 36; }`
	for i, target := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		for _, linker := range linkerNames[:2-i] {
			t.Run(target.Name+"/"+linker, func(t *testing.T) {
				t.Parallel()
				shared, image := filepath.Join(t.TempDir(), "libentry.so"), filepath.Join(t.TempDir(), "program")
				gcc := target.GCCCommand(append(useLinker(t, linker), "-fPIC", "-Wl,--gc-sections")...)
				linkWhole(t, smallest, slices.Concat(gcc, []string{"-shared", toolchain.WriteFile(t, "library.c", library), "-o", shared})...)
				linkWhole(t, smallest, slices.Concat(gcc, []string{toolchain.WriteFile(t, "program.c", program), shared, "-o", image})...)
				runDynamic(t, target, image)
			})
		}
	}
}

// bootImage starts the image's raw flash file, and returns the file's size.
func (b board) bootImage(t *testing.T, image, want string) int {
	t.Helper()
	const success = 42
	flash := flashFile(t, image)
	quiet := strings.Fields("-display none -monitor none -serial null -nic none -semihosting")
	outcome := toolchain.Try(t, slices.Concat(strings.Fields(b.emulator), []string{flash}, quiet)...)
	if printed := emulatorRemark.ReplaceAllString(outcome.Stdout+outcome.Stderr, ""); outcome.Status != success || printed != want {
		t.Errorf("exit status %d, output:\n%s", outcome.Status, printed)
	}
	return len(toolchain.ReadFile(t, flash))
}

func flashFile(t *testing.T, image string) string {
	t.Helper()
	toolchain.Output(t, "llvm-objcopy-19", "-O", "binary", image, image+".bin")
	return image + ".bin"
}

var flashLength = regexp.MustCompile(`(FLASH .*LENGTH = )\w+`)

// Each firmware first gets a flash that is a word too small for it.
func TestLinkFirmwareThatOverflows(t *testing.T) {
	m0, m4 := cortexMBoard("m0", "microbit"), cortexMBoard("m4", "mps2-an386")
	for _, c := range []struct {
		board
		linker string
		lto    bool
	}{{m0, "ld", false}, {m4, "ld", true}, {m4, "lld", false}, {mipsBoard("mipsel"), "ld", false}} {
		t.Run(fmt.Sprintf("%s/%s/lto=%t", c.Name, c.linker, c.lto), func(t *testing.T) {
			t.Parallel()
			flags := []string{"-Os", "-g", "-ffunction-sections"}
			if c.lto {
				flags = append(flags, "-flto")
			}
			var objects []string
			for source := range strings.FieldsSeq(c.sources) {
				objects = append(objects, c.Compile(t, firmware+source, flags...))
			}
			image := filepath.Join(t.TempDir(), "demo.elf")
			link := func(script string) []string {
				return c.GCCCommand(slices.Concat(flags, objects, useLinker(t, c.linker), []string{"-Wl,--gc-sections", "-T", script, "-o", image})...)
			}
			withFlash := func(bytes int) []string {
				return link(toolchain.WriteFile(t, "flash.ld", flashLength.ReplaceAllString(string(toolchain.ReadFile(t, firmware+c.script)), fmt.Sprint("${1}", bytes))))
			}
			toolchain.Output(t, link(firmware+c.script)...)
			room := len(toolchain.ReadFile(t, flashFile(t, image))) - 4
			if toolchain.Try(t, withFlash(room)...).Status == 0 {
				t.Fatal("the untouched program fits")
			}
			linkWhole(t, smallest, withFlash(room)...)
			size := c.bootImage(t, image, string(toolchain.ReadFile(t, firmware+"expected.txt")))

			const lacking = 100
			earlier := toolchain.ReadFile(t, image)
			_, err := zrelink.Link(t.Context(), zrelink.LinkCommand{Args: withFlash(size - lacking)}, smallest)
			want := fmt.Sprintf("region FLASH still overflows by %d bytes, after %d were saved", lacking, room+4-size)
			if _, failed := errors.AsType[*exec.ExitError](err); !failed || err.Error() != want {
				t.Errorf("got %v, want %s", err, want)
			}
			if !slices.Equal(toolchain.ReadFile(t, image), earlier) {
				t.Error("the failed link changed the output")
			}
		})
	}
}

// The script's table of things to copy has no relocations, and the script puts one
// object's code in RAM by that object's name.
func TestLinkCopyTable(t *testing.T) {
	b := cortexMBoard("m4", "mps2-an386")
	for _, linker := range linkerNames {
		t.Run(linker, func(t *testing.T) {
			t.Parallel()
			objects := []string{b.Compile(t, "testdata/copy_table/start.c"), b.Compile(t, "testdata/copy_table/fast.c")}
			image := filepath.Join(t.TempDir(), "copy.elf")
			command := b.GCCCommand(slices.Concat(objects, useLinker(t, linker), []string{"-Wl,--gc-sections", "-T", "testdata/copy_table/flash.ld", "-o", image})...)
			toolchain.Output(t, command...)
			before := b.bootImage(t, image, "")
			linkWhole(t, smallest, command...)
			if after := b.bootImage(t, image, ""); after >= before {
				t.Errorf("the flash file went from %d to %d bytes", before, after)
			}
		})
	}
}

// The bitcode overrides a library's function, and a native object's weak one.
func TestLinkClangLTO(t *testing.T) {
	const program = `
		int helper(int), choice(void), from_archive(int);
		int overridden(int x) { return x + 1; }
		__attribute__((weak)) int choice(void) { return 5; }
		int main(int argc, char **argv) { return helper(argc) + from_archive(argc) != 5 + 2 + 30; }`
	const native = `
		int overridden(int);
		__attribute__((weak)) int choice(void) { return 6; }
		int helper(int x) { return choice() + overridden(x); }`
	target := toolchain.Thumb2
	for _, mode := range []string{"-flto", "-flto=thin"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			compile := func(name, source string, flags ...string) string {
				return target.CompileClang(t, toolchain.WriteFile(t, name, source), flags...)
			}
			library, image := filepath.Join(t.TempDir(), "libmixed.a"), filepath.Join(t.TempDir(), "program")
			toolchain.Output(t, "llvm-ar-19", "rc", library, compile("loser.c", "int overridden(int x) { return 100; }"),
				compile("bitcode.c", "int from_archive(int x) { return 30 * x; }", mode))
			report := linkWhole(t, smallest, slices.Concat([]string{"clang-19", "--target=" + target.Triple, mode, "-Wl,--gc-sections", "-o", image},
				target.Flags, useLinker(t, "lld"), []string{compile("main.c", program, mode), compile("native.c", native), library})...)
			if !slices.ContainsFunc(report.Objects, func(o zrelink.ObjectReport) bool {
				return strings.Contains(o.Name, "program.lto.") && o.CodeAfter < o.CodeBefore
			}) {
				t.Errorf("what lld compiled did not shrink: %+v", report.Objects)
			}
			runDynamic(t, target, image)
		})
	}
}

// A symbol that is set to the end of an array has the array's size, and so passes for the next variable.
func TestLinkKeepsAnArrayThatIsNamedByItsEnd(t *testing.T) {
	t.Parallel()
	target := toolchain.M4
	main := compileText(t, target, "main.c", `extern const int end[]; const int first[2] = {3, 4};
		int main(void) { const int *volatile p = end, *volatile q = first; return p[-1] + q[0] != 25; }`)
	arrays := compileText(t, target, "arrays.c", `const int array[2] = {11, 22}, other[2] = {1, 2};
		__asm__(".global end; .set end, array + 8");`, "-fno-data-sections")
	image := filepath.Join(t.TempDir(), "ends.elf")
	linkWhole(t, smallest, target.LinkCommand(image, compileText(t, target, "reset.c", toolchain.CortexMReset, "-Os"), main, arrays)...)
	target.Run(t, image)
}
