package verify

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// A function's output is planned several times, as others fall back or come to share code.
// Its proof stands as long as nothing has changed that the proof can have read, and moving
// does not count. That is: its hints, its new code, the shared code and the constants that
// this reaches, its jump tables, and the contracts of the functions that either version names.

// Digest sums up what a function's proof rests on. It is valid within one process. The zero
// Digest is for a function whose proof cannot be kept.
type Digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// digester gathers the bytes that a Digest is made of.
type digester struct {
	*Program
	builder *cpu.Builder
	data    []byte
	// depth is how far down in shared code it is.
	depth  int
	failed bool
}

// Digest returns that of one of a pair's functions.
func (p *Program) Digest(pair, index int) Digest {
	work, f := p.borrow(), p.units[pair].functions[index]
	defer proofs.Put(work)
	if f.Fate == Removed {
		return Digest{}
	}
	d := &digester{Program: p, builder: &work.builder, data: work.digested[:0]}
	failure := caught(func() {
		if d.function(f); f.final != f {
			d.function(f.final)
		}
	})
	if work.digested = d.data; d.failed || failure != nil {
		return Digest{}
	}
	return Digest{maphash.Bytes(seeds[0], d.data), maphash.Bytes(seeds[1], d.data)}
}

func (d *digester) add(numbers ...uint32) {
	for _, n := range numbers {
		d.data = binary.LittleEndian.AppendUint32(d.data, n)
	}
}

func (d *digester) addSet(s cpu.Set) {
	d.data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(d.data, s.Regs), s.Floats)
}

func (d *digester) addFlags(flags ...bool) {
	for _, flag := range flags {
		if d.data = append(d.data, 0); flag {
			d.data[len(d.data)-1] = 1
		}
	}
}

// identity takes in which function this is, and what its callers may count on.
func (d *digester) identity(f *function) {
	d.add(uint32(f.unit.index), uint32(f.index), uint32(f.final.index), uint32(len(f.Inlined)))
	d.add(f.Inlined...)
	d.addFlags(f.Fate == Removed, f.Contract != nil)
	if c := f.Contract; c != nil {
		for _, set := range [...]cpu.Set{c.Reads, c.Results, c.Clobbers, {Floats: c.Passes}} {
			d.addSet(set)
		}
		d.addFlags(c.Exact, c.NeedsGP, c.NeverReturns)
		if d.add(uint32(c.StackBytes), uint32(len(c.Constants))); len(c.Constants) > 0 {
			d.data = fmt.Append(d.data, c.Constants)
		}
	}
	// Where the new code names it, the old may have named any of these.
	for _, twin := range f.merged {
		d.identity(twin)
	}
}

func (d *digester) function(f *function) {
	d.identity(f)
	d.addFlags(f.MayDeepen, d.changed, f.at[New].Align >= 4, f.Frame != nil)
	if d.add(uint32(f.Fate)); f.Frame != nil {
		d.frame(f.Frame)
	}
	for _, old := range slices.Sorted(maps.Keys(f.Labels)) {
		d.add(old, f.Labels[old]-f.NewStart)
	}
	for _, word := range f.entries {
		if word.other == nil {
			d.failed = true
			return
		}
		d.references(word.other, word.offset, word.offset+4, f.at[New], f.end[New])
	}
	d.code(f.at[New], f.end[New], f.mode)
}

func (d *digester) frame(f *Frame) {
	d.add(uint32(f.Outgoing), uint32(len(f.Areas)))
	for _, a := range f.Areas {
		d.add(uint32(a.Start), uint32(a.End), uint32(a.Shift), uint32(len(a.Private)))
		d.addFlags(a.Doubtful)
		for _, e := range a.Private {
			d.add(uint32(e.Start), uint32(e.End))
		}
	}
}

// code takes in a range of the new code. A pc-relative operand counts by what it leads to.
func (d *digester) code(start place, end uint32, mode uint8) {
	s := start.section
	for at := (cpu.Position{Offset: start.offset, Mode: mode}); at.Offset < end; {
		next := cpu.Position{Offset: min(end, s.dataEnd(at.Offset)), Mode: mode}
		if next.Offset == at.Offset {
			d.builder.Reset()
			inst, known := s.unit.Decode(d.builder, &s.Code, at)
			if next = inst.Next; known && next.Offset <= end {
				d.instruction(inst, start, end)
				d.references(s, at.Offset, next.Offset, start, end)
				at = next
				continue
			}
		}
		d.bytes(place{s, at.Offset}, min(end, next.Offset), start, end)
		at = next
	}
}

func (d *digester) instruction(inst cpu.Inst, start place, end uint32) {
	d.add(inst.Next.Offset-start.offset, uint32(inst.Next.Block), uint32(inst.Needs))
	for i := range inst.Steps {
		step := &inst.Steps[i]
		d.data = append(d.data, byte(step.Kind), byte(step.Op), byte(step.Dst), step.Size, byte(step.Attr), byte(step.Attr>>8), byte(step.A.Loc), byte(step.B.Loc))
		for _, x := range [...]cpu.Val{step.A, step.B} {
			switch inside := x.K-start.offset < end-start.offset; {
			case x.Loc == cpu.Number:
				d.add(x.K)
			case x.Loc != cpu.Here:
			case step.Kind == cpu.Load && !inside:
				d.bytes(place{start.section, x.K}, min(x.K+uint32(step.Size), uint32(len(start.Bytes))), start, end)
			case step.Kind == cpu.Jump && !inside:
				d.place(place{start.section, x.K}, start, end)
			default:
				// Only a return address may lie just past the end. A distance that is added to the pc
				// may lead anywhere, with no relocation to show it.
				d.failed = d.failed || !inside && x.K&^1 != end || step.Kind == cpu.Compute && !d.hasRelative(start, end, inst)
				d.add(x.K - start.offset)
			}
		}
	}
}

// hasRelative reports whether an instruction that reads the pc is sure to stay within its function,
// or every constant that it could add to that has a relocation.
func (d *digester) hasRelative(start place, end uint32, inst cpu.Inst) bool {
	if slices.ContainsFunc(inst.Steps, func(s cpu.Step) bool { return s.Kind == cpu.Jump }) || len(start.functions) == 1 {
		return true
	}
	for at := (start.offset + 3) &^ 3; at+4 <= end; at += 4 {
		word := start.unit.Order.Uint32(start.Bytes[at:])
		if size := uint32(len(start.Bytes)); word+size < 2*size && start.kindAt(at) == 'd' && start.RefAt(at) == nil {
			return false
		}
	}
	return true
}

// bytes takes in data, or what cannot be decoded.
func (d *digester) bytes(from place, to uint32, start place, end uint32) {
	first := len(d.data)
	d.data = append(d.data, from.Bytes[min(from.offset, to):to]...)
	for _, ref := range from.RefsIn(from.offset, to) {
		if ref.Field == cpu.Word && ref.Offset+4 <= to {
			clear(d.data[first+int(ref.Offset-from.offset):][:4])
		}
	}
	d.references(from.section, from.offset, to, start, end)
}

func (d *digester) references(s *section, from, to uint32, start place, end uint32) {
	for _, ref := range s.RefsIn(from, to) {
		d.add(ref.Offset-from, ref.Type)
		var def *object.Symbol
		sure := false
		if ref.Symbol != nil {
			def, sure = d.define(s.unit, New, ref.Symbol)
			if !sure || !d.sections[def.Section].isCode { // shared code is numbered anew each time
				d.data = append(d.data, ref.Symbol.Name...)
			}
		}
		switch {
		case def == nil || !d.sections[def.Section].isCode:
			d.add(ref.Addend)
			if def != nil {
				d.add(def.Value, d.sections[def.Section].ordinal)
			}
		case isFunction(def) && (ref.Form == cpu.Relative || !sure):
			d.add(ref.Addend)
			d.place(place{d.sections[def.Section], def.Value}, start, end)
		default:
			d.place(place{d.sections[def.Section], def.Value + ref.Addend}, start, end)
		}
	}
}

// place takes in an address in the new code.
func (d *digester) place(at, start place, end uint32) {
	const deepest, longestBranch = 12, 12
	offset := at.offset &^ 1
	f := at.functionAt(offset)
	switch {
	case at.section == start.section && offset-start.offset < end-start.offset:
		d.add(at.offset - start.offset)
	case f != nil && (offset == f.NewStart || f.Fate == Kept):
		d.identity(f)
		d.add(at.offset - f.NewStart)
		// A branch to a twin is proved by way of the twin's code.
		d.failed = d.failed || d.depth == 0 && end-start.offset <= longestBranch
	case f != nil || d.depth > deepest:
		d.failed = true
	default:
		routine, ok := at.routines[offset]
		d.failed = d.failed || !ok
		d.depth++
		d.add(at.offset&1, routine.Value&1)
		d.code(place{at.section, offset}, min(offset+routine.Size, uint32(len(at.Bytes))), uint8(routine.Value&1))
		d.depth--
	}
}
