package mips32

import (
	"encoding/binary"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// codec converts between bytes and instructions.
type codec struct {
	order    binary.ByteOrder
	features features
}

// context is what an encoding depends on, besides the instruction.
type context struct {
	offset uint32
}

// decode returns the instruction at an offset, or nil if the table does not have it or the
// code ends within it.
func (c *codec) decode(room *isa.Room, code []byte, offset uint32) *mir.Inst {
	if uint64(offset)+4 > uint64(len(code)) {
		return nil
	}
	return encodings().Decode(room, c.order.Uint32(code[offset:]), offset, false, 0)
}

// encode writes an instruction to dst and returns its size, or 0 if it has no
// encoding.
func (c *codec) encode(dst []byte, in *mir.Inst, ctx context) (size int) {
	word, size := encodings().Encode(in, &isa.Context{Offset: ctx.offset, Features: uint32(c.features)})
	if size == 0 {
		return 0
	}
	// A call through the interface would move the caller's dst to the heap.
	if c.order == binary.BigEndian {
		binary.BigEndian.PutUint32(dst, word)
	} else {
		binary.LittleEndian.PutUint32(dst, word)
	}
	return size
}

// appendShapes appends the ways to encode an instruction, as the allocator sees them.
func (c *codec) appendShapes(dst []mir.Shape, in *mir.Inst, ctx context) []mir.Shape {
	return encodings().AppendShapes(dst, in, &isa.Context{Offset: ctx.offset, Features: uint32(c.features)})
}
