package unwind

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
)

// EHABI opcodes undo a prologue. They move a virtual stack pointer, vsp, from
// the bottom of the frame to its top, and pop registers on the way.
const (
	opAdd        = 0x00 // 00nnnnnn: vsp += 4n + 4; with bit 6, vsp -= the same
	opPopMask    = 0x80 // 1000mmmm mmmmmmmm: r15 to r4; none means "refuse"
	opSetVSP     = 0x90 // 1001nnnn: vsp = rn
	opPopRun     = 0xa0 // 1010Lnnn: r4 to r(4+n), and lr if L
	opFinish     = 0xb0
	opPopArgs    = 0xb1 // then 0000mmmm: r3 to r0
	opAddLong    = 0xb2 // then a ULEB128 n: vsp += 4n + 0x204
	opPopHighVFP = 0xc8 // then ssssnnnn: d(16+s) to d(16+s+n)
	opPopVFP     = 0xc9 // then ssssnnnn: d(s) to d(s+n)
	opPopRunVFP  = 0xd0 // 11010nnn: d8 to d(8+n)

	maxShortAdd = 0x100
	minLongAdd  = 0x204
	popRunLR    = 0x08
)

// opcodeTraits finds the frame pointer, and whether the opcodes say anything
// that frameOpcodes could not.
func opcodeTraits(opcodes []byte) traits {
	var t traits
	r := &reader{data: opcodes}
	for r.more() {
		ordinary := true
		switch op := r.byte(); {
		case op == opFinish:
			return t
		case op < opPopMask, op&0xf0 == opPopRun, op&0xf8 == opPopRunVFP:
		case op&0xf0 == opPopMask:
			mask := uint32(op&0x0f)<<12 | uint32(r.byte())<<4
			ordinary = mask != 0 && mask&(1<<armSP|1<<armPC) == 0
		case op&0xf0 == opSetVSP:
			reg := uint16(op & 0x0f)
			if ordinary = reg != armSP && reg != armPC; ordinary {
				t.basedOn(reg)
			}
		case op == opPopArgs:
			mask := r.byte()
			ordinary = 0 < mask && mask <= 0x0f
		case op == opAddLong:
			r.uleb()
		case op == opPopVFP:
			ordinary = r.byte()>>4 >= 8
		default:
			t.keepFrame = true
			return t // its length is unknown too
		}
		t.keepFrame = t.keepFrame || !ordinary || r.err != nil
	}
	return t
}

// frameOpcodes returns the opcodes that undo a frame.
func frameOpcodes(f *codemap.Frame) ([]byte, error) {
	var opcodes []byte
	vsp := -int64(f.Size)
	raise := func(to int64) error {
		if to < vsp || (to-vsp)%wordSize != 0 {
			return errors.New("the frame's saves overlap, are misaligned or lie outside it")
		}
		opcodes, vsp = appendAdd(opcodes, uint32(to-vsp)), to
		return nil
	}

	for saves := f.Saves; len(saves) > 0; {
		first := saves[0]
		if first.Reg < 4 { // nobody wants it back, and to skip it is shorter
			saves = saves[1:]
			continue
		}
		if err := raise(int64(first.Offset)); err != nil {
			return nil, err
		}
		n := poppedTogether(saves)
		switch {
		case isPoppedCore(first):
			opcodes = appendPopCore(opcodes, saves[:n])
		case isPoppedVFP(first):
			opcodes = appendPopVFP(opcodes, byte(first.Reg-armD0), byte(n))
		default:
			return nil, fmt.Errorf("no unwind opcode restores %d bytes of register %d", first.Size, first.Reg)
		}
		vsp += int64(n) * int64(first.Size)
		saves = saves[n:]
	}
	err := raise(0)
	return opcodes, err
}

func isPoppedCore(s codemap.Save) bool { return s.Size == 4 && (s.Reg < armSP || s.Reg == armLR) }
func isPoppedVFP(s codemap.Save) bool  { return s.Size == 8 && armD0 <= s.Reg && s.Reg < armD0+32 }

// poppedTogether returns how many of the leading saves one opcode can restore.
func poppedTogether(saves []codemap.Save) int {
	for n := 1; n < len(saves); n++ {
		last, next := saves[n-1], saves[n]
		core := isPoppedCore(last) && isPoppedCore(next) && next.Reg > last.Reg
		vfp := isPoppedVFP(last) && isPoppedVFP(next) && next.Reg == last.Reg+1 && next.Reg != armD0+16
		if !core && !vfp || next.Offset != last.Offset+int32(last.Size) {
			return n
		}
	}
	return len(saves)
}

func appendAdd(opcodes []byte, n uint32) []byte {
	if n >= minLongAdd {
		return appendULEB(append(opcodes, opAddLong), (n-minLongAdd)/wordSize)
	}
	for n > 0 {
		step := min(n, maxShortAdd)
		opcodes = append(opcodes, opAdd|byte(step/wordSize-1))
		n -= step
	}
	return opcodes
}

func appendPopCore(opcodes []byte, saves []codemap.Save) []byte {
	var mask uint16 // from r4 up
	for _, s := range saves {
		mask |= 1 << (s.Reg - 4)
	}
	const lr = 1 << (armLR - 4)
	if run := mask &^ lr; run != 0 && run <= 0xff && run&(run+1) == 0 {
		if mask&lr != 0 {
			return append(opcodes, opPopRun|popRunLR|byte(len(saves)-2))
		}
		return append(opcodes, opPopRun|byte(len(saves)-1))
	}
	return append(opcodes, opPopMask|byte(mask>>8), byte(mask))
}

func appendPopVFP(opcodes []byte, first, count byte) []byte {
	switch {
	case first == 8:
		return append(opcodes, opPopRunVFP|(count-1))
	case first >= 16:
		return append(opcodes, opPopHighVFP, (first-16)<<4|(count-1))
	}
	return append(opcodes, opPopVFP, first<<4|(count-1))
}

// headerWords returns the words that hold opcodes in .ARM.extab: those after a
// generic personality's address, or else a whole entry of compact model 1. It
// returns none for opcodes that fit in the index.
func headerWords(opcodes []byte, generic bool) []uint32 {
	if generic {
		words := packOpcodes([]byte{0}, opcodes)
		words[0] |= uint32(len(words)-1) << 24
		return words
	}
	if len(opcodes) <= inlineOpcodes {
		return nil
	}
	words := packOpcodes([]byte{compactModel>>24 | 1, 0}, opcodes)
	words[0] |= uint32(len(words)-1) << 16
	return append(words, 0) // no descriptors
}

// packOpcodes fills words from their top byte down, whatever the byte order.
func packOpcodes(prefix, opcodes []byte) []uint32 {
	bytes := slices.Concat(prefix, opcodes)
	for len(bytes)%wordSize != 0 {
		bytes = append(bytes, opFinish)
	}
	var words []uint32
	for word := range slices.Chunk(bytes, wordSize) {
		words = append(words, binary.BigEndian.Uint32(word))
	}
	return words
}

// unpackOpcodes appends the n opcodes in the low bytes of a word.
func unpackOpcodes(opcodes []byte, word uint32, n int) []byte {
	return append(opcodes, binary.BigEndian.AppendUint32(nil, word)[wordSize-n:]...)
}
