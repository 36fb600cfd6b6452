package dwarfedit

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// cpu is the little that DWARF needs to know of a target.
type cpu struct {
	order        binary.ByteOrder
	bigEndian    bool
	wordReloc    uint32
	generalRegs  int64
	stackPointer int64
	delaySlots   bool

	// On ARM, these tell how long an old instruction was.
	oldCode map[*object.Section][]byte
	modes   map[*object.Section][]modeChange
}

type modeChange struct {
	offset uint32
	thumb  bool
}

func newCPU(i *Info) cpu {
	c := cpu{order: i.file.Order, bigEndian: i.file.Order == binary.BigEndian}
	if i.file.Machine == elf.EM_MIPS {
		c.wordReloc, c.generalRegs, c.stackPointer, c.delaySlots = uint32(elf.R_MIPS_32), 32, 29, true
		return c
	}
	c.wordReloc, c.generalRegs, c.stackPointer = uint32(elf.R_ARM_ABS32), 15, 13
	c.oldCode, c.modes = i.oldCode, map[*object.Section][]modeChange{}
	for _, s := range i.file.Symbols {
		switch name, _, _ := strings.Cut(s.Name, "."); {
		case !i.described[s.Section]:
		case s.Type == elf.STT_FUNC:
			c.modes[s.Section] = append(c.modes[s.Section], modeChange{s.Value &^ 1, s.Value&1 != 0})
		case name == "$a" || name == "$t":
			c.modes[s.Section] = append(c.modes[s.Section], modeChange{s.Value, name == "$t"})
		}
	}
	for _, modes := range c.modes {
		slices.SortStableFunc(modes, func(a, b modeChange) int { return cmp.Compare(a.offset, b.offset) })
	}
	return c
}

func (c *cpu) isGeneral(reg int64) bool { return 0 <= reg && reg < c.generalRegs }

// oldReturn returns the offset that the input's call at origin returned to.
func (c *cpu) oldReturn(s *object.Section, origin uint32) uint32 {
	const (
		firstWideThumb = 0xe800
		movLRPC        = 0x01a0e00f // starts a call of two instructions before ARMv5
	)
	if c.delaySlots {
		return origin + 8
	}
	code, modes := c.oldCode[s], c.modes[s]
	code = code[min(int(origin), len(code)):]
	later := sort.Search(len(modes), func(i int) bool { return modes[i].offset > origin })
	switch thumb := later > 0 && modes[later-1].thumb; {
	case thumb && len(code) >= 2 && c.order.Uint16(code) < firstWideThumb:
		return origin + 2
	case !thumb && len(code) >= 4 && c.order.Uint32(code)&0x0fffffff == movLRPC:
		return origin + 8
	}
	return origin + 4
}
