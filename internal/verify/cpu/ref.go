package cpu

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
)

// Form is what a relocation computes from its symbol S, its addend A and its place P.
type Form uint8

// The forms. G(x) is the address of the GOT entry that holds x.
const (
	// Unknown may patch any of four bytes.
	Unknown Form = iota
	// Marker patches nothing, and CallHint names the callee of a jump through a register.
	Marker
	CallHint
	// Absolute is S + A, and so is Branch, whose addend is made to count from the target.
	Absolute
	Branch
	// Relative is S + A - P, FromGP is S + A - GP, and BaseRelative is GP + A - P.
	Relative
	FromGP
	BaseRelative
	// Low and High add up to S + A. Low is signed, and UnsignedLow and UnsignedHigh are
	// the same with one that is not.
	Low
	High
	UnsignedLow
	UnsignedHigh
	// Slot is G(S) + A - GP, PageSlot is G(High) - GP, and SlotRelative is G(S) + A - P.
	Slot
	PageSlot
	SlotRelative
	// Thread is the distance T of S + A from the thread pointer. The others have T for S.
	Thread
	ThreadLow
	ThreadHigh
	ThreadSlot
	ThreadSlotRelative
	// Other is some function of S + A, and OtherRelative some function of S, plus A - P.
	Other
	OtherRelative
)

// Field is the bits of an instruction or a datum that a relocation patches.
type Field struct {
	Size uint32
	// Halves says that the word is two halfwords, the high one first.
	Halves bool
	Mask   uint32
	// Addend reads the addend from the word, and Bias is added to that.
	Addend func(word uint32) uint32
	Bias   uint32
}

// Word is the field that is a whole word.
var Word = &Field{Size: 4, Mask: ^uint32(0), Addend: func(word uint32) uint32 { return word }}

// Ref is a relocation with its whole addend.
type Ref struct {
	Offset, Type, Addend uint32
	Form                 Form
	Field                *Field
	Symbol               *object.Symbol
}

// Read returns the bits in and around a field.
func (m *Machine) Read(f *Field, data []byte) uint32 {
	switch {
	case f.Size == 1:
		return uint32(data[0])
	case f.Size == 2:
		return uint32(m.Order.Uint16(data))
	case f.Halves:
		return uint32(m.Order.Uint16(data))<<16 | uint32(m.Order.Uint16(data[2:]))
	}
	return m.Order.Uint32(data)
}

// ReadCode reads a section's relocations.
func (m *Machine) ReadCode(s *object.Section) (Code, error) {
	refs := make([]Ref, len(s.Relocs))
	for i, r := range s.Relocs {
		ref := Ref{Offset: r.Offset, Type: r.Type, Symbol: r.Symbol, Addend: uint32(r.Addend)}
		if ref.Form, ref.Field = m.Form(r.Type); ref.Field != nil {
			if uint64(r.Offset)+uint64(ref.Field.Size) > uint64(len(s.Data)) {
				return Code{}, fmt.Errorf("section %q: the relocation at %#x is outside it", s.Name, r.Offset)
			}
			if !s.ExplicitAddends {
				ref.Addend = ref.Field.Addend(m.Read(ref.Field, s.Data[r.Offset:]))
			}
			ref.Addend += ref.Field.Bias
		}
		if ref.Form == PageSlot && r.Symbol != nil && r.Symbol.Bind != elf.STB_LOCAL {
			ref.Form = Slot
		}
		refs[i] = ref
	}
	if !s.ExplicitAddends && slices.ContainsFunc(refs, func(ref Ref) bool { return ref.Form == High || ref.Form == PageSlot }) {
		pairHalves(refs)
	}
	slices.SortStableFunc(refs, func(a, b Ref) int { return cmp.Compare(a.Offset, b.Offset) })
	code := Code{Bytes: s.Data, Refs: refs}
	if s.Flags&elf.SHF_EXECINSTR != 0 && len(refs) > 0 {
		code.index = make([]int32, len(s.Data)/stretch+1)
		for i, first := 0, 0; i < len(code.index); i++ {
			for first < len(refs) && refs[first].Offset < uint32(i*stretch) {
				first++
			}
			code.index[i] = int32(first)
		}
	}
	return code, nil
}

// stretch is how many bytes of code an entry of its index is for.
const stretch = 8

// pairHalves completes the addend of each upper half as a linker does, from the next
// lower half in the table with its symbol. A lower half needs only its own 16 bits, but
// is given those of an upper one too, which show what it is meant to point at.
func pairHalves(refs []Ref) {
	type half struct {
		symbol *object.Symbol
		low    uint16
	}
	next, uppers := map[*object.Symbol]*Ref{}, map[half][]*Ref{}
	for i := range slices.Backward(refs) {
		switch ref := &refs[i]; ref.Form {
		case Low:
			next[ref.Symbol] = ref
		case High, PageSlot:
			if ref.Addend <<= 16; next[ref.Symbol] != nil {
				ref.Addend += next[ref.Symbol].Addend
			}
			key := half{ref.Symbol, uint16(ref.Addend)}
			if list := uppers[key]; len(list) == 0 || list[len(list)-1].Addend != ref.Addend {
				uppers[key] = append(list, ref)
			} else {
				list[len(list)-1] = ref
			}
		}
	}
	for i := range refs {
		if ref := &refs[i]; ref.Form == Low {
			list := uppers[half{ref.Symbol, uint16(ref.Addend)}]
			if len(list) > 0 {
				before := slices.IndexFunc(list, func(upper *Ref) bool { return upper.Offset < ref.Offset })
				ref.Addend = list[(before+len(list))%len(list)].Addend
			}
		}
	}
}

// RefsIn returns the relocations in a range.
func (c *Code) RefsIn(start, end uint32) []Ref {
	first, last := 0, len(c.Refs)
	if i := int(start / stretch); i+1 < len(c.index) {
		first, last = int(c.index[i]), int(c.index[i+1])
	}
	for first < last {
		if middle := (first + last) / 2; c.Refs[middle].Offset < start {
			first = middle + 1
		} else {
			last = middle
		}
	}
	for last < len(c.Refs) && c.Refs[last].Offset < end {
		last++
	}
	return c.Refs[first:last]
}

// RefAt returns the first relocation that patches what is at an offset, or nil.
func (c *Code) RefAt(offset uint32) *Ref {
	refs := c.RefsIn(offset, offset+1)
	for i := range refs {
		if refs[i].Form != Marker && refs[i].Form != CallHint {
			return &refs[i]
		}
	}
	return nil
}
