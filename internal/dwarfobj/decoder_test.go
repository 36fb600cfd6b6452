package dwarfobj

import (
	"slices"
	"testing"
)

func TestDecoderKeepsNothingOfEarlierExpressions(t *testing.T) {
	// Four nops, a register plus 42 and a block; then three pieces in registers.
	earlier := []byte{0x96, 0x96, 0x96, 0x96, 0x71, 42, 0x9e, 1, 7}
	pieces := []byte{0x50, 0x93, 4, 0x51, 0x93, 4, 0x52, 0x93, 4}
	var fresh, used Decoder
	used.expr(&Reader{data: earlier}, 0)
	used.Reset()
	if got, want := used.expr(&Reader{data: pieces}, 0), fresh.expr(&Reader{data: pieces}, 0); len(want) != 6 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
