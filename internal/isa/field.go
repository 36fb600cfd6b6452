package isa

import "math/bits"

// field is a number gathered from parts of a word, and from constant bits.
type field struct {
	runs     []run
	inWord   uint32 // the bits of the word that it occupies
	variable uint32 // the bits of the number that come from the word
	constant uint32 // the other bits of the number
	width    uint8
}

// run is adjacent bits of a word that are also adjacent in a field.
type run struct {
	mask            uint32
	inWord, inField uint8
}

// appendBit adds a constant bit at the low end.
func (f *field) appendBit(bit uint32) {
	f.widen(1)
	f.constant |= bit
}

// appendMask adds the word's bits under mask at the low end.
func (f *field) appendMask(mask uint32) {
	f.inWord |= mask
	for mask != 0 {
		above := bits.LeadingZeros32(mask)
		length := bits.LeadingZeros32(^(mask << above))
		r := run{mask: 1<<length - 1, inWord: uint8(32 - above - length)}
		f.widen(uint8(length))
		f.runs = append(f.runs, r)
		f.variable |= r.mask
		mask &^= r.mask << r.inWord
	}
}

func (f *field) widen(by uint8) {
	f.width += by
	f.variable <<= by
	f.constant <<= by
	for i := range f.runs {
		f.runs[i].inField += by
	}
}

func (f *field) get(word uint32) uint32 {
	value := f.constant
	for _, r := range f.runs {
		value |= word >> r.inWord & r.mask << r.inField
	}
	return value
}

func (f *field) holds(value uint32) bool { return value&^f.variable == f.constant }

// scatter is the inverse of get, for a value that the field holds.
func (f *field) scatter(value uint32) uint32 {
	var word uint32
	for _, r := range f.runs {
		word |= value >> (r.inField % 32) & r.mask << (r.inWord % 32)
	}
	return word
}

// draft is a word being encoded.
type draft struct {
	word, filled uint32
}

// put stores a value, unless the field cannot hold it or an earlier operand
// wanted something else in the same bits.
func (d *draft) put(f *field, value uint32) bool {
	if !f.holds(value) {
		return false
	}
	placed := f.scatter(value)
	if (placed^d.word)&d.filled&f.inWord != 0 {
		return false
	}
	d.word |= placed
	d.filled |= f.inWord
	return true
}
