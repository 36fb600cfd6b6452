package image

// A REL relocation keeps its addend in the field that the linker fills, so an image
// has lost its addends. They are found by running each formula backwards. S is the
// symbol's value, A the addend and P the place. G is the address of the symbol's entry in
// the global offset table, and B that table's base, which on MIPS is the global pointer.

import (
	"debug/elf"
	"errors"
	"fmt"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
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
	fromTable           // S + A - B
	toTable             // B + A - P
	toEntry             // G + A - P
	entryOffset         // G - B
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
	elf.R_ARM_REL32: relative, elf.R_ARM_PREL31: relative,
	elf.R_ARM_PC24: branch, elf.R_ARM_PLT32: branch, elf.R_ARM_CALL: branch, elf.R_ARM_JUMP24: branch,
	thumbCall: branch, elf.R_ARM_THM_JUMP24: branch, elf.R_ARM_THM_JUMP19: branch, elf.R_ARM_THM_JUMP11: branch, elf.R_ARM_THM_JUMP8: branch,
	elf.R_ARM_MOVW_ABS_NC: armLow, elf.R_ARM_THM_MOVW_ABS_NC: armLow, elf.R_ARM_MOVT_ABS: armHigh, elf.R_ARM_THM_MOVT_ABS: armHigh,
	elf.R_ARM_GOTOFF: fromTable, elf.R_ARM_GOTPC: toTable, elf.R_ARM_GOT_PREL: toEntry, elf.R_ARM_GOT32: entryOffset,
	elf.R_ARM_TLS_LE32: threadLocal, elf.R_ARM_TLS_LDO32: threadLocal, elf.R_ARM_TLS_DTPOFF32: threadLocal,
}

var mipsFormulas = map[elf.R_MIPS]formula{
	elf.R_MIPS_NONE: marker, elf.R_MIPS_JALR: marker,
	elf.R_MIPS_32: absolute, elf.R_MIPS_PC32: relative, elf.R_MIPS_PC16: branch, elf.R_MIPS_26: jump,
	elf.R_MIPS_LO16: mipsLow, elf.R_MIPS_HI16: mipsHigh,
	elf.R_MIPS_GPREL16: fromTable, elf.R_MIPS_LITERAL: fromTable, elf.R_MIPS_GPREL32: fromTable,
	elf.R_MIPS_GOT16: entryOffset, elf.R_MIPS_CALL16: entryOffset,
	elf.R_MIPS_TLS_DTPREL32: threadLocal, elf.R_MIPS_TLS_TPREL_HI16: threadLocal, elf.R_MIPS_TLS_TPREL_LO16: threadLocal,
}

func (im *image) isARM() bool { return im.linked.Machine == elf.EM_ARM }

func (im *image) formula(typ uint32) formula {
	if im.isARM() {
		if elf.R_ARM(typ) == elf.R_ARM_TARGET2 {
			return im.target2
		}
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

func (im *image) recoverRefs() error {
	im.referenced, im.implied, im.target2 = map[*object.Symbol]bool{}, map[slot]*ref{}, im.findTarget2()
	im.offsetTable = offsetTable{entryFor: map[*object.Symbol]slot{}, pages: map[uint32]slot{}}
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
	im.addImplied()
	return nil
}

// findTarget2 returns what the linker was told R_ARM_TARGET2 means. Unwind data names
// types with it.
func (im *image) findTarget2() formula {
	for _, s := range im.loaded {
		for _, r := range s.Relocs {
			if !im.isARM() || elf.R_ARM(r.Type) != elf.R_ARM_TARGET2 || r.Symbol == nil || r.Symbol.Section == nil || !s.bounds(s.Addr+r.Offset+wordSize) {
				continue
			}
			at, to := s.Addr+r.Offset, im.of[r.Symbol.Section]
			switch word, got := im.word(s, at), im.loadedNamed(".got"); {
			case got != nil && got.has(at+word):
				return toEntry
			case to.has(word) && !to.has(at+word):
				return absolute
			}
			return relative
		}
	}
	return relative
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
		if !im.isARM() {
			im.restoreCall(s, r.at)
		}
	case absolute:
		to := im.of[r.symbol.Section]
		r.discarded = s.IsDebug() && to != nil && to.allocated() && !to.bounds(r.to) && isTombstone(r.to)
	case narrow:
		if r.symbol.Section != nil && im.of[r.symbol.Section].allocated() {
			err = errors.New("holds only part of an address")
		}
	case relative:
		r.to += r.at
	case branch:
		return im.recoverBranch(s, r)
	case jump:
		r.to = value + uint32(int32((r.to-value)<<4)>>4)
		if !r.bySection() && r.to-value > r.symbol.Size && !im.throughStub(r) {
			err = fmt.Errorf("leads to %#x, not to %q", r.to, r.symbol.Name)
		}
	case armLow, armHigh:
		r.to, err = im.joinMoves(s, fields, i)
	case mipsLow, mipsHigh:
		r.to, err = im.joinHalves(s, fields, i)
	case fromTable, toTable, toEntry, entryOffset:
		err = im.recoverTableRef(s, r, fields, i)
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

// fieldFor is what to store for a reference at an address, whose S + A is value.
func (im *image) fieldFor(r *mir.Ref, at, value uint32) (_ int32, err error) {
	switch how := im.formula(r.Type); how {
	case relative, branch:
		value -= at
	case jump:
		if value&^regionMask != (at+wordSize)&^regionMask && value != 0 {
			err = fmt.Errorf("the jump at %#x cannot reach %#x", at, value)
		}
		value &= regionMask
	case armLow:
		value = uint32(int16(value))
	case armHigh:
		value = uint32(int16(value >> 16))
	case mipsHigh, mipsLow:
		if isGPDisp(r.Symbol) {
			if value -= at; how == mipsLow {
				value += wordSize // both halves count from the first
			}
		}
	case fromTable, toTable, toEntry, entryOffset:
		value, err = im.tableValue(r, at, value)
	case unsupported:
		err = fmt.Errorf("new code at %#x needs relocation type %d", at, r.Type)
	}
	return int32(value), err
}
