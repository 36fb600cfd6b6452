package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const repeats = "testdata/repeats.c"

func functionsByName(report *zrelink.Report) map[string]zrelink.FunctionReport {
	byName := map[string]zrelink.FunctionReport{}
	for _, f := range report.Objects[0].Functions {
		byName[f.Name] = f
	}
	return byName
}

func TestSharing(t *testing.T) {
	for _, target := range toolchain.Targets {
		for _, sections := range []string{"-ffunction-sections", "-fno-function-sections"} {
			t.Run(target.Name+sections, func(t *testing.T) {
				t.Parallel()
				object := target.Compile(t, repeats, "-Os", "-g", "-fwrapv", sections)
				want := target.Run(t, target.Link(t, object))
				output, report := optimize(t, object, zrelink.Options{Level: zrelink.Oz, Hot: []string{"hot_*"}, MeasurePasses: true})
				path := toolchain.WriteFile(t, "repeats.o", output)
				image := target.Link(t, path)
				if got := target.Run(t, image); got != want {
					t.Errorf("printed %q, want %q", got, want)
				}
				functions := functionsByName(report)
				for _, name := range []string{"hot_one", "Timer_IRQHandler", "in_ram"} {
					if code := disassemble(t, target, image, name); strings.Contains(code, "__zrelink_") {
						t.Errorf("%s shares code:\n%s", name, code)
					}
				}
				// MIPS may still share what makes and ends the frame.
				if code := disassemble(t, target, image, "in_loop"); count(`__zrelink_(outlined|call)`, code) > 0 {
					t.Errorf("an innermost loop was outlined from:\n%s", code)
				}
				// Position-independent MIPS code cannot branch out of its section.
				if apart := sections == "-ffunction-sections"; apart && target.Name == toolchain.MIPS.Name {
					return
				} else if symbols := toolchain.Output(t, target.Tool("nm"), image); apart && strings.Contains(symbols, "unused") {
					t.Errorf("dead functions are kept:\n%s", symbols)
				}
				for _, name := range []string{"first", "second", "third", "fourth", "fifth"} {
					if functions[name].Saved["outline"] < 8 {
						t.Errorf("%s saved %v", name, functions[name].Saved)
					}
				}
				if target.BareMetal() && functions["hidden_a"].Tier != zrelink.TierRemoved && functions["hidden_b"].Tier != zrelink.TierRemoved {
					t.Errorf("both twins are left: %+v", functions["hidden_a"])
				}
				again := rewrite(t, zrelink.Options{Level: zrelink.Oz}, path)
				if got := target.Run(t, target.Link(t, again...)); got != want {
					t.Errorf("rewritten twice, printed %q, want %q", got, want)
				}
			})
		}
	}
}

func TestNoShare(t *testing.T) {
	object := toolchain.M4.Compile(t, repeats, "-Os", "-fwrapv")
	_, report := optimize(t, object, zrelink.Options{Level: zrelink.Oz, NoShare: []string{"second"}, MeasurePasses: true})
	if functions := functionsByName(report); functions["second"].Saved["outline"] != 0 || functions["first"].Saved["outline"] == 0 {
		t.Errorf("first saved %v and second %v", functions["first"].Saved, functions["second"].Saved)
	}
}

func TestOsCallsNoNewCode(t *testing.T) {
	object := toolchain.M4.Compile(t, repeats, "-Os", "-fwrapv", "-fno-function-sections")
	output, report := optimize(t, object, zrelink.Options{Level: zrelink.Os, MeasurePasses: true})
	path := toolchain.WriteFile(t, "repeats.o", output)
	if code := toolchain.Output(t, toolchain.M4.Tool("objdump"), "-d", path); count(`\bbl\b.*__zrelink_`, code) > 0 {
		t.Errorf("-Os outlined:\n%s", code)
	}
	functions := functionsByName(report)
	if f := functions["device_a"]; f.Saved["literals"] < 8 {
		t.Errorf("device_a has its own constants: %+v", f)
	}
	if f := functions["named_b"]; f.After > 4 || f.After == 0 {
		t.Errorf("named_b is not a branch to its twin: %+v", f)
	}
	if got, want := toolchain.M4.Run(t, toolchain.M4.Link(t, path)), toolchain.M4.Run(t, toolchain.M4.Link(t, object)); got != want {
		t.Errorf("printed %q, want %q", got, want)
	}
}

func TestCopiedFunctionsLeanOnNothing(t *testing.T) {
	for _, target := range toolchain.Targets {
		for _, flags := range []string{"-O0", "-Os", "-Os -mlong-calls -fno-function-sections"} {
			t.Run(target.Name+strings.ReplaceAll(flags, " ", ""), func(t *testing.T) {
				t.Parallel()
				object := target.Compile(t, filepath.Join(testdata, "regress", "copied_code.c"), strings.Fields(flags)...)
				target.Run(t, target.Link(t, object))
				output, report := optimize(t, object, zrelink.Options{Level: zrelink.Oz, MeasurePasses: true})
				target.Run(t, target.Link(t, toolchain.WriteFile(t, "copied.o", output)))
				if called := functionsByName(report)["second_called"]; target.Name == toolchain.M4.Name && called.Saved["outline"] == 0 {
					t.Errorf("a function that is only called shares nothing: %+v", called)
				}
			})
		}
	}
}
