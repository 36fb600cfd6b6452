package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/toolchain"
)

const scaleSource = `
const char greeting[] = "hello, flash";
int scale(int x) { return x * 3 + 0x5b; }
int twice(int x) { return scale(scale(x)) + 1; }
`

func TestVerifyCommand(t *testing.T) {
	old := toolchain.M4.Compile(t, toolchain.WriteFile(t, "scale.c", scaleSource), "-O0", "-g")
	rewritten := func(flags ...string) string {
		path := filepath.Join(t.TempDir(), "small.o")
		var messages bytes.Buffer
		if status := run(append(flags, old, "-o", path), &messages, &messages); status != exitSuccess {
			t.Fatalf("status %d: %s", status, &messages)
		}
		return path
	}
	proved := rewritten("--emit-proof")
	edited := func(from, to string) string {
		data := toolchain.ReadFile(t, proved)
		if !bytes.Contains(data, []byte(from)) {
			t.Fatalf("the output has no %q", from)
		}
		return toolchain.WriteFile(t, "edited.o", bytes.Replace(data, []byte(from), []byte(to), 1))
	}
	for name, c := range map[string]struct {
		args   []string
		status int
		want   []string
	}{
		"proved":    {[]string{old, proved}, exitSuccess, []string{"functions proved: 2", "differences: 0"}},
		"same file": {[]string{old, old}, exitSuccess, []string{"unchanged: 2"}},
		"no proof":  {[]string{old, rewritten()}, exitFailure, []string{"not made with --emit-proof"}},
		// adds r0, #0x5b
		"wrong number": {[]string{old, edited("\x5b\x30", "\x5c\x30")}, exitFailure, []string{"scale is not proved: r0 on return", "old: scale", "new: scale", "#92", ">"}},
		"wrong data":   {[]string{old, edited("hello", "jello")}, exitFailure, []string{"section .rodata.greeting differs at 0x0"}},
		"no object":    {[]string{old, toolchain.WriteFile(t, "text", "words")}, exitFailure, []string{"text: not an ELF object"}},
		"one file":     {[]string{old}, exitUsage, []string{"two files", "zrelink verify --help"}},
		"help":         {[]string{"--help"}, exitSuccess, []string{"Usage: zrelink verify", "--quiet"}},
	} {
		var output bytes.Buffer
		if status := run(append([]string{"verify"}, c.args...), &output, &output); status != c.status {
			t.Errorf("%s: status %d, want %d\n%s", name, status, c.status, &output)
		}
		for _, want := range c.want {
			if !strings.Contains(output.String(), want) {
				t.Errorf("%s: no %q in\n%s", name, want, &output)
			}
		}
	}
}
