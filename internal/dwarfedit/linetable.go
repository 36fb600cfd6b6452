package dwarfedit

import (
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/elfext"
)

// lineTable is one line number program, run to give its rows.
type lineTable struct {
	start, newStart dwarfobj.Place
	// header is all between the table's length and its program. It is kept as it is.
	header    dwarfobj.Reader
	encoding  lineEncoding
	sequences []sequence
	// added holds the sequences of routines, at their new addresses.
	added []sequence
}

// lineEncoding is the part of a header that gives opcodes their meaning.
type lineEncoding struct {
	addressUnit uint32
	defaultStmt bool
	lineBase    int64
	lineRange   int64
	opcodeBase  int64
}

// sequence is the rows for one range of code, in ascending order. It has at least one.
type sequence struct {
	dwarfobj.Range
	rows []row
}

// row is a row of a line table. Its view is its rank among those at its address.
type row struct {
	address uint32
	sourceLine
	column, discriminator uint32
	isa                   uint8
	flags                 rowFlags
}

type sourceLine struct{ file, line uint32 }

type rowFlags uint8

const (
	isStmt rowFlags = 1 << iota
	basicBlock
	prologueEnd
	epilogueBegin
	// restartsViews marks a row whose address was set, not advanced to.
	restartsViews
)

func (r row) has(flag rowFlags) bool { return r.flags&flag != 0 }

// The standard opcodes, and the extended ones that follow lnsExtended.
const (
	lnsExtended = iota
	lnsCopy
	lnsAdvancePC
	lnsAdvanceLine
	lnsSetFile
	lnsSetColumn
	lnsNegateStmt
	lnsSetBasicBlock
	lnsConstAddPC
	lnsFixedAdvancePC
	lnsSetPrologueEnd
	lnsSetEpilogueBegin
	lnsSetISA

	lneEndSequence      = 1
	lneSetAddress       = 2
	lneSetDiscriminator = 4

	maxLineOpcode = 255
)

func (e lineEncoding) initialRow() row {
	initial := row{sourceLine: sourceLine{file: 1, line: 1}}
	if e.defaultStmt {
		initial.flags = isStmt
	}
	return initial
}

func readLineTable(data *dwarfobj.Data, section *dwarfobj.Reader) *lineTable {
	t := &lineTable{start: section.Place()}
	r := section.Contribution()
	whole := r
	version := r.Fixed(2)
	if version < 2 || version > 5 || version == 5 && (r.Byte() != dwarfobj.AddressSize || r.Byte() != 0) {
		r.Failf("unknown kind of line table")
	}
	header := r.Sub(r.Fixed(4))
	t.header = whole.Sub(uint64(r.Place().Offset - whole.Place().Offset))

	e := &t.encoding
	e.addressUnit = uint32(header.Byte())
	isVLIW := version >= 4 && header.Byte() > 1
	e.defaultStmt = header.Byte() != 0
	e.lineBase, e.lineRange, e.opcodeBase = int64(int8(header.Byte())), int64(header.Byte()), int64(header.Byte())
	if isVLIW || e.addressUnit == 0 || e.lineRange == 0 || e.opcodeBase <= lnsFixedAdvancePC {
		r.Failf("damaged line table")
	}

	m := lineMachine{Reader: r, data: data, table: t, row: e.initialRow()}
	m.open.rows = make([]row, 0, m.Len()/3) // about what compilers average
	for m.More() {
		m.step()
	}
	if len(m.open.rows) > 0 {
		m.Failf("unfinished line table")
	}
	section.Fail(m.Err())
	return t
}

// lineMachine runs a line number program.
type lineMachine struct {
	dwarfobj.Reader
	data  *dwarfobj.Data
	table *lineTable
	row   row
	open  sequence
}

func (m *lineMachine) step() {
	e := &m.table.encoding
	opcode := int64(m.Byte())
	if special := opcode - e.opcodeBase; special >= 0 {
		units, lines := uint8(special)/uint8(e.lineRange), uint8(special)%uint8(e.lineRange)
		m.row.address += uint32(units) * e.addressUnit
		m.row.line += uint32(e.lineBase + int64(lines))
		m.emit()
		return
	}
	switch opcode {
	case lnsExtended:
		m.extended()
	case lnsCopy:
		m.emit()
	case lnsAdvancePC:
		m.row.address += uint32(m.ULEB()) * e.addressUnit
	case lnsAdvanceLine:
		m.row.line += uint32(m.SLEB())
	case lnsSetFile:
		m.row.file = uint32(m.ULEB())
	case lnsSetColumn:
		m.row.column = uint32(m.ULEB())
	case lnsNegateStmt:
		m.row.flags ^= isStmt
	case lnsSetBasicBlock:
		m.row.flags |= basicBlock
	case lnsConstAddPC:
		m.row.address += uint32((maxLineOpcode-e.opcodeBase)/e.lineRange) * e.addressUnit
	case lnsFixedAdvancePC:
		m.row.address += uint32(m.Fixed(2))
	case lnsSetPrologueEnd:
		m.row.flags |= prologueEnd
	case lnsSetEpilogueBegin:
		m.row.flags |= epilogueBegin
	case lnsSetISA:
		m.row.isa = uint8(m.ULEB())
	default:
		m.Failf("unknown line table opcode %#x", opcode)
	}
}

func (m *lineMachine) extended() {
	r := m.Sub(m.ULEB())
	switch opcode := r.Byte(); opcode {
	case lneEndSequence:
		if len(m.open.rows) > 0 && !m.discarded() {
			m.requireAscending()
			m.open.Begin, m.open.End = m.open.rows[0].address, m.row.address
			m.table.sequences = append(m.table.sequences, m.open)
		}
		m.open, m.row = sequence{rows: m.open.rows[len(m.open.rows):]}, m.table.encoding.initialRow()
	case lneSetAddress:
		w := r.Word()
		at := m.data.Resolve(w)
		if w.Reloc != nil && at.Section == nil || len(m.open.rows) > 0 && at.Section != m.open.Section {
			r.Failf("line table leaves its section")
		}
		m.open.Section, m.row.address = at.Section, at.Offset
		m.row.flags |= restartsViews
	case lneSetDiscriminator:
		m.row.discriminator = uint32(r.ULEB())
	default:
		r.Failf("unknown extended line table opcode %#x", opcode)
	}
	m.Fail(r.Err())
}

func (m *lineMachine) emit() {
	m.requireAscending()
	m.open.rows = append(m.open.rows, m.row)
	m.row.flags &= isStmt
	m.row.discriminator = 0
}

// discarded reports whether the sequence is of code that a link has left out. Every
// address that it sets is then the same.
func (m *lineMachine) discarded() bool {
	return m.open.Section != nil && m.open.Section.Flags&elfext.Exclude != 0
}

func (m *lineMachine) requireAscending() {
	if n := len(m.open.rows); n > 0 && m.row.address < m.open.rows[n-1].address && !m.discarded() {
		m.Failf("line table runs backwards")
	}
}
