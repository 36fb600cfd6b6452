package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const workload = "testdata/workload.c"

func TestEachPassCanBeDisabled(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.A32, toolchain.Thumb2, toolchain.Thumb1, toolchain.MIPS} {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(target.Name+level, func(t *testing.T) {
				t.Parallel()
				object := target.Compile(t, workload, level)
				want := target.Run(t, target.Link(t, object))
				// Each pass alone, and then all at once. Equal outputs are run once.
				tried := map[string]bool{}
				for _, disabled := range append(slices.Collect(slices.Chunk(zrelink.Passes(), 1)), zrelink.Passes()) {
					output, _ := optimize(t, object, zrelink.Options{DisabledPasses: disabled})
					if !tried[string(output)] {
						tried[string(output)] = true
						if got := target.Run(t, target.Link(t, toolchain.WriteFile(t, "out.o", output))); got != want {
							t.Errorf("without %v: printed %q, want %q", disabled, got, want)
						}
					}
				}
				if len(tried) < 2 {
					t.Error("disabling passes changed nothing")
				}
			})
		}
	}
}

func TestFixedRegIsFreed(t *testing.T) {
	for _, c := range []struct {
		target toolchain.Target
		reg    string
	}{{toolchain.M4, "r5"}, {toolchain.M0, "r6"}, {toolchain.A32, "r8"}, {toolchain.MIPS, "s1"}} {
		t.Run(c.target.Name, func(t *testing.T) {
			t.Parallel()
			object := c.target.Compile(t, workload, "-O2")
			freed := rewrite(t, zrelink.Options{FixedRegs: []string{c.reg}}, object)[0]
			mentions := func(path string) int {
				return count(`\b`+c.reg+`\b`, toolchain.Output(t, c.target.Tool("objdump"), "-d", path))
			}
			if before, after := mentions(object), mentions(freed); before == 0 || after != 0 {
				t.Errorf("%s is named %d times before and %d times after", c.reg, before, after)
			}
			if got, want := c.target.Run(t, c.target.Link(t, freed)), c.target.Run(t, c.target.Link(t, object)); got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
		})
	}
}

func TestFixedRegThatCannotBeFreed(t *testing.T) {
	// The kernel reads the number of a system call from r7.
	const source = `int pid(void) {
		register int number __asm__("r7") = 20, result __asm__("r0");
		__asm__ volatile("svc 0" : "=r"(result) : "r"(number));
		return result;
	}`
	input := toolchain.ReadFile(t, compileText(t, toolchain.A32, "pid.c", source, "-O2"))
	options := zrelink.Options{FixedRegs: []string{"r7"}}
	_, report, err := zrelink.Optimize(input, options)
	if err != nil {
		t.Fatal(err)
	}
	if warnings := report.Objects[0].Warnings; len(warnings) != 1 || !strings.HasPrefix(warnings[0], "pid: ") || !strings.Contains(warnings[0], "fixed register") {
		t.Errorf("warnings %q", warnings)
	}
	options.Strict = true
	if _, _, err := zrelink.Optimize(input, options); err == nil {
		t.Error("a strict run succeeded")
	}
}

func TestStressModesAreProved(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.A32, toolchain.M4, toolchain.M0, toolchain.MIPS} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			input := toolchain.ReadFile(t, target.Compile(t, workload, "-O2", "-g"))
			for _, options := range []zrelink.Options{{Level: zrelink.Om1}, {Level: zrelink.O0, InsertNops: 100}} {
				_, report, err := zrelink.Optimize(input, options)
				if err != nil {
					t.Fatal(err)
				}
				if sum := report.Totals; sum.FallenBackBytes != 0 || sum.ProvedBytes == 0 {
					t.Errorf("-%s: %+v, %q", options.Level, sum, report.Objects[0].Warnings)
				}
			}
		})
	}
}

// With -g, the object says what its compiler was told to leave alone.
func TestReservedRegistersAreReadFromDWARF(t *testing.T) {
	const busy = `int next(int);
		int subject(int a, int b, int c, int d) {
			int e = next(a), f = next(b), g = next(c), h = next(d), i = next(e), j = next(f);
			return next(a + b) * a + next(c + d) * b + next(e + f) * c + next(g + h) * d + e * f + g * h + i * j;
		}`
	for _, c := range []struct {
		target           toolchain.Target
		reg, start, flag string
	}{
		{toolchain.M4, "r5", "", "-ffixed-r5"},
		{toolchain.M4, "sl", "", "-ffixed-v7"},
		{toolchain.M4, "r8", "", "-ffixed-8"},
		{toolchain.M0, "r4", `register int global __asm__("r4");`, "-w"},
		{toolchain.MIPSEL, "s1", "", "-ffixed-17"},
		{toolchain.MIPSEL, "s2", `register int global __asm__("s2");`, "-w"},
	} {
		object := compileText(t, c.target, "busy.c", c.start+busy, "-O0", "-g", c.flag)
		for _, ignores := range []bool{false, true} {
			small := rewrite(t, zrelink.Options{Level: zrelink.Oz, IgnoreDebugInfo: ignores}, object)[0]
			if code := disassemble(t, c.target, small, "subject"); count(`\b`+c.reg+`\b`, code) > 0 != ignores {
				t.Errorf("%s, with IgnoreDebugInfo %v:\n%s", c.reg, ignores, code)
			}
		}
	}
}
