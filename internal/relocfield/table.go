package relocfield

import (
	"encoding/binary"
	"fmt"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// HowTo describes one type of relocation.
type HowTo struct {
	Field      *Field // nil for a marker, which patches nothing
	PCRelative bool
	// Bias is how far ahead of a relative branch its distance counts from, and 0 for
	// other types.
	Bias int32
}

// Type is a target's name for the types of relocation.
type Type interface {
	~int
	fmt.Stringer
}

// Table is a target's types of relocation. It moves addends between a section's bytes and
// symbolic references.
type Table[T Type] struct {
	// ELF32 has a byte for the type.
	howTo [256]HowTo
	known [256]bool
	// variant, if set, gives the field at a place where that depends on the instruction.
	variant func(f *Field, order binary.ByteOrder, data []byte, offset uint32) *Field
}

// NewTable makes a table of the types whose addends can be read. Variant may be nil.
func NewTable[T Type](types map[T]HowTo, variant func(f *Field, order binary.ByteOrder, data []byte, offset uint32) *Field) *Table[T] {
	t := &Table[T]{variant: variant}
	for typ, how := range types {
		t.howTo[typ], t.known[typ] = how, true
	}
	return t
}

// Known reports whether the addend of a type can be read.
func (t *Table[T]) Known(typ uint32) bool { return typ < uint32(len(t.known)) && t.known[typ] }

// Of describes a type. One that is not known patches nothing.
func (t *Table[T]) Of(typ uint32) HowTo {
	if !t.Known(typ) {
		return HowTo{}
	}
	return t.howTo[typ]
}

// IsMarker reports whether a type only annotates its place.
func (t *Table[T]) IsMarker(typ uint32) bool { return t.Known(typ) && t.howTo[typ].Field == nil }

// FieldAt is the field that a relocation at an offset patches, or nil.
func (t *Table[T]) FieldAt(order binary.ByteOrder, data []byte, offset, typ uint32) *Field {
	if t.variant == nil {
		return t.Of(typ).Field
	}
	return t.variant(t.Of(typ).Field, order, data, offset)
}

// Wrap says which relocation an error is about.
func (*Table[T]) Wrap(typ, offset uint32, cause error) error {
	return fmt.Errorf("%v at %#x: %w", T(typ), offset, cause)
}

// Read returns the relocations of s in table order, with their addends. For a branch,
// Symbol plus Addend is the target.
func (t *Table[T]) Read(order binary.ByteOrder, s *object.Section) ([]mir.PlacedRef, error) {
	refs := make([]mir.PlacedRef, len(s.Relocs))
	for i, reloc := range s.Relocs {
		addend := reloc.Addend
		if field := t.FieldAt(order, s.Data, reloc.Offset, reloc.Type); field != nil {
			stored, err := field.Read(order, s.Data, reloc.Offset)
			if err != nil {
				return nil, fmt.Errorf("section %q: %w", s.Name, t.Wrap(reloc.Type, reloc.Offset, err))
			}
			if !s.ExplicitAddends {
				addend = stored
			}
		}
		refs[i] = mir.PlacedRef{Offset: reloc.Offset, Ref: mir.Ref{Type: reloc.Type, Symbol: reloc.Symbol, Addend: addend + t.Of(reloc.Type).Bias}}
	}
	return refs, nil
}

// Write is the inverse of Read: it stores the addends in s.Data and replaces s.Relocs.
func (t *Table[T]) Write(order binary.ByteOrder, s *object.Section, refs []mir.PlacedRef) error {
	relocs := make([]object.Reloc, len(refs))
	for i, ref := range refs {
		relocs[i] = object.Reloc{Offset: ref.Offset, Type: ref.Type, Symbol: ref.Symbol}
		stored := ref.Addend - t.Of(ref.Type).Bias
		if s.ExplicitAddends {
			relocs[i].Addend = stored
		} else if field := t.FieldAt(order, s.Data, ref.Offset, ref.Type); field != nil {
			if err := field.Write(order, s.Data, ref.Offset, stored); err != nil {
				return fmt.Errorf("section %q: %w", s.Name, t.Wrap(ref.Type, ref.Offset, err))
			}
		}
	}
	s.Relocs = relocs
	return nil
}
