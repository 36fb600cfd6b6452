package zrelink_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

var fuzzLevels = []zrelink.Level{zrelink.O0, zrelink.O1, zrelink.O2, zrelink.Os, zrelink.Oz, zrelink.Om1}

// fuzzSource has a jump table, literals, a frame, a cleanup, and code to share.
const fuzzSource = `
int visit(int, const char *);
void release(int *);
static int __attribute__((noinline)) inner(int n) { return visit(n * 70001, "inner") + 1; }
int first(int n) { int held __attribute__((cleanup(release))) = n; return inner(held); }
int second(int n) {
  switch (n) { case 0: return inner(3); case 1: return visit(n, "one"); case 2: return visit(9, 0) * n;
    case 3: return first(n) + 5; case 4: return visit(n, "four") - 2; }
  return 0;
}`

// mustCope optimises input that may be damaged, and returns nil if it is refused. Optimize
// turns a panic into an error or a warning, so those are searched for one.
func mustCope(t *testing.T, input []byte, level zrelink.Level) []byte {
	output, report, err := zrelink.Optimize(input, zrelink.Options{Name: "input.o", Level: level, Jobs: 1})
	if err != nil {
		if text := err.Error(); !strings.HasPrefix(text, "input.o") || strings.Contains(text, "\n") || strings.Contains(text, "internal error") {
			t.Fatalf("-%s: %q", level, text)
		}
		return nil
	}
	if text := fmt.Sprint(report.Objects); strings.Contains(text, "runtime error") {
		t.Fatalf("-%s: %s", level, text)
	}
	if len(output) > 100*len(input)+1<<20 {
		t.Fatalf("-%s: %d bytes became %d", level, len(input), len(output))
	}
	return output
}

func FuzzOptimize(f *testing.F) {
	source := toolchain.WriteFile(f, "fuzz.c", fuzzSource)
	var files [][]byte
	for _, path := range []string{
		toolchain.M0.Compile(f, source, "-Os"),
		toolchain.M4.Compile(f, source, "-O0", "-g"),
		toolchain.A32.Compile(f, source, "-O2", "-fexceptions"),
		toolchain.Thumb2.CompileClang(f, source, "-O1", "-fexceptions"),
		toolchain.MIPS.Compile(f, source, "-O2", "-fexceptions"),
		toolchain.MIPSEL.Compile(f, source, "-O0"),
	} {
		files = append(files, toolchain.ReadFile(f, path))
	}
	archive, err := elfout.Archive(&object.Archive{Members: []*object.Member{{Name: "a_long_member_name.o", Data: files[0], Definitions: []string{"first"}}}})
	if err != nil {
		f.Fatal(err)
	}
	files = append(files, archive)
	toolchain.FuzzDamage(f, files, 300, func(t *testing.T, _ int, damaged []byte, level int) {
		mustCope(t, damaged, fuzzLevels[level%len(fuzzLevels)])
	})
}

// FuzzInstructions puts any bytes at the start of a function, for each decoder. At -O0
// they must come out as they went in.
func FuzzInstructions(f *testing.F) {
	const room = 16
	var files [][]byte
	for _, tg := range []toolchain.Target{toolchain.M0, toolchain.M4, toolchain.A32, toolchain.Thumb2, toolchain.MIPS, toolchain.MIPSEL} {
		source := `void f(void) { __asm__ volatile(".rept 8; nop; .endr"); }`
		files = append(files, toolchain.ReadFile(f, tg.Compile(f, toolchain.WriteFile(f, "f.c", source), "-O1")))
	}
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 600 {
		f.Add(uint8(i), uint8(i/len(files)), binary.LittleEndian.AppendUint32(nil, random.Uint32()))
	}
	codeOf := func(t *testing.T, data []byte) (*object.File, []byte) {
		file, err := object.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		i := slices.IndexFunc(file.Sections, func(s *object.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 && len(s.Data) > 0 })
		return file, file.Sections[i].Data
	}
	f.Fuzz(func(t *testing.T, which, level uint8, instructions []byte) {
		file, code := codeOf(t, files[int(which)%len(files)])
		copy(code[:room], instructions)
		input, err := elfout.Object(file)
		if err != nil {
			t.Fatal(err)
		}
		output := mustCope(t, input, zrelink.O0)
		if output == nil {
			t.Fatalf("%x is refused", code)
		}
		if _, got := codeOf(t, output); !bytes.Equal(got, code) {
			t.Fatalf("%x became %x", code, got)
		}
		mustCope(t, input, fuzzLevels[1+int(level)%(len(fuzzLevels)-1)])
	})
}
