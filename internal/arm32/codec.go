package arm32

import (
	"encoding/binary"
	"math/bits"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// codec converts between bytes and instructions.
type codec struct {
	thumb     bool
	bigEndian bool
	features  features
}

// context is what an encoding depends on, besides the instruction.
type context struct {
	offset uint32
	inIT   bool
	// liveFlags is the flags that are read afterwards. An encoding must write
	// exactly those of them that the instruction's Writes has.
	liveFlags mir.RegSet
	// hinted prefers the form that the input had to a shorter one.
	hinted  bool
	minSize int
}

// Rows need these to stay off some M-profile cores. Every other core is given them.
const (
	// hasCoprocessors is absent because MVE and custom instructions reuse that space.
	hasCoprocessors features = 1 << 30
	// ldrdIntoBase is absent because a Cortex-M3 that is interrupted in such a
	// load restarts it with the wrong base (erratum 602117).
	ldrdIntoBase features = 1 << 31
)

// decode returns the instruction at an offset and its size. The instruction is
// nil if the tables do not have it, or if the code ends within it.
func (c *codec) decode(code []byte, offset uint32, inIT bool) (in *mir.Inst, size int) {
	return c.decodeIn(&isa.Room{}, code, offset, inIT)
}

func (c *codec) decodeIn(room *isa.Room, code []byte, offset uint32, inIT bool) (in *mir.Inst, size int) {
	rest := code[min(uint64(offset), uint64(len(code))):]
	var word uint32
	size = 4
	if c.thumb {
		if len(rest) < 2 {
			return nil, 2
		}
		word, size = c.halfword(rest)<<16, c.sizeAt(rest)
	}
	switch {
	case len(rest) < size:
		return nil, size
	case size == 4:
		word = c.swapHalves(c.halfword(rest)<<16 | c.halfword(rest[2:]))
	}
	var absent features
	if c.features&mProfile != 0 {
		absent = hasNEON | hasCoprocessors
	}
	return c.table().Decode(room, word, offset, inIT, uint32(absent)), size
}

// sizeAt is the size of the instruction that code starts with.
func (c *codec) sizeAt(code []byte) int {
	// Only the three highest values of the top five bits start a wide Thumb instruction.
	if c.thumb && (len(code) < 2 || c.halfword(code)>>11 < 0b11101) {
		return 2
	}
	return 4
}

// encode writes the shortest legal encoding of an instruction to dst, which has
// room for 4 bytes, and returns its size, or 0 if there is none.
func (c *codec) encode(dst []byte, in *mir.Inst, ctx context) (size int) {
	full := c.expand(ctx)
	word, size := c.table().Encode(in, &full)
	word = c.swapHalves(word)
	for i := 0; i < size; i, word = i+2, word<<16 {
		if c.bigEndian {
			binary.BigEndian.PutUint16(dst[i:], uint16(word>>16))
		} else {
			binary.LittleEndian.PutUint16(dst[i:], uint16(word>>16))
		}
	}
	return size
}

// appendShapes appends the ways to encode an instruction, as the allocator sees them.
func (c *codec) appendShapes(dst []mir.Shape, in *mir.Inst, ctx context) []mir.Shape {
	full := c.expand(ctx)
	return c.table().AppendShapes(dst, in, &full)
}

func (c *codec) table() *isa.Table {
	if c.thumb {
		return thumbEncodings()
	}
	return a32Encodings()
}

func (c *codec) expand(ctx context) isa.Context {
	have := c.features
	if have&mProfile == 0 {
		have |= hasCoprocessors
	}
	if have&(hasDSP|hasV8) != 0 { // no Cortex-M3 runs this code
		have |= ldrdIntoBase
	}
	return isa.Context{
		Offset: ctx.offset, Features: uint32(have), InIT: ctx.inIT && c.thumb,
		LiveFlags: ctx.liveFlags, Hinted: ctx.hinted, MinSize: ctx.minSize,
	}
}

func (c *codec) halfword(code []byte) uint32 {
	if c.bigEndian {
		return uint32(binary.BigEndian.Uint16(code))
	}
	return uint32(binary.LittleEndian.Uint16(code))
}

// swapHalves converts between a word and its halves in the order of memory.
// Only little-endian A32 has the low half first.
func (c *codec) swapHalves(word uint32) uint32 {
	if c.thumb || c.bigEndian {
		return word
	}
	return bits.RotateLeft32(word, 16)
}
