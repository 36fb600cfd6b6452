package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// trap is a program that exits with 0 unless a rewriter has made one particular
// mistake. Comments at its head may give its targets, cflags and ldflags.
type trap struct {
	name            string
	sources         []string
	cflags, ldflags []string
}

var trapSetting = regexp.MustCompile(`(?m)^// (targets|cflags|ldflags): (.*)$`)

func trapsFor(t *testing.T, target toolchain.Target) []trap {
	t.Helper()
	sources, err := filepath.Glob(testdata + "/traps/*.c*")
	if err != nil || len(sources) == 0 {
		t.Fatalf("no traps: %v", err)
	}
	family, assemblySuffix := target.Name, ".arm.S"
	if target.IsMIPS() {
		family, assemblySuffix = "mips", ".mips.S"
	}
	var traps []trap
	for _, source := range sources {
		settings := map[string][]string{"targets": {family}}
		for _, match := range trapSetting.FindAllStringSubmatch(string(toolchain.ReadFile(t, source)), -1) {
			settings[match[1]] = strings.Fields(match[2])
		}
		if !slices.Contains(settings["targets"], family) {
			continue
		}
		stem := strings.TrimSuffix(source, filepath.Ext(source))
		found := trap{filepath.Base(stem), []string{source}, settings["cflags"], settings["ldflags"]}
		if _, err := os.Stat(stem + assemblySuffix); err == nil {
			found.sources = append(found.sources, stem+assemblySuffix)
		}
		if filepath.Ext(source) == ".cc" {
			found.ldflags = append(found.ldflags, "-lstdc++")
		}
		traps = append(traps, found)
	}
	return traps
}

type (
	compiler func(toolchain.Target, testing.TB, string, ...string) string
	linker   func(toolchain.Target, testing.TB, ...string) string
)

func (p trap) check(t *testing.T, target toolchain.Target, level string, compile compiler, link linker) {
	t.Run(target.Name+"/"+level+"/"+p.name, func(t *testing.T) {
		t.Parallel()
		var objects []string
		for _, source := range p.sources {
			object := compile(target, t, source, append([]string{"-" + level, "-g", "-w"}, p.cflags...)...)
			checkPromises(t, object)
			objects = append(objects, object)
		}
		for _, mode := range modes {
			t.Run(mode.name, func(t *testing.T) {
				target.Run(t, link(target, t, append(rewrite(t, mode.options, objects...), p.ldflags...)...))
			})
		}
	})
}

var (
	hostedTargets = slices.DeleteFunc(slices.Clone(toolchain.Targets), toolchain.Target.BareMetal)
	inputLevels   = []string{"O0", "O2", "Os"}
)

func TestTraps(t *testing.T) {
	for i, target := range hostedTargets {
		for j, p := range trapsFor(t, target) {
			for k, level := range inputLevels {
				if !testing.Short() || (i+j+k)%8 == 0 {
					p.check(t, target, level, toolchain.Target.Compile, toolchain.Target.Link)
				}
			}
		}
	}
}

// checkSample tries the named traps on every hosted target, at levels in turn.
func checkSample(t *testing.T, compile compiler, link linker, names ...string) {
	turn := 0
	for _, target := range hostedTargets {
		for _, p := range trapsFor(t, target) {
			if slices.Contains(names, p.name) {
				p.check(t, target, inputLevels[turn%len(inputLevels)], compile, link)
				turn++
			}
		}
	}
}

func TestTrapsFromClang(t *testing.T) {
	checkSample(t, toolchain.Target.CompileClang, toolchain.Target.Link,
		"dynamic_stack", "exception_unwind", "switch_tables", "varargs")
}

func TestTrapsWithLLD(t *testing.T) {
	checkSample(t, toolchain.Target.Compile, toolchain.Target.LinkLLD,
		"address_identity", "hi_lo_carry", "switch_tables", "tls_models", "weak_override")
}

// LLVM's Thumb-1 code has tables of addresses at -O0, and else of bytes or halfwords.
func TestThumb1TablesFromClang(t *testing.T) {
	target, source := toolchain.Thumb1, filepath.Join(testdata, "traps", "switch_tables.c")
	// Each case then does so much that bytes cannot span them.
	padded := "-Dsink=*(" + strings.Repeat("far = x + __COUNTER__, ", 20) + "&far)"
	far := toolchain.WriteFile(t, "far.c", strings.Replace(string(toolchain.ReadFile(t, source)), "unsigned sink;", "unsigned far;", 1))
	for shape, object := range map[string]string{
		`^mov pc, r\d$`:            target.CompileClang(t, source, "-O0", "-fno-pie", "-w"),
		`^add r\d, pc\nldrb r\d, `: target.CompileClang(t, source, "-Os", "-fno-pie", "-w"),
		`^add r\d, pc\nldrh r\d, `: target.CompileClang(t, far, "-Os", "-fno-pie", "-w", padded),
	} {
		if code := disassemble(t, target, object, "checked"); count(shape, code) == 0 {
			t.Fatalf("nothing matches %s in:\n%s", shape, code)
		}
		for _, level := range []zrelink.Level{zrelink.O1, zrelink.Oz, zrelink.Om1} {
			output, report := optimize(t, object, zrelink.Options{Level: level})
			if f := functionsByName(report)["checked"]; f.Reason != "" || f.FellBack != "" {
				t.Errorf("%s at %s: %+v", shape, level, f)
			}
			target.Run(t, target.Link(t, toolchain.WriteFile(t, "tables.o", output)))
		}
	}
}
