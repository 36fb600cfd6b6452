package mutation

import (
	"encoding/binary"
	"strings"
)

// encoding is one way of laying instructions out.
type encoding struct {
	// formats are tried in order. In each, a word of letters is a field: r for a register,
	// l for a list of them, i for an immediate, o for the offset of an access, b for that of
	// a branch, c for a condition and x for a part of the operation. A dot is any bit.
	// No field can make a system call of an instruction.
	formats []string
	// nop is as long as the shortest instruction.
	nop, unit uint32
}

var fieldKinds = map[byte]kind{'r': register, 'l': register, 'i': immediate, 'o': offset, 'b': offset, 'c': condition, 'x': operation}

var a32 = &encoding{nop: 0xe1a00000, unit: 4, formats: []string{
	"cccc 101 x bbbbbbbbbbbbbbbbbbbbbbbb",
	"cccc 100 xx . xx rrrr llllllllllllllll",
	"cccc 010 xxxxx rrrr rrrr oooooooooooo",
	"cccc 011 xxxxx rrrr rrrr iiiii xx 0 rrrr",
	"cccc 011 xxxx iiiii rrrr iiiii xx 1 rrrr",
	"cccc 00110 x 00 iiii rrrr iiiiiiiiiiii",
	"cccc 001 xxxxx rrrr rrrr iiii iiiiiiii",
	"cccc 00010010 111111111111 00 x 1 rrrr",
	"cccc 0000 xxxx rrrr rrrr rrrr 1001 rrrr",
	"cccc 000 xx 1 xx rrrr rrrr oooo 1 xx 1 oooo",
	"cccc 000 xxxxx rrrr rrrr iiiii xx 0 rrrr",
	"cccc 000 xxxxx rrrr rrrr rrrr x xx 1 rrrr",
	"cccc 1100010 x rrrr rrrr 101 x 00 r 1 rrrr",
	"cccc 110 xx r xx rrrr rrrr 101 x oooooooo",
	"cccc 1110 x r xx rrrr rrrr 101 x r x r . rrrr",
}}

var thumb = &encoding{nop: 0x46c0, unit: 2, formats: []string{
	"000110 x rrr rrr rrr",
	"000111 x iii rrr rrr",
	"000 xx iiiii rrr rrr",
	"001 xx rrr iiiiiiii",
	"010000 xxxx rrr rrr",
	"01000111 x rrrr 000",
	"010001 xx r rrrr rrr",
	"01001 rrr oooooooo",
	"0101 xxx rrr rrr rrr",
	"011 xx ooooo rrr rrr",
	"1000 x ooooo rrr rrr",
	"1001 x rrr oooooooo",
	"1010 x rrr oooooooo",
	"10110000 x iiiiiii",
	"1011 c 0 . 1 bbbbb rrr",
	"1011 x 010 xx rrr rrr",
	"1011 x 10 lllllllll",
	"10111111 cccc xxxx",
	"1100 x rrr llllllll",
	"1101 cccc bbbbbbbb",
	"11100 bbbbbbbbbbb",
	"1110100 xx 0 xx rrrr llllllllllllllll",
	"111010001101 rrrr 11110000000 x rrrr",
	"1110100 xx 1 xx rrrr rrrr rrrr oooooooo",
	"1110101 xxxxx rrrr 0 iii rrrr ii xx rrrr",
	"11101100010 x rrrr rrrr 101 x 00 r 1 rrrr",
	"1110110 xx r xx rrrr rrrr 101 x oooooooo",
	"11101110 x r xx rrrr rrrr 101 x r x r . rrrr",
	"11110 i 0 xxxxx rrrr 0 iii rrrr iiiiiiii",
	"11110 i 10 x 100 iiii 0 iii rrrr iiiiiiii",
	"11110 i 1 xxxxx rrrr 0 iii rrrr iiiiiiii",
	"11110 . cccc ...... 10 . 0 . bbbbbbbbbbb",
	"11110 ........... 1 x . x . bbbbbbbbbbb",
	"1111100 x 1 xxx rrrr rrrr oooooooooooo",
	"1111100 x 0 xxx rrrr rrrr 1 xxx oooooooo",
	"1111100 x 0 xxx rrrr rrrr 000000 ii rrrr",
	"11111010 xxxx rrrr 1111 rrrr xxxx rrrr",
	"11111011 xxxx rrrr rrrr rrrr xxxx rrrr",
}}

var mips = &encoding{nop: 0, unit: 4, formats: []string{
	"000000 ..... rrrrr rrrrr iiiii 0000 xx",
	"000000 rrrrr ..... ..... ..... 00100 x",
	"000000 rrrrr rrrrr rrrrr ..... 00101 c",
	"000000 rrrrr rrrrr .......... 110 ccc",
	"000000 rrrrr rrrrr rrrrr ..... 10 xxxx",
	"000000 rrrrr rrrrr rrrrr ..... 01 xxxx",
	"000000 rrrrr rrrrr rrrrr ..... 0001 xx",
	"000001 rrrrr x 00 x c bbbbbbbbbbbbbbbb",
	"00001 x bbbbbbbbbbbbbbbbbbbbbbbbbb",
	"0 x 01 cc rrrrr rrrrr bbbbbbbbbbbbbbbb",
	"001 xxx rrrrr rrrrr iiiiiiiiiiiiiiii",
	"010001 01000 rrr x c bbbbbbbbbbbbbbbb",
	"010001 1 ... x rrrrr rrrrr rrr 00 11 cccc",
	"010001 .. xxx rrrrr rrrrr rrrrr xxxxxx",
	"010011 rrrrr rrrrr rrrrr rrrrr xxxxxx",
	"011100 rrrrr rrrrr rrrrr ..... xxxxxx",
	"011111 rrrrr rrrrr iiiii iiiii xxxxxx",
	"1 xxxxx rrrrr rrrrr oooooooooooooooo",
}}

// field is some bits of an instruction.
type field struct {
	letter       byte
	shift, width uint32
}

func (f field) get(word uint32) uint32 { return word >> f.shift & (1<<f.width - 1) }

func (f field) set(word, value uint32) uint32 {
	return word ^ (f.get(word)^value)&(1<<f.width-1)<<f.shift
}

// fieldsOf returns the fields of an instruction of a size in bytes.
func (e *encoding) fieldsOf(word, size uint32) []field {
	for _, format := range e.formats {
		var fields []field
		shift, fits := 8*size, len(format)-strings.Count(format, " ") == 8*int(size)
		for part := range strings.FieldsSeq(format) {
			for _, bit := range part {
				shift--
				fits = fits && (bit != '0' && bit != '1' || word>>shift&1 == uint32(bit-'0'))
			}
			if part[0] >= 'a' {
				fields = append(fields, field{part[0], shift, uint32(len(part))})
			}
		}
		if fits {
			return fields
		}
	}
	return nil
}

// sizeOf is the size of the instruction that some bytes start with.
func (e *encoding) sizeOf(order binary.ByteOrder, code []byte) uint32 {
	if e.unit == 2 && order.Uint16(code) < 0xe800 {
		return 2
	}
	return 4
}

func (e *encoding) read(order binary.ByteOrder, code []byte) uint32 {
	switch {
	case e.unit == 4:
		return order.Uint32(code)
	case len(code) == 2:
		return uint32(order.Uint16(code))
	}
	return uint32(order.Uint16(code))<<16 | uint32(order.Uint16(code[2:]))
}

func (e *encoding) write(order binary.ByteOrder, code []byte, word uint32) {
	switch {
	case e.unit == 4:
		order.PutUint32(code, word)
	case len(code) == 2:
		order.PutUint16(code, uint16(word))
	default:
		order.PutUint16(code, uint16(word>>16))
		order.PutUint16(code[2:], uint16(word))
	}
}
