package mips32

// o32 objects use REL relocations: the addend has no place in the table and
// sits in the field that the linker will overwrite. Code can move only once the
// addends have been taken out, and they must be put back afterwards. An addend
// that is split over two instructions is the subject of relocpair.go.
//
// The table uses the letters of the ABI: S is the symbol's address, A the
// addend, AHL an addend in two halves, P the place patched, GP the global
// pointer, GP0 the one that the object assumed, and G the offset of a GOT entry.

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/relocfield"
)

// The places where addends are kept.
var (
	relWord   = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 32)}
	relImm16  = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 16)}
	relBranch = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 16), Shift: 2}
	relJump   = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 26), Shift: 2, Range: relocfield.EitherSign}
)

// relocHowTo describes one type of relocation.
type relocHowTo struct {
	field      *relocfield.Field // nil for a marker, which patches nothing
	pcRelative bool
	// bias is the distance from a relative branch to its delay slot, from
	// which it counts, and 0 for other types.
	bias int32
}

// Types that debug/elf lacks.
const (
	relocPCHi16    elf.R_MIPS = 64
	relocPCLo16    elf.R_MIPS = 65
	relocVTInherit elf.R_MIPS = 253
	relocVTEntry   elf.R_MIPS = 254
)

var relocHowTos = map[elf.R_MIPS]relocHowTo{
	elf.R_MIPS_NONE: {},
	elf.R_MIPS_JALR: {},
	relocVTInherit:  {},
	relocVTEntry:    {},

	elf.R_MIPS_26:   {field: relJump},                              // (S + A) >> 2
	elf.R_MIPS_PC16: {field: relBranch, pcRelative: true, bias: 4}, // (S + A - P) >> 2

	elf.R_MIPS_32:           {field: relWord},                   // S + A
	elf.R_MIPS_PC32:         {field: relWord, pcRelative: true}, // S + A - P
	elf.R_MIPS_GPREL32:      {field: relWord},                   // S + A + GP0 - GP
	elf.R_MIPS_TLS_DTPREL32: {field: relWord},                   // S + A - DTP
	elf.R_MIPS_TLS_TPREL32:  {field: relWord},                   // S + A - TP

	elf.R_MIPS_HI16:  {field: relImm16},                   // %hi(S + AHL)
	elf.R_MIPS_LO16:  {field: relImm16},                   // %lo(S + AHL)
	elf.R_MIPS_GOT16: {field: relImm16},                   // G, of the page of S + AHL if S is local
	relocPCHi16:      {field: relImm16, pcRelative: true}, // %hi(S + AHL - P)
	relocPCLo16:      {field: relImm16, pcRelative: true}, // %lo(S + AHL - P)

	// S + A + GP0 - GP
	elf.R_MIPS_GPREL16: {field: relImm16},
	elf.R_MIPS_LITERAL: {field: relImm16},
	// G, or a half of it
	elf.R_MIPS_CALL16:       {field: relImm16},
	elf.R_MIPS_CALL_HI16:    {field: relImm16},
	elf.R_MIPS_CALL_LO16:    {field: relImm16},
	elf.R_MIPS_GOT_DISP:     {field: relImm16},
	elf.R_MIPS_GOT_PAGE:     {field: relImm16},
	elf.R_MIPS_GOT_HI16:     {field: relImm16},
	elf.R_MIPS_GOT_LO16:     {field: relImm16},
	elf.R_MIPS_TLS_GD:       {field: relImm16},
	elf.R_MIPS_TLS_LDM:      {field: relImm16},
	elf.R_MIPS_TLS_GOTTPREL: {field: relImm16},
	// S + A less its page
	elf.R_MIPS_GOT_OFST: {field: relImm16},
	// A half of S + A - DTP or S + A - TP. Each instruction holds the whole of A.
	elf.R_MIPS_TLS_DTPREL_HI16: {field: relImm16},
	elf.R_MIPS_TLS_DTPREL_LO16: {field: relImm16},
	elf.R_MIPS_TLS_TPREL_HI16:  {field: relImm16},
	elf.R_MIPS_TLS_TPREL_LO16:  {field: relImm16},
}

// relocator moves addends between a section's bytes and symbolic references.
type relocator struct {
	order binary.ByteOrder
}

// Known reports whether the addend of this type of relocation can be read.
func (relocator) Known(typ uint32) bool {
	_, ok := relocHowTos[elf.R_MIPS(typ)]
	return ok
}

// IsBranch reports whether the type patches a branch, a j or a jal.
func (relocator) IsBranch(typ uint32) bool {
	return elf.R_MIPS(typ) == elf.R_MIPS_PC16 || elf.R_MIPS(typ) == elf.R_MIPS_26
}

// IsPCRelative reports whether the value has -P in it, as that of R_MIPS_PC16 has too.
func (relocator) IsPCRelative(typ uint32) bool { return relocHowTos[elf.R_MIPS(typ)].pcRelative }

// IsMarker reports whether the type only annotates its place.
func (r relocator) IsMarker(typ uint32) bool {
	return r.Known(typ) && relocHowTos[elf.R_MIPS(typ)].field == nil
}

// ReadRefs returns the relocations of s in table order, with their whole
// addends. For a branch, Symbol plus Addend is the target.
func (r relocator) ReadRefs(s *object.Section) ([]mir.PlacedRef, error) {
	refs := make([]mir.PlacedRef, len(s.Relocs))
	for i, reloc := range s.Relocs {
		how, addend := relocHowTos[elf.R_MIPS(reloc.Type)], reloc.Addend
		if how.field != nil {
			stored, err := how.field.Read(r.order, s.Data, reloc.Offset)
			if err != nil {
				return nil, fmt.Errorf("section %q: %w", s.Name, relocError(reloc.Type, reloc.Offset, err))
			}
			if !s.ExplicitAddends {
				addend = stored
			}
		}
		refs[i] = mir.PlacedRef{Offset: reloc.Offset, Ref: mir.Ref{Type: reloc.Type, Symbol: reloc.Symbol, Addend: addend + how.bias}}
	}
	if !s.ExplicitAddends {
		joinHalves(refs)
	}
	return refs, nil
}

// WriteRefs is the inverse of ReadRefs: it stores the addends in s.Data and
// replaces s.Relocs. It keeps the order of refs, except where an upper half has
// to move to its lower half. One that has none is an error, unless the table
// being replaced has the same flaw for that symbol.
func (r relocator) WriteRefs(s *object.Section, refs []mir.PlacedRef) error {
	if !s.ExplicitAddends {
		var err error
		if refs, err = splitHalves(refs, unpairedUppers(s.Relocs)); err != nil {
			return fmt.Errorf("section %q: %w", s.Name, err)
		}
	}
	relocs := make([]object.Reloc, len(refs))
	for i, ref := range refs {
		relocs[i] = object.Reloc{Offset: ref.Offset, Type: ref.Type, Symbol: ref.Symbol}
		switch how := relocHowTos[elf.R_MIPS(ref.Type)]; {
		case s.ExplicitAddends:
			relocs[i].Addend = ref.Addend - how.bias
		case how.field != nil:
			if err := how.field.Write(r.order, s.Data, ref.Offset, ref.Addend-how.bias); err != nil {
				return fmt.Errorf("section %q: %w", s.Name, relocError(ref.Type, ref.Offset, err))
			}
		}
	}
	s.Relocs = relocs
	return nil
}

// Paired reports whether refs has a lower half for each of its upper halves.
func (relocator) Paired(refs []mir.PlacedRef) bool {
	_, err := splitHalves(refs, nil)
	return err == nil
}

// Resolve patches the R_MIPS_PC16 branch or the R_MIPS_PC32 word at offset so
// that it reaches distance bytes from there.
func (r relocator) Resolve(data []byte, offset, typ uint32, distance int32) error {
	if t := elf.R_MIPS(typ); t != elf.R_MIPS_PC16 && t != elf.R_MIPS_PC32 {
		return relocError(typ, offset, errors.New("only the linker can resolve it"))
	}
	how := relocHowTos[elf.R_MIPS(typ)]
	if err := how.field.Write(r.order, data, offset, distance-how.bias); err != nil {
		return relocError(typ, offset, err)
	}
	return nil
}

func relocError(typ, offset uint32, cause error) error {
	return fmt.Errorf("%v at %#x: %w", elf.R_MIPS(typ), offset, cause)
}
