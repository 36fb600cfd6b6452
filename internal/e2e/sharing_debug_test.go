package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const routinePrefix = "__zrelink_"

// tour runs GDB commands from the start of the debuggee's function of that name.
func (b board) tour(t *testing.T, image, flash, commands string) string {
	toolchain.Require(t, strings.Fields(b.emulator)[0])
	script := "set print address off\nset print entry-values both\nset width 0\n" +
		fmt.Sprintf("target remote | exec %s %q -display none -monitor none -serial null -nic none -S -gdb stdio\n", b.emulator, flash) +
		"tbreak *tour\ncontinue\n" + commands + "echo done\\n\n"
	outcome := toolchain.Try(t, "gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", toolchain.WriteFile(t, "script", script), "-ex", "kill", image)
	if !strings.Contains(outcome.Stdout, "done\n") {
		t.Fatalf("GDB stopped early:\n%s%s", outcome.Stdout[max(0, len(outcome.Stdout)-1000):], outcome.Stderr)
	}
	return outcome.Stdout
}

var (
	backtraceFrame = regexp.MustCompile(`(?m)^#\d+ +(\S+) \((.*)\)(?: at (\S+))?$`)
	shownArgument  = regexp.MustCompile(`(\w+)=(-?\d+), \w+@entry=(-?\d+)`)
	shownInTour    = regexp.MustCompile(`(kept|held)=(-?\d+)`)
	shownTag       = regexp.MustCompile(`tag(?:@entry)?=(-?\d+)`)
)

// checkBacktrace returns the functions of a backtrace in sharing_debuggee.c, and what is wrong with it.
func checkBacktrace(text string, checkValues bool) (functions []string, fault string) {
	for _, frame := range backtraceFrame.FindAllStringSubmatch(text, -1) {
		name, arguments := frame[1], frame[2]
		if functions = append(functions, name); frame[3] == "" {
			fault = "a frame has no line"
		}
		for _, shown := range shownArgument.FindAllStringSubmatch(arguments, -1) {
			if checkValues && shown[2] != shown[3] {
				fault = shown[1] + " differs from its value on entry"
			}
		}
		for _, shown := range shownInTour.FindAllStringSubmatch(arguments, -1) {
			if checkValues && shown[0] != "kept=41" && shown[0] != "held=42" {
				fault = "a saved register is not found"
			}
		}
		for _, shown := range shownTag.FindAllStringSubmatch(arguments, -1) {
			if checkValues && name != "user"+shown[1] {
				fault = "a tag is wrong"
			}
		}
	}
	if n := len(functions); n == 0 || functions[n-1] != "main" || slices.Contains(functions[:n-1], "main") || n > 7 {
		fault = "it does not lead straight to main"
	}
	return functions, fault
}

// backtraces runs commands that each print a separator and a backtrace.
func (b board) backtraces(t *testing.T, image, flash, commands string, checkValues bool) (all [][]string) {
	for _, text := range strings.Split(b.tour(t, image, flash, commands), "=====\n")[1:] {
		functions, fault := checkBacktrace(text, checkValues)
		if fault != "" {
			t.Fatalf("%s:\n%s", fault, text)
		}
		all = append(all, functions)
	}
	return all
}

func TestDebuggerInSharedCode(t *testing.T) {
	const (
		show = "echo =====\\n\nbt\n"
		// One user shows every kind of routine, so the others run at full speed.
		stepUntil     = "while $pc != (unsigned) &%s\n" + show + "stepi\nend\n"
		overAUser     = "tbreak user2\ncontinue\nwhile $_caller_is(\"user2\", 0)\n" + show + "next\nend\n"
		outOfARoutine = "tbreak %s\ncontinue\nfinish\n" + show
		atASharedLine = "break sharing_user.h:9\ncontinue\n" + show + "continue\n" + show
	)
	m4, mipsel := cortexMBoard("m4", "mps2-an386"), mipsBoard("mipsel")
	for _, test := range []struct {
		board
		level string
		kinds []string
		// jumper is shown above the routine that it jumps to. For that GDB needs its caller's call
		// site, which code built with -O0 lacks, and which GCC misplaces for user1 on MIPS.
		jumper string
	}{
		{m4, "-Os", []string{"outlined", "call", "tail"}, "user1"},
		{cortexMBoard("m0", "microbit"), "-O0", []string{"outlined", "tail"}, ""},
		{mipsel, "-Os", []string{"outlined", "call", "tail", "prologue"}, "twin_a"},
	} {
		b := test.board
		t.Run(b.Name+test.level, func(t *testing.T) {
			t.Parallel()
			objects := rewrite(t, zrelink.Options{Level: zrelink.Oz}, b.Compile(t, "testdata/sharing_debuggee.c", test.level, "-g", "-ffunction-sections"))
			for source := range strings.FieldsSeq(strings.Replace(b.sources, "demo.c", "", 1)) {
				objects = append(objects, b.Compile(t, firmware+source, "-Os", "-g"))
			}
			image, flash := b.link(t, objects)

			// Code built with -O0 has no true locations until its prologue ends.
			steps := fmt.Sprintf(stepUntil+"tbreak *forks\ncontinue\n"+stepUntil, "user2", "finished")
			seen, aboveTails := map[string][]string{}, []string(nil)
			for _, functions := range b.backtraces(t, image, flash, steps, test.level != "-O0") {
				if name, ok := strings.CutPrefix(functions[0], routinePrefix); ok {
					kind, _, _ := strings.Cut(name, "_")
					if seen[kind] == nil {
						seen[kind] = functions
					}
					if kind == "tail" {
						aboveTails = append(aboveTails, functions[1])
					}
				}
			}
			for _, kind := range test.kinds {
				if seen[kind] == nil {
					t.Fatalf("no %s routine ran: %v", kind, seen)
				}
			}
			if test.jumper != "" && !slices.Contains(aboveTails, test.jumper) {
				t.Errorf("%s, which jumped, is not among %v", test.jumper, slices.Compact(aboveTails))
			}

			stops := b.backtraces(t, image, flash, fmt.Sprintf(outOfARoutine+overAUser+atASharedLine, seen["outlined"][0]), false)
			var got []string
			for _, functions := range stops {
				got = append(got, functions[0])
			}
			if want := []string{"user1", "user2", "user3", "user4"}; !slices.Equal(slices.Compact(slices.Clone(got)), want) || len(got) < 8 {
				t.Errorf("finish, next and a breakpoint stopped in %v", got)
			}
		})
	}
}

func TestThrowThroughSharedCode(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.Thumb2, toolchain.A32, toolchain.MIPS, toolchain.MIPSEL} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			// With a section for each function, routines get indexes of their own.
			sections := "-fno-function-sections"
			if target.Name == toolchain.A32.Name || target.Name == toolchain.MIPSEL.Name {
				sections = "-ffunction-sections"
			}
			original := target.Compile(t, "testdata/sharing_throw.cc", "-Os", "-fno-ipa-icf", sections)
			shared := rewrite(t, zrelink.Options{Level: zrelink.Oz}, original)[0]
			if !strings.Contains(toolchain.Output(t, target.Tool("nm"), shared), routinePrefix) {
				t.Fatal("nothing was shared")
			}
			want := target.Run(t, target.Link(t, original, "-lstdc++"))
			for _, image := range []string{target.Link(t, shared, "-lstdc++"), target.LinkLLD(t, shared, "-lstdc++")} {
				if got := target.Run(t, image); got != want {
					t.Errorf("got\n%swant\n%s", got, want)
				}
			}
		})
	}
}
