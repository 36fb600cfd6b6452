package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const floatsSource = testdata + "/floats/floats.c"

func TestFloatsComputeTheSame(t *testing.T) {
	for _, c := range []struct {
		target toolchain.Target
		flags  string
	}{
		{toolchain.M4, "-O0 -g"}, {toolchain.M4, "-Os -g"}, {toolchain.M4, "-O0"}, {toolchain.M4, "clang -O0 -g"},
		{toolchain.A32, "-O0 -g -mfpu=vfpv3"}, {toolchain.A32, "-O2"}, {toolchain.Thumb2, "clang -O2 -g"},
		{toolchain.MIPS, "-O0 -g"}, {toolchain.MIPS, "-O2"}, {toolchain.MIPSEL, "-O0 -mfp32"},
		{toolchain.MIPSEL, "-O0 -g -mfp64"}, {toolchain.MIPS, "clang -O0 -g"},
	} {
		t.Run(c.target.Name+" "+c.flags, func(t *testing.T) {
			t.Parallel()
			compile := c.target.Compile
			flags, clang := strings.CutPrefix(c.flags, "clang")
			if clang {
				compile = c.target.CompileClang
			}
			object := compile(t, floatsSource, strings.Fields(flags)...)
			want := c.target.Run(t, c.target.Link(t, object))
			if got := c.target.Run(t, c.target.Link(t, rewrite(t, zrelink.Options{}, object)...)); got != want {
				t.Errorf("printed\n%swant\n%s", got, want)
			}
		})
	}
}

func TestFloatsLeaveTheFrame(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.M4, toolchain.MIPSEL} {
		rewritten := rewrite(t, zrelink.Options{}, target.Compile(t, floatsSource, "-O0", "-g"))[0]
		for _, function := range []string{"clamp", "lerp", "dot", "inverse_root"} {
			listing := toolchain.Output(t, target.Tool("objdump"), "--disassemble="+function, rewritten)
			if count(`\bsp\b|push`, listing) > 0 {
				t.Errorf("%s: %s still has a frame:\n%s", target.Name, function, listing)
			}
		}
	}
}

func TestFloatSavesUnwind(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			object := target.Compile(t, testdata+"/floats/thrown.cc", "-O0", "-g")
			rewritten := rewrite(t, zrelink.Options{}, object)[0]
			if listing := toolchain.Output(t, target.Tool("objdump"), "-d", rewritten); count(`vpush|sdc1\s+\$f20`, listing) < 2 {
				t.Errorf("fewer than two functions save floating-point registers:\n%s", listing)
			}
			want := target.Run(t, target.Link(t, object, "-lstdc++"))
			if got := target.Run(t, target.Link(t, rewritten, "-lstdc++")); got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
		})
	}
}

func TestFloatsSurviveLongjmp(t *testing.T) {
	target := toolchain.M4
	object := target.Compile(t, testdata+"/floats/abandoned.c", "-O0", "-g")
	if got := target.Run(t, target.Link(t, rewrite(t, zrelink.Options{}, object)...)); got != "5250\n" {
		t.Errorf("printed %q", got)
	}
}

// floatVariables is what GDB shows at some stops, where every variable has been set.
func floatVariables(t *testing.T, target toolchain.Target, object string) []string {
	image, socket := target.Link(t, object), filepath.Join(t.TempDir(), "s")
	command := target.RunCommand(image, "-g", socket)
	emulator := exec.CommandContext(t.Context(), command[0], command[1:]...)
	if err := emulator.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = emulator.Wait() })
	script := fmt.Sprintf("set print entry-values no\nshell while [ ! -S %q ]; do sleep 0.05; done\ntarget remote %[1]s\n", socket)
	for _, stop := range []struct{ line, commands string }{
		{"return a + part;", "info args\ninfo locals"},
		{"out[i] = y;", "info args\ninfo locals"},
		{"c->last = error;", "info args\ninfo locals"},
		{"if (x < low)", "info args\nup\ninfo args"},
		{"x = t;", "info args\ninfo locals"},
		{"return sum * h;", "info args\ninfo locals"},
	} {
		before, _, _ := strings.Cut(string(toolchain.ReadFile(t, floatsSource)), stop.line)
		script += fmt.Sprintf("tbreak floats.c:%d\ncontinue\n%s\n", 1+strings.Count(before, "\n"), stop.commands)
	}
	outcome := toolchain.Try(t, "gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", toolchain.WriteFile(t, "script", script), "-ex", "kill", image)
	pointers := regexp.MustCompile(`(?m)^(in|out|c|f) = .*\n`)
	return regexp.MustCompile(`(?m)^\w+ = .*$`).FindAllString(pointers.ReplaceAllString(outcome.Stdout, ""), -1)
}

func TestFloatVariablesAreRightOrDropped(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		for _, level := range []string{"-O0", "-Os"} {
			t.Run(target.Name+level, func(t *testing.T) {
				t.Parallel()
				flags := []string{level, "-g"}
				if target.IsMIPS() {
					flags = append(flags, "-mfp32") // GDB cannot read doubles in the other mode
				}
				object := target.Compile(t, floatsSource, flags...)
				want, got := floatVariables(t, target, object), floatVariables(t, target, rewrite(t, zrelink.Options{}, object)[0])
				if len(got) != len(want) || len(want) < 30 {
					t.Fatalf("GDB showed\n%q\nwant\n%q", got, want)
				}
				same := 0
				for i := range want {
					if got[i] == want[i] {
						same++
					} else if !strings.HasSuffix(got[i], "<optimized out>") {
						t.Errorf("GDB showed %q, want %q", got[i], want[i])
					}
				}
				if 4*same < 3*len(want) {
					t.Errorf("only %d of %d variables are left:\n%q", same, len(want), got)
				}
			})
		}
	}
}
