package elfout

import (
	"cmp"
	"slices"
	"strings"
)

// stringTable is an ELF string table in which a name that ends another shares
// its bytes, as ".text.f" does with ".rel.text.f".
type stringTable struct {
	data    []byte
	offsets map[string]uint32
}

func newStringTable(names []string) stringTable {
	// This order puts each name right after one that it ends, if there is any.
	slices.SortFunc(names, func(a, b string) int { return compareFromEnd(b, a) })
	t := stringTable{data: []byte{0}, offsets: make(map[string]uint32, len(names))}
	last := ""
	for _, name := range names {
		if name == "" {
			continue
		}
		if !strings.HasSuffix(last, name) {
			t.data = append(append(t.data, name...), 0)
			last = name
		}
		t.offsets[name] = uint32(len(t.data) - 1 - len(name))
	}
	return t
}

func compareFromEnd(a, b string) int {
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
		if a[i] != b[j] {
			return cmp.Compare(a[i], b[j])
		}
	}
	return cmp.Compare(len(a), len(b))
}
