package toolchain

import (
	"iter"
	"testing"

	"github.com/zrelink/zrelink/internal/object"
)

// LibraryObjects yields the name and contents of each member of one of the
// toolchain's libraries.
func (tg Target) LibraryObjects(t testing.TB, name string) iter.Seq2[string, *object.File] {
	t.Helper()
	archive, err := object.ParseArchive(ReadFile(t, tg.Library(t, name)))
	if err != nil || len(archive.Members) == 0 {
		t.Fatalf("%s has no members: %v", name, err)
	}
	return func(yield func(string, *object.File) bool) {
		for _, m := range archive.Members {
			f, err := object.Parse(m.Data)
			if err != nil {
				t.Fatalf("%s(%s): %v", name, m.Name, err)
			}
			if !yield(m.Name, f) {
				return
			}
		}
	}
}
