package main

import (
	"debug/elf"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

const reportSources = "testdata/reports/"

// reportJSON runs a report command, and decodes what it prints.
func reportJSON[T any](t *testing.T, args ...string) (report T) {
	t.Helper()
	text := succeed(t, append(args, "--format=json")...)
	if err := json.Unmarshal([]byte(text), &report); err != nil || !strings.Contains(text, `"format_version": 1,`) {
		t.Fatalf("%q: %v in\n%s", args, err, text)
	}
	return report
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func demoFirmware(t testing.TB, board string) string {
	t.Helper()
	return toolchain.DemoFirmware(t, "../../testdata/firmware", board)
}

func TestReportUsage(t *testing.T) {
	inFolder(t)
	put(t, "notes.txt", []byte("text"))
	for args, want := range map[string]string{
		"size":                              "FILE is missing",
		"diff in.o":                         "NEW is missing",
		"stack in.o in.o":                   "one argument too many",
		"explain in.o":                      "FUNCTION is missing",
		"explain in.o f -O7":                "unknown level",
		"size in.o --by=colour":             "section, member, source or symbol",
		"size in.o --format=xml":            `no format "xml"`,
		"stack in.o -o stack.html":          `no format "html"`,
		"size in.o --max-flash=lots":        "not a size",
		"size in.o --max-flash=90%":         "only for --max-growth",
		"size in.o --top=-1":                "negative",
		"size in.o -o in.o":                 "overwrite an input",
		"stack in.o --assume=memcpy":        "FUNCTION=SIZE",
		"stack in.o --calls=dispatch":       "CALLER=CALLEE",
		"diff in.o in.o --max-growth=1,5K ": "not a size",
	} {
		fail(t, exitUsage, want, strings.Fields(args)...)
	}
	for args, want := range map[string]string{
		"size absent.o":              "absent.o: cannot read",
		"diff in.o notes.txt":        "notes.txt: not an ELF object",
		"stack in.o --root=nosuch":   `defines no function "nosuch"`,
		"stack in.o --assume=none=8": `defines no function "none"`,
		"explain in.o nosuch":        `defines no function "nosuch"`,
	} {
		fail(t, exitFailure, want, strings.Fields(args)...)
	}
	for _, sub := range subcommands()[2:] {
		wantAll(t, succeed(t, sub.name, "--help"), "Usage: zrelink "+sub.name+" [flags] "+sub.synopsis, "--format=FORMAT")
	}
}

func TestNamesStayText(t *testing.T) {
	f, err := object.Parse(inFolder(t))
	if err != nil {
		t.Fatal(err)
	}
	names := []string{"=HYPERLINK(1)", "</script><img src=x>", "a|b`c\\|", "\x1b[2J\nforged\xff", "@team {{data}}\u009b\u202e"}
	left := names
	for _, sym := range f.Symbols {
		if sym.Type == elf.STT_FUNC && len(left) > 0 {
			sym.Name, left = left[0], left[1:]
		}
	}
	data, err := elfout.Object(f)
	if err != nil || len(left) > 0 {
		t.Fatalf("%q are left: %v", left, err)
	}
	put(t, "odd.o", data)
	const controls = "\x1b\u009b\u202e"
	for _, command := range []string{"-v -Oz --print-after=all --report=report.json odd.o -o out.o", "verify odd.o out.o", "explain odd.o e"} {
		got := invoke(strings.Fields(command)...)
		text := got.Stdout + got.Stderr + string(toolchain.ReadFile(t, "report.json"))
		if got.Stdout+got.Stderr == "" || strings.ContainsAny(text, controls) || strings.Contains(text, "\nforged") {
			t.Errorf("%s drives the terminal, or prints nothing: %.300q", command, text)
		}
	}
	for _, command := range []string{"size --by=symbol odd.o", "diff in.o odd.o", "stack odd.o", "explain odd.o [^x]*"} {
		args := strings.Fields(command)
		text := succeed(t, args...)
		if wantAll(t, text, `\x1b[2J\nforged\xff`); strings.ContainsAny(text, controls) {
			t.Errorf("%s drives the terminal", command)
		}
		if text := succeed(t, append(args, "--format=json")...); !json.Valid([]byte(text)) || strings.ContainsAny(text, controls) {
			t.Errorf("the JSON of %s drives the terminal", command)
		}
		records, err := csv.NewReader(strings.NewReader(succeed(t, append(args, "--format=csv")...))).ReadAll()
		if fields := slices.Concat(records...); err != nil || !slices.Contains(fields, "'"+names[0]) || slices.Contains(fields, names[0]) {
			t.Errorf("%s: %v, or a formula in %q", command, err, records)
		}
		markdown := succeed(t, append(args, "--format=markdown")...)
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`|<code>[^<|`]*</code>").ReplaceAllString(markdown, "")
		if strings.ContainsAny(prose, "<@`\x1b") || strings.Contains(prose, "a|b") {
			t.Errorf("%s has markup in\n%s", command, prose)
		}
		if args[0] == "size" || args[0] == "diff" {
			page := succeed(t, append(args, "--format=html")...)
			if strings.Contains(page, "<img") || strings.Count(page, "</script>") != 3 || strings.Count(page, `"rows":`) != 1 {
				t.Errorf("%s lets a name into the page's markup", command)
			}
		}
	}
}

// A damaged file gets a report or one line that names it, never a panic.
func FuzzReports(f *testing.F) {
	const sample = "../../testdata/sample/sample.o"
	archive := filepath.Join(f.TempDir(), "sample.a")
	toolchain.Output(f, "llvm-ar-19", "rc", archive, sample)
	paths := []string{sample, archive}
	for _, board := range []string{"m0", "mips"} {
		// Without DWARF, more of the damage hits code and tables.
		image := demoFirmware(f, board)
		toolchain.Output(f, "llvm-objcopy-19", "--strip-debug", image, image+".lean")
		paths = append(paths, image, image+".lean")
	}
	var sound [][]byte
	for _, path := range paths {
		sound = append(sound, toolchain.ReadFile(f, path))
	}
	path := filepath.Join(f.TempDir(), "damaged")
	toolchain.FuzzDamage(f, sound, 300, func(t *testing.T, which int, damaged []byte, choice int) {
		put(t, path, damaged)
		commands := [][]string{
			{"stack", path}, {"diff", "--format=html", paths[which], path}, {"size", "--by=source", path},
			{"stack", "--format=json", "--root=*", path}, {"explain", "-O1", path, "[mr][ai][in]*"}, {"verify", sample, path},
		}
		args := commands[choice%len(commands)]
		got := invoke(args...)
		_, last, _ := strings.Cut(got.Stderr[max(0, strings.LastIndex(got.Stderr, "\nzrelink: ")):], "zrelink: ")
		refused := got.Status == exitFailure && strings.Count(last, "\n") == 1 && strings.Contains(last, path)
		differs := got.Status == exitFailure && args[0] == "verify" && got.Stderr == ""
		if got.Status != exitSuccess && !refused && !differs || strings.Contains(got.Stderr, "internal error") {
			t.Fatalf("%q, from %s: status %d, %s", args, paths[which], got.Status, got.Stderr)
		}
	})
}

// TestSizeCommentRecipe runs the manual's step in a repository of its own, where gh
// only saves the comment.
func TestSizeCommentRecipe(t *testing.T) {
	toolchain.Require(t, toolchain.M4.Tool("gcc"))
	_, step, _ := strings.Cut(string(toolchain.ReadFile(t, "../../docs/reports.md")), "run: |\n")
	step, _, _ = strings.Cut(step, "```")
	tools, repository := t.TempDir(), filepath.Join(t.TempDir(), "repository")
	toolchain.Output(t, "go", "build", "-buildvcs=false", "-o", tools, ".")
	gh := "#!/bin/sh\ntest \"$1 $2 $3 $4\" = 'pr comment 7 --body-file' && cp \"$5\" comment.md\n"
	if err := os.WriteFile(filepath.Join(tools, "gh"), []byte(gh), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(repository, os.DirFS("../../testdata/firmware")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(repository)
	t.Setenv("PATH", tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("PR", "7")
	commit := func() {
		toolchain.Output(t, "sh", "-c", "git add . && git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm change")
	}
	put(t, "Makefile", []byte("firmware.elf:\n\tarm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -g --specs=nano.specs -nostartfiles"+
		" -T cortexm.ld cortexm.c crt.c demo.c -o $@\n"))
	toolchain.Output(t, "git", "init", "-q")
	commit()
	put(t, "demo.c", append(toolchain.ReadFile(t, "demo.c"), "const char font[1000] = {1};\n"...))
	commit()
	if got := toolchain.Try(t, "bash", "-e", "-c", step); got.Status != exitBudget {
		t.Fatalf("the step does not fail for the budget: %+v", got)
	}
	wantAll(t, string(toolchain.ReadFile(t, "comment.md")), "**+1,000**", "`font (demo.c)`", "**Over budget:** flash growth is 1,000 bytes")
}
