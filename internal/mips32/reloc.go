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

// Types that debug/elf lacks.
const (
	relocPCHi16    elf.R_MIPS = 64
	relocPCLo16    elf.R_MIPS = 65
	relocVTInherit elf.R_MIPS = 253
	relocVTEntry   elf.R_MIPS = 254
)

var relocations = relocfield.NewTable(map[elf.R_MIPS]relocfield.HowTo{
	elf.R_MIPS_NONE: {},
	elf.R_MIPS_JALR: {},
	relocVTInherit:  {},
	relocVTEntry:    {},

	elf.R_MIPS_26:   {Field: relJump},                              // (S + A) >> 2
	elf.R_MIPS_PC16: {Field: relBranch, PCRelative: true, Bias: 4}, // (S + A - P) >> 2

	elf.R_MIPS_32:           {Field: relWord},                   // S + A
	elf.R_MIPS_PC32:         {Field: relWord, PCRelative: true}, // S + A - P
	elf.R_MIPS_GPREL32:      {Field: relWord},                   // S + A + GP0 - GP
	elf.R_MIPS_TLS_DTPREL32: {Field: relWord},                   // S + A - DTP
	elf.R_MIPS_TLS_TPREL32:  {Field: relWord},                   // S + A - TP

	elf.R_MIPS_HI16:  {Field: relImm16},                   // %hi(S + AHL)
	elf.R_MIPS_LO16:  {Field: relImm16},                   // %lo(S + AHL)
	elf.R_MIPS_GOT16: {Field: relImm16},                   // G, of the page of S + AHL if S is local
	relocPCHi16:      {Field: relImm16, PCRelative: true}, // %hi(S + AHL - P)
	relocPCLo16:      {Field: relImm16, PCRelative: true}, // %lo(S + AHL - P)

	// S + A + GP0 - GP
	elf.R_MIPS_GPREL16: {Field: relImm16},
	elf.R_MIPS_LITERAL: {Field: relImm16},
	// G, or a half of it
	elf.R_MIPS_CALL16:       {Field: relImm16},
	elf.R_MIPS_CALL_HI16:    {Field: relImm16},
	elf.R_MIPS_CALL_LO16:    {Field: relImm16},
	elf.R_MIPS_GOT_DISP:     {Field: relImm16},
	elf.R_MIPS_GOT_PAGE:     {Field: relImm16},
	elf.R_MIPS_GOT_HI16:     {Field: relImm16},
	elf.R_MIPS_GOT_LO16:     {Field: relImm16},
	elf.R_MIPS_TLS_GD:       {Field: relImm16},
	elf.R_MIPS_TLS_LDM:      {Field: relImm16},
	elf.R_MIPS_TLS_GOTTPREL: {Field: relImm16},
	// S + A less its page
	elf.R_MIPS_GOT_OFST: {Field: relImm16},
	// A half of S + A - DTP or S + A - TP. Each instruction holds the whole of A.
	elf.R_MIPS_TLS_DTPREL_HI16: {Field: relImm16},
	elf.R_MIPS_TLS_DTPREL_LO16: {Field: relImm16},
	elf.R_MIPS_TLS_TPREL_HI16:  {Field: relImm16},
	elf.R_MIPS_TLS_TPREL_LO16:  {Field: relImm16},
}, nil)

// relocator moves addends between a section's bytes and symbolic references.
type relocator struct {
	order binary.ByteOrder
}

// Known reports whether the addend of this type of relocation can be read.
func (relocator) Known(typ uint32) bool { return relocations.Known(typ) }

// IsBranch reports whether the type patches a branch, a j or a jal.
func (relocator) IsBranch(typ uint32) bool {
	return elf.R_MIPS(typ) == elf.R_MIPS_PC16 || elf.R_MIPS(typ) == elf.R_MIPS_26
}

// IsPCRelative reports whether the value has -P in it, as that of R_MIPS_PC16 has too.
func (relocator) IsPCRelative(typ uint32) bool { return relocations.Of(typ).PCRelative }

// IsMarker reports whether the type only annotates its place.
func (relocator) IsMarker(typ uint32) bool { return relocations.IsMarker(typ) }

// ReadRefs returns the relocations of s in table order, with their whole
// addends. For a branch, Symbol plus Addend is the target.
func (r relocator) ReadRefs(s *object.Section) ([]mir.PlacedRef, error) {
	refs, err := relocations.Read(r.order, s)
	if !s.ExplicitAddends {
		joinHalves(refs)
	}
	return refs, err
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
	return relocations.Write(r.order, s, refs)
}

// Paired reports whether refs has a lower half for each of its upper halves.
func (relocator) Paired(refs []mir.PlacedRef) bool {
	_, _, err := moveUppers(refs, nil)
	return err == nil
}

// Resolve patches the R_MIPS_PC16 branch or the R_MIPS_PC32 word at offset so
// that it reaches distance bytes from there.
func (r relocator) Resolve(data []byte, offset, typ uint32, distance int32) error {
	if t := elf.R_MIPS(typ); t != elf.R_MIPS_PC16 && t != elf.R_MIPS_PC32 {
		return relocations.Wrap(typ, offset, errors.New("only the linker can resolve it"))
	}
	how := relocations.Of(typ)
	if err := how.Field.Write(r.order, data, offset, distance-how.Bias); err != nil {
		return relocations.Wrap(typ, offset, err)
	}
	return nil
}
