package dwarfedit

import (
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

func (r *rewriter) writeLineTables() {
	mapper := lineMapper{finder: &r.finder}
	for _, t := range r.lineTables {
		w := lineWriter{buffer: r.bufferFor(t.start.Section), lineEncoding: t.encoding}
		t.newStart = w.place()
		start := w.beginLength(4)
		w.copyFrom(t.header)
		program := w.len()
		mapper.out = &w
		for _, old := range t.sequences {
			mapper.follow(old, r.layouts[old.Section])
		}
		for _, s := range t.added {
			w.sequence(s)
		}
		// A DWARF 5 table that ends with its header is corrupt to readelf.
		w.signal(lnsNegateStmt, w.len() == program && len(t.sequences) > 0)
		w.endLength(start, 4)
	}
}

// lineWriter encodes rows as a line number program.
type lineWriter struct {
	*buffer
	lineEncoding
	// code is the section of the open sequence, which is empty until it has a row.
	code  *object.Section
	empty bool
	state row
}

func (w *lineWriter) sequence(s sequence) {
	w.begin(s.Section)
	for _, next := range s.rows {
		w.row(next)
	}
	w.end(s.End)
}

func (w *lineWriter) begin(code *object.Section) {
	w.code, w.empty, w.state = code, true, w.initialRow()
}

func (w *lineWriter) row(next row) {
	isRepeat := next.address == w.state.address
	if w.empty || isRepeat && next.has(restartsViews) || !w.reaches(next.address) {
		w.setAddress(next.address)
	}
	w.setRegisters(next)
	w.emit(int64((next.address-w.state.address)/w.addressUnit), int64(int32(next.line-w.state.line)))
	w.state, w.empty = next, false
}

func (w *lineWriter) end(address uint32) {
	if !w.reaches(address) {
		w.setAddress(address)
	}
	w.change(lnsAdvancePC, address != w.state.address, (address-w.state.address)/w.addressUnit)
	w.bytes(lnsExtended, 1, lneEndSequence)
}

func (w *lineWriter) reaches(address uint32) bool {
	return (address-w.state.address)%w.addressUnit == 0
}

func (w *lineWriter) setAddress(address uint32) {
	w.bytes(lnsExtended, 1+dwarfobj.AddressSize, lneSetAddress)
	w.pointer(dwarfobj.Place{Section: w.code, Offset: address})
	w.state.address = address
}

// setRegisters sets all but the address and the line.
func (w *lineWriter) setRegisters(next row) {
	w.change(lnsSetFile, next.file != w.state.file, next.file)
	w.change(lnsSetColumn, next.column != w.state.column, next.column)
	w.change(lnsSetISA, next.isa != w.state.isa, uint32(next.isa))
	w.signal(lnsNegateStmt, next.has(isStmt) != w.state.has(isStmt))
	w.signal(lnsSetBasicBlock, next.has(basicBlock))
	w.signal(lnsSetPrologueEnd, next.has(prologueEnd))
	w.signal(lnsSetEpilogueBegin, next.has(epilogueBegin))
	if next.discriminator != 0 {
		w.bytes(lnsExtended)
		start := w.len()
		w.change(lneSetDiscriminator, true, next.discriminator)
		w.insertULEB(start, uint64(w.len()-start))
	}
}

// signal writes an opcode if it is wanted and the table's version has it.
func (w *lineWriter) signal(opcode byte, wanted bool) bool {
	if wanted = wanted && int64(opcode) < w.opcodeBase; wanted {
		w.bytes(opcode)
	}
	return wanted
}

func (w *lineWriter) change(opcode byte, wanted bool, operand uint32) {
	if w.signal(opcode, wanted) {
		w.uleb(uint64(operand))
	}
}

// emit advances the address and the line, and adds a row.
func (w *lineWriter) emit(units, lines int64) {
	special := func() (opcode int64, ok bool) {
		opcode = w.opcodeBase + units*w.lineRange + lines - w.lineBase
		return opcode, w.lineBase <= lines && lines < w.lineBase+w.lineRange && opcode <= maxLineOpcode
	}
	if lines < w.lineBase || lines >= w.lineBase+w.lineRange {
		w.bytes(lnsAdvanceLine)
		w.sleb(lines)
		lines = 0
	}
	if _, ok := special(); !ok {
		w.change(lnsAdvancePC, units != 0, uint32(units))
		units = 0
	}
	if opcode, ok := special(); ok {
		w.bytes(byte(opcode))
		return
	}
	if lines != 0 {
		w.bytes(lnsAdvanceLine)
		w.sleb(lines)
	}
	w.bytes(lnsCopy)
}
