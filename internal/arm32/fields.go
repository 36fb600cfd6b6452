package arm32

import (
	"math/bits"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

func a32Dialect() *isa.Dialect {
	d := sharedDialect("nopc")
	d.PCBias, d.Index = 8, 0x0ff0_0010
	return d
}

func thumbDialect() *isa.Dialect {
	d := sharedDialect("neither")
	d.PCBias, d.Index, d.FirstForm = 4, 0xffc0_0000, 1<<12
	return d
}

// sharedDialect is the vocabulary of the tables' operands.
func sharedDialect(defaultClass string) *isa.Dialect {
	const general, all = 1<<16 - 1, 1<<32 - 1
	classes := map[string]isa.Class{
		"any":     {Numbers: general},
		"nopc":    {Numbers: general &^ (1 << pc)},
		"nosp":    {Numbers: general &^ (1 << sp)},
		"neither": {Numbers: general &^ (1<<sp | 1<<pc)},
		"s":       {First: firstS, Numbers: all},
		"d":       {First: firstD, Numbers: all},
		"lowd":    {First: firstD, Numbers: general},
		"q":       {First: firstQ, Numbers: general},
	}
	classes[""] = classes[defaultClass]
	return &isa.Dialect{
		Ops:         operations,
		Classes:     classes,
		Registers:   map[string]mir.Reg{"sp": sp, "lr": lr, "pc": pc},
		Allocatable: mir.RegSet(classes["neither"].Numbers),
		Coders: map[string]isa.Coder{
			// Immediates.
			"rotated":     rotatedImmediate(1),
			"modified":    modifiedImmediate(),
			"half":        isa.Unsigned().Relocatable(mir.KindRef),
			"offset":      signAndMagnitude(),
			"negative":    subtractedFrom(0),
			"from16":      subtractedFrom(16),
			"from32":      subtractedFrom(32),
			"plus1":       plusOne(),
			"upTo32":      rightShiftAmount(),
			"count":       isa.BitCount(),
			"top":         isa.TopBit(),
			"nonzero":     isa.Only(func(n int32, _ isa.Site) bool { return n != 0 }),
			"itMask":      isa.Only(isITMask),
			"coprocessor": isa.Only(isGenericCoprocessor),
			"writable":    isa.Only(isWritableVFPRegister),
			"source":      specialSource(),
			"destination": specialDestination(),

			// Distances from the pc.
			"signed":        isa.Signed(),
			"signedAligned": isa.Signed().Aligned(),
			"far":           farBranch(),
			"farAligned":    farBranch().Aligned(),
			"ahead":         isa.Unsigned().Aligned(),
			"behind":        subtractedFrom(0).Aligned(),
			"literal":       signAndMagnitude().Aligned(),
			"rotatedBehind": rotatedImmediate(-1),

			// What is done to a register.
			"shift":    {Decode: decodeShift, Encode: encodeShift},
			"index":    signedIndex(),
			"by":       shiftByRegister(),
			"rotation": singleShift(mir.ShiftROR, true),
			"asr":      singleShift(mir.ShiftASR, false),

			// Lists.
			"several": isa.Only(isWideList),
			"singles": consecutiveRegisters(32),
			"doubles": consecutiveRegisters(16),
		},
	}
}

// rotatedImmediate codes A32's byte rotated right by an even amount, times a
// sign. The usual encoding has the least rotation; any other is variant 1 plus
// the rotation field.
func rotatedImmediate(sign int32) isa.Coder {
	encode := func(v isa.Value, _ isa.Site) (uint32, bool) {
		value := uint32(sign * v.Imm)
		if rotation := int(v.Variant) - 1; rotation >= 0 {
			if b := bits.RotateLeft32(value, 2*rotation); b <= 0xff {
				return uint32(rotation)<<8 | b, true
			}
		}
		for rotation := range 16 {
			if b := bits.RotateLeft32(value, 2*rotation); b <= 0xff {
				return uint32(rotation)<<8 | b, true
			}
		}
		return 0, false
	}
	decode := func(raw uint32, at isa.Site) (isa.Value, bool) {
		rotation := int(raw >> 8)
		v := isa.Value{Imm: sign * int32(bits.RotateLeft32(raw&0xff, -2*rotation)), Carry: rotation != 0}
		if usual, _ := encode(v, at); usual != raw {
			v.Variant = uint8(rotation) + 1
		}
		return v, true
	}
	return isa.Coder{Decode: decode, Encode: encode}
}

// modifiedImmediate codes Thumb-2's byte, either repeated in one of four ways
// or, with its top bit implied, rotated right by 8 to 31.
func modifiedImmediate() isa.Coder {
	repeats := [4]uint32{0x0000_0001, 0x0001_0001, 0x0100_0100, 0x0101_0101}
	return isa.Coder{
		Decode: func(raw uint32, _ isa.Site) (isa.Value, bool) {
			if way, b := raw>>8, raw&0xff; way < 4 {
				return isa.Value{Imm: int32(b * repeats[way])}, b != 0 || way == 0
			}
			return isa.Value{Imm: int32(bits.RotateLeft32(0x80|raw&0x7f, -int(raw>>7))), Carry: true}, true
		},
		Encode: func(v isa.Value, _ isa.Site) (uint32, bool) {
			value := uint32(v.Imm)
			b := (value | value>>8) & 0xff
			for way, repeat := range repeats {
				if value == b*repeat {
					return uint32(way)<<8 | b, true
				}
			}
			rotation := bits.LeadingZeros32(value) + 8
			b = bits.RotateLeft32(value, rotation)
			return uint32(rotation)<<7 | b&0x7f, b <= 0xff
		},
	}
}

// signAndMagnitude codes an offset whose top bit is set if it is added. Minus
// zero is variant 1.
func signAndMagnitude() isa.Coder {
	return isa.Coder{
		Decode: func(raw uint32, at isa.Site) (isa.Value, bool) {
			switch add := uint32(1) << (at.Width - 1); {
			case raw >= add:
				return isa.Value{Imm: int32(raw - add)}, true
			case raw == 0:
				return isa.Value{Variant: 1}, true
			}
			return isa.Value{Imm: -int32(raw)}, true
		},
		Encode: func(v isa.Value, at isa.Site) (uint32, bool) {
			add := uint32(1) << (at.Width - 1)
			if v.Imm < 0 || v.Imm == 0 && v.Variant == 1 {
				return uint32(-v.Imm), uint32(-v.Imm) < add
			}
			return add | uint32(v.Imm), uint32(v.Imm) < add
		},
	}
}

func subtractedFrom(total int32) isa.Coder {
	subtract := func(n int32, _ isa.Site) int32 { return total - n }
	// A count of fraction bits is the only use with a total, and is never negative.
	return isa.Number(subtract, subtract, func(n int32, _ isa.Site) bool { return total == 0 || n >= 0 })
}

func plusOne() isa.Coder {
	return isa.Number(
		func(raw int32, _ isa.Site) int32 { return raw + 1 },
		func(n int32, _ isa.Site) int32 { return n - 1 },
		nil)
}

// rightShiftAmount codes 1 to 32, with 32 as 0.
func rightShiftAmount() isa.Coder {
	return isa.Number(
		func(raw int32, _ isa.Site) int32 { return (raw-1)&31 + 1 },
		func(n int32, _ isa.Site) int32 { return n & 31 },
		func(n int32, _ isa.Site) bool { return n >= 1 && n <= 32 })
}

// farBranch codes Thumb's 25-bit distance. The two bits below the sign are
// inverted if it is clear, which made the old encodings of bl a subset.
func farBranch() isa.Coder {
	signed := isa.Signed()
	invert := func(raw uint32) uint32 {
		if raw>>24 == 0 {
			raw ^= 3 << 22
		}
		return raw
	}
	return isa.Coder{
		Decode: func(raw uint32, at isa.Site) (isa.Value, bool) { return signed.Decode(invert(raw), at) },
		Encode: func(v isa.Value, at isa.Site) (uint32, bool) {
			raw, ok := signed.Encode(v, at)
			return invert(raw), ok
		},
	}
}

// decodeShift reads five bits of amount above two of type.
func decodeShift(raw uint32, _ isa.Site) (isa.Value, bool) {
	v := isa.Value{Shift: mir.ShiftLSL + mir.Shift(raw&3), Imm: int32(raw >> 2), Carry: true}
	if v.Imm == 0 {
		switch v.Shift {
		case mir.ShiftLSL:
			v = isa.Value{}
		case mir.ShiftROR:
			v.Shift, v.Reads = mir.ShiftRRX, stateC
		default:
			v.Imm = 32
		}
	}
	return v, true
}

func encodeShift(v isa.Value, _ isa.Site) (uint32, bool) {
	least, most := int32(1), int32(31)
	switch v.Shift {
	case mir.NoShift:
		return 0, !v.Negated
	case mir.ShiftRRX:
		return uint32(mir.ShiftROR - mir.ShiftLSL), !v.Negated
	case mir.ShiftLSL:
		least = 0
	case mir.ShiftLSR, mir.ShiftASR:
		most = 32
	}
	return uint32(v.Imm&31)<<2 | uint32(v.Shift-mir.ShiftLSL), !v.Negated && v.Imm >= least && v.Imm <= most
}

// signedIndex codes a shift below a bit that is set if the index is added.
func signedIndex() isa.Coder {
	const add = 1 << 7
	return isa.Coder{
		Decode: func(raw uint32, at isa.Site) (isa.Value, bool) {
			v, ok := decodeShift(raw&^add, at)
			v.Negated = raw&add == 0
			return v, ok
		},
		Encode: func(v isa.Value, at isa.Site) (uint32, bool) {
			raw, ok := encodeShift(isa.Value{Shift: v.Shift, Imm: v.Imm}, at)
			if !v.Negated {
				raw |= add
			}
			return raw, ok
		},
	}
}

// shiftByRegister codes the type of a shift whose amount is the next operand.
func shiftByRegister() isa.Coder {
	return isa.Coder{
		Decode: func(raw uint32, _ isa.Site) (isa.Value, bool) {
			return isa.Value{Shift: mir.ShiftLSL + mir.Shift(raw)}, true
		},
		Encode: func(v isa.Value, _ isa.Site) (uint32, bool) {
			return uint32(v.Shift - mir.ShiftLSL), v.Imm == 0 && !v.Negated
		},
	}
}

// singleShift codes the amount of a shift that can have only one type. If it is
// optional, 0 means no shift.
func singleShift(shift mir.Shift, optional bool) isa.Coder {
	return isa.Coder{
		Decode: func(raw uint32, _ isa.Site) (isa.Value, bool) {
			if raw == 0 {
				return isa.Value{}, optional
			}
			return isa.Value{Shift: shift, Imm: int32(raw)}, true
		},
		Encode: func(v isa.Value, _ isa.Site) (uint32, bool) {
			if v.Shift == mir.NoShift {
				return 0, optional && !v.Negated
			}
			return uint32(v.Imm), v.Shift == shift && v.Imm != 0 && !v.Negated
		},
	}
}

// consecutiveRegisters codes a list as its first register above 8 bits of count.
func consecutiveRegisters(most int) isa.Coder {
	return isa.Coder{
		Decode: func(raw uint32, _ isa.Site) (isa.Value, bool) {
			first, count := int(raw>>8), int(raw&0xff)
			return isa.Value{Imm: (1<<count - 1) << first}, count <= most && first+count <= 32
		},
		Encode: func(v isa.Value, _ isa.Site) (uint32, bool) {
			list := uint32(v.Imm)
			first, count := bits.TrailingZeros32(list), bits.OnesCount32(list)
			return uint32(first<<8 | count), count <= most && list>>first == 1<<count-1
		},
	}
}

// isWideList reports whether Thumb-2 can load or store a list of registers.
func isWideList(list int32, _ isa.Site) bool {
	const both = 1<<lr | 1<<pc
	return bits.OnesCount32(uint32(list)) >= 2 && list&both != both
}

// isITMask reports whether a mask suits the condition before it. "Always" has
// no opposite.
func isITMask(mask int32, at isa.Site) bool {
	const always = 14
	return mask != 0 && (at.Previous < always || at.Previous == always && mask&(mask-1) == 0)
}

// isGenericCoprocessor leaves out 8 to 13, where the floating-point and vector
// extensions give the fields other meanings.
func isGenericCoprocessor(number int32, _ isa.Site) bool { return number < 8 || number > 13 }

// isWritableVFPRegister leaves out the three that describe the hardware.
func isWritableVFPRegister(number int32, _ isa.Site) bool { return number < 5 || number > 7 }

// specialRegister is the operand of mrs or msr. Bit 12 picks the saved status,
// bits 11 to 8 are the bytes that msr writes, and the rest is the number that
// M-profile gives the register, or 0.
type specialRegister uint32

const (
	specialSaved specialRegister = 1 << 12

	specialFlags   specialRegister = 1 << 11 // N, Z, C, V and Q
	specialGE      specialRegister = 1 << 10
	specialControl specialRegister = 3 << 8 // the mode, the masks and the byte order
	specialBytes                   = specialFlags | specialGE | specialControl
)

func (r specialRegister) number() int { return int(r & 0xff) }

// holdsFlags reports whether the register is a view of the application status.
func (r specialRegister) holdsFlags() bool { return r&specialSaved == 0 && r.number() < 4 }

// isKnown leaves out the banked registers, which share the encoding.
func (r specialRegister) isKnown() bool {
	return r.number() == 0 || r&(0x60|specialSaved|specialControl) == 0
}

func specialSource() isa.Coder {
	return specialCoder(func(r specialRegister) (v isa.Value, ok bool) {
		if r.holdsFlags() {
			v.Reads = stateAPSR
		}
		return v, true
	})
}

func specialDestination() isa.Coder {
	return specialCoder(func(r specialRegister) (v isa.Value, ok bool) {
		if r.holdsFlags() && r&specialFlags != 0 {
			v.Writes |= mir.Flags | stateQ
		}
		if r.holdsFlags() && r&specialGE != 0 {
			v.Writes |= stateGE
		}
		return v, r&specialBytes != 0 && (r.holdsFlags() || r.number() == 0 || r&specialBytes == specialFlags)
	})
}

func specialCoder(effect func(specialRegister) (isa.Value, bool)) isa.Coder {
	decode := func(raw uint32, _ isa.Site) (isa.Value, bool) {
		v, ok := effect(specialRegister(raw))
		v.Imm = int32(raw)
		return v, ok && specialRegister(raw).isKnown()
	}
	return isa.Coder{
		Decode: decode,
		Encode: func(v isa.Value, at isa.Site) (uint32, bool) {
			_, ok := decode(uint32(v.Imm), at)
			return uint32(v.Imm), ok
		},
	}
}
