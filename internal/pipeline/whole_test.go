package pipeline

import (
	"debug/elf"
	"math/rand/v2"
	"testing"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// staticView is that of a link of the files with a C library that calls main.
func staticView(files []*object.File) *linkage.View {
	view := &linkage.View{
		Bound: map[*object.Symbol]*object.Symbol{}, Open: map[*object.Symbol]bool{}, Output: map[*object.Section]string{}, Static: true,
	}
	winners := map[string]*object.Symbol{}
	for _, f := range files {
		for _, s := range f.Sections {
			view.Output[s] = ".text"
		}
		for _, sym := range f.Symbols {
			if sym.Bind != elf.STB_LOCAL && sym.Section != nil && winners[sym.Name] == nil {
				winners[sym.Name] = sym
			}
		}
	}
	for _, f := range files {
		for _, sym := range f.Symbols {
			if winner := winners[sym.Name]; winner != nil && sym.Bind != elf.STB_LOCAL {
				view.Bound[sym], view.Open[sym] = winner, sym.Name == "main"
			}
		}
	}
	return view
}

// rewriteWithRefusals is Run at Os, with a prover that refuses functions at random, twice
// over. It returns how many of those had had their callers fitted to them.
func rewriteWithRefusals(t *testing.T, files []*object.File, view *linkage.View, random *rand.Rand) (countedOn int) {
	r := &run{Config: Config{Level: Os, Jobs: 1, CheckIR: true}, view: view, jobs: map[*lift.Unit]*job{}}
	for _, f := range files {
		r.modules = append(r.modules, &module{run: r, file: f})
	}
	must(t, r.eachModule((*module).open))
	must(t, r.eachModule((*module).load))
	r.analyze()
	for _, o := range r.modules {
		for _, u := range o.program.Units {
			r.units, r.jobs[u] = append(r.units, u), o.newJob(u)
		}
	}
	r.prepareCalls()
	for round := range 3 {
		for _, u := range r.units {
			if j := r.jobs[u]; round > 0 && j.chosen != nil && !j.gone && random.IntN(5) == 0 {
				j.fallBack("refused")
				for features := range feature(255) {
					j.refused[features] = true
				}
				if u.Contract().Supplied != 0 || u.Contract().Inlined != nil {
					countedOn++
				}
			}
		}
		for again := true; again; again = r.settleCalls() {
			r.calleesFirst(func(u *lift.Unit) { r.jobs[u].refresh() })
		}
	}
	must(t, r.eachModule((*module).relink))
	must(t, r.eachModule((*module).apply))
	must(t, r.trimData())
	return countedOn
}

func TestAnyFunctionMayFallBack(t *testing.T) {
	for _, c := range []struct {
		name   string
		target toolchain.Target
		level  string
		linked bool
	}{
		{"static MIPS", toolchain.MIPS, "-O2", true}, {"MIPS object", toolchain.MIPS, "-Os", false}, {"static Thumb", toolchain.Thumb2, "-Os", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			paths := []string{c.target.Compile(t, "../../testdata/whole/main.c", c.level, "-w"), c.target.Compile(t, "../../testdata/whole/library.c", c.level, "-w")}
			want, countedOn := c.target.Run(t, c.target.Link(t, paths...)), 0
			// This only shows the pipeline that the program is a process.
			startup := c.target.Compile(t, toolchain.WriteFile(t, "startup.c", "void __libc_start_main(void) {}"))
			for seed := range uint64(8) {
				var files []*object.File
				for _, path := range append(paths[:2:2], startup) {
					f, err := object.Parse(toolchain.ReadFile(t, path))
					must(t, err)
					files = append(files, f)
				}
				if random := rand.New(rand.NewPCG(seed, 0)); c.linked {
					countedOn += rewriteWithRefusals(t, files, staticView(files), random)
				} else {
					countedOn += rewriteWithRefusals(t, files[1:2], nil, random)
				}
				var rewritten []string
				for _, f := range files[:2] {
					data, err := elfout.Object(f)
					must(t, err)
					rewritten = append(rewritten, toolchain.WriteFile(t, "new.o", data))
				}
				if got := c.target.Run(t, c.target.Link(t, rewritten...)); got != want {
					t.Errorf("seed %d printed\n%swant\n%s", seed, got, want)
				}
			}
			if countedOn == 0 {
				t.Error("no function that callers counted on was refused")
			}
		})
	}
}
