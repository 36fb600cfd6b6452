package arm32

// ARM objects use REL relocations: the addend has no place in the table and
// sits in the field that the linker will overwrite, scattered as that
// instruction scatters its immediate. Code can move only once the addends have
// been taken out, and they must be put back afterwards.
//
// The table uses the letters of the ABI: S is the symbol's address, A the
// addend, P the place patched, T the Thumb bit, B(S) the base of the symbol's
// segment, GOT(S) the address of its GOT entry and GOT_ORG that of the GOT.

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
	relByte    = &relocfield.Field{In: relocfield.Byte, Runs: relocfield.Bits(0, 8), Range: relocfield.EitherSign}
	relHalf    = &relocfield.Field{In: relocfield.Half, Runs: relocfield.Bits(0, 16), Range: relocfield.EitherSign}
	relWord    = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 32)}
	relPrel31  = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 31)}
	relA32B    = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 24), Shift: 2}
	relA32BLX  = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(0, 24, 24, 1), Shift: 1}
	relA32Movw = &relocfield.Field{In: relocfield.Word, Runs: relocfield.Bits(16, 4, 0, 12)}

	relThumbMovs = &relocfield.Field{In: relocfield.Half, Runs: relocfield.Bits(0, 8), Range: relocfield.Unsigned}
	relThumbCBZ  = &relocfield.Field{In: relocfield.Half, Runs: relocfield.Bits(9, 1, 3, 5), Shift: 1, Range: relocfield.Unsigned}
	relThumbBcc  = &relocfield.Field{In: relocfield.Half, Runs: relocfield.Bits(0, 8), Shift: 1}
	relThumbB    = &relocfield.Field{In: relocfield.Half, Runs: relocfield.Bits(0, 11), Shift: 1}
	relThumbMovw = &relocfield.Field{In: relocfield.HalfPair, Runs: relocfield.Bits(16, 4, 26, 1, 12, 3, 0, 8)}
	relThumbBccW = &relocfield.Field{In: relocfield.HalfPair, Runs: relocfield.Bits(26, 1, 11, 1, 13, 1, 16, 6, 0, 11), Shift: 1}
	relThumbBL   = &relocfield.Field{
		In: relocfield.HalfPair, Runs: relocfield.Bits(26, 1, 13, 1, 11, 1, 16, 10, 0, 11), Shift: 1,
		// J1 and J2 are stored inverted unless the sign bit is set.
		Scramble: func(bits uint32) uint32 {
			if bits&(1<<26) == 0 {
				bits ^= 1<<13 | 1<<11
			}
			return bits
		},
	}
)

// relocHowTo describes one type of relocation.
type relocHowTo struct {
	field      *relocfield.Field // nil for a marker, which patches nothing
	pcRelative bool
	// bias is how far ahead of a branch the pc reads, and 0 for other types.
	bias int32
}

// Types that debug/elf knows by an obsolete name.
const (
	relocThumbCall  = elf.R_ARM_THM_PC22
	relocGOTOffset  = elf.R_ARM_GOTOFF // R_ARM_GOTOFF32
	relocBasePrel   = elf.R_ARM_GOTPC
	relocGOTBaseRel = elf.R_ARM_GOT32 // R_ARM_GOT_BREL
)

// How far ahead of an instruction the pc reads.
const (
	a32PipelineBias   = 8
	thumbPipelineBias = 4
)

// relocHowTos leaves out R_ARM_TLS_GOTDESC and the calls that go with it on
// purpose: its addend is a distance to the call that nothing else records.
var relocHowTos = map[elf.R_ARM]relocHowTo{
	elf.R_ARM_NONE:              {},
	elf.R_ARM_V4BX:              {},
	elf.R_ARM_GNU_VTENTRY:       {},
	elf.R_ARM_GNU_VTINHERIT:     {},
	elf.R_ARM_TLS_DESCSEQ:       {},
	elf.R_ARM_THM_TLS_DESCSEQ16: {},
	elf.R_ARM_THM_TLS_DESCSEQ32: {},

	// ((S + A) | T) - P
	elf.R_ARM_PC24:       {relA32B, true, a32PipelineBias},
	elf.R_ARM_PLT32:      {relA32B, true, a32PipelineBias},
	elf.R_ARM_CALL:       {relA32B, true, a32PipelineBias},
	elf.R_ARM_JUMP24:     {relA32B, true, a32PipelineBias},
	relocThumbCall:       {relThumbBL, true, thumbPipelineBias},
	elf.R_ARM_THM_JUMP24: {relThumbBL, true, thumbPipelineBias},
	elf.R_ARM_THM_JUMP19: {relThumbBccW, true, thumbPipelineBias},
	elf.R_ARM_THM_JUMP11: {relThumbB, true, thumbPipelineBias},
	elf.R_ARM_THM_JUMP8:  {relThumbBcc, true, thumbPipelineBias},
	elf.R_ARM_THM_JUMP6:  {relThumbCBZ, true, thumbPipelineBias},

	elf.R_ARM_ABS8:         {field: relByte}, // S + A
	elf.R_ARM_ABS16:        {field: relHalf}, // S + A
	elf.R_ARM_ABS32:        {field: relWord}, // (S + A) | T
	elf.R_ARM_ABS32_NOI:    {field: relWord}, // S + A
	elf.R_ARM_TARGET1:      {field: relWord}, // as ABS32, on every platform in use
	elf.R_ARM_SBREL32:      {field: relWord}, // ((S + A) | T) - B(S)
	elf.R_ARM_BASE_ABS:     {field: relWord}, // B(S) + A
	relocGOTOffset:         {field: relWord}, // ((S + A) | T) - GOT_ORG
	relocGOTBaseRel:        {field: relWord}, // GOT(S) + A - GOT_ORG
	elf.R_ARM_GOT_ABS:      {field: relWord}, // GOT(S) + A
	elf.R_ARM_TLS_LDO32:    {field: relWord}, // S + A - TLS
	elf.R_ARM_TLS_DTPOFF32: {field: relWord}, // S + A - TLS
	elf.R_ARM_TLS_LE32:     {field: relWord}, // S + A - tp

	elf.R_ARM_REL32:     {field: relWord, pcRelative: true},   // ((S + A) | T) - P
	elf.R_ARM_REL32_NOI: {field: relWord, pcRelative: true},   // S + A - P
	elf.R_ARM_PREL31:    {field: relPrel31, pcRelative: true}, // ((S + A) | T) - P
	elf.R_ARM_TARGET2:   {field: relWord, pcRelative: true},   // as REL32 or GOT_PREL
	relocBasePrel:       {field: relWord, pcRelative: true},   // B(S) + A - P
	elf.R_ARM_GOT_PREL:  {field: relWord, pcRelative: true},   // GOT(S) + A - P
	elf.R_ARM_TLS_GD32:  {field: relWord, pcRelative: true},   // GOT(S) + A - P
	elf.R_ARM_TLS_LDM32: {field: relWord, pcRelative: true},   // GOT(S) + A - P
	elf.R_ARM_TLS_IE32:  {field: relWord, pcRelative: true},   // GOT(S) + A - P

	// Each instruction builds one part of the value, but holds the whole of A.
	// S + A
	elf.R_ARM_MOVW_ABS_NC:       {field: relA32Movw},
	elf.R_ARM_MOVT_ABS:          {field: relA32Movw},
	elf.R_ARM_THM_MOVW_ABS_NC:   {field: relThumbMovw},
	elf.R_ARM_THM_MOVT_ABS:      {field: relThumbMovw},
	elf.R_ARM_THM_ALU_ABS_G0_NC: {field: relThumbMovs},
	elf.R_ARM_THM_ALU_ABS_G1_NC: {field: relThumbMovs},
	elf.R_ARM_THM_ALU_ABS_G2_NC: {field: relThumbMovs},
	elf.R_ARM_THM_ALU_ABS_G3:    {field: relThumbMovs},
	// S + A - P
	elf.R_ARM_MOVW_PREL_NC:     {field: relA32Movw, pcRelative: true},
	elf.R_ARM_MOVT_PREL:        {field: relA32Movw, pcRelative: true},
	elf.R_ARM_THM_MOVW_PREL_NC: {field: relThumbMovw, pcRelative: true},
	elf.R_ARM_THM_MOVT_PREL:    {field: relThumbMovw, pcRelative: true},
	// S + A - B(S)
	elf.R_ARM_MOVW_BREL_NC:     {field: relA32Movw},
	elf.R_ARM_MOVW_BREL:        {field: relA32Movw},
	elf.R_ARM_MOVT_BREL:        {field: relA32Movw},
	elf.R_ARM_THM_MOVW_BREL_NC: {field: relThumbMovw},
	elf.R_ARM_THM_MOVW_BREL:    {field: relThumbMovw},
	elf.R_ARM_THM_MOVT_BREL:    {field: relThumbMovw},
}

// relocator moves addends between a section's bytes and symbolic references.
type relocator struct {
	order binary.ByteOrder
}

// Known reports whether the addend of this type of relocation can be read.
func (relocator) Known(typ uint32) bool {
	_, ok := relocHowTos[elf.R_ARM(typ)]
	return ok
}

// IsBranch reports whether the type patches a branch or a call.
func (relocator) IsBranch(typ uint32) bool { return relocHowTos[elf.R_ARM(typ)].bias != 0 }

// IsPCRelative reports whether the value has -P in it, as that of a branch has too.
func (relocator) IsPCRelative(typ uint32) bool { return relocHowTos[elf.R_ARM(typ)].pcRelative }

// IsMarker reports whether the type only annotates its place.
func (r relocator) IsMarker(typ uint32) bool {
	return r.Known(typ) && relocHowTos[elf.R_ARM(typ)].field == nil
}

// ReadRefs returns the relocations of s in table order, with their addends.
// For a branch, Symbol plus Addend is the target.
func (r relocator) ReadRefs(s *object.Section) ([]mir.PlacedRef, error) {
	refs := make([]mir.PlacedRef, len(s.Relocs))
	for i, reloc := range s.Relocs {
		how, addend := relocHowTos[elf.R_ARM(reloc.Type)], reloc.Addend
		if how.field != nil {
			stored, err := r.fieldAt(s.Data, reloc.Offset, how).Read(r.order, s.Data, reloc.Offset)
			if err != nil {
				return nil, fmt.Errorf("section %q: %w", s.Name, relocError(reloc.Type, reloc.Offset, err))
			}
			if !s.ExplicitAddends {
				addend = stored
			}
		}
		addend += how.bias
		if how.field == relThumbCBZ && !s.ExplicitAddends {
			addend &= cbzAddendMask
		}
		refs[i] = mir.PlacedRef{Offset: reloc.Offset, Ref: mir.Ref{Type: reloc.Type, Symbol: reloc.Symbol, Addend: addend}}
	}
	return refs, nil
}

// cbzAddendMask lets the unsigned field of cbz hold the usual addend of -4: the
// ABI has it wrap around.
const cbzAddendMask = 0x7f

// WriteRefs is the inverse of ReadRefs: it stores the addends in s.Data and
// replaces s.Relocs.
func (r relocator) WriteRefs(s *object.Section, refs []mir.PlacedRef) error {
	relocs := make([]object.Reloc, len(refs))
	for i, ref := range refs {
		relocs[i] = object.Reloc{Offset: ref.Offset, Type: ref.Type, Symbol: ref.Symbol}
		how := relocHowTos[elf.R_ARM(ref.Type)]
		stored := ref.Addend - how.bias
		switch {
		case s.ExplicitAddends:
			relocs[i].Addend = stored
		case how.field != nil:
			if how.field == relThumbCBZ && ref.Addend&^cbzAddendMask == 0 {
				stored &= cbzAddendMask
			}
			if err := r.fieldAt(s.Data, ref.Offset, how).Write(r.order, s.Data, ref.Offset, stored); err != nil {
				return fmt.Errorf("section %q: %w", s.Name, relocError(ref.Type, ref.Offset, err))
			}
		}
	}
	s.Relocs = relocs
	return nil
}

// Resolve patches the branch or the R_ARM_REL32 word at offset so that it
// reaches distance bytes from there. The opcode stays as it is. A Thumb
// target's distance may have the Thumb bit. data must start on a word.
func (r relocator) Resolve(data []byte, offset, typ uint32, distance int32) error {
	how := relocHowTos[elf.R_ARM(typ)]
	if how.bias == 0 && elf.R_ARM(typ) != elf.R_ARM_REL32 {
		return relocError(typ, offset, errors.New("only the linker can resolve it"))
	}
	field := r.fieldAt(data, offset, how)
	switch {
	case field == relThumbBL && r.isThumbBLX(data, offset):
		distance += int32(offset & 2) // it counts from Align(pc, 4)
		if distance%4 != 0 {
			return relocError(typ, offset, errors.New("the target of blx is not on a word"))
		}
	case field == relA32BLX || how.bias == thumbPipelineBias:
		distance &^= 1
	}
	if err := field.Write(r.order, data, offset, distance-how.bias); err != nil {
		return relocError(typ, offset, err)
	}
	return nil
}

// fieldAt tells A32's blx, whose offset has one more bit, from b and bl.
func (r relocator) fieldAt(data []byte, offset uint32, how relocHowTo) *relocfield.Field {
	if how.field == relA32B {
		if bits, err := relocfield.Word.Load(r.order, data, offset); err == nil && bits>>28 == 0xf {
			return relA32BLX
		}
	}
	return how.field
}

func (r relocator) isThumbBLX(data []byte, offset uint32) bool {
	bits, err := relocfield.HalfPair.Load(r.order, data, offset)
	return err == nil && bits&0xd000 == 0xc000
}

func relocError(typ, offset uint32, cause error) error {
	return fmt.Errorf("%v at %#x: %w", elf.R_ARM(typ), offset, cause)
}
