package image

// A REL relocation keeps its addend in the field that the linker fills, so an image
// has lost its addends. They are found by running each formula backwards. S is the
// symbol's value, A the addend, P the place and GP the global pointer.

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
)

// formula is how a relocation's field is computed.
type formula uint8

const (
	unsupported formula = iota
	marker              // patches nothing
	absolute            // S + A
	narrow              // S + A, in a byte or a halfword
	relative            // S + A - P
	branch              // S + A - P, perhaps through a veneer
	jump                // S + A, within the 256 MiB around P
	armLow              // the lower half of S + A
	armHigh             // its upper half
	mipsLow             // %lo(S + A)
	mipsHigh            // %hi(S + A)
	gpRelative          // S + A - GP
	threadLocal         // an offset in the thread's block, which never changes
)

const (
	thumbCall = elf.R_ARM_THM_PC22 // its obsolete name in debug/elf
	// regionMask is the bits of an address that a MIPS jump holds.
	regionMask = 1<<28 - 1
)

var armFormulas = map[elf.R_ARM]formula{
	elf.R_ARM_NONE: marker, elf.R_ARM_V4BX: marker,
	elf.R_ARM_ABS32: absolute, elf.R_ARM_TARGET1: absolute, elf.R_ARM_ABS16: narrow, elf.R_ARM_ABS8: narrow,
	elf.R_ARM_REL32: relative, elf.R_ARM_PREL31: relative, elf.R_ARM_TARGET2: relative,
	elf.R_ARM_PC24: branch, elf.R_ARM_PLT32: branch, elf.R_ARM_CALL: branch, elf.R_ARM_JUMP24: branch,
	thumbCall: branch, elf.R_ARM_THM_JUMP24: branch, elf.R_ARM_THM_JUMP19: branch, elf.R_ARM_THM_JUMP11: branch, elf.R_ARM_THM_JUMP8: branch,
	elf.R_ARM_MOVW_ABS_NC: armLow, elf.R_ARM_THM_MOVW_ABS_NC: armLow, elf.R_ARM_MOVT_ABS: armHigh, elf.R_ARM_THM_MOVT_ABS: armHigh,
	elf.R_ARM_TLS_LE32: threadLocal, elf.R_ARM_TLS_LDO32: threadLocal, elf.R_ARM_TLS_DTPOFF32: threadLocal,
}

var mipsFormulas = map[elf.R_MIPS]formula{
	elf.R_MIPS_NONE: marker, elf.R_MIPS_JALR: marker,
	elf.R_MIPS_32: absolute, elf.R_MIPS_PC32: relative, elf.R_MIPS_PC16: branch, elf.R_MIPS_26: jump,
	elf.R_MIPS_LO16: mipsLow, elf.R_MIPS_HI16: mipsHigh,
	elf.R_MIPS_GPREL16: gpRelative, elf.R_MIPS_LITERAL: gpRelative, elf.R_MIPS_GPREL32: gpRelative,
	elf.R_MIPS_TLS_DTPREL32: threadLocal, elf.R_MIPS_TLS_TPREL_HI16: threadLocal, elf.R_MIPS_TLS_TPREL_LO16: threadLocal,
}

func (im *image) isARM() bool { return im.linked.Machine == elf.EM_ARM }

func (im *image) formula(typ uint32) formula {
	if im.isARM() {
		return armFormulas[elf.R_ARM(typ)]
	}
	return mipsFormulas[elf.R_MIPS(typ)]
}

// wordRelocation is the type for a plain address.
func (im *image) wordRelocation() uint32 {
	if im.isARM() {
		return uint32(elf.R_ARM_ABS32)
	}
	return uint32(elf.R_MIPS_32)
}

// where names a relocation in a message.
func (im *image) where(s *section, r *ref) string {
	var name fmt.Stringer = elf.R_MIPS(r.typ)
	if im.isARM() {
		name = elf.R_ARM(r.typ)
	}
	return fmt.Sprintf("%v at %#x in %q", name, r.at, s.Name)
}

// ref is a relocation of the input.
type ref struct {
	at, typ uint32
	formula
	symbol *object.Symbol
	// to is S + A. For a branch to a function it has the function's Thumb bit.
	to uint32
	// ends says that it names the end of what lies before, as a return address does.
	ends bool
	// discarded says that it describes something that the linker left out.
	discarded bool
	// via is the veneer that a branch goes through.
	via *veneer
}

func (r *ref) transfers() bool { return r.formula == branch || r.formula == jump }
func (r *ref) bySection() bool { return r.symbol.Type == elf.STT_SECTION }

func isUndefined(sym *object.Symbol) bool { return sym.Section == nil && sym.Special == elf.SHN_UNDEF }

func (im *image) recoverRefs() error {
	im.referenced = map[*object.Symbol]bool{}
	for _, s := range im.sections {
		fields, err := im.target.ReadRefs(s.Section)
		if err != nil {
			return damaged("%w", err)
		}
		for i := range fields {
			r, err := im.recoverRef(s, fields, i)
			if err != nil {
				return refuse("%s %v", im.where(s, r), err)
			}
			if r != nil {
				s.refs = append(s.refs, r)
				im.referenced[r.symbol] = im.referenced[r.symbol] || s.allocated()
			}
		}
	}
	return nil
}

// noSymbol stands for symbol 0, which the absolute value of a constant may have.
var noSymbol = &object.Symbol{Special: elf.SHN_ABS}

// recoverRef returns nil for a relocation that need not be kept. The Addend of a field
// is what the linker put there.
func (im *image) recoverRef(s *section, fields []mir.PlacedRef, i int) (*ref, error) {
	f := &fields[i]
	r := &ref{at: s.Addr + f.Offset, typ: f.Type, formula: im.formula(f.Type), symbol: f.Symbol, to: uint32(f.Addend)}
	if r.symbol == nil {
		r.symbol = noSymbol
	}
	var err error
	switch value := r.symbol.Value; r.formula {
	case unsupported:
		err = errors.New("is not supported in a linked image")
	case marker:
		if r.to = value; r.typ == 0 {
			return im.tombstone(s, r), nil
		}
	case absolute:
		to := im.of[r.symbol.Section]
		r.discarded = s.IsDebug() && to != nil && to.allocated() && !to.bounds(r.to) && isTombstone(r.to)
	case narrow:
		if r.symbol.Section != nil && im.of[r.symbol.Section].allocated() {
			err = errors.New("holds only part of an address")
		}
	case relative:
		if r.to += r.at; im.isARM() && r.typ == uint32(elf.R_ARM_TARGET2) && !r.bySection() && r.to != value && !isUndefined(r.symbol) {
			err = errors.New("is not relative to its place")
		}
	case branch:
		return im.recoverBranch(s, r)
	case jump:
		r.to = value + uint32(int32((r.to-value)<<4)>>4)
		if !r.bySection() && r.to-value > r.symbol.Size {
			err = fmt.Errorf("leads to a stub of the linker's, not to %q", r.symbol.Name)
		}
	case armLow, armHigh:
		r.to, err = im.joinMoves(s, fields, i)
	case mipsLow, mipsHigh:
		r.to, err = im.joinHalves(fields, i)
	case gpRelative:
		if im.gp == nil {
			return r, errors.New("needs the symbol _gp")
		}
		r.to += im.gp.Value
	}
	return r, err
}

// isTombstone reports whether a linker writes a value for the address of what it left out.
func isTombstone(value uint32) bool { return value+2 < 4 }

// tombstone keeps such a value in a list from being read as the list's end.
func (im *image) tombstone(s *section, r *ref) *ref {
	if !s.IsDebug() || s.Name == ".debug_frame" || !s.bounds(r.at+wordSize) {
		return nil
	}
	r.typ, r.formula, r.discarded, r.to = im.wordRelocation(), absolute, true, im.word(s, r.at)
	if !isTombstone(r.to) {
		return nil
	}
	return r
}

func (im *image) word(s *section, addr uint32) uint32 {
	return im.linked.Order.Uint32(s.Data[addr-s.Addr:])
}

// partnerWindow bounds the search for the other half of an address.
const partnerWindow = 256

// joinMoves finds the address that a movw and a movt build together. Each is paired
// with the nearest of the other kind that has its symbol and its register.
func (im *image) joinMoves(s *section, fields []mir.PlacedRef, i int) (uint32, error) {
	self := &fields[i]
	low := im.formula(self.Type) == armLow
	if self.Symbol == nil {
		return 0, errors.New("has no symbol")
	}
	fromSymbol := func(half int32) uint32 { return self.Symbol.Value + uint32(int16(uint32(half)-self.Symbol.Value)) }
	if low && self.Symbol.Type != elf.STT_SECTION {
		return fromSymbol(self.Addend), nil
	}
	step, partner := -1, armLow
	if low {
		step, partner = 1, armHigh
	}
	for _, step := range []int{step, -step} {
		for j := i + step; j >= 0 && j < len(fields) && max(j-i, i-j) <= partnerWindow; j += step {
			other := &fields[j]
			if other.Symbol != self.Symbol || im.formula(other.Type) != partner || im.movedRegister(s, other) != im.movedRegister(s, self) {
				continue
			}
			if low {
				return uint32(other.Addend)<<16 | uint32(uint16(self.Addend)), nil
			}
			whole := uint32(self.Addend)<<16 | uint32(uint16(other.Addend))
			if self.Symbol.Type == elf.STT_SECTION || whole == fromSymbol(other.Addend) {
				return whole, nil
			}
		}
	}
	if !low && self.Symbol.Type != elf.STT_SECTION && uint16(self.Symbol.Value>>16) == uint16(self.Addend) {
		return self.Symbol.Value, nil
	}
	return 0, errors.New("holds half an address, and the other half cannot be found")
}

func (im *image) movedRegister(s *section, f *mir.PlacedRef) uint32 {
	if typ := elf.R_ARM(f.Type); typ == elf.R_ARM_MOVW_ABS_NC || typ == elf.R_ARM_MOVT_ABS {
		return im.word(s, s.Addr+f.Offset) >> 12 & 0xf
	}
	return uint32(im.linked.Order.Uint16(s.Data[f.Offset+2:])) >> 8 & 0xf
}

// joinHalves finds the address that a lui and a later instruction build. The target has
// paired the upper halves, and guessed for the lower ones that share another's lui. The
// guess matters only where it chooses among the pieces of a section.
func (im *image) joinHalves(fields []mir.PlacedRef, i int) (uint32, error) {
	self := &fields[i]
	if self.Symbol != nil && self.Symbol.Name == "_gp_disp" {
		return 0, errors.New("is for position-independent code, which is not supported in a linked image")
	}
	if im.formula(self.Type) == mipsHigh {
		completes := func(f mir.PlacedRef) bool { return f.Symbol == self.Symbol && im.formula(f.Type) == mipsLow }
		if !slices.ContainsFunc(fields[i:], completes) {
			return 0, errors.New("holds half an address, and the other half cannot be found")
		}
		return uint32(self.Addend), nil
	}
	if self.Symbol == nil {
		return uint32(self.Addend), nil
	}
	nearestTo := func(addr uint32) uint32 { return addr + uint32(int16(uint32(self.Addend)-addr)) }
	const sharedReach = 16 // a lui serves the bytes of one aligned object
	for distance := 1; distance <= partnerWindow; distance++ {
		for _, j := range [...]int{i - distance, i + distance} {
			if j < 0 || j >= len(fields) || fields[j].Symbol != self.Symbol || im.formula(fields[j].Type) != mipsHigh {
				continue
			}
			if upper := uint32(fields[j].Addend); nearestTo(upper)-upper+sharedReach < 2*sharedReach {
				return nearestTo(upper), nil
			}
		}
	}
	to := im.of[self.Symbol.Section]
	switch {
	case self.Symbol.Type != elf.STT_SECTION || to == nil:
		return nearestTo(self.Symbol.Value), nil
	case to.Size() < 1<<16 || to.Flags&elf.SHF_EXECINSTR == 0:
		return nearestTo(to.Addr + to.Size()/2), nil
	}
	return 0, errors.New("holds half an address, and the other half cannot be found")
}

// fieldFor is what to store for a reference at an address, whose S + A is value.
func (im *image) fieldFor(typ, at, value, gp uint32) (int32, error) {
	switch im.formula(typ) {
	case relative, branch:
		value -= at
	case jump:
		if value&^regionMask != (at+wordSize)&^regionMask && value != 0 {
			return 0, fmt.Errorf("the jump at %#x cannot reach %#x", at, value)
		}
		value &= regionMask
	case armLow:
		value = uint32(int16(value))
	case armHigh:
		value = uint32(int16(value >> 16))
	case gpRelative:
		value -= gp
	case unsupported:
		return 0, fmt.Errorf("new code at %#x needs relocation type %d", at, typ)
	}
	return int32(value), nil
}
