package buildattr

import (
	"encoding/binary"
	"maps"
	"testing"
)

const sample = "A" +
	"\x0b\x00\x00\x00other\x00\xff" +
	"\x24\x00\x00\x00gnu\x00" +
	"\x01\x13\x00\x00\x00" + "\x05cpu\x00" + "\x20\x01x\x00" + "\x04\x81\x01" + "\x06\x00" +
	"\x02\x09\x00\x00\x00" + "\x01\x00\x04\x07"

func parse(data string) (Values, error) {
	return Parse([]byte(data), binary.LittleEndian, "gnu", func(tag Tag) bool { return tag%2 == 1 })
}

func TestParseSkipsStringsAndOtherVendorsAndScopes(t *testing.T) {
	got, err := parse(sample)
	if want := (Values{32: 1, 4: 129, 6: 0}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, want %v; error %v", got, want, err)
	}
}

func FuzzParse(f *testing.F) {
	for size := range len(sample) + 1 {
		f.Add(sample[:size])
	}
	f.Fuzz(func(t *testing.T, data string) {
		if values, err := parse(data); (err == nil) == (values == nil) {
			t.Errorf("values %v with error %v", values, err)
		}
	})
}
