package image

// Where two instructions build an address, each relocation shows only half of it.

import (
	"debug/elf"
	"errors"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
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
	if low || self.Symbol.Type == elf.STT_SECTION {
		return 0, errHalf
	}
	// The lower half has come by way of another register, or the movt stands alone.
	var choices []uint32
	for _, other := range fields[max(i-partnerWindow, 0):min(i+partnerWindow, len(fields))] {
		if whole := fromSymbol(other.Addend); other.Symbol == self.Symbol && im.formula(other.Type) == armLow && !slices.Contains(choices, whole) {
			choices = append(choices, whole)
		}
	}
	if len(choices) == 0 {
		choices = append(choices, self.Symbol.Value)
	}
	if choices = slices.DeleteFunc(choices, func(whole uint32) bool { return uint16(whole>>16) != uint16(self.Addend) }); len(choices) != 1 {
		return 0, errHalf
	}
	return choices[0], nil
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
	to := im.of[self.Symbol.Section]
	isCode := to != nil && self.Symbol.Type == elf.STT_SECTION && to.Flags&elf.SHF_EXECINSTR != 0
	if isCode && to.Size() >= 1<<15 {
		switch choices := im.choicesInFunction(s, fields, i); {
		case len(choices) == 1:
			return choices[0], nil
		case len(choices) > 1:
			return 0, errHalf
		}
	}
	for distance := 1; distance <= partnerWindow; distance++ {
		for _, j := range [...]int{i - distance, i + distance} {
			if j < 0 || j >= len(fields) || fields[j].Symbol != self.Symbol {
				continue
			}
			if upper, ok := im.upperAt(s, fields, j); ok && serves(upper, self) {
				return nearestTo(upper, self), nil
			}
		}
	}
	switch {
	case self.Symbol.Type != elf.STT_SECTION || to == nil:
		return nearestTo(self.Symbol.Value, self), nil
	case !isCode || to.Size() < 1<<16:
		return nearestTo(to.Addr+to.Size()/2, self), nil
	}
	return 0, errHalf
}

// nearestTo is the address that has a lower half and is nearest to another.
func nearestTo(addr uint32, lower *mir.PlacedRef) uint32 {
	return addr + uint32(int16(uint32(lower.Addend)-addr))
}

// serves reports whether the lui for an address may be a lower half's too, as it is for all
// the bytes of one aligned object.
func serves(upper uint32, lower *mir.PlacedRef) bool {
	const reach = 16
	return nearestTo(upper, lower)-upper+reach < 2*reach
}

// upperHalf is a field that holds or loads the upper half of an address.
type upperHalf struct {
	field   int
	address uint32
}

// choicesInFunction returns the addresses that a lower half may make with the upper halves of
// its function. Where places 64 KiB apart give several, it looks for more evidence.
func (im *image) choicesInFunction(s *section, fields []mir.PlacedRef, i int) (choices []uint32) {
	self := &fields[i]
	uppers := slices.DeleteFunc(slices.Clone(im.uppersByFunction(s, fields)[im.functionAt(s, s.Addr+self.Offset)]), func(u upperHalf) bool {
		return fields[u.field].Symbol != self.Symbol || !serves(u.address, self)
	})
	for _, isLikely := range []func(upperHalf) bool{
		func(u upperHalf) bool { return u.address == nearestTo(u.address, self) },
		func(u upperHalf) bool { return u.field == i-1 }, // assemblers pair by the whole addend
	} {
		if slices.ContainsFunc(uppers, isLikely) {
			uppers = slices.DeleteFunc(uppers, func(u upperHalf) bool { return !isLikely(u) })
		}
	}
	for _, u := range uppers {
		if address := nearestTo(u.address, self); !slices.Contains(choices, address) {
			choices = append(choices, address)
		}
	}
	return choices
}

func (im *image) uppersByFunction(s *section, fields []mir.PlacedRef) map[*object.Symbol][]upperHalf {
	if s.uppers == nil {
		s.uppers = map[*object.Symbol][]upperHalf{}
		for i := range fields {
			if sym := fields[i].Symbol; sym == nil || sym.Type != elf.STT_SECTION {
				continue
			}
			if address, ok := im.upperAt(s, fields, i); ok {
				if function := im.functionAt(s, s.Addr+fields[i].Offset); function != nil {
					s.uppers[function] = append(s.uppers[function], upperHalf{i, address})
				}
			}
		}
	}
	return s.uppers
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
