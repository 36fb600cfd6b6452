package dwarfedit

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

type build struct {
	target toolchain.Target
	clang  bool
	source string
	flags  string
}

var builds = []build{
	{toolchain.M4, false, "program.c", "-O2 -g"},
	{toolchain.M0, false, "program.c", "-O0 -g3"},
	{toolchain.A32, false, "program.c", "-O2 -gdwarf-4 -gpubnames"},
	{toolchain.Thumb2, false, "program.c", "-Os -gdwarf-2 -gstrict-dwarf"},
	{toolchain.MIPS, false, "program.c", "-O2 -g"},
	{toolchain.MIPSEL, false, "program.c", "-O1 -gdwarf-3 -ggnu-pubnames"},
	{toolchain.Thumb2, false, "templates.cc", "-O2 -gdwarf-4 -fdebug-types-section -fno-exceptions"},
	{toolchain.M4, true, "program.c", "-O2 -g -gpubnames -gdwarf-aranges"},
	{toolchain.A32, true, "program.c", "-O0 -g"},
	{toolchain.M0, false, "templates.cc", "-Os -g -fno-exceptions -fno-var-tracking"},
	{toolchain.MIPS, true, "program.c", "-O2 -gdwarf-4 -ffunction-sections"},
	{toolchain.MIPSEL, true, "templates.cc", "-O2 -g -fdebug-types-section -fdebug-macro -fno-exceptions"},
}

func (b build) String() string {
	return fmt.Sprint(b.target.Name, map[bool]string{false: " gcc ", true: " clang "}[b.clang], b.source, " ", b.flags)
}

func (b build) compile(t testing.TB) string {
	if b.clang {
		return b.target.CompileClang(t, "testdata/"+b.source, strings.Fields(b.flags)...)
	}
	return b.target.Compile(t, "testdata/"+b.source, strings.Fields(b.flags)...)
}

func mustParse(t testing.TB, f *object.File) *Info {
	t.Helper()
	info := Parse(f, dwarfobj.Once(f))
	if info.problem != nil {
		t.Fatal(info.problem)
	}
	return info
}

// rewriteAndCompare rewrites an object by an invented map, and returns the output's path.
func rewriteAndCompare(t *testing.T, input string, how mangling) (string, codemap.Map) {
	f := toolchain.LoadObject(t, input)
	info, m := mustParse(t, f), inventMap(f, how)
	resize(m)
	if err := info.Rewrite(m); err != nil {
		t.Fatal(err)
	}
	moveSymbols(f, m)
	output := toolchain.SaveObject(t, f)

	o := oracle{
		T: t, before: mustParse(t, toolchain.LoadObject(t, input)), after: mustParse(t, toolchain.LoadObject(t, output)),
		twin: map[*object.Section]*object.Section{}, probes: map[*object.Section][]probe{},
	}
	for i, s := range o.before.file.Sections {
		if o.twin[s] = o.after.file.Sections[i]; m[f.Sections[i]] != nil {
			o.addProbes(s, m[f.Sections[i]], f.Machine == elf.EM_MIPS)
		}
	}
	if o.before.data != nil {
		o.checkLines()
		o.checkEntries()
	}
	if o.shown[1] < o.shown[0]/2 && o.shown[0] > 100 {
		t.Errorf("variables were found %d times before, but only %d times after", o.shown[0], o.shown[1])
	}
	return output, m
}

var verifierComplaint = regexp.MustCompile(`(?m)^(error|warning): .*`)

// complaints returns what readelf and LLVM's verifier object to.
func complaints(t *testing.T, path string, withLLVM bool) (all []string) {
	dump := toolchain.Try(t, "readelf", "--debug-dump=info,decodedline,loc,Ranges,aranges,macro,pubnames", path)
	all = slices.Collect(strings.Lines(dump.Stderr))
	if !withLLVM {
		return all
	}
	verdict := toolchain.Try(t, "llvm-dwarfdump-19", "--verify", path)
	return append(all, verifierComplaint.FindAllString(verdict.Stdout+verdict.Stderr, -1)...)
}

func TestDebugInfoFollowsCode(t *testing.T) {
	for _, b := range builds {
		t.Run(b.String(), func(t *testing.T) {
			t.Parallel()
			input := b.compile(t)
			// LLVM's verifier does not end on GCC's call sites in lexical blocks.
			withLLVM := b.clang || strings.Contains(b.flags, "-O0") || strings.Contains(b.flags, "-fno-var-tracking")
			tolerated := complaints(t, input, withLLVM)
			for _, how := range []mangling{identity, reorder, reallocate} {
				output, _ := rewriteAndCompare(t, input, how)
				if got := complaints(t, output, withLLVM); len(got) > len(tolerated) {
					t.Fatalf("mangling %d: tools now say %q, and said %q", how, got, tolerated)
				}
			}
		})
	}
}

// The oracle reads DWARF with the code under test, so have debug/dwarf read it too.
func TestLinkedLinesFollowCode(t *testing.T) {
	linesOf := func(path string, linker string) func(offset uint32) int {
		image := toolchain.WriteFile(t, "image", "")
		toolchain.Output(t, linker, "--gc-sections", "--unresolved-symbols=ignore-all", "-e", "loops", "-o", image, path)
		f, err := elf.Open(image)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = f.Close() }()
		data, err := f.DWARF()
		if err != nil {
			t.Fatal(err)
		}
		text := f.Section(".text").Addr
		return func(offset uint32) int {
			var row dwarf.LineEntry
			unit, err := data.Reader().SeekPC(text + uint64(offset))
			if err == nil {
				lines, _ := data.LineReader(unit)
				err = lines.SeekPC(text+uint64(offset), &row)
			}
			if err != nil {
				t.Fatal(err)
			}
			return row.Line
		}
	}
	input := build{toolchain.A32, false, "program.c", "-O2 -g -fno-pie"}.compile(t)
	output, m := rewriteAndCompare(t, input, reallocate)
	for _, linker := range []string{toolchain.A32.Tool("ld"), "ld.lld-19"} {
		before, after := linesOf(input, linker), linesOf(output, linker)
		for _, section := range m {
			for _, fn := range section.Funcs {
				for _, span := range fn.Spans {
					if got, want := after(span.New), before(span.Origin); got != want {
						t.Fatalf("%s: %#x is on line %d, and its origin on %d", linker, span.New, got, want)
					}
				}
			}
		}
	}
}

func TestBreakpointOnFunctionFollowsPrologue(t *testing.T) {
	breakpointLine := regexp.MustCompile(`line \d+`)
	lines := func(path string) []string {
		image := toolchain.WriteFile(t, "image", "")
		toolchain.Output(t, toolchain.M4.Tool("ld"), "--unresolved-symbols=ignore-all", "-e", "loops", "-o", image, path)
		said := toolchain.Output(t, "gdb-multiarch", "-nx", "-batch", image, "-ex=break loops", "-ex=break clamp")
		return breakpointLine.FindAllString(said, -1)
	}
	input := build{toolchain.M4, false, "program.c", "-O0 -g"}.compile(t)
	f := toolchain.LoadObject(t, input)
	info, m := mustParse(t, f), inventMap(f, identity)
	for _, section := range m {
		fn := section.Funcs[0]
		fn.Frame, fn.Values, fn.Spans[0].Role = &codemap.Frame{}, fakeValues{newFrame: true}, codemap.Prologue
	}
	if err := info.Rewrite(m); err != nil {
		t.Fatal(err)
	}
	if got, want := lines(toolchain.SaveObject(t, f)), lines(input); len(want) != 2 || !slices.Equal(got, want) {
		t.Errorf("breakpoints are at %q, and were at %q", got, want)
	}
}

func TestObstacles(t *testing.T) {
	damaged := func(section string, offset int, value byte) *object.File {
		f := toolchain.LoadObject(t, builds[0].compile(t))
		f.Sections[slices.IndexFunc(f.Sections, func(s *object.Section) bool { return s.Name == section })].Data[offset] = value
		return f
	}
	compiled := func(target toolchain.Target, flags string) *object.File {
		return toolchain.LoadObject(t, build{target, false, "program.c", flags}.compile(t))
	}
	for _, test := range []struct {
		want string
		file *object.File
	}{
		{"split DWARF", compiled(toolchain.A32, "-g -gsplit-dwarf")},
		{"split DWARF", compiled(toolchain.A32, "-gdwarf-4 -gsplit-dwarf")},
		{"stabs", compiled(toolchain.A32, "-gstabs")},
		{"truncated", damaged(".debug_line", 3, 0x7f)},
		{"version 9", damaged(".debug_info", 4, 9)},
		{"unknown DWARF form", damaged(".debug_abbrev", 4, 0x7f)},
	} {
		info, m := Parse(test.file, dwarfobj.Once(test.file)), inventMap(test.file, identity)
		for s := range m {
			if got := info.Obstacle(s); !strings.Contains(got, test.want) {
				t.Errorf("obstacle is %q, want %q", got, test.want)
			}
		}
		if info.Rewrite(m) == nil || info.Rewrite(nil) != nil {
			t.Errorf("%s: Rewrite must fail just if code changed", test.want)
		}
	}
}

// libnosys brings stabs that describe no code into many a link.
func TestStabsHoldOnlyTheirOwnCode(t *testing.T) {
	f := toolchain.LoadObject(t, builds[0].compile(t))
	f.Sections = append(f.Sections, &object.Section{Name: ".stab", Data: make([]byte, 12)})
	if err := Parse(f, dwarfobj.Once(f)).Rewrite(inventMap(f, reorder)); err != nil {
		t.Error(err)
	}
}

func TestStrip(t *testing.T) {
	b := build{toolchain.Thumb2, false, "templates.cc", "-O2 -fno-exceptions"}
	outline := func(f *object.File) (names []string) {
		for _, s := range f.Sections {
			names = append(names, s.Name)
		}
		return names
	}
	want := outline(toolchain.LoadObject(t, b.compile(t)))
	b.flags += " -g3 -fdebug-types-section"
	f := toolchain.LoadObject(t, b.compile(t))
	f.RemoveSections((*object.Section).IsDebug)
	if got := outline(toolchain.LoadObject(t, toolchain.SaveObject(t, f))); !slices.Equal(got, want) {
		t.Errorf("sections are %q, want %q", got, want)
	}
}
