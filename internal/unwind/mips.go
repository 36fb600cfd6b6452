package unwind

import (
	"debug/elf"
	"errors"
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/elfext"
)

// A procedure is a record of .pdr: a function's address, and then what its
// .mask, .fmask and .frame directives said.
type procedure struct {
	offset   uint32
	code     place
	newFrame *codemap.Frame
	// added says that the record is a routine's, and code a place in the output.
	added bool
}

const (
	procedureSize = 8 * wordSize
)

func (t *table) parseProcedures() error {
	if t.size()%procedureSize != 0 {
		return errors.New("not a whole number of records")
	}
	for offset := uint32(0); offset < t.size(); offset += procedureSize {
		code, _ := t.codeAt(offset)
		t.procedures = append(t.procedures, &procedure{offset: offset, code: code})
	}
	return nil
}

// claimProcedures asks nothing of the code, for no program reads these records
// as it runs.
func (t *Tables) claimProcedures(tab *table) {
	for _, p := range tab.procedures {
		if p.code.inCode(1) {
			t.addClaim(p.code, claim{entry: p, length: 1, advisory: true})
			t.procedureTables[p.code.section] = tab
		}
	}
}

func (p *procedure) growth(*codemap.Func) (int, error) { return 0, nil }
func (p *procedure) shift(*codemap.Section) error      { return nil }

func (p *procedure) regenerate(fn *codemap.Func) error {
	p.newFrame = fn.Frame
	return nil
}

func (t *table) buildProcedures(b *builder, l *linker) {
	for _, p := range t.procedures {
		if p.newFrame == nil {
			b.copy(p.offset, p.offset+procedureSize)
			continue
		}
		if p.added {
			b.pointer(uint32(elf.R_MIPS_32), l.sectionSymbol(p.code.section), p.code.offset)
		} else {
			b.copy(p.offset, p.offset+wordSize)
		}
		for _, firstReg := range []uint16{0, mipsF0} {
			mask, top := savedMask(p.newFrame, firstReg)
			b.word(mask)
			b.word(uint32(top))
		}
		b.word(p.newFrame.Size)
		b.word(mipsSP)
		b.word(mipsRA)
	}
}

// savedMask returns which of 32 registers a frame saves, and the highest slot.
func savedMask(f *codemap.Frame, firstReg uint16) (mask uint32, top int32) {
	for _, s := range f.Saves {
		if firstReg <= s.Reg && s.Reg < firstReg+32 {
			mask |= (1<<(s.Size/wordSize) - 1) << (s.Reg - firstReg)
			top = s.Offset
		}
	}
	return mask, top
}

// noteRegisters adds to the mask of general registers that opens .reginfo.
func (t *Tables) noteRegisters(used uint32) {
	for _, s := range t.file.Sections {
		if t.abi.mips && s.Type == elfext.MIPSRegisterInfo && len(s.Data) >= wordSize {
			s.Data = slices.Clone(s.Data) // it may be part of the input's bytes
			t.abi.order.PutUint32(s.Data, t.abi.order.Uint32(s.Data)|used)
		}
	}
}
