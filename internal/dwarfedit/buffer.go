package dwarfedit

import (
	"debug/elf"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// buffer is the new contents of a debug section.
type buffer struct {
	r       *rewriter
	section *object.Section
	data    []byte
	relocs  []object.Reloc
	fixups  []fixup
}

// fixup is a field of 4 bytes that is filled in once every unit has its place.
type fixup struct {
	at   uint32
	kind fixupKind
	unit *dwarfobj.Unit
	// entry is nil to refer to the unit itself.
	entry *dwarfobj.Entry
	// reloc is the index of the relocation of a sectionOffset.
	reloc int
}

type fixupKind uint8

const (
	unitOffset fixupKind = iota
	unitOffsetULEB
	sectionOffset
	unitSize
)

func newBuffer(r *rewriter, s *object.Section) *buffer {
	return &buffer{
		r:       r,
		section: s,
		data:    make([]byte, 0, len(s.Data)*5/4),
		relocs:  make([]object.Reloc, 0, len(s.Relocs)*5/4),
	}
}

func (b *buffer) len() uint32 { return uint32(len(b.data)) }

// place is where the next field will start.
func (b *buffer) place() dwarfobj.Place { return dwarfobj.Place{Section: b.section, Offset: b.len()} }

func (b *buffer) bytes(data ...byte) {
	if len(data) == 1 {
		b.data = append(b.data, data[0]) // the usual case, without a call
		return
	}
	b.data = append(b.data, data...)
}

func (b *buffer) uleb(value uint64) { b.data = binary.AppendUvarint(b.data, value) }

func (b *buffer) sleb(value int64) { b.data = dwarfobj.AppendSLEB(b.data, value) }

// fixed appends an integer of up to 8 bytes.
func (b *buffer) fixed(size int, value uint64) {
	if b.r.cpu.bigEndian {
		value = bits.ReverseBytes64(value) >> (64 - 8*size)
	}
	b.data = binary.LittleEndian.AppendUint64(b.data, value)[:len(b.data)+size]
}

func (b *buffer) patch(at uint32, size int, value uint64) {
	field := b.data[at:][:size]
	for i := range field {
		field[i] = byte(value >> (8 * i))
	}
	if b.r.cpu.bigEndian {
		slices.Reverse(field)
	}
}

// beginLength reserves a length field, which endLength fills in.
func (b *buffer) beginLength(size int) (start uint32) {
	b.fixed(size, 0)
	return b.len()
}

func (b *buffer) endLength(start uint32, size int) {
	b.patch(start-uint32(size), size, uint64(b.len()-start))
}

// insertULEB puts a number in front of the latest fields, which start at at.
func (b *buffer) insertULEB(at uint32, value uint64) {
	var room [binary.MaxVarintLen64]byte
	number := binary.AppendUvarint(room[:0], value)
	b.bytes(number...)
	copy(b.data[int(at)+len(number):], b.data[at:])
	copy(b.data[at:], number)
	for i := len(b.relocs) - 1; i >= 0 && b.relocs[i].Offset >= at; i-- {
		b.relocs[i].Offset += uint32(len(number))
	}
	for i := len(b.fixups) - 1; i >= 0 && b.fixups[i].at >= at; i-- {
		b.fixups[i].at += uint32(len(number))
	}
}

func (b *buffer) relocated(kind uint32, symbol *object.Symbol, addend uint32) {
	reloc := object.Reloc{Offset: b.len(), Type: kind, Symbol: symbol}
	if b.section.ExplicitAddends {
		reloc.Addend, addend = int32(addend), 0
	}
	b.relocs = append(b.relocs, reloc)
	b.fixed(4, uint64(addend))
}

// pointer appends the address of a place in the output.
func (b *buffer) pointer(to dwarfobj.Place) {
	if to.Section == nil {
		b.fixed(4, uint64(to.Offset))
		return
	}
	b.relocated(b.r.cpu.wordReloc, b.r.sectionSymbol(to.Section), to.Offset)
}

// reference appends a field that locates an entry, or a unit if entry is nil.
func (b *buffer) reference(kind fixupKind, unit *dwarfobj.Unit, entry *dwarfobj.Entry) {
	if placed := b.r.placed[unit]; kind == unitOffset && placed != nil && placed.entries[entry.Index] != 0 {
		b.fixed(4, uint64(placed.entries[entry.Index]))
		return
	}
	b.fixups = append(b.fixups, fixup{at: b.len(), kind: kind, unit: unit, entry: entry, reloc: len(b.relocs)})
	if kind == sectionOffset {
		b.pointer(dwarfobj.Place{Section: unit.Start.Section})
	} else {
		b.fixed(4, 0)
	}
}

// word appends a word of the input, made to point to where its target went.
func (b *buffer) word(w dwarfobj.Word) {
	if w.Reloc == nil {
		b.fixed(4, uint64(w.Value))
		return
	}
	r, symbol := b.r, w.Reloc.Symbol
	target := r.data.Resolve(w)
	// A symbol follows its code, and may bring the Thumb bit or be preempted.
	isNamed := w.Value == 0 && (symbol.Type == elf.STT_FUNC || symbol.Type == elf.STT_OBJECT)
	switch role := roleOf(target.Section); {
	case r.namesGone(w):
		b.fixed(4, 0) // as a linker marks the address of what it discards
	case role == roleUnits:
		b.reference(sectionOffset, r.data.UnitAt(target), r.data.EntryAt(target))
	case role == roleLines:
		b.pointer(r.lineTable[target].newStart)
	case isCode(target.Section) && r.layouts[target.Section] != nil && !isNamed:
		modeBit := target.Offset & 1
		target.Offset -= modeBit
		b.pointer(r.newAddress(target).Plus(modeBit))
	default:
		b.relocated(w.Reloc.Type, symbol, w.Value)
	}
}

// copyFrom appends bytes of the input, renewing the relocated words among them.
func (b *buffer) copyFrom(r dwarfobj.Reader) {
	for b.bytes(r.Plain()...); r.More(); b.bytes(r.Plain()...) {
		b.word(r.Word())
	}
}

func (b *buffer) resolveFixups() {
	for _, f := range b.fixups {
		unit := b.r.placed[f.unit]
		var value uint32
		// No compiler refers to a call site, but if one that was dropped is
		// referred to, its parent will do.
		for e := f.entry; e != nil && value == 0; e = e.Parent() {
			value = unit.entries[e.Index]
		}
		switch f.kind {
		case unitOffsetULEB:
			copy(b.data[f.at:], []byte{byte(value) | 0x80, byte(value>>7) | 0x80, byte(value>>14) | 0x80, byte(value >> 21)})
			continue
		case unitSize:
			value = unit.size
		case sectionOffset:
			if value += unit.start; b.section.ExplicitAddends {
				b.relocs[f.reloc].Addend, value = int32(value), 0
			}
		}
		b.patch(f.at, 4, uint64(value))
	}
}

// expr appends an expression of a unit, without its length.
func (b *buffer) expr(u *dwarfobj.Unit, x dwarfobj.Expr) {
	type mark struct {
		label int64
		at    uint32
	}
	var labels, branches []mark
	for _, op := range x {
		if op.Code == dwarfobj.OpLabel {
			labels = append(labels, mark{op.Args[0], b.len()})
			continue
		}
		b.op(u, op)
		if op.Code.Operands()[0] == dwarfobj.OperandBranch {
			branches = append(branches, mark{op.Args[0], b.len()})
		}
	}
	for _, branch := range branches {
		target := b.len()
		if i := slices.IndexFunc(labels, func(m mark) bool { return m.label == branch.label }); i >= 0 {
			target = labels[i].at
		}
		b.patch(branch.at-2, 2, uint64(target-branch.at))
	}
}

// countedExpr appends an expression after its length as a ULEB.
func (b *buffer) countedExpr(u *dwarfobj.Unit, x dwarfobj.Expr) {
	start := b.len()
	b.expr(u, x)
	b.insertULEB(start, uint64(b.len()-start))
}

func (b *buffer) op(u *dwarfobj.Unit, op dwarfobj.Op) {
	if reg := op.Args[0]; 0 <= reg && reg < dwarfobj.ShortRegs {
		switch op.Code {
		case dwarfobj.OpRegx:
			op = dwarfobj.NewOp(dwarfobj.OpReg0 + dwarfobj.Opcode(reg))
		case dwarfobj.OpBregx:
			op = dwarfobj.NewOp(dwarfobj.OpBreg0+dwarfobj.Opcode(reg), op.Args[1])
		}
	}
	b.bytes(byte(op.Code))
	for i, kind := range op.Code.Operands() {
		switch arg := uint64(op.Args[i]); kind {
		case dwarfobj.OperandByte:
			b.fixed(1, arg)
		case dwarfobj.OperandHalf, dwarfobj.OperandBranch:
			b.fixed(2, arg)
		case dwarfobj.OperandQuad:
			b.fixed(8, arg)
		case dwarfobj.OperandULEB:
			b.uleb(arg)
		case dwarfobj.OperandSLEB:
			b.sleb(op.Args[i])
		case dwarfobj.OperandType:
			if arg == 0 {
				b.uleb(0)
			} else {
				b.reference(unitOffsetULEB, u, u.EntryAt(arg))
			}
		case dwarfobj.OperandUnitRef:
			b.reference(unitOffset, u, u.EntryAt(arg))
		case dwarfobj.OperandWord, dwarfobj.OperandEntry:
			b.word(op.Payload.Word)
		case dwarfobj.OperandBlock:
			b.uleb(uint64(len(op.Payload.Bytes)))
			b.bytes(op.Payload.Bytes...)
		case dwarfobj.OperandShortData:
			b.fixed(1, uint64(len(op.Payload.Bytes)))
			b.bytes(op.Payload.Bytes...)
		case dwarfobj.OperandExpr:
			b.countedExpr(u, op.Payload.Inner)
		}
	}
}
