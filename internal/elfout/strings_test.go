package elfout

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStringTableSharesEndings(t *testing.T) {
	table := newStringTable([]string{".text", "", ".rel.text", "x", ".text"})
	if got, want := string(table.data), "\x00x\x00.rel.text\x00"; got != want {
		t.Errorf("table %q, want %q", got, want)
	}
	if diff := cmp.Diff(map[string]uint32{"x": 1, ".rel.text": 3, ".text": 7}, table.offsets); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
