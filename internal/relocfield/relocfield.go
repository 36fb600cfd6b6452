// Package relocfield describes where in an instruction or a datum a relocation
// keeps its value. One description serves reading, writing and the range check.
package relocfield

import (
	"encoding/binary"
	"fmt"
)

// Container is the unit of memory that holds a field.
type Container uint8

// Containers.
const (
	Byte Container = iota
	Half
	Word
	// HalfPair is a 32-bit Thumb instruction. Its first halfword is the upper
	// one in either byte order.
	HalfPair
)

// Range is the values that a field of a given width holds.
type Range uint8

// Ranges.
const (
	Signed Range = iota
	Unsigned
	// EitherSign is read as signed, but may be written as unsigned too.
	EitherSign
)

// Run is Width adjacent bits, from bit At of the container upwards.
type Run struct{ At, Width uint8 }

// Field is a number scattered over a container.
type Field struct {
	In Container
	// Runs holds the number's bits, the most significant first.
	Runs []Run
	// Shift is how many low bits of the number are zero and not stored.
	Shift uint8
	Range Range
	// Scramble, if set, converts between the container as stored and as Runs
	// describes it. It must be its own inverse.
	Scramble func(uint32) uint32
}

// Load returns the container at offset.
func (c Container) Load(order binary.ByteOrder, data []byte, offset uint32) (uint32, error) {
	size := [...]uint64{Byte: 1, Half: 2, Word: 4, HalfPair: 4}[c]
	if uint64(offset)+size > uint64(len(data)) {
		return 0, fmt.Errorf("its %d bytes run past the end of the section", size)
	}
	switch at := data[offset:]; c {
	case Byte:
		return uint32(at[0]), nil
	case Half:
		return uint32(order.Uint16(at)), nil
	case Word:
		return order.Uint32(at), nil
	default:
		return uint32(order.Uint16(at))<<16 | uint32(order.Uint16(at[2:])), nil
	}
}

func (c Container) store(order binary.ByteOrder, at []byte, bits uint32) {
	switch c {
	case Byte:
		at[0] = byte(bits)
	case Half:
		order.PutUint16(at, uint16(bits))
	case Word:
		order.PutUint32(at, bits)
	default:
		order.PutUint16(at, uint16(bits>>16))
		order.PutUint16(at[2:], uint16(bits))
	}
}

func (r Run) mask() uint32 { return (1<<r.Width - 1) << r.At }

// width counts the bits of the number, those not stored included.
func (f *Field) width() uint8 {
	width := f.Shift
	for _, run := range f.Runs {
		width += run.Width
	}
	return width
}

func (f *Field) scramble(bits uint32) uint32 {
	if f.Scramble == nil {
		return bits
	}
	return f.Scramble(bits)
}

// Read returns the number in the container at offset.
func (f *Field) Read(order binary.ByteOrder, data []byte, offset uint32) (int32, error) {
	bits, err := f.In.Load(order, data, offset)
	if err != nil {
		return 0, err
	}
	bits = f.scramble(bits)
	var value uint32
	for _, run := range f.Runs {
		value = value<<run.Width | bits&run.mask()>>run.At
	}
	value <<= f.Shift
	if f.Range == Unsigned {
		return int32(value), nil
	}
	unused := 32 - f.width()
	return int32(value<<unused) >> unused, nil
}

// Write stores value in the container at offset, whose other bits stay.
func (f *Field) Write(order binary.ByteOrder, data []byte, offset uint32, value int32) error {
	bits, err := f.In.Load(order, data, offset)
	if err != nil {
		return err
	}
	if err := f.check(int64(value)); err != nil {
		return err
	}
	bits = f.scramble(bits)
	rest := uint32(value) >> f.Shift
	for i := len(f.Runs) - 1; i >= 0; i-- {
		run := f.Runs[i]
		bits = bits&^run.mask() | rest<<run.At&run.mask()
		rest >>= run.Width
	}
	f.In.store(order, data[offset:], f.scramble(bits))
	return nil
}

func (f *Field) check(value int64) error {
	step, span := int64(1)<<f.Shift, int64(1)<<f.width()
	low, high := -span/2, span-step
	switch f.Range {
	case Signed:
		high -= span / 2
	case Unsigned:
		low = 0
	}
	switch {
	case value%step != 0:
		return fmt.Errorf("%d is not a multiple of %d", value, step)
	case value < low || value > high:
		return fmt.Errorf("%d is out of range [%d, %d]", value, low, high)
	}
	return nil
}

// Bits describes a field by pairs of lowest bit and width, the most
// significant pair first.
func Bits(pairs ...uint8) []Run {
	runs := make([]Run, len(pairs)/2)
	for i := range runs {
		runs[i] = Run{At: pairs[2*i], Width: pairs[2*i+1]}
	}
	return runs
}
