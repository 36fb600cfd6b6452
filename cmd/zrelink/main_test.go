package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/files"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// inFolder moves to a new folder that holds in.o, and returns its contents.
func inFolder(t *testing.T) []byte {
	t.Helper()
	sample := toolchain.ReadFile(t, "../../testdata/sample/sample.o")
	t.Chdir(t.TempDir())
	put(t, "in.o", sample)
	return sample
}

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

func invoke(args ...string) toolchain.Outcome {
	var stdout, stderr strings.Builder
	status := run(args, &stdout, &stderr)
	return toolchain.Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}

func succeed(t *testing.T, args ...string) string {
	t.Helper()
	outcome := invoke(args...)
	if outcome.Status != exitSuccess {
		t.Fatalf("%q: %+v", args, outcome)
	}
	return outcome.Stdout
}

// fail requires one line of complaint, and no new file.
func fail(t *testing.T, status int, want string, args ...string) {
	t.Helper()
	before, _ := filepath.Glob("*")
	got := invoke(args...)
	if got.Status != status || got.Stdout != "" || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, want) {
		t.Errorf("%q: %+v, want status %d and %q", args, got, status, want)
	}
	if after, _ := filepath.Glob("*"); !slices.Equal(before, after) {
		t.Errorf("%q: left the files %q", args, after)
	}
}

func TestBadUsage(t *testing.T) {
	inFolder(t)
	put(t, "loop", []byte("@loop"))
	put(t, "open", []byte(`"in.o`))
	for args, want := range map[string]string{
		"":                                "no input file",
		"in.o":                            "no output file",
		"in.o b.o -o x":                   "more than one input",
		"in.o -o":                         "needs an argument",
		"in.o -o x --frobnicate":          "unknown flag",
		"in.o -o x -O3":                   `unknown level "O3"`,
		"-O in.o -o x":                    `unknown level "Oin.o"`,
		"in.o -o x --insert-nops=101":     "from 0 to 100",
		"in.o -o x --max-funcs=-1":        "negative",
		"in.o -o x -j-1":                  "negative",
		"in.o -o x --only=[":              "malformed pattern",
		"in.o -o x --disable-pass=nosuch": `unknown pass "nosuch"`,
		"in.o -o x --print-after=nosuch":  `unknown pass "nosuch"`,
		"in.o -o x --report=./in.o":       "would overwrite",
		"@missing":                        "missing: cannot read",
		"@loop":                           "include itself",
		"@open":                           "open: a \" quote is never closed",
	} {
		fail(t, exitUsage, want, strings.Fields(args)...)
	}
}

func TestBadInput(t *testing.T) {
	sample := inFolder(t)
	patched := func(offset int, value byte) []byte {
		data := slices.Clone(sample)
		data[offset] = value
		return data
	}
	archive, err := elfout.Archive(&object.Archive{Members: []*object.Member{
		{Name: "good.o", Data: sample}, {Name: "\x1b[2J.o", Data: sample[:100]}, {Name: "later.o", Data: sample[:9]},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string][]byte{
		"bad: not an ELF object or an ar archive":   []byte("int main;"),
		"bad: not an ELF object":                    nil,
		"bad: a 64-bit ELF file":                    patched(4, 2),
		"bad: an ELF file for EM_386":               patched(18, 3),
		"use `zrelink link -- LINK COMMAND`":        patched(16, 2),
		"bad: damaged ELF file: it ends inside its": patched(16, 2)[:len(sample)-1],
		"bad: a shared library":                     patched(16, 3),
		"bad: damaged ELF file: it ends":            sample[:len(sample)/2],
		"bad: a thin archive":                       []byte("!<thin>\n"),
		"bad: damaged archive":                      archive[:len(archive)/2],
		`bad(\x1b[2J.o): damaged ELF file: it ends`: archive,
	} {
		put(t, "bad", data)
		fail(t, exitFailure, want, "bad", "-o", "out.o", "--report=report.json")
		fail(t, exitFailure, want, "bad", "-o", "bad")
		if !bytes.Equal(toolchain.ReadFile(t, "bad"), data) {
			t.Errorf("%s: the input changed", want)
		}
	}
	fail(t, exitFailure, "missing.o: cannot read", "missing.o", "-o", "out.o")
	fail(t, exitFailure, ".: cannot read", ".", "-o", "out.o")
	if err := os.Truncate("bad", files.MaxBinary+1); err != nil {
		t.Fatal(err)
	}
	fail(t, exitFailure, "bad: larger than the limit", "bad", "-o", "out.o")
}

func TestUnwritableOutput(t *testing.T) {
	inFolder(t)
	fail(t, exitFailure, "missing/out.o: cannot write", "in.o", "-o", "missing/out.o", "--report=report.json")
	fail(t, exitFailure, "missing/r.json: cannot write", "in.o", "-o", "out.o", "--report=missing/r.json")
	fail(t, exitFailure, ".: cannot write", "in.o", "-o", ".")
}

func TestInPlaceThroughALink(t *testing.T) {
	inFolder(t)
	succeed(t, "in.o", "-o", "want.o")
	if err := os.Chmod("in.o", 0o640); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("in.o", "link.o"); err != nil {
		t.Fatal(err)
	}
	if printed := succeed(t, "-qo", "link.o", "link.o"); printed != "" {
		t.Errorf("-q printed %q", printed)
	}
	if !bytes.Equal(toolchain.ReadFile(t, "in.o"), toolchain.ReadFile(t, "want.o")) {
		t.Error("in.o was not rewritten")
	}
	if info, err := os.Stat("in.o"); err != nil || info.Mode() != 0o640 {
		t.Errorf("the mode changed; error %v", err)
	}
}

func TestOutputThroughALinkToNothingYet(t *testing.T) {
	inFolder(t)
	if err := errors.Join(os.Mkdir("build", 0o755), os.Symlink("new.o", "build/link.o")); err != nil {
		t.Fatal(err)
	}
	succeed(t, "in.o", "-o", "build/link.o")
	if !bytes.HasPrefix(toolchain.ReadFile(t, "build/new.o"), []byte("\x7fELF")) {
		t.Error("the link's target is no object")
	}
}

func TestStandardOutput(t *testing.T) {
	inFolder(t)
	succeed(t, "--level=Oz", "in.o", "-o", "want.o")
	for _, name := range []string{"-", "/dev/stdout"} {
		if got := invoke("-Oz", "in.o", "-o", name); got.Stdout != string(toolchain.ReadFile(t, "want.o")) || !strings.Contains(got.Stderr, "code bytes") {
			t.Errorf("-o %s wrote %d bytes, and said %q", name, len(got.Stdout), got.Stderr)
		}
		if got, want := succeed(t, "size", "in.o", "-o", name), succeed(t, "size", "in.o"); got != want {
			t.Errorf("size -o %s printed %q, want %q", name, got, want)
		}
	}
}

func TestResponseFile(t *testing.T) {
	sample := inFolder(t)
	put(t, "mon objet é.o", sample)
	put(t, "outer", []byte("\ufeff-O1\r\n\"mon objet é.o\"\r\n@inner\r\n"))
	put(t, "inner", []byte("-o 'out put.o' --report=r.json"))
	succeed(t, "@outer")
	var report zrelink.Report
	if err := json.Unmarshal(toolchain.ReadFile(t, "r.json"), &report); err != nil {
		t.Fatal(err)
	}
	if report.FormatVersion != 1 || report.Level != zrelink.O1 || report.Objects[0].Name != "mon objet é.o" || report.Totals.CodeBefore == 0 {
		t.Errorf("report %+v", report)
	}
	if _, err := object.Parse(toolchain.ReadFile(t, "out put.o")); err != nil {
		t.Error(err)
	}
}

func TestHelpAndVersion(t *testing.T) {
	for flag, want := range map[string]string{"--help": "--fixed-reg=REG", "-h": "Examples:", "help": "Levels:", "--version": "zrelink "} {
		if got := succeed(t, flag); !strings.Contains(got, want) {
			t.Errorf("%s printed %q", flag, got)
		}
	}
}

func TestPrinting(t *testing.T) {
	report := &zrelink.Report{
		Totals: zrelink.Totals{CodeBefore: 200, CodeAfter: 150, Functions: 3, Rewritten: 1, HeldBytes: 50},
		Objects: []zrelink.ObjectReport{
			{Name: "l.a(a.o)", Warnings: []string{"f: odd"}, Functions: []zrelink.FunctionReport{
				{Name: "f\n\xff", Before: 150, After: 100, Tier: zrelink.TierFull},
				{Name: "g", Before: 10, After: 10, Tier: zrelink.TierHeld, Reason: "rare", Detail: "at 0x4"},
				{Name: "h", Before: 40, After: 40, Tier: zrelink.TierHeld, Reason: "usual"},
			}},
			{Name: "l.a(b)", PassedThrough: "is text"},
			{Name: "l.a(c)", PassedThrough: "is text"},
		},
	}
	var got strings.Builder
	printWarnings(&got, report)
	printNotes(&got, report)
	printFunctions(&got, report)
	printSummary(&got, report)
	const want = `zrelink: warning: l.a(a.o): f: odd
zrelink: note: l.a(b) is passed through, like 1 more: it is text
l.a(a.o)
  before    after  tier          function
     150      100  full          f\n\xff
      10       10  held          g (rare: at 0x4)
      40       40  held          h (usual)

code bytes before          200
code bytes after           150  -25.0%
functions rewritten          1  of 3
bytes held                  50  25.0%
                            40  usual
                            10  rare
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
