package dwarfedit

import (
	"debug/elf"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// This file stands in for the optimiser: it invents code maps for real objects.

// mangling is how much an invented map changes.
type mangling int

const (
	identity   mangling = iota
	reorder             // blocks are permuted, and instructions deleted, widened and added
	reallocate          // as reorder, with new registers and, for most functions, a new frame
)

func inventMap(f *object.File, how mangling) codemap.Map {
	random := rand.New(rand.NewPCG(1, 2))
	m := codemap.Map{}
	for _, s := range f.Sections {
		if !isCode(s) || len(s.Data) == 0 {
			continue
		}
		thumb := map[uint32]bool{0: false}
		for _, symbol := range f.Symbols {
			if symbol.Section == s && symbol.Type == elf.STT_FUNC && int(symbol.Value) < len(s.Data) {
				thumb[symbol.Value&^1] = symbol.Value&1 != 0
			}
		}
		section := &codemap.Section{OldSize: uint32(len(s.Data))}
		starts := append(slices.Sorted(maps.Keys(thumb)), section.OldSize)
		for i, start := range starts[:len(starts)-1] {
			fn := &codemap.Func{OldStart: start, OldEnd: starts[i+1], NewStart: section.NewSize}
			fn.NewEnd = fn.NewStart + fn.OldEnd - fn.OldStart
			if i%5 != 4 { // some only move
				fn.Spans = decodeSpans(f, s.Data[:fn.OldEnd], start, thumb[start])
				mangle(fn, how, random, f.Machine == elf.EM_MIPS)
			}
			section.Funcs, section.NewSize = append(section.Funcs, fn), fn.NewEnd
		}
		m[s] = section
	}
	return m
}

func decodeSpans(f *object.File, code []byte, at uint32, thumb bool) (spans []codemap.Span) {
	for int(at) < len(code) {
		size, isCall := uint32(4), false
		switch rest := code[at:]; {
		case len(rest) < 4:
			size = uint32(len(rest))
		case f.Machine == elf.EM_MIPS:
			word := f.Order.Uint32(rest)
			isCall = word>>26 == 3 || word&0xfc00003f == 9
		case !thumb:
			word := f.Order.Uint32(rest)
			isCall = word>>24 == 0xeb || word&^0xf == 0xe12fff30
		case f.Order.Uint16(rest) < 0xe800:
			size, isCall = 2, f.Order.Uint16(rest)&0xff87 == 0x4780
		default:
			isCall = f.Order.Uint16(rest)>>11 == 0x1e && f.Order.Uint16(rest[2:])>>14 == 3
		}
		span := codemap.Span{Size: size, Origin: at, State: at}
		if isCall {
			span.Role = codemap.Call
		}
		spans, at = append(spans, span), at+size
	}
	return spans
}

func mangle(fn *codemap.Func, how mangling, random *rand.Rand, delaySlots bool) {
	if how != identity {
		blocks := [][]codemap.Span{nil}
		for i, span := range fn.Spans {
			isFixed := i == 0 || span.Role == codemap.Call || delaySlots && fn.Spans[i-1].Role == codemap.Call
			switch dice := random.IntN(12); {
			case isFixed:
			case dice == 0:
				continue
			case dice == 1:
				span.Size = 4
			case dice == 2:
				blocks = append(blocks, nil)
			case dice == 3:
				blocks[len(blocks)-1] = append(blocks[len(blocks)-1], span)
			}
			blocks[len(blocks)-1] = append(blocks[len(blocks)-1], span)
		}
		later := blocks[1:]
		random.Shuffle(len(later), func(i, j int) { later[i], later[j] = later[j], later[i] })
		fn.Spans = slices.Concat(blocks...)
	}
	if how == reallocate {
		values := fakeValues{newFrame: random.IntN(4) != 0 || fn.OldStart == 0}
		if fn.Values = values; values.newFrame {
			fn.Frame = &codemap.Frame{}
			prologue := codemap.Span{Size: 4, Origin: fn.OldStart, State: fn.OldStart, Role: codemap.Prologue}
			fn.Spans = slices.Insert(fn.Spans, 0, prologue)
		}
	}
	fn.NewEnd = fn.NewStart
	for i := range fn.Spans {
		fn.Spans[i].New = fn.NewEnd
		fn.NewEnd += fn.Spans[i].Size
	}
}

// fakeValues moves values about in a way that origin can undo.
type fakeValues struct{ newFrame bool }

const (
	spillArea    = -0x40000
	frameShift   = -0x100
	promotedSlot = -20
	promotedReg  = 12
)

func (v fakeValues) Locate(at codemap.Moment, old mir.Location, size uint32) (mir.Location, bool) {
	span := at.Span
	phase := span / 7 % 4
	if offset, ok := old.Frame(); ok {
		if offset == promotedSlot && size <= 4 && phase == 1 {
			return mir.InReg(promotedReg), true
		}
		isTorn := offset <= promotedSlot && promotedSlot < offset+int32(size) && phase == 1
		return mir.InFrame(offset + frameShift), !isTorn && span > 0
	}
	reg, _ := old.Reg()
	switch {
	case reg == promotedReg || phase == 3 && reg%2 == 0:
		return 0, false
	case phase == 2:
		return mir.InFrame(spillArea + 4*int32(reg)), true
	case phase == 1 && reg < 6:
		return mir.InReg(5 - reg), true
	}
	return old, true
}

func (v fakeValues) Steady(at codemap.Moment, _ mir.Location, _ uint32) int {
	if at.Span == 0 {
		return 1
	}
	return (at.Span/7 + 1) * 7
}

// origin is the inverse of Locate, for a register or the start of a slot.
func (v fakeValues) origin(span int, now mir.Location) mir.Location {
	if offset, ok := now.Frame(); ok {
		switch {
		case offset < spillArea/2:
			return mir.InReg(mir.Reg(offset-spillArea) / 4)
		case v.newFrame:
			return mir.InFrame(offset - frameShift)
		}
		return now
	}
	switch reg, _ := now.Reg(); {
	case reg == promotedReg:
		return mir.InFrame(promotedSlot)
	case span/7%4 == 1 && reg < 6:
		return mir.InReg(5 - reg)
	}
	return now
}

// FrameBase knows the registers that either compiler uses as sp or frame pointer.
func (v fakeValues) FrameBase(_ codemap.Moment, reg mir.Reg) (int32, bool) {
	return -64, v.newFrame && slices.Contains([]mir.Reg{7, 11, 13, 29, 30}, reg)
}

func (v fakeValues) BaseInBody(reg mir.Reg) (int32, bool) { return v.FrameBase(codemap.Moment{}, reg) }

// resize makes the code sections as long as the map says. Their contents do not matter.
func resize(m codemap.Map) {
	for s, section := range m {
		s.Data, s.Relocs = make([]byte, section.NewSize), nil
	}
}

func moveSymbols(f *object.File, m codemap.Map) {
	for _, s := range f.Symbols {
		if section := m[s.Section]; section != nil && s.Type != elf.STT_SECTION {
			fn := section.FuncAt(s.Value &^ 1)
			s.Value, s.Size = fn.NewStart|s.Value&1, min(s.Size, 1)*(fn.NewEnd-fn.NewStart)
		}
	}
}
