package image

// Where an ARM branch is out of range or must change instruction set, the linker sends
// it through a veneer. The branch's relocation names the final target, and the veneer
// has none. So the optimiser never sees veneers. Each stays where it was, with the
// linker's own choice of instructions, and afterwards serves any branch that needs one
// of its kind, or goes.

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/lazy"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

type veneers struct {
	// veneerAt is by the symbol's value, which has the Thumb bit.
	veneerAt map[place]*veneer
	// exchanges says that the linker made some call change instruction set with blx.
	exchanges bool
	// pool is the veneers in the order of the flash file.
	pool []*veneer
}

type veneer struct {
	symbol *object.Symbol
	piece  *piece
	// fields is where it holds its target.
	fields []mir.PlacedRef
	// oldTarget has the Thumb bit.
	oldTarget uint32
	// target is nil if no branch needs the veneer any more.
	target *mir.Ref
	name   string
}

var veneerName = lazy.Regexp(`^__(.*_(veneer|from_thumb|from_arm)|(ARM|Thumb)\w*Thunk_.*)$`)

func isThumbBranch(typ uint32) bool {
	return !slices.Contains([]elf.R_ARM{elf.R_ARM_PC24, elf.R_ARM_PLT32, elf.R_ARM_CALL, elf.R_ARM_JUMP24}, elf.R_ARM(typ))
}

func isCall(typ uint32) bool { return elf.R_ARM(typ) == thumbCall || elf.R_ARM(typ) == elf.R_ARM_CALL }

// The bits that tell blx from bl: in the second halfword of Thumb, and in A32.
const (
	thumbLinkBit = 1 << 12
	a32BL        = 0xeb
	a32BLX       = 0xfa
)

// isExchange reports whether the branch at the start of code is a blx.
func (im *image) isExchange(code []byte, typ uint32) bool {
	if isThumbBranch(typ) {
		return elf.R_ARM(typ) == thumbCall && im.linked.Order.Uint16(code[2:])&thumbLinkBit == 0
	}
	return im.linked.Order.Uint32(code)>>25 == a32BLX>>1
}

// setExchange makes the call at the start of code a blx or a bl.
func (im *image) setExchange(code []byte, typ uint32, exchange bool) {
	switch order := im.linked.Order; {
	case exchange == im.isExchange(code, typ):
	case isThumbBranch(typ):
		order.PutUint16(code[2:], order.Uint16(code[2:])^thumbLinkBit)
	case exchange:
		order.PutUint32(code, a32BLX<<24)
	default:
		order.PutUint32(code, a32BL<<24)
	}
}

// recoverBranch takes r.to as the distance in the field.
func (im *image) recoverBranch(s *section, r *ref) (*ref, error) {
	if r.to += r.at; !im.isARM() {
		return r, nil
	}
	code, thumb := s.Data[r.at-s.Addr:], isThumbBranch(r.typ)
	if r.symbol.IsUndefined() {
		im.cancelCall(code, r)
		return nil, nil
	}
	if im.isExchange(code, r.typ) {
		if im.exchanges, thumb = true, !thumb; !thumb {
			r.to -= r.at & 2 // it counts from a word
		}
	}
	entry := r.to
	if thumb {
		entry |= 1
	}
	if r.symbol.Type == elf.STT_FUNC || r.symbol.Value&1 != 0 {
		r.to = entry
	}
	if r.to == r.symbol.Value {
		return r, nil
	}
	v, err := im.veneerFor(entry)
	if v != nil {
		if r.via, r.to = v, v.oldTarget; r.symbol.Type != elf.STT_FUNC {
			r.to &^= 1 &^ r.symbol.Value
		}
	}
	if err == nil && !r.bySection() && r.to-r.symbol.Value > max(r.symbol.Size, maxLabelAddend) {
		err = fmt.Errorf("leads to %#x, not to %q", r.to, r.symbol.Name)
	}
	return r, err
}

// maxLabelAddend is how far past a symbol with no size a branch may plausibly aim.
const maxLabelAddend = 64

// cancelCall deals with a call to a weak function that is not there. GNU ld has made it
// a nop. lld calls the next instruction, which comes to the same but is harder to read.
func (im *image) cancelCall(code []byte, r *ref) {
	const thumbNop, a32Nop = 0x46c0, 0xe1a00000 // mov r8, r8 and mov r0, r0
	switch order := im.linked.Order; {
	case r.to != r.at+wordSize:
	case elf.R_ARM(r.typ) == elf.R_ARM_CALL && order.Uint32(code)>>24 == a32BL:
		order.PutUint32(code, a32Nop)
	case elf.R_ARM(r.typ) == thumbCall && bytes.HasPrefix(code, im.halves(0xf000, 0xf800)):
		copy(code, im.halves(thumbNop, thumbNop))
	}
}

func (im *image) halves(first, second uint16) []byte {
	code := make([]byte, wordSize)
	im.linked.Order.PutUint16(code, first)
	im.linked.Order.PutUint16(code[2:], second)
	return code
}

// veneerFor returns the veneer that starts at an entry address, if one does.
func (im *image) veneerFor(entry uint32) (*veneer, error) {
	for _, s := range im.loaded {
		if !s.has(entry) {
			continue
		}
		key := s.place(entry &^ 1)
		if v := im.veneerAt[key]; v != nil {
			return v, nil
		}
		for _, sym := range im.symbolsIn(s.symbols, entry&^1, entry&^1+1) {
			if sym.Type != elf.STT_FUNC || sym.Bind != elf.STB_LOCAL || !veneerName().MatchString(sym.Name) {
				continue
			}
			v := &veneer{symbol: sym, name: sym.Name}
			if !im.decodeVeneer(s, v) {
				return nil, errors.New("leads to a veneer of an unknown kind, " + sym.Name)
			}
			if im.veneerAt == nil {
				im.veneerAt = map[place]*veneer{}
			}
			im.veneerAt[key] = v
			return v, nil
		}
	}
	return nil, nil
}

// veneerEnds lists how veneers end that hold their target in instructions, as masks and
// values of their last words. A Thumb instruction's first halfword is the upper one.
var veneerEnds = []struct {
	thumb  bool
	size   uint32
	words  [][2]uint32
	fields []elf.R_ARM
}{
	{true, 10, [][2]uint32{{0xfbf08f00, 0xf2400c00}, {0xfbf08f00, 0xf2c00c00}}, []elf.R_ARM{elf.R_ARM_THM_MOVW_ABS_NC, elf.R_ARM_THM_MOVT_ABS}},
	{false, 12, [][2]uint32{{0xfff0f000, 0xe300c000}, {0xfff0f000, 0xe340c000}}, []elf.R_ARM{elf.R_ARM_MOVW_ABS_NC, elf.R_ARM_MOVT_ABS}},
	{true, 4, [][2]uint32{{0xf800d000, 0xf0009000}}, []elf.R_ARM{elf.R_ARM_THM_JUMP24}},
	{false, 4, [][2]uint32{{0xff000000, 0xea000000}}, []elf.R_ARM{elf.R_ARM_JUMP24}},
}

// decodeVeneer finds a veneer's target: a last word of data, movw and movt before a
// bx, or a last branch. A position-independent veneer passes for the first kind, and is
// found out when its target is not the relocation's.
func (im *image) decodeVeneer(s *section, v *veneer) bool {
	start := im.address(v.symbol)
	end := start + v.symbol.Size
	if v.symbol.Size < wordSize || !s.bounds(end) {
		return false
	}
	code := &object.Section{Data: s.bytes(start, end)}
	mode := im.modeAt(s, end-1)
	if mode == dataMode {
		code.Relocs = []object.Reloc{{Offset: v.symbol.Size - wordSize, Type: im.wordRelocation()}}
	}
	for _, kind := range veneerEnds {
		matches := code.Relocs == nil && kind.thumb == (mode == thumbMode) && kind.size <= v.symbol.Size
		var relocs []object.Reloc
		for i := 0; matches && i < len(kind.words); i++ {
			offset := v.symbol.Size - kind.size + uint32(i)*wordSize
			word := im.linked.Order.Uint32(code.Data[offset:])
			if kind.thumb {
				word = uint32(im.linked.Order.Uint16(code.Data[offset:]))<<16 | uint32(im.linked.Order.Uint16(code.Data[offset+2:]))
			}
			matches = word&kind.words[i][0] == kind.words[i][1]
			relocs = append(relocs, object.Reloc{Offset: offset, Type: uint32(kind.fields[i])})
		}
		if matches {
			code.Relocs = relocs
		}
	}
	v.fields, _ = im.target.ReadRefs(code)
	for _, f := range v.fields {
		switch im.formula(f.Type) {
		case branch:
			if v.oldTarget = start + f.Offset + uint32(f.Addend); mode == thumbMode {
				v.oldTarget |= 1
			}
		case armHigh:
			v.oldTarget |= uint32(f.Addend) << 16
		case armLow:
			v.oldTarget |= uint32(uint16(f.Addend))
		default:
			v.oldTarget = uint32(f.Addend)
		}
	}
	return len(v.fields) > 0
}
