package main

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

var firmwareGCC = strings.Fields("arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -ffunction-sections --specs=nano.specs -nostartfiles")

// inFirmwareFolder moves to a copy of the demo firmware, and sees at the end that no
// temporary file is left.
func inFirmwareFolder(t *testing.T) {
	t.Helper()
	toolchain.Require(t, firmwareGCC[0])
	folder, temporary := filepath.Join(t.TempDir(), "größe und maß"), t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../testdata/firmware")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(folder)
	t.Setenv("TMPDIR", temporary)
	t.Cleanup(func() {
		if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
			t.Errorf("temporary files are left: %v %v", left, err)
		}
	})
}

func compileFirmware(t *testing.T) {
	t.Helper()
	toolchain.Output(t, slices.Concat(firmwareGCC, strings.Fields("-c crt.c demo.c cortexm.c"))...)
}

// linkArguments is a call of zrelink that links the demo firmware as app.elf.
func linkArguments(flags string, more ...string) []string {
	return slices.Concat([]string{"link"}, strings.Fields(flags), []string{"--"}, firmwareGCC,
		strings.Fields("-T cortexm.ld -Wl,--gc-sections -o app.elf crt.o demo.o cortexm.o"), more)
}

func TestLinkReportsWithTheUsersPaths(t *testing.T) {
	inFirmwareFolder(t)
	compileFirmware(t)
	demo, _ := filepath.Abs("demo.o")
	original := toolchain.ReadFile(t, demo)
	args := linkArguments("--report=report.json", "-Wl,-Map=app.map,--dependency-file=app.d,--trace-symbol=main")
	args[slices.Index(args, "demo.o")] = demo
	outcome := invoke(args...)
	if outcome.Status != exitSuccess || !strings.Contains(outcome.Stdout, "code bytes after") || strings.Count(outcome.Stderr, " "+demo+": definition of main") != 1 {
		t.Errorf("%+v", outcome)
	}
	for _, path := range []string{"app.map", "app.d", "report.json"} {
		if text := string(toolchain.ReadFile(t, path)); strings.Contains(text, os.Getenv("TMPDIR")) || !strings.Contains(text, demo) {
			t.Errorf("%s does not have the user's paths:\n%s", path, text)
		}
	}
	var report zrelink.Report
	if err := json.Unmarshal(toolchain.ReadFile(t, "report.json"), &report); err != nil || report.Totals.CodeAfter >= report.Totals.CodeBefore {
		t.Errorf("%v: %+v", err, report.Totals)
	}
	image, err := elf.NewFile(bytes.NewReader(toolchain.ReadFile(t, "app.elf")))
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf(`(?m)^\.text +0x\w+ +%#x$`, image.Section(".text").Size); !regexp.MustCompile(text).Match(toolchain.ReadFile(t, "app.map")) {
		t.Error("the map does not describe the final link")
	}
	if !bytes.Equal(toolchain.ReadFile(t, demo), original) {
		t.Error("an input was modified")
	}
}

// The script and the response file are as an editor on Windows saves them.
func TestLinkWithOddPaths(t *testing.T) {
	inFirmwareFolder(t)
	compileFirmware(t)
	succeed(t, linkArguments("-Oz --strict")...)
	scratch := filepath.Join(t.TempDir(), "tëmp (1)")
	if err := errors.Join(os.Mkdir(scratch, 0o755), os.Mkdir("my lïb", 0o755), os.Rename("demo.o", "my lïb/dé mo.o")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", scratch)
	put(t, "my lïb/scrïpt 1.ld", bytes.ReplaceAll(toolchain.ReadFile(t, "cortexm.ld"), []byte("\n"), []byte("\r\n")))
	put(t, "lïnk args", []byte("-T 'my lïb/scrïpt 1.ld'\r\n-Wl,--gc-sections\r\n-o \"ä pp.elf\"\r\ncrt.o \"my lïb/dé mo.o\" cortexm.o\r\n"))
	succeed(t, slices.Concat(strings.Fields("link -Oz --strict --"), firmwareGCC, []string{"@lïnk args"})...)
	if !bytes.Equal(toolchain.ReadFile(t, "ä pp.elf"), toolchain.ReadFile(t, "app.elf")) {
		t.Error("the names of the files changed the result")
	}
}

func TestLinkKeep(t *testing.T) {
	inFirmwareFolder(t)
	compileFirmware(t)
	// It shares a section with snprintf, so the linker alone cannot remove it.
	const unused = " T _snprintf_r\n"
	for flags, want := range map[string]bool{"-Oz": false, "-Oz --keep=_snprintf_?": true} {
		succeed(t, linkArguments(flags)...)
		if got := strings.Contains(toolchain.Output(t, "arm-none-eabi-nm", "app.elf"), unused); got != want {
			t.Errorf("%s: the unused function stays: %t", flags, got)
		}
	}
}

func TestLinkPatterns(t *testing.T) {
	inFirmwareFolder(t)
	compileFirmware(t)
	var report zrelink.Report
	if err := json.Unmarshal([]byte(invoke(linkArguments("--strict --skip=libc*.a --report=-")...).Stdout), &report); err != nil {
		t.Fatal(err)
	}
	skipped := 0
	for _, o := range report.Objects {
		for _, f := range o.Functions {
			if f.Reason == "not selected" {
				skipped++
			} else if strings.Contains(o.Name, "/libc") && f.Tier != zrelink.TierRemoved {
				t.Errorf("%s of %s is %s", f.Name, o.Name, f.Tier)
			}
		}
	}
	if skipped == 0 || report.Totals.Rewritten == 0 {
		t.Errorf("%d functions were skipped and %d rewritten", skipped, report.Totals.Rewritten)
	}
	got := invoke(linkArguments("--keep=main,other --hot=mian --no-share=.text.*")...)
	wantAll(t, got.Stderr, `app.elf: the pattern "main,other" matches no symbol`, `"mian" matches no function`)
	if got.Status != exitSuccess || strings.Count(got.Stderr, "matches no") != 2 {
		t.Errorf("status %d, and printed %q", got.Status, got.Stderr)
	}
}

// All the code is in two members of one name, so there are no figures to give.
func TestLinkSaysWhyNothingWasRewritten(t *testing.T) {
	inFirmwareFolder(t)
	for _, source := range []string{"int one(void) { return 1; }", "int two(void) { return 2; }"} {
		put(t, "twin.c", []byte(source))
		toolchain.Output(t, append(slices.Clone(firmwareGCC), "-c", "twin.c")...)
		toolchain.Output(t, "arm-none-eabi-ar", "qc", "libtwins.a", "twin.o")
	}
	put(t, "table.c", []byte("int one(void), two(void); int (*table[])(void) = {one, two};"))
	got := invoke(slices.Concat([]string{"link", "--"}, firmwareGCC, strings.Fields("-nostdlib -e one table.c libtwins.a -o app.elf"))...)
	if got.Status != exitSuccess || got.Stdout != "" || !strings.Contains(got.Stderr, "is passed through: it shares its name") {
		t.Errorf("%+v", got)
	}
}

func TestLinkWithVeryLongResponseFile(t *testing.T) {
	inFirmwareFolder(t)
	compileFirmware(t)
	empty := strings.Repeat("long", 50) + ".o"
	toolchain.Output(t, slices.Concat(firmwareGCC, []string{"-c", "-xc", os.DevNull, "-o", empty})...)
	put(t, "many.rsp", []byte(strings.Repeat(empty+"\n", 200)))
	succeed(t, linkArguments("--strict", "@many.rsp")...)
}

func TestLinkFailures(t *testing.T) {
	inFirmwareFolder(t)
	compileFirmware(t)
	put(t, "bad.c", []byte("not C"))
	put(t, "seven-ld", []byte("#!/bin/sh\necho refused >&2\nexit 7\n"))
	if err := os.Chmod("seven-ld", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args    []string
		status  int
		message string
	}{
		{[]string{"link"}, exitUsage, "no link command"},
		{[]string{"link", "gcc", "main.o"}, exitUsage, "put -- before the link command"},
		{[]string{"link", "--", "no-such-gcc"}, exitFailure, "no-such-gcc: cannot run"},
		{linkArguments("", "-c"), exitFailure, "runs no linker"},
		{linkArguments("", "--no-such-flag"), 1, "unrecognized command-line option"},
		{linkArguments("", "bad.c"), 1, "bad.c:1:1: error: unknown type"},
		{linkArguments("", "-Wl,--wrap=main"), 1, "undefined reference to `__wrap_main'"},
		{linkArguments("", "-lmissing"), 1, "cannot find -lmissing"},
		{linkArguments("--fixed-reg=x99"), exitUsage, "x99"},
		{linkArguments("--strict", "-r"), exitFailure, "not optimised: it is a partial link"},
		{linkArguments("--report=./demo.o"), exitUsage, "would overwrite a file of the link"},
		{linkArguments("--emit-proof"), exitUsage, "unknown flag"},
		{linkArguments("", "-Wl,--version"), exitSuccess, "not optimised"},
		{strings.Fields("link -- ./seven-ld -o app.elf"), 7, "refused"},
	} {
		put(t, "app.elf", []byte("old"))
		outcome := invoke(c.args...)
		if outcome.Status != c.status || strings.Count(outcome.Stderr, c.message) != 1 {
			t.Errorf("%q: %+v", c.args, outcome)
		}
		if string(toolchain.ReadFile(t, "app.elf")) != "old" {
			t.Errorf("%q changed the old output", c.args)
		}
	}
}

// The blocks of docs/recipes.md are, in order, a makefile, a CMake project for a program,
// the commands that build it, and a CMake project for a library.
func TestRecipes(t *testing.T) {
	toolchain.Require(t, "make")
	toolchain.Require(t, "cmake")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllSubmatch(toolchain.ReadFile(t, "../../docs/recipes.md"), -1)
	if len(blocks) != 4 {
		t.Fatalf("the page has %d recipes", len(blocks))
	}
	bin := t.TempDir()
	toolchain.Output(t, "go", "build", "-o", filepath.Join(bin, "zrelink"), ".")
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	inFirmwareFolder(t)
	boot := func(image string) {
		t.Helper()
		const success = 42
		if outcome := toolchain.Try(t, toolchain.M4.RunCommand(image)...); outcome.Status != success {
			t.Errorf("%s: %+v", image, outcome)
		}
	}
	cmake := func(recipe []byte) string {
		put(t, "CMakeLists.txt", recipe)
		return toolchain.Output(t, "sh", "-ec", "rm -rf build\n"+string(blocks[2][1]))
	}
	shrank := regexp.MustCompile(`code bytes after +\d+ +-`)

	put(t, "Makefile", blocks[0][1])
	if printed := toolchain.Output(t, "make"); !shrank.MatchString(printed) {
		t.Errorf("make printed:\n%s", printed)
	}
	boot("firmware.elf")

	if printed := cmake(blocks[1][1]); !shrank.MatchString(printed) {
		t.Errorf("cmake printed:\n%s", printed)
	}
	boot("build/firmware.elf")

	cmake(blocks[3][1])
	archive, err := object.ParseArchive(toolchain.ReadFile(t, "build/libvendor.a"))
	if err != nil {
		t.Fatal(err)
	}
	if m := archive.Members[1]; bytes.Equal(m.Data, toolchain.ReadFile(t, "build/CMakeFiles/vendor.dir/"+m.Name)) {
		t.Errorf("%s was not rewritten", m.Name)
	}
	toolchain.Output(t, slices.Concat(firmwareGCC, strings.Fields("-T cortexm.ld -o vendor.elf -Wl,--whole-archive build/libvendor.a -Wl,--no-whole-archive"))...)
	boot("vendor.elf")
}
