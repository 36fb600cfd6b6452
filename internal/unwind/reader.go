package unwind

import (
	"encoding/binary"
	"errors"
	"math"
)

var (
	errTruncated = errors.New("entry is cut short")
	errNumber    = errors.New("number is out of range")
)

// A reader decodes part of a table. After an error it yields zeros, so callers
// check err once, when they are done.
type reader struct {
	order binary.ByteOrder
	data  []byte // from the start of the table, so that pos is a section offset
	pos   uint32
	err   error
}

func (r *reader) more() bool { return r.err == nil && int(r.pos) < len(r.data) }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// skip returns the next n bytes, or nil if there are fewer.
func (r *reader) skip(n uint32) []byte {
	if uint64(r.pos)+uint64(n) > uint64(len(r.data)) {
		r.fail(errTruncated)
	}
	if r.err != nil {
		return nil
	}
	r.pos += n
	return r.data[r.pos-n : r.pos]
}

// seek continues at an offset that the caller computed from untrusted numbers.
func (r *reader) seek(pos int64) {
	if pos < 0 || pos > int64(len(r.data)) {
		r.fail(errTruncated)
		return
	}
	r.pos = uint32(pos)
}

func (r *reader) byte() byte {
	if b := r.skip(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) half() uint32 {
	if b := r.skip(2); b != nil {
		return uint32(r.order.Uint16(b))
	}
	return 0
}

func (r *reader) word() uint32 {
	if b := r.skip(wordSize); b != nil {
		return r.order.Uint32(b)
	}
	return 0
}

func (r *reader) string() string {
	var s []byte
	for c := r.byte(); c != 0; c = r.byte() {
		s = append(s, c)
	}
	return string(s)
}

// leb returns the bits of a LEB128 number and how many there are.
func (r *reader) leb() (value uint64, bits int) {
	if !r.more() {
		r.fail(errTruncated)
		return 0, 0
	}
	value, n := binary.Uvarint(r.data[r.pos:])
	if n <= 0 {
		r.fail(errTruncated)
		return 0, 0
	}
	r.pos += uint32(n)
	return value, min(7*n, 64)
}

func (r *reader) uleb() uint32 {
	v, _ := r.leb()
	if v > math.MaxUint32 {
		r.fail(errNumber)
		return 0
	}
	return uint32(v)
}

func (r *reader) sleb() int64 {
	raw, bits := r.leb()
	v := int64(raw) << (64 - bits) >> (64 - bits)
	if v != int64(int32(v)) {
		r.fail(errNumber)
		return 0
	}
	return v
}

func appendULEB(b []byte, v uint32) []byte { return binary.AppendUvarint(b, uint64(v)) }

// Pointer encodings (DW_EH_PE_*). The low four bits give the size.
const (
	peAbsolute = 0x00
	peULEB     = 0x01
	peUData4   = 0x03
	peSData4   = 0x0b
	pePCRel    = 0x10
	peIndirect = 0x80
	peOmit     = 0xff
)

// isWordPointer reports whether a pointer in this encoding is one plain word.
func isWordPointer(encoding byte) bool {
	size := encoding &^ (pePCRel | peIndirect)
	return size == peAbsolute || size == peUData4 || size == peSData4
}
