package argfile

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/files"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string][]string{
		`a\ b "c 'd'" --x="e f"g '' C:\dir\a.o \" end\`: {"a b", "c 'd'", "--x=e fg", "", `C:\dir\a.o`, `"`, `end\`},
		"\ufeffa\r\n\r\n\t\"é b\" \r\n":                 {"a", "é b"},
		"\xff\xfea\x00\r\x00\n\x00\xe9\x00":             {"a", "é"},
		"caf\xe9.o\rb":                                  {"caf\xe9.o", "b"},
	} {
		if got, err := split([]byte(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestSplitAsTools(t *testing.T) {
	got := SplitAsTools(`a "b c"  'd "e"' f\ g "h\"i" ""` + "\r\nj 'k l")
	if want := []string{"a", "b c", `d "e"`, "f g", `h"i`, "", "j", "k l"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExpandAsTools(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"outer": "a @inner @missing", "inner": "b", "loop": "@loop", "growing": strings.Repeat("a", 1<<20) + " @growing", "huge": "",
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate("huge", files.MaxText+1); err != nil {
		t.Fatal(err)
	}
	if got, err := ExpandAsTools([]string{"@outer", "@"}); err != nil || !slices.Equal(got, []string{"a", "b", "@missing", "@"}) {
		t.Errorf("got %q and %v", got, err)
	}
	for name, want := range map[string]string{"loop": "include itself", "growing": "include itself", "huge": "limit of 16 MiB"} {
		if _, err := ExpandAsTools([]string{"@" + name}); err == nil || !strings.HasPrefix(err.Error(), name) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzSplit requires that whatever words a file has come back when they are written again.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", `a "b c" 'd\' \`, "\ufeff-o\r\n\"é\"", "\xff\xfea\x00 \x00b", `"open`, `C:\a\\b\ c`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		words := SplitAsTools(string(data))
		if again := SplitAsTools(string(Join(words))); !slices.Equal(again, words) {
			t.Errorf("for the tools, %q became %q", words, again)
		}
		words, _ = split(data)
		if again, err := split(Join(words)); err != nil || !slices.Equal(again, words) {
			t.Errorf("%q became %q: %v", words, again, err)
		}
	})
}
