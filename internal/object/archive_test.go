package object_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestParseArchiveReadsEachFormat(t *testing.T) {
	code := encode(t, smallFile())
	want := []*object.Member{
		{Name: "a name longer than the header.o", Data: code, Definitions: []string{"f"}},
		{Name: "odd.txt", Data: []byte("odd")},
		{Name: "odd.txt", Data: []byte("twin")},
	}
	for _, format := range []string{"gnu", "bsd"} {
		path := filepath.Join(t.TempDir(), "lib.a")
		command := []string{"llvm-ar-19", "--format=" + format, "qcs", path}
		for _, m := range want {
			command = append(command, toolchain.WriteFile(t, m.Name, m.Data))
		}
		toolchain.Output(t, command...)
		archive, err := object.ParseArchive(toolchain.ReadFile(t, path))
		if err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		if diff := cmp.Diff(want, archive.Members); diff != "" {
			t.Errorf("%s (-want +got):\n%s", format, diff)
		}
	}
}

func member(name, size, data string) string {
	return name + strings.Repeat(" ", 48-len(name)) + size + strings.Repeat(" ", 10-len(size)) + "`\n" + data
}

var badArchives = map[string]string{
	"!<thin>\n":                                                                "thin archive",
	"!<arch>\nshort":                                                           "ends inside its header",
	"!<arch>\n" + member("a/", "-1", ""):                                       "malformed header",
	"!<arch>\n" + member("a/", "9999999999", ""):                               "past the end",
	"!<arch>\n" + member("/7", "0", ""):                                        "outside the string table",
	"!<arch>\n" + member("#1/9", "2", "ab"):                                    "malformed name",
	"!<arch>\n" + member("/", "4", "\xff\xff\xff\xff"):                         "index is cut short",
	"!<arch>\n" + member("/SYM64/", "8", "\x00\x00\x00\x01\x00\x00\x00\x00"):   "index is cut short",
	"!<arch>\n" + member("__.SYMDEF", "8", "\xff\xff\xff\xff\x00\x00\x00\x00"): "index is cut short",
	"!<arch>\n" + member("/", "10", "\x00\x00\x00\x01\x00\x00\x00\x4ef\x00"):   "where there is none",
}

func TestParseArchiveNamesTheDamage(t *testing.T) {
	for data, want := range badArchives {
		if _, err := object.ParseArchive([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", data, err, want)
		}
	}
}

// FuzzParseArchive requires that whatever is accepted survives being written.
func FuzzParseArchive(f *testing.F) {
	for data := range badArchives {
		f.Add([]byte(data))
	}
	f.Add([]byte("!<arch>\n" + member("//", "20", "a_rather_long_one/\n\n") + member("/0", "1", "x\n") + member("#1/2", "4", "abcd")))
	f.Fuzz(func(t *testing.T, data []byte) {
		archive, err := object.ParseArchive(data)
		if err != nil {
			return
		}
		if data, err = elfout.Archive(archive); err != nil {
			t.Fatal(err)
		}
		again, err := object.ParseArchive(data)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(archive, again); diff != "" {
			t.Fatalf("(-first +second):\n%s", diff)
		}
	})
}
