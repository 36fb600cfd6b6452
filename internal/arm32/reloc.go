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
	"slices"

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

// relocations leaves out R_ARM_TLS_GOTDESC and the calls that go with it on
// purpose: its addend is a distance to the call that nothing else records.
var relocations = relocfield.NewTable(map[elf.R_ARM]relocfield.HowTo{
	elf.R_ARM_NONE:              {},
	elf.R_ARM_V4BX:              {},
	elf.R_ARM_GNU_VTENTRY:       {},
	elf.R_ARM_GNU_VTINHERIT:     {},
	elf.R_ARM_TLS_DESCSEQ:       {},
	elf.R_ARM_THM_TLS_DESCSEQ16: {},
	elf.R_ARM_THM_TLS_DESCSEQ32: {},

	// ((S + A) | T) - P
	elf.R_ARM_PC24:       {Field: relA32B, PCRelative: true, Bias: a32PipelineBias},
	elf.R_ARM_PLT32:      {Field: relA32B, PCRelative: true, Bias: a32PipelineBias},
	elf.R_ARM_CALL:       {Field: relA32B, PCRelative: true, Bias: a32PipelineBias},
	elf.R_ARM_JUMP24:     {Field: relA32B, PCRelative: true, Bias: a32PipelineBias},
	relocThumbCall:       {Field: relThumbBL, PCRelative: true, Bias: thumbPipelineBias},
	elf.R_ARM_THM_JUMP24: {Field: relThumbBL, PCRelative: true, Bias: thumbPipelineBias},
	elf.R_ARM_THM_JUMP19: {Field: relThumbBccW, PCRelative: true, Bias: thumbPipelineBias},
	elf.R_ARM_THM_JUMP11: {Field: relThumbB, PCRelative: true, Bias: thumbPipelineBias},
	elf.R_ARM_THM_JUMP8:  {Field: relThumbBcc, PCRelative: true, Bias: thumbPipelineBias},
	elf.R_ARM_THM_JUMP6:  {Field: relThumbCBZ, PCRelative: true, Bias: thumbPipelineBias},

	elf.R_ARM_ABS8:         {Field: relByte}, // S + A
	elf.R_ARM_ABS16:        {Field: relHalf}, // S + A
	elf.R_ARM_ABS32:        {Field: relWord}, // (S + A) | T
	elf.R_ARM_ABS32_NOI:    {Field: relWord}, // S + A
	elf.R_ARM_TARGET1:      {Field: relWord}, // as ABS32, on every platform in use
	elf.R_ARM_SBREL32:      {Field: relWord}, // ((S + A) | T) - B(S)
	elf.R_ARM_BASE_ABS:     {Field: relWord}, // B(S) + A
	relocGOTOffset:         {Field: relWord}, // ((S + A) | T) - GOT_ORG
	relocGOTBaseRel:        {Field: relWord}, // GOT(S) + A - GOT_ORG
	elf.R_ARM_GOT_ABS:      {Field: relWord}, // GOT(S) + A
	elf.R_ARM_TLS_LDO32:    {Field: relWord}, // S + A - TLS
	elf.R_ARM_TLS_DTPOFF32: {Field: relWord}, // S + A - TLS
	elf.R_ARM_TLS_LE32:     {Field: relWord}, // S + A - tp

	elf.R_ARM_REL32:     {Field: relWord, PCRelative: true},   // ((S + A) | T) - P
	elf.R_ARM_REL32_NOI: {Field: relWord, PCRelative: true},   // S + A - P
	elf.R_ARM_PREL31:    {Field: relPrel31, PCRelative: true}, // ((S + A) | T) - P
	elf.R_ARM_TARGET2:   {Field: relWord, PCRelative: true},   // as REL32 or GOT_PREL
	relocBasePrel:       {Field: relWord, PCRelative: true},   // B(S) + A - P
	elf.R_ARM_GOT_PREL:  {Field: relWord, PCRelative: true},   // GOT(S) + A - P
	elf.R_ARM_TLS_GD32:  {Field: relWord, PCRelative: true},   // GOT(S) + A - P
	elf.R_ARM_TLS_LDM32: {Field: relWord, PCRelative: true},   // GOT(S) + A - P
	elf.R_ARM_TLS_IE32:  {Field: relWord, PCRelative: true},   // GOT(S) + A - P

	// Each instruction builds one part of the value, but holds the whole of A.
	// S + A
	elf.R_ARM_MOVW_ABS_NC:       {Field: relA32Movw},
	elf.R_ARM_MOVT_ABS:          {Field: relA32Movw},
	elf.R_ARM_THM_MOVW_ABS_NC:   {Field: relThumbMovw},
	elf.R_ARM_THM_MOVT_ABS:      {Field: relThumbMovw},
	elf.R_ARM_THM_ALU_ABS_G0_NC: {Field: relThumbMovs},
	elf.R_ARM_THM_ALU_ABS_G1_NC: {Field: relThumbMovs},
	elf.R_ARM_THM_ALU_ABS_G2_NC: {Field: relThumbMovs},
	elf.R_ARM_THM_ALU_ABS_G3:    {Field: relThumbMovs},
	// S + A - P
	elf.R_ARM_MOVW_PREL_NC:     {Field: relA32Movw, PCRelative: true},
	elf.R_ARM_MOVT_PREL:        {Field: relA32Movw, PCRelative: true},
	elf.R_ARM_THM_MOVW_PREL_NC: {Field: relThumbMovw, PCRelative: true},
	elf.R_ARM_THM_MOVT_PREL:    {Field: relThumbMovw, PCRelative: true},
	// S + A - B(S)
	elf.R_ARM_MOVW_BREL_NC:     {Field: relA32Movw},
	elf.R_ARM_MOVW_BREL:        {Field: relA32Movw},
	elf.R_ARM_MOVT_BREL:        {Field: relA32Movw},
	elf.R_ARM_THM_MOVW_BREL_NC: {Field: relThumbMovw},
	elf.R_ARM_THM_MOVW_BREL:    {Field: relThumbMovw},
	elf.R_ARM_THM_MOVT_BREL:    {Field: relThumbMovw},
}, branchVariant)

// relocator moves addends between a section's bytes and symbolic references.
type relocator struct {
	order binary.ByteOrder
}

// Known reports whether the addend of this type of relocation can be read.
func (relocator) Known(typ uint32) bool { return relocations.Known(typ) }

// IsBranch reports whether the type patches a branch or a call.
func (relocator) IsBranch(typ uint32) bool { return relocations.Of(typ).Bias != 0 }

// IsPCRelative reports whether the value has -P in it, as that of a branch has too.
func (relocator) IsPCRelative(typ uint32) bool { return relocations.Of(typ).PCRelative }

// IsMarker reports whether the type only annotates its place.
func (relocator) IsMarker(typ uint32) bool { return relocations.IsMarker(typ) }

// ReadRefs returns the relocations of s in table order, with their addends.
// For a branch, Symbol plus Addend is the target.
func (r relocator) ReadRefs(s *object.Section) ([]mir.PlacedRef, error) {
	refs, err := relocations.Read(r.order, s)
	for i := range refs {
		if wrapsAround(s, &refs[i]) {
			refs[i].Addend &= cbzAddendMask
		}
	}
	return refs, err
}

func wrapsAround(s *object.Section, ref *mir.PlacedRef) bool {
	return elf.R_ARM(ref.Type) == elf.R_ARM_THM_JUMP6 && !s.ExplicitAddends
}

// cbzAddendMask lets the unsigned field of cbz hold the usual addend of -4: the
// ABI has it wrap around.
const cbzAddendMask = 0x7f

// WriteRefs is the inverse of ReadRefs: it stores the addends in s.Data and
// replaces s.Relocs.
func (r relocator) WriteRefs(s *object.Section, refs []mir.PlacedRef) error {
	wrapped := func(ref mir.PlacedRef) bool { return wrapsAround(s, &ref) && uint32(ref.Addend) < thumbPipelineBias }
	if slices.ContainsFunc(refs, wrapped) {
		refs = slices.Clone(refs)
		for i, ref := range refs {
			if wrapped(ref) {
				refs[i].Addend += cbzAddendMask + 1
			}
		}
	}
	return relocations.Write(r.order, s, refs)
}

// Resolve patches the branch or the R_ARM_REL32 word at offset so that it
// reaches distance bytes from there. The opcode stays as it is. A Thumb
// target's distance may have the Thumb bit. data must start on a word.
func (r relocator) Resolve(data []byte, offset, typ uint32, distance int32) error {
	how := relocations.Of(typ)
	if how.Bias == 0 && elf.R_ARM(typ) != elf.R_ARM_REL32 {
		return relocations.Wrap(typ, offset, errors.New("only the linker can resolve it"))
	}
	field := relocations.FieldAt(r.order, data, offset, typ)
	switch {
	case field == relThumbBL && r.isThumbBLX(data, offset):
		distance += int32(offset & 2) // it counts from Align(pc, 4)
		if distance%4 != 0 {
			return relocations.Wrap(typ, offset, errors.New("the target of blx is not on a word"))
		}
	case field == relA32BLX || how.Bias == thumbPipelineBias:
		distance &^= 1
	}
	if err := field.Write(r.order, data, offset, distance-how.Bias); err != nil {
		return relocations.Wrap(typ, offset, err)
	}
	return nil
}

// branchVariant tells A32's blx, whose offset has one more bit, from b and bl.
func branchVariant(field *relocfield.Field, order binary.ByteOrder, data []byte, offset uint32) *relocfield.Field {
	if field == relA32B {
		if bits, err := relocfield.Word.Load(order, data, offset); err == nil && bits>>28 == 0xf {
			return relA32BLX
		}
	}
	return field
}

func (r relocator) isThumbBLX(data []byte, offset uint32) bool {
	bits, err := relocfield.HalfPair.Load(r.order, data, offset)
	return err == nil && bits&0xd000 == 0xc000
}
