// Package postlegal makes frame operands real, once the frame is final.
//
// A copy to or from a spilled value becomes a store or a load, and a copy of a frame
// address becomes an add into its own destination. An access whose offset is out of
// its reach gets a temporary base, which later accesses in the block use again. The
// base is forgotten when its register is written, when the register that it was
// made from is, and at every call, as the linker may route a far call through a
// veneer that overwrites the scratch register.
package postlegal

import (
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what the legalizer needs to know of an instruction set. Which offsets
// each access takes is in its instruction table, which Size consults.
type Machine interface {
	ABI() *mir.ABI
	// Size is 0 if the instruction has no encoding with those flags live after it.
	Size(in *mir.Inst, live mir.RegSet) int
	Access(data, address mir.Operand, size int32) *mir.Inst
	// AddImmediate sets dst to base plus k with no other register and no live flag
	// disturbed, or returns nil.
	AddImmediate(dst, base mir.Reg, k int32, live mir.RegSet) []*mir.Inst
	// BaseRegs is the registers that can be the base of any access.
	BaseRegs() mir.RegSet
}

// NoScratchError says that an instruction needed a free register and found none.
// Allocation must be done again with one in reserve.
type NoScratchError struct{ Inst *mir.Inst }

func (e *NoScratchError) Error() string {
	return fmt.Sprintf("no free register for %s at %#x", e.Inst.Op.Name, e.Inst.Origin)
}

// base is a register that holds the frame's base register plus an offset.
type base struct {
	reg    mir.Reg
	offset int32
}

type legalizer struct {
	Machine
	frame *mir.Frame
	// usable is the registers that may be overwritten where they are dead.
	usable mir.RegSet
	// known is the bases that still hold, the latest first.
	known []base
	made  int
	emit  func(*mir.Inst)
}

// Legalize rewrites a function so that every instruction has an encoding. It may
// overwrite the usable registers wherever they are dead. It counts the frame addresses
// that it makes in registers.
func Legalize(m Machine, fn *mir.Func, usable mir.RegSet) (addresses int, err error) {
	l := &legalizer{Machine: m, frame: fn.Frame, usable: usable}
	live := fn.Liveness()
	var after []mir.RegSet
	for _, b := range fn.Blocks {
		if !slices.ContainsFunc(b.Insts, func(in *mir.Inst) bool { return in.Op == mir.Copy || in.AccessesSlot() }) {
			continue
		}
		l.known, after = l.known[:0], live.After(b, after)
		index := -1
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if index++; !l.legalize(in, after[index], emit) && err == nil {
				err = &NoScratchError{in.Clone()} // the error outlives the function
			}
		})
	}
	return l.made, err
}

// put emits an instruction, and forgets the bases that it spoils.
func (l *legalizer) put(in *mir.Inst) {
	l.emit(in)
	if len(l.known) == 0 {
		return
	}
	written := in.Defs()
	if in.Flow == mir.Call || written.Has(l.frame.Base) {
		written = mir.GeneralRegs
	}
	l.known = slices.DeleteFunc(l.known, func(b base) bool { return written.Has(b.reg) })
}

// putAll emits what makes an address for an instruction, under a predicate.
func (l *legalizer) putAll(insts []*mir.Inst, serves *mir.Inst, cond mir.Cond) {
	l.made++
	for _, in := range insts {
		in.Origin, in.Cond = serves.Origin, cond
		l.put(in)
	}
}

// offsetOf is a frame operand's distance from the frame's base register.
func (l *legalizer) offsetOf(arg *mir.Operand) int32 {
	return arg.Slot().Offset + arg.Imm - l.frame.BaseOffset
}

func (l *legalizer) legalize(in *mir.Inst, after mir.RegSet, emit func(*mir.Inst)) bool {
	l.emit = emit
	if in.Op == mir.Copy {
		switch dst, src := in.Args[0], in.Args[1]; {
		case src.Kind == mir.KindSlot:
			return l.address(in, after)
		case dst.Kind == mir.KindSpill:
			l.becomeAccess(in, src, dst)
		case src.Kind == mir.KindSpill:
			l.becomeAccess(in, dst, src)
		default:
			return l.move(in, after)
		}
	}
	if in.AccessesSlot() {
		return l.access(in, after)
	}
	l.put(in)
	return true
}

// becomeAccess turns a copy into a load or store. The spilled value stays on as an
// implicit operand, for debug information.
func (l *legalizer) becomeAccess(in *mir.Inst, data, spilled mir.Operand) {
	in.Become(l.Access(data, mir.SlotAt(spilled.Slot(), spilled.Imm), 4))
	spilled.Implicit, spilled.Def = true, !data.Def
	in.Args = append(in.Args, spilled)
}

// move deals with a copy that would set the flags, as on Thumb before ARMv6 one
// between low registers does.
func (l *legalizer) move(in *mir.Inst, after mir.RegSet) bool {
	if after&mir.Flags == 0 || l.Size(in, after) != 0 {
		l.put(in)
		return true
	}
	free := l.usable &^ in.LiveBefore(after) &^ after &^ l.BaseRegs()
	if free == 0 {
		return false
	}
	l.put(in.Derive(mir.Copy, mir.Def(free.First()), mir.Use(in.Args[1].Reg)))
	in.Args[1].Reg = free.First()
	l.put(in)
	return true
}

// address makes a frame address in its own destination.
func (l *legalizer) address(in *mir.Inst, after mir.RegSet) bool {
	dst, offset := in.Args[0], l.offsetOf(&in.Args[1])
	insts, _ := l.cheapestAdd(dst.Reg, offset, after|in.LiveBefore(after)&mir.Flags)
	if insts == nil {
		return false
	}
	insts[len(insts)-1].Args[0].Home = dst.Home
	if l.putAll(insts, in, in.Cond); in.Cond == mir.Always {
		l.known = slices.Insert(l.known, 0, base{dst.Reg, offset})
	}
	return true
}

// cheapestAdd sets a register to a frame offset, from the frame's base or by
// stepping a known one, and returns the instructions with their size.
func (l *legalizer) cheapestAdd(dst mir.Reg, offset int32, live mir.RegSet) (best []*mir.Inst, least int) {
	for i, from := range append([]base{{l.frame.Base, 0}}, l.known...) {
		insts := l.AddImmediate(dst, from.reg, offset-from.offset, live)
		if size := l.sizeOf(insts, live); insts != nil && (i == 0 || len(insts) == 1) && (best == nil || size < least) {
			best, least = insts, size
		}
	}
	return best, least
}

func (l *legalizer) sizeOf(insts []*mir.Inst, live mir.RegSet) int {
	total := 0
	for _, in := range insts {
		if total += l.Size(in, live); in.Find(mir.KindConst) != nil {
			total += 4
		}
	}
	return total
}

// access gives a load or a store a base that it can reach its address from.
func (l *legalizer) access(in *mir.Inst, after mir.RegSet) bool {
	address, index := &in.Args[in.Op.Base], &in.Args[in.Op.Base+1]
	offset, indexed := l.offsetOf(address), index.Kind != mir.KindImm
	if !indexed {
		offset += index.Imm
	}
	// sizeFrom tries the access from a base. An indexed one needs the exact address.
	sizeFrom := func(b base) int {
		if *address = mir.Use(b.reg); !indexed {
			index.Imm = offset - b.offset
		} else if offset != b.offset {
			return 0
		}
		return l.Size(in, after)
	}
	var best base
	least := 0
	for _, b := range append([]base{{l.frame.Base, 0}}, l.known...) {
		if size := sizeFrom(b); size != 0 && (least == 0 || size < least) {
			best, least = b, size
		}
	}
	if least == 0 {
		*address = mir.Use(l.frame.Base)
		before := in.LiveBefore(after)
		scratch, ok := l.scratchFor(in, before, after)
		if !ok {
			return false
		}
		var making []*mir.Inst
		for _, at := range baseOffsets(offset) {
			size := sizeFrom(base{scratch, at})
			if size == 0 {
				continue
			}
			if insts, adding := l.cheapestAdd(scratch, at, before); insts != nil && (least == 0 || size+adding < least) {
				best, least, making = base{scratch, at}, size+adding, insts
			}
		}
		if least == 0 {
			return false
		}
		l.putAll(making, in, mir.Always)
		l.known = slices.Insert(l.known, 0, best)
	}
	sizeFrom(best)
	l.put(in)
	return true
}

// baseOffsets returns the places worth making a base at to reach an offset: the
// offset less its low bits, which leaves the most for later accesses to share.
func baseOffsets(offset int32) []int32 {
	offsets := []int32{offset - int32(int16(offset))}
	for _, low := range []int32{0xfff, 0x3ff, 0xff, 0x7f, 0x3f, 0x1f, 3} {
		if offsets = append(offsets, offset&^low); offset < 0 {
			offsets = append(offsets, -(-offset &^ low))
		}
	}
	return slices.Compact(append(offsets, offset))
}

// scratchFor picks a register for a temporary base: the ABI's own if it is free, then
// any that is, and last the register that a load is about to overwrite.
func (l *legalizer) scratchFor(in *mir.Inst, before, after mir.RegSet) (mir.Reg, bool) {
	free := l.usable & l.BaseRegs() &^ before
	switch idle := free &^ after &^ in.Defs(); {
	case idle.Has(l.ABI().Scratch):
		return l.ABI().Scratch, true
	case idle != 0:
		return idle.First(), true
	}
	free = in.Kills() & mir.GeneralRegs & l.BaseRegs() &^ before
	return free.First(), free != 0
}
