package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/report/disasm"
	"github.com/zrelink/zrelink/internal/report/explain"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func listedBytes(lines []disasm.Line) (total int64) {
	for _, line := range lines {
		total += int64(line.Size)
	}
	return total
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		toolchain.Target
		operands []string
	}{
		{toolchain.M4, []string{"bl root", "ldr r3, =input"}},
		{toolchain.MIPSEL, []string{"jal root", "lui $v0, %hi(input)"}},
	} {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			object := c.Compile(t, reportSources+"frames.c", "-O0", "-g")
			for _, f := range reportJSON[explain.Report](t, "explain", object, "*").Functions {
				var saved int64
				for _, bytes := range f.Saved {
					saved += bytes
				}
				if listedBytes(f.OldCode) != f.Before || listedBytes(f.NewCode) != f.After || saved != f.Before-f.After {
					t.Errorf("the listings or the passes do not add up: %+v", f)
				}
			}
			f := reportJSON[explain.Report](t, "explain", object, "main").Functions[0]
			for _, text := range c.operands {
				if !slices.ContainsFunc(f.OldCode, func(line disasm.Line) bool { return line.Text == text }) {
					t.Errorf("no %q in %v", text, f.OldCode)
				}
			}
			text := succeed(t, "explain", object, "main")
			wantAll(t, text, "Rewritten", "Saved", "regalloc", "Before", "After", map[bool]string{true: "Proved:", false: "Not proved"}[f.Proved])
			wantAll(t, succeed(t, "explain", "--no-verify", object, "main"), "Not proved: --no-verify")
			wantAll(t, succeed(t, "explain", "--skip=ma*", object, "main"), "Held", "Why: not selected", "What you can do: Change --only")
			wantAll(t, succeed(t, "explain", object, "dynamic"), "Why: dynamic frame", "in place of alloca")
		})
	}
}

func TestExplainListsEachPartOfATableJump(t *testing.T) {
	t.Parallel()
	object := toolchain.M0.CompileClang(t, "../../testdata/traps/switch_tables.c", "-Os", "-w")
	var listed []string
	for _, line := range reportJSON[explain.Report](t, "explain", object, "masked").Functions[0].OldCode {
		listed = append(listed, line.Text)
	}
	wantAll(t, strings.Join(listed, "; "), "add r2, r2, pc; ldrb r2, [r2, #4]; lsls r2, r2, #1; add pc, pc, r2; .cases")
}

func TestExplainFindsFunctions(t *testing.T) {
	t.Parallel()
	tg, archive := toolchain.M4, filepath.Join(t.TempDir(), "lib.a")
	const shared = "static int twice(int n) { return 2 * n; } "
	toolchain.Output(t, tg.Tool("ar"), "rc", archive,
		tg.Compile(t, toolchain.WriteFile(t, "a.c", shared+"int first(int n) { return twice(n); }")),
		tg.Compile(t, toolchain.WriteFile(t, "b.c", shared+"int second(int n) { return twice(n); }")),
		tg.Compile(t, toolchain.WriteFile(t, "c.cc", "namespace io { int put(int n) { return n; } int put(char, int n) { return n; } }")))
	for pattern, want := range map[string]string{
		"twice":             "(a.o) twice, (b.o) twice",
		"b.c:twice":         "(b.o) twice",
		"a.o:*":             "(a.o) twice, (a.o) first",
		"io::put":           "(c.o) io::put(int), (c.o) io::put(char, int)",
		"io::put(char,int)": "(c.o) io::put(char, int)",
		"_ZN2io3putEi":      "(c.o) io::put(int)",
	} {
		var got []string
		for _, f := range reportJSON[explain.Report](t, "explain", archive, pattern).Functions {
			got = append(got, strings.TrimPrefix(f.Object, archive)+" "+f.Demangled)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s names %q, want %s", pattern, got, want)
		}
	}
	wantAll(t, invoke("explain", archive, "Put").Stderr, "similar names are io::put(int), io::put(char, int)")
}
