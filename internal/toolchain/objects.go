package toolchain

import (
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
