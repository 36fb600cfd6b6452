package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const debuggee = "testdata/debuggee.c"

// lineOf is the number of the debuggee's line that has a comment.
func lineOf(t *testing.T, comment string) int {
	before, _, found := strings.Cut(string(toolchain.ReadFile(t, debuggee)), "/* "+comment+" */")
	if !found {
		t.Fatalf("no line is marked %q", comment)
	}
	return 1 + strings.Count(before, "\n")
}

// question is some GDB commands, and what they must print.
type question struct{ commands, answer string }

// questions follows the debuggee from reset to an interrupt. In an answer, a frame is
// its function and its line, and each … skips anything.
func questions(t *testing.T, b board) []question {
	at := func(function, comment string) string {
		return fmt.Sprintf("%s debuggee.c:%d\n", function, lineOf(t, comment))
	}
	main := at("main", "calls outer")
	all := []question{{"tbreak *outer; continue", ""}}
	// Every prologue is over in so many instructions.
	for range 8 {
		all = append(all, question{"bt; nexti", "#0 outer debuggee.c:…\n#1 " + main})
	}
	interrupted := "#1 <signal handler called>\n… main debuggee.c:"
	if b.IsMIPS() {
		interrupted = "#1 exception_dispatch mips.c:…\n#2  exception_entry ()\n… main debuggee.c:"
	}
	return append(all, []question{
		{fmt.Sprintf("tbreak debuggee.c:%d; continue; bt", lineOf(t, "breakpoint")),
			"#0 " + at("inner", "breakpoint") + "#1 " + at("outer", "calls inner") + "#2 " + main},
		{"info args", "x = 5\ny = 7\n"},
		{"info locals", "pair = {5, 7}\nsum = 17\nproduct = 35\n"},
		{"up; print a; print kept; down", "= 5\n…= 36\n"},
		{"next; frame", "#0 " + at("inner", "second")},
		{"step; bt; info args", "#0 " + at("twice", "stepped into") + "#1 " + at("inner", "second") + "…n = 7\n"},
		{"finish", "Value returned is … = 14\n"},
		{"tbreak Default_Handler; continue; bt", "#0 Default_Handler …\n" + interrupted},
	}...)
}

// frameLine matches what GDB says of a frame, to leave only its function and line.
var frameLine = regexp.MustCompile(`(?m)^(#\d+) +(\w+) \(.*\) at (?:.*/)?(\S+)$`)

// ask puts questions to GDB, which talks to QEMU's stub through a pipe.
func (b board) ask(t *testing.T, image, flash string, asked []question) {
	const separator = "=====\n"
	toolchain.Require(t, strings.Fields(b.emulator)[0])
	script := "set print address off\nset print entry-values no\n" +
		fmt.Sprintf("target remote | exec %s %q -display none -monitor none -serial null -nic none -S -gdb stdio\n", b.emulator, flash)
	for _, q := range asked {
		script += "echo =====\\n\n" + strings.ReplaceAll(q.commands, "; ", "\n") + "\n"
	}
	// QEMU may be gone before it answers the kill, so the status says nothing.
	outcome := toolchain.Try(t, "gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", toolchain.WriteFile(t, "script", script), "-ex", "kill", image)
	answers := strings.Split(outcome.Stdout, separator)[1:]
	if len(answers) != len(asked) {
		t.Fatalf("GDB stopped early:\n%s%s", outcome.Stdout, outcome.Stderr)
	}
	for i, q := range asked {
		got := strings.ReplaceAll(frameLine.ReplaceAllString(answers[i], "$1 $2 $3"), "  <signal", " <signal")
		if count("(?s)"+strings.ReplaceAll(regexp.QuoteMeta(q.answer), "…", ".*"), got) == 0 {
			t.Errorf("%s: got\n%swant\n%s", q.commands, got, q.answer)
		}
	}
}

// checkInlining asks addr2line about the three calls in inner, of which one is inlined.
func (b board) checkInlining(t *testing.T, image string) {
	command := []string{b.Tool("addr2line"), "--inlines", "--functions", "--pretty-print", "--basenames", "-e", image}
	listing := toolchain.Output(t, b.Tool("objdump"), "--disassemble=inner", image)
	for _, call := range regexp.MustCompile(`(?m)^ *(\w+):.*<twice>$`).FindAllStringSubmatch(listing, -1) {
		command = append(command, call[1])
	}
	got := regexp.MustCompile(` \(discriminator \d+\)`).ReplaceAllString(toolchain.Output(t, command...), "")
	want := fmt.Sprintf("inner at debuggee.c:%d\nscaled at debuggee.c:%d\n (inlined by) inner at debuggee.c:%d\ninner at debuggee.c:%d\n",
		lineOf(t, "plain call"), lineOf(t, "inlined"), lineOf(t, "inlines"), lineOf(t, "second"))
	if got != want {
		t.Errorf("addr2line printed\n%swant\n%s", got, want)
	}
}

// The original must give the same answers, which shows that they are the right ones.
func TestDebugger(t *testing.T) {
	for _, b := range []board{cortexMBoard("m4", "mps2-an386"), mipsBoard("mipsel")} {
		for _, level := range []string{"-O0", "-Os"} {
			t.Run(b.Name+level, func(t *testing.T) {
				t.Parallel()
				objects := []string{b.Compile(t, debuggee, level, "-g", "-I", firmware)}
				for source := range strings.FieldsSeq(strings.Replace(b.sources, "demo.c", "", 1)) {
					objects = append(objects, b.Compile(t, firmware+source, level, "-g"))
				}
				for name, objects := range map[string][]string{
					"original": objects,
					"O2":       rewrite(t, zrelink.Options{Level: zrelink.O2}, objects...),
					"Om1":      rewrite(t, zrelink.Options{Level: zrelink.Om1}, objects...),
				} {
					t.Run(name, func(t *testing.T) {
						image, flash := b.link(t, objects)
						b.ask(t, image, flash, questions(t, b))
						b.checkInlining(t, image)
					})
				}
			})
		}
	}
}

// Clang counts from sp. With the load of the result gone, the line starts where the old sp had moved.
func TestDebuggerAtAReturn(t *testing.T) {
	const source = `int seen(int x) { return x; }
		int subject(int n) {
			int result = seen(n) + 19;
			result = seen(result);
			return result;
		}
		int main(void) { return subject(1) != 20 ? 1 : 42; }`
	b := cortexMBoard("m4", "mps2-an386")
	object := b.CompileClang(t, toolchain.WriteFile(t, "returns.c", source), "-O0", "-g", "-fomit-frame-pointer")
	objects := append(rewrite(t, zrelink.Options{}, object), b.compileAll(t, "crt.c cortexm.c")...)
	image, flash := b.link(t, objects)
	b.ask(t, image, flash, []question{{"tbreak returns.c:5; continue; info locals", "result = 20\n"}})
}
