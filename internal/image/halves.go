package image

// Where two instructions build an address, each relocation shows only half of it.

import (
	"debug/elf"
	"errors"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

var errHalf = errors.New("holds half an address, and the other half cannot be found")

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
	return 0, errHalf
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
func (im *image) joinHalves(s *section, fields []mir.PlacedRef, i int) (uint32, error) {
	self := &fields[i]
	if isGPDisp(self.Symbol) {
		return self.Symbol.Value, nil // with no addend, as the round trip will confirm
	}
	if im.formula(self.Type) == mipsHigh {
		completes := func(f mir.PlacedRef) bool { return f.Symbol == self.Symbol && im.formula(f.Type) == mipsLow }
		if !slices.ContainsFunc(fields[i:], completes) {
			return 0, errHalf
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
			if j < 0 || j >= len(fields) || fields[j].Symbol != self.Symbol {
				continue
			}
			if upper, ok := im.upperAt(s, fields, j); ok && nearestTo(upper)-upper+sharedReach < 2*sharedReach {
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
	return 0, errHalf
}

// upperAt returns the whole address of a field that holds an upper half, or loads one.
func (im *image) upperAt(s *section, fields []mir.PlacedRef, i int) (uint32, bool) {
	f := &fields[i]
	if !im.isPageRef(f.Type, f.Symbol) {
		return uint32(f.Addend), im.formula(f.Type) == mipsHigh
	}
	r := &ref{at: s.Addr + f.Offset, typ: f.Type, formula: entryOffset, symbol: f.Symbol}
	err := im.recoverTableRef(s, r, fields, i)
	return r.to, err == nil
}
