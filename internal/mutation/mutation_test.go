package mutation

import (
	"flag"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

var (
	full  = flag.Bool("full", false, "mutate every build, and not a sample")
	seed  = flag.Uint64("seed", 1, "the seed for the mutations")
	sieve = flag.Int("sieve", 10, "further mutants of each kind and build, which run only if the validator accepts them")
	keep  = flag.String("keep", "", "a folder for the objects of mutants that get through")
)

// family is the targets that have one encoding.
type family struct {
	name    string
	targets []toolchain.Target
}

var families = []family{
	{"A32", []toolchain.Target{toolchain.A32}},
	{"Thumb-2", []toolchain.Target{toolchain.M4, toolchain.Thumb2}},
	{"Thumb-1", []toolchain.Target{toolchain.M0, toolchain.Thumb1}},
	{"MIPS", []toolchain.Target{toolchain.MIPS, toolchain.MIPSEL}},
}

// build is one way of compiling a program. Without -g there are no prototypes to go by.
type build struct {
	source, compiler, flags string
	levels                  []zrelink.Level
}

const (
	kernels = "testdata/kernels.c"
	floats  = "../../testdata/floats/floats.c"
	repeats = "../e2e/testdata/repeats.c"
)

var (
	o2, oz = []zrelink.Level{zrelink.O2}, []zrelink.Level{zrelink.Oz}
	both   = slices.Concat(o2, oz)

	builds = []build{
		{kernels, "gcc", "-O0 -g", both},
		{kernels, "gcc", "-O2 -g", both},
		{kernels, "gcc", "-Os -g", both},
		{kernels, "gcc", "-O0", o2},
		{kernels, "gcc", "-Os", oz},
		{kernels, "clang", "-O2 -g", oz},
		{floats, "gcc", "-O0 -g", oz},
		{floats, "gcc", "-O2 -g", o2},
		{repeats, "gcc", "-Os -g", oz},
	}
	sampled = []build{{kernels, "gcc", "-O0 -g", o2}, {kernels, "gcc", "-Os -g", oz}}
)

func TestMutantsAreRejected(t *testing.T) {
	// least is how many mutants of each encoding must behave differently.
	chosen, perKind, least := sampled, 1, 10
	if *full {
		chosen, perKind, least = builds, 8, 500
	}
	var counts tally
	for _, f := range families {
		targets := f.targets
		if !*full {
			targets = targets[:1]
		}
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			for _, target := range targets {
				t.Run(target.Name, func(t *testing.T) {
					p := newPlatform(t, target)
					for _, b := range chosen {
						b.each(t, p, func(s *subject) {
							s.try(findSites(s.file(), s.pair.Hints), max(1, perKind/len(targets)), *sieve, func(k kind, o outcome) { counts.add(f.name, k, o) })
						})
					}
				})
			}
			if n := counts.sum(f.name, "", caught); n < least && counts.sum(f.name, "", anyOutcome) > 0 && !isNarrowed() {
				t.Errorf("only %d mutants behaved differently, of the %d that are needed", n, least)
			}
		})
	}
	t.Cleanup(func() { t.Log("\n" + counts.String()) })
}

// isNarrowed reports whether -run picks some builds only.
func isNarrowed() bool { return strings.Contains(flag.Lookup("test.run").Value.String(), "/") }

// each makes a subtest of the build at each of its levels.
func (b build) each(t *testing.T, p *platform, test func(*subject)) {
	name := strings.TrimSuffix(filepath.Base(b.source), ".c") + "-" + b.compiler + strings.ReplaceAll(b.flags, " ", "")
	t.Run(name, func(t *testing.T) {
		compile, others := p.Compile, []string(nil)
		if b.compiler == "clang" {
			compile = p.CompileClang
		}
		if b.source == kernels {
			others = []string{p.driver}
		}
		path := compile(t, b.source, strings.Fields(b.flags+" -w -fwrapv -fno-stack-protector -U_FORTIFY_SOURCE")...)
		for _, level := range b.levels {
			t.Run(fmt.Sprint(level), func(t *testing.T) { test(newSubject(t, p, path, others, level)) })
		}
	})
}

// try runs some mutants of each kind. Checking is far cheaper than running, so it then looks
// through more for those that the validator accepts, which are the only ones that can fail.
func (s *subject) try(where sites, perKind, further int, count func(kind, outcome)) {
	const drawsPerMutant = 30
	name := crc64.Checksum([]byte(s.t.Name()), crc64.MakeTable(crc64.ISO))
	g := mutator{rand.New(rand.NewPCG(*seed, name)), where, s.file()}
	seen := map[string]bool{}
	for _, k := range kinds {
		wanted := perKind + further
		for made, draws := 0, 0; made < wanted && draws < drawsPerMutant*wanted; draws++ {
			m := g.mutate(k)
			if m == nil {
				continue
			}
			if change := m.String(); !seen[change] {
				count(k, s.judge(m, made < perKind))
				seen[change] = true
				made++
			}
			m.undo()
		}
	}
}

func (s *subject) judge(m *mutant, alwaysRun bool) outcome {
	failure := s.rejects(m)
	if failure != nil && !alwaysRun {
		return sieved
	}
	got, linked := s.behaves(m)
	switch same := got == s.want; {
	case !linked:
		return unlinkable
	case same && failure == nil:
		return harmless
	case same:
		return unproved
	case failure != nil || len(s.differences()) > 0:
		return caught
	}
	where := "shared code or data"
	if m.function >= 0 {
		where = s.pair.Hints.Functions[m.function].Name
	}
	s.t.Errorf("a mutant got through, in %s (%s): %v%s\nit gives %#v", where, m.kind, m, s.save(), got)
	return escaped
}

// save writes the two objects to the folder of -keep, and says where.
func (s *subject) save() string {
	if *keep == "" {
		return ""
	}
	folder, err := os.MkdirTemp(*keep, s.Name+"-")
	s.must(err)
	s.must(os.WriteFile(filepath.Join(folder, "old.o"), s.input, 0o644))
	s.must(os.WriteFile(filepath.Join(folder, "new.o"), s.encode(s.file()), 0o644))
	return "; see " + folder
}
