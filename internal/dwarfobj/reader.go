package dwarfobj

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/zrelink/zrelink/internal/object"
)

// Reader reads the fields of a debug section. After its first error it yields
// zeros and has no more to read, so callers check Err once, at the end.
type Reader struct {
	section   *object.Section
	data      []byte         // from the start of the section to the reader's limit
	relocs    []object.Reloc // of the whole section
	nextReloc int
	pos       uint32
	bigEndian bool
	err       error
}

// Err returns the first error.
func (r *Reader) Err() error {
	r.rejectSkippedReloc()
	return r.err
}

// Failf records an error at the current position, unless there is one already.
func (r *Reader) Failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s at %s", fmt.Sprintf(format, args...), r.Place().String())
	}
	r.data = r.data[:r.pos]
}

// Fail records err, if it is one and the first.
func (r *Reader) Fail(err error) {
	if err != nil && r.err == nil {
		r.err, r.data = err, r.data[:r.pos]
	}
}

// Place is where the next field starts.
func (r *Reader) Place() Place { return Place{r.section, r.pos} }

// Len is how many bytes are left.
func (r *Reader) Len() uint32 { return uint32(len(r.data)) - r.pos }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return r.Len() > 0 }

func (r *Reader) take(n uint64) []byte {
	if n > uint64(r.Len()) {
		r.Failf("truncated data")
		return nil
	}
	start := r.pos
	r.pos += uint32(n)
	return r.data[start:r.pos:r.pos]
}

// rejectSkippedReloc fails if a relocation patches a field that was read as a
// plain number, since the number was then not the field's value.
func (r *Reader) rejectSkippedReloc() {
	if r.relocated() < r.pos {
		r.Failf("unexpected relocation")
	}
}

// relocated is the offset of the first relocation that is not yet read.
func (r *Reader) relocated() uint32 {
	if r.nextReloc < len(r.relocs) {
		return r.relocs[r.nextReloc].Offset
	}
	return math.MaxUint32
}

// skip passes over n bytes and their relocations.
func (r *Reader) skip(n uint64) {
	r.rejectSkippedReloc()
	for r.take(n); r.relocated() < r.pos; {
		r.nextReloc++
	}
}

// Sub returns a reader of the next n bytes, and skips them.
func (r *Reader) Sub(n uint64) Reader {
	r.rejectSkippedReloc()
	sub := *r
	r.skip(n)
	sub.data, sub.err = r.data[:r.pos], r.err
	return sub
}

// Contribution reads the length that starts a unit or a table, and returns a
// reader of what that length covers.
func (r *Reader) Contribution() Reader {
	const dwarf64 = 0xffffffff
	length := r.Fixed(4)
	if length == dwarf64 {
		r.Failf("64-bit DWARF")
	}
	return r.Sub(length)
}

// Bytes reads n bytes.
func (r *Reader) Bytes(n uint64) []byte { return r.take(n) }

// Byte reads one byte.
func (r *Reader) Byte() uint8 {
	if int(r.pos) >= len(r.data) {
		r.Failf("truncated data")
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

// Fixed reads an unsigned integer of up to 8 bytes.
func (r *Reader) Fixed(size int) uint64 {
	var value uint64
	for i, b := range r.take(uint64(size)) {
		if r.bigEndian {
			value = value<<8 | uint64(b)
		} else {
			value |= uint64(b) << (8 * i)
		}
	}
	return value
}

// Word reads 32 bits and the relocation that applies to them, if any.
func (r *Reader) Word() Word {
	r.rejectSkippedReloc()
	start := r.pos
	field := r.take(4)
	if field == nil {
		return Word{}
	}
	w := Word{Value: binary.LittleEndian.Uint32(field)}
	if r.bigEndian {
		w.Value = binary.BigEndian.Uint32(field)
	}
	if r.relocated() == start {
		w.Reloc = &r.relocs[r.nextReloc]
		r.nextReloc++
		if r.section.ExplicitAddends {
			w.Value = uint32(w.Reloc.Addend)
		}
	}
	return w
}

// Plain reads the bytes before the next relocated word, or all that are left.
func (r *Reader) Plain() []byte {
	return r.take(uint64(min(r.Len(), r.relocated()-r.pos)))
}

// ULEB reads an unsigned LEB128 number.
func (r *Reader) ULEB() uint64 {
	value, _ := r.leb()
	return value
}

// SLEB reads a signed LEB128 number.
func (r *Reader) SLEB() int64 {
	value, bits := r.leb()
	spare := 64 - min(bits, 64)
	return int64(value) << spare >> spare
}

// AppendSLEB appends a signed LEB128 number. [binary.AppendUvarint] does the unsigned kind.
func AppendSLEB(data []byte, value int64) []byte {
	for ; value < -0x40 || value >= 0x40; value >>= 7 {
		data = append(data, byte(value)|0x80)
	}
	return append(data, byte(value)&0x7f)
}

// maxLEBBits leaves room for the padding that assemblers may give a number.
const maxLEBBits = 16 * 7

func (r *Reader) leb() (value uint64, bits uint) {
	for int(r.pos) < len(r.data) && bits < maxLEBBits {
		b := r.data[r.pos]
		r.pos++
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	r.Failf("truncated data")
	return 0, 7
}

// CString reads a string and its terminator, and returns the string.
func (r *Reader) CString() []byte {
	n := bytes.IndexByte(r.data[r.pos:], 0)
	if n < 0 {
		r.Failf("unterminated string")
		return nil
	}
	return r.take(uint64(n) + 1)[:n]
}
