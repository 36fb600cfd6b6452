package verify

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// An address is an atom plus a number. Data, functions and names have one atom for both
// sides. A place inside code that changed has its own side's atom for the section, and so
// equals nothing on the other.

// atom says what the variable for an address stands for. Exactly one of its first three
// fields is set.
type atom struct {
	section  *section
	function *function
	name     string
	// atEnd makes it the end of a section of code.
	atEnd bool
}

// The functions of addresses that relocations compute. They lie beyond the types of
// relocation, which name the rest.
const (
	slotOf uint32 = 1<<16 + iota
	lowOf
	threadOf
	pureLoad
	// wholeSum stands for a long sum.
	wholeSum
)

const globalPointerName = "_gp"

func (p *proof) atom(a atom) term.Term {
	var key uint64
	switch {
	case a.function != nil:
		key = uint64(a.function.id)
	case a.section == nil:
		if p.named[a.name] == 0 {
			p.named[a.name] = p.newAtom(a)
		}
		return p.named[a.name]
	case a.atEnd:
		key = uint64(a.section.id) << 32
	default:
		key = uint64(a.section.id)
	}
	x, ok := p.placed.get(key)
	if !ok {
		x = p.placed.put(key, p.given(p.newAtom(a)))
	}
	return p.values[x].term
}

func (p *proof) newAtom(a atom) term.Term {
	var traits term.Trait
	if a.section != nil && a.section.isCode && !a.atEnd {
		traits = term.OneSided
	}
	p.atoms = append(p.atoms, a)
	return p.Labelled(uint32(len(p.atoms)-1), traits)
}

// meaning is what a term stands for. It has no field set if the term is no atom.
func (p *proof) meaning(x term.Term) *atom {
	if p.isDynamic(x) {
		return &p.atoms[0]
	}
	return &p.atoms[p.Label(x)]
}

func (p *proof) apply(function uint32, x term.Term) term.Term {
	return p.Do(term.Apply, p.Const(function), x)
}

// inSection is the address of a place as such.
func (p *proof) inSection(at place) term.Term {
	s := at.section
	if !s.isCode && s.side == New && s.other != nil {
		s = s.other
	}
	return p.Offset(p.atom(atom{section: s}), at.offset)
}

// addressOf is the address of a place, in terms that both sides share if there are any.
func (p *proof) addressOf(at place) term.Term {
	if !at.isCode {
		return p.inSection(at)
	}
	f, bit := at.functionAt(at.offset&^1), at.offset&1
	if f == nil && at.offset == uint32(len(at.Bytes)) && at.other != nil {
		return p.atom(atom{section: [...]*section{at.section, at.other}[at.side], atEnd: true})
	}
	if f != nil {
		offset, ok := f.oldOffset(at.side, at.offset&^1)
		if ok && (offset == f.Start || !slices.Contains(p.entered, f) && (f.Fate == Kept || slices.Contains(f.Entries, offset))) {
			return p.Offset(p.atom(atom{function: f}), offset-f.Start+bit-uint32(f.mode))
		}
	}
	return p.inSection(at)
}

// recognise is addressOf for a term that may be a place in code.
func (p *proof) recognise(x term.Term) term.Term {
	base, offset := p.Split(x)
	if a := p.meaning(base); a.section != nil && a.section.isCode && !a.atEnd {
		return p.addressOf(place{a.section, offset})
	}
	return x
}

// ownPlace returns the place in code that a one-sided term is the address of.
func (p *proof) ownPlace(x term.Term) (place, bool) {
	if p.Traits(x) != term.OneSided {
		return place{}, false
	}
	base, offset := p.Split(x)
	s := p.meaning(base).section
	return place{s, offset}, s != nil
}

// ownBase returns the place in code that a one-sided term adds something to, and that something.
func (p *proof) ownBase(x term.Term) (at place, rest term.Term, ok bool) {
	if p.Traits(x)&term.OneSided == 0 {
		return place{}, 0, false
	}
	base, factor, offset := p.Find(x, p.isOwnSection)
	if factor != 1 {
		return place{}, 0, false
	}
	return place{p.meaning(base).section, offset}, p.Do(term.Sub, x, p.Offset(base, offset)), true
}

func (p *proof) isOwnSection(x term.Term) bool { return p.Traits(x) == term.OneSided && p.IsVar(x) }

// symbol is the address of a symbol that a section refers to, plus an addend.
func (p *proof) symbol(from *section, sym *object.Symbol, addend uint32) term.Term {
	if sym == nil {
		return p.Const(addend)
	}
	switch def, sure := p.define(from.unit, from.side, sym); {
	case sure:
		return p.addressOf(place{p.sections[def.Section], def.Value + addend})
	case sym.Bind == elf.STB_LOCAL && sym.Special == elf.SHN_ABS:
		return p.Const(sym.Value + addend)
	case sym.Name == "__gnu_local_gp":
		return p.Offset(p.globalPointer, addend)
	}
	return p.Offset(p.atom(atom{name: sym.Name}), addend)
}

// distant is symbol for an addend that holds a distance as well, and so names no place.
func (p *proof) distant(from *section, ref *cpu.Ref) term.Term {
	if ref.Symbol != nil && ref.Symbol.Type != elf.STT_FUNC {
		if def, sure := p.define(from.unit, from.side, ref.Symbol); sure && def.Type != elf.STT_FUNC {
			return p.inSection(place{p.sections[def.Section], def.Value + ref.Addend})
		}
	}
	return p.Offset(p.symbol(from, ref.Symbol, 0), ref.Addend)
}

// linkedAt is linked for a relocation of a point's instruction, which remembers the answer.
func (p *proof) linkedAt(pt *point, which int, find func() *cpu.Ref) value {
	if pt.linkedAs != p.linkage {
		pt.linked, pt.linkedAs = [len(pt.linked)]value{}, p.linkage
	}
	if pt.linked[which] == junk {
		pt.linked[which] = p.given(p.linked(pt.section, find()))
	}
	return pt.linked[which]
}

// linked is what the linker makes of a relocation.
func (p *proof) linked(s *section, ref *cpu.Ref) term.Term {
	fromHere := func(x term.Term) term.Term { return p.Do(term.Sub, x, p.inSection(place{s, ref.Offset})) }
	fromGP := func(x term.Term) term.Term { return p.Do(term.Sub, x, p.globalPointer) }
	bare := func() term.Term { return p.symbol(s, ref.Symbol, 0) }
	switch ref.Form {
	case cpu.Relative:
		return fromHere(p.distant(s, ref))
	case cpu.BaseRelative:
		return fromHere(p.Offset(p.globalPointer, ref.Addend))
	case cpu.Slot:
		return fromGP(p.Offset(p.apply(slotOf, bare()), ref.Addend))
	case cpu.SlotRelative:
		return fromHere(p.Offset(p.apply(slotOf, bare()), ref.Addend))
	case cpu.ThreadSlot:
		return fromGP(p.Offset(p.apply(slotOf, p.apply(threadOf, bare())), ref.Addend))
	case cpu.ThreadSlotRelative:
		return fromHere(p.Offset(p.apply(slotOf, p.apply(threadOf, bare())), ref.Addend))
	case cpu.OtherRelative:
		return fromHere(p.Offset(p.apply(ref.Type, bare()), ref.Addend))
	}
	x := p.target(s, ref)
	switch ref.Form {
	case cpu.Absolute, cpu.Branch, cpu.Thread, cpu.CallHint:
		return x
	case cpu.FromGP:
		return fromGP(x)
	case cpu.Low, cpu.ThreadLow:
		return p.lowHalf(x)
	case cpu.High, cpu.ThreadHigh:
		return p.Do(term.Sub, x, p.lowHalf(x))
	case cpu.PageSlot:
		return fromGP(p.apply(slotOf, p.Do(term.Sub, x, p.lowHalf(x))))
	case cpu.UnsignedLow:
		return p.Do(term.And, p.lowHalf(x), p.Const(0xffff))
	case cpu.UnsignedHigh:
		return p.Do(term.Sub, x, p.Do(term.And, p.lowHalf(x), p.Const(0xffff)))
	}
	return p.apply(ref.Type, x)
}

// target is the whole value that a relocation takes a part or a function of.
func (p *proof) target(s *section, ref *cpu.Ref) term.Term {
	switch {
	case ref.Form == cpu.Thread || ref.Form == cpu.ThreadLow || ref.Form == cpu.ThreadHigh:
		return p.Offset(p.apply(threadOf, p.symbol(s, ref.Symbol, 0)), ref.Addend)
	case ref.Symbol == nil || ref.Symbol.Name != "_gp_disp":
		return p.symbol(s, ref.Symbol, ref.Addend)
	}
	// The linker takes the lower half to come right after the upper.
	upper := ref.Offset
	if ref.Form == cpu.Low {
		upper -= 4
	}
	return p.Do(term.Sub, p.Offset(p.globalPointer, ref.Addend), p.addressOf(place{s, upper}))
}

// lowHalf is the low 16 bits of an address, with their sign.
func (p *proof) lowHalf(x term.Term) term.Term {
	if base, offset := p.Split(x); offset != 0 && p.meaning(base).function == nil {
		x = p.Offset(base, cpu.Signed(offset, 16))
	}
	return p.apply(lowOf, x)
}

// constantAt reads bytes that lie among code.
func (p *proof) constantAt(at place, size uint32) (term.Term, bool) {
	if uint64(at.offset)+uint64(size) > uint64(len(at.Bytes)) {
		return 0, false
	}
	for _, ref := range at.RefsIn(max(at.offset, 3)-3, at.offset+size) {
		if ref.Form == cpu.Marker || ref.Field != nil && ref.Offset+ref.Field.Size <= at.offset {
			continue
		}
		if ref.Offset != at.offset || size != 4 || ref.Field != cpu.Word || len(at.RefsIn(at.offset, at.offset+4)) > 1 {
			return 0, false
		}
		return p.linked(at.section, &ref), true
	}
	return p.Const(at.unit.Read(&cpu.Field{Size: size}, at.Bytes[at.offset:])), true
}
