package mutation

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/verify"
)

// platform links and runs programs for a target. Cortex-M code runs under qemu-user too,
// which starts much sooner than a board does.
type platform struct {
	toolchain.Target
	runtime, driver, libgcc string
}

func newPlatform(t *testing.T, target toolchain.Target) *platform {
	flags := []string{"-O2", "-ffreestanding", "-fno-stack-protector", "-fwrapv"}
	return &platform{
		Target:  target,
		runtime: target.Compile(t, "testdata/runtime.c", flags...),
		driver:  target.Compile(t, "testdata/driver.c", flags...),
		libgcc:  target.Library(t, "libgcc.a"),
	}
}

func (p *platform) run(t *testing.T, image string) toolchain.Outcome {
	command := p.RunCommand(image)
	if p.BareMetal() {
		command = toolchain.Thumb2.RunCommand(image)
	}
	return toolchain.Try(t, command...)
}

// subject is an object and its rewritten version, as part of a program.
type subject struct {
	*platform
	t *testing.T
	// others is what the object is linked with.
	others []string
	folder string
	input  []byte
	pair   verify.Pair
	// image is the program with no mutation, in which each section of code has its place.
	image  []byte
	places map[*object.Section]uint64
	want   toolchain.Outcome
}

// newSubject rewrites an object. It requires that the result is proved and runs as the
// input does, or else rejecting its mutants would show nothing.
func newSubject(t *testing.T, p *platform, path string, others []string, level zrelink.Level) *subject {
	s := &subject{platform: p, t: t, others: others, folder: t.TempDir(), input: toolchain.ReadFile(t, path)}
	output, _, err := zrelink.Optimize(s.input, zrelink.Options{Level: level, EmitProof: true, StripDebug: true, Jobs: 1})
	s.must(err)
	s.pair.Files[verify.Old], err = object.Parse(s.input)
	s.must(err)
	s.pair.Files[verify.New], err = object.Parse(output)
	s.must(err)
	s.pair.Hints, err = verify.ReadHints(s.file())
	s.must(err)
	hardFloat := strings.HasSuffix(p.Triple, "hf") || slices.Contains(p.Flags, "-mfloat-abi=hard") || p.IsMIPS()
	s.pair.Facts = debuginfo.Read(s.pair.Files[verify.Old], debuginfo.ABI{MIPS: p.IsMIPS(), HardFloat: hardFloat})
	if differences := s.differences(); len(differences) > 0 {
		t.Fatalf("with no mutation: %+v", differences)
	}
	s.must(s.link(s.input))
	if s.want = s.run(t, s.imagePath()); s.want.Status != 0 || s.want.Stdout == "" {
		t.Fatalf("the input gives %+v", s.want)
	}
	s.placeSections()
	if got := s.run(t, s.imagePath()); got != s.want {
		t.Fatalf("the output gives %+v, and the input %+v", got, s.want)
	}
	return s
}

func (s *subject) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) file() *object.File { return s.pair.Files[verify.New] }
func (s *subject) imagePath() string  { return filepath.Join(s.folder, "program") }

func (s *subject) encode(f *object.File) []byte {
	data, err := elfout.Object(f)
	s.must(err)
	return data
}

func (s *subject) link(data []byte) error {
	path := filepath.Join(s.folder, "subject.o")
	s.must(os.WriteFile(path, data, 0o644))
	command := slices.Concat([]string{s.Tool("ld"), "-static", "-e", "_start", "-o", s.imagePath(), s.runtime, path}, s.others, []string{s.libgcc})
	if outcome := toolchain.Try(s.t, command...); outcome.Status != 0 {
		return fmt.Errorf("%s: %s", strings.Join(command, " "), outcome.Stderr)
	}
	return nil
}

// placeSections links the output with a symbol at the start of each section of code.
func (s *subject) placeSections() {
	marked, sections := *s.file(), map[string]*object.Section{}
	marked.Symbols = slices.Clone(marked.Symbols)
	for i, section := range marked.Sections {
		if name := fmt.Sprint("section.", i); section.Flags&elf.SHF_EXECINSTR != 0 && section.Size() > 0 {
			sections[name] = section
			marked.Symbols = append(marked.Symbols, &object.Symbol{Name: name, Section: section})
		}
	}
	s.must(s.link(s.encode(&marked)))
	image, err := elf.Open(s.imagePath())
	s.must(err)
	defer image.Close()
	symbols, err := image.Symbols()
	s.must(err)
	s.image, s.places = toolchain.ReadFile(s.t, s.imagePath()), map[*object.Section]uint64{}
	for _, sym := range symbols {
		if section := sections[sym.Name]; section != nil {
			output := image.Sections[sym.Section]
			s.places[section] = sym.Value - output.Addr + output.Offset
		}
	}
}

// behaves runs a mutant, if it can be linked.
func (s *subject) behaves(m *mutant) (got toolchain.Outcome, linked bool) {
	if place, ok := s.places[m.section]; ok && !m.needsLinker() {
		image := slices.Clone(s.image)
		for i, b := range m.section.Data {
			image[place+uint64(i)] ^= b ^ m.data[i]
		}
		s.must(os.RemoveAll(s.imagePath())) // a link that failed may have left a file that cannot be run
		s.must(os.WriteFile(s.imagePath(), image, 0o755))
	} else if s.link(s.encode(s.file())) != nil {
		return got, false
	}
	return s.run(s.t, s.imagePath()), true
}

// differences is what zrelink verify says of the output as it now is.
func (s *subject) differences() []zrelink.Difference {
	verdict, err := zrelink.Verify(s.input, s.encode(s.file()), zrelink.VerifyOptions{})
	s.must(err)
	return verdict.Differences
}

// rejects does the part of the check that a mutant bears on, and returns its failure or nil.
func (s *subject) rejects(m *mutant) *verify.Failure {
	program, err := verify.NewProgram([]verify.Pair{s.pair}, nil)
	s.must(err)
	for i := range s.pair.Hints.Functions {
		if m.function < 0 || m.function == i {
			if failure := program.Check(0, i); failure != nil {
				return failure
			}
		}
	}
	if differences := program.Compare(0); len(differences) > 0 {
		return &differences[0].Failure
	}
	return nil
}
