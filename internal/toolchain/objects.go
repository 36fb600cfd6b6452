package toolchain

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
)

// LoadObject parses an object that must be sound.
func LoadObject(t testing.TB, path string) *object.File {
	t.Helper()
	f, err := object.Parse(ReadFile(t, path))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// SaveObject writes an object to a new temporary folder, and returns its path.
func SaveObject(t testing.TB, f *object.File) string {
	t.Helper()
	data, err := elfout.Object(f)
	if err != nil {
		t.Fatal(err)
	}
	return WriteFile(t, "out.o", data)
}

// DemoFirmware links the demo for a board of its makefile, with relocations and DWARF. It has a
// vector table, handlers and code in RAM. The folder is that of its sources.
func DemoFirmware(t testing.TB, folder, board string) string {
	t.Helper()
	if strings.HasPrefix(board, "mips") {
		Require(t, board+"-linux-gnu-gcc")
	} else {
		Require(t, M4.Tool("gcc"))
	}
	image := filepath.Join(t.TempDir(), board+".elf")
	Output(t, "make", "-C", folder, "OUT="+filepath.Dir(image), image)
	return image
}
