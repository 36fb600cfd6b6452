package isa

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Row is one line of a table, in the notation of the package comment.
type Row struct {
	Names, Operands, Pattern string
	// Needs is the target's features that a core must all have.
	Needs uint32
	Attrs Attr
}

// Attr is a set of facts about a row.
type Attr uint16

// The facts.
const (
	SetsFlags          Attr = 1 << iota // always, with no S bit
	SetsFlagsOutsideIT                  // as most narrow Thumb forms do
	ShiftsByRegister                    // so a shift by 0 leaves the carry alone
	OutsideIT                           // may not be in an IT block
	Conditional                         // its condition may not be "always"
	PreIndexed
	PostIndexed
	BaseInList      // operand 0 must be in the list
	BaseNotInList   // operand 0 must not be in the list
	BaseFirstInList // operand 0 may be in the list only as its lowest register
	EncodeOnly      // another row decodes these bits
)

// Class is the registers that a field may name.
type Class struct {
	// First is the register numbered 0.
	First mir.Reg
	// Numbers has a bit for each number that is allowed.
	Numbers uint32
}

// Dialect is the vocabulary of a table, and the facts that hold for all its rows.
type Dialect struct {
	Ops *Ops
	// Classes has the default class under "".
	Classes   map[string]Class
	Registers map[string]mir.Reg
	Coders    map[string]Coder
	// Allocatable is the registers that a virtual register might be given.
	Allocatable mir.RegSet
	// PCBias is how far ahead of an instruction its distances count from.
	PCBias uint32
	// Index is the bits of a word that best tell the rows apart.
	Index uint32
	// FirstForm keeps Hint.Form apart between tables that share operations.
	FirstForm uint16
}

// Table is an instruction set. Its words have 32 bits, and a 16-bit instruction
// is the upper half of one. It is safe for concurrent use.
type Table struct {
	allocatable mir.RegSet
	pcBias      uint32
	index       field
	byIndex     [][]*form // the most specific first
	byOp        [][]*form // the shortest first
}

// form is one encoding of one operation.
type form struct {
	*layout
	op     *mir.Op
	family *Family
	bits   uint32
	id     uint16 // as in Hint.Form
}

// layout is what the forms of a row share.
type layout struct {
	size     int
	fixed    uint32 // the bits that identify a form
	needs    uint32
	attrs    Attr
	indexing mir.Indexing

	operands []operand
	outline  outline
	list     int // which operand is a list, or -1
	cond     field
	flagsBit uint32
	annulBit uint32

	// ties is indexed by whether operands 1 and 2 are swapped.
	ties             [2]ties
	repeat, repeated field
}

// outline sums up operands, to rule out most forms with one comparison. After a
// leading 1 it has a bit for each operand, set for a register.
type outline uint64

func (o outline) then(isRegister bool) outline {
	if isRegister {
		return o<<1 | 1
	}
	return o << 1
}

func outlineOf(args []mir.Operand) outline {
	o := outline(1)
	for i := range args {
		o = o.then(args[i].Kind == mir.KindReg)
	}
	return o
}

// mayTake is a quick test that rules out operands of the wrong number or kinds.
func (l *layout) mayTake(o outline, count int) bool {
	return l.outline == o || l.list >= 0 && count >= len(l.operands)
}

// ties is the pairs of operands that must be one register, and that must not.
type ties struct {
	same, differ [][2]uint8
}

type operandKind uint8

const (
	register operandKind = iota
	registerList
	immediate
	address
)

// operand says how one operand is encoded.
type operand struct {
	kind operandKind
	def  bool
	// class has only the numbers that the field can hold.
	class  Class
	number field
	// coder gives the meaning of value, which is all but a register's number.
	// It is nil for a plain register.
	coder *Coder
	value field
}

// NewTable compiles rows, and panics if one is malformed.
func NewTable(d *Dialect, rows []Row) *Table {
	t := &Table{allocatable: d.Allocatable, pcBias: d.PCBias}
	t.index.appendMask(d.Index)

	forms := make([]*form, 0, 2*len(rows))
	c := newCompiler(d)
	for i := range rows {
		forms = c.appendForms(forms, &rows[i])
	}
	for i, f := range forms {
		f.id = d.FirstForm + uint16(i) + 1
	}

	slices.SortFunc(forms, func(a, b *form) int { return cmp.Or(a.size-b.size, int(a.id)-int(b.id)) })
	t.byOp = group(forms, len(d.Ops.families), func(f *form) iter.Seq[int] {
		return func(yield func(int) bool) { yield(f.op.ID) }
	})

	forms = slices.DeleteFunc(forms, func(f *form) bool { return f.attrs&EncodeOnly != 0 })
	slices.SortFunc(forms, func(a, b *form) int {
		return cmp.Or(bits.OnesCount32(b.fixed)-bits.OnesCount32(a.fixed), int(a.id)-int(b.id))
	})
	t.byIndex = group(forms, 1<<t.index.width, t.indexValues)
	return t
}

// indexValues yields each value that the index has in some word of a form.
func (t *Table) indexValues(f *form) iter.Seq[int] {
	known, free := t.index.get(f.bits), t.index.get(^f.fixed)
	return func(yield func(int) bool) {
		for subset := free; yield(int(known|subset)) && subset != 0; {
			subset = (subset - 1) & free
		}
	}
}

// group files forms under each of their keys, in order and in one array.
func group(forms []*form, keyCount int, keys func(*form) iter.Seq[int]) [][]*form {
	counts, total := make([]int, keyCount), 0
	for _, f := range forms {
		for key := range keys(f) {
			counts[key]++
			total++
		}
	}
	groups, space := make([][]*form, keyCount), make([]*form, total)
	for key, count := range counts {
		groups[key], space = space[:0:count], space[count:]
	}
	for _, f := range forms {
		for key := range keys(f) {
			groups[key] = append(groups[key], f)
		}
	}
	return groups
}

// pc is where an address operand of the instruction at offset counts from.
func (t *Table) pc(o *operand, offset uint32) int32 {
	if o.coder.AlignsPC {
		offset &^= 3
	}
	return int32(offset + t.pcBias)
}

// has reports whether r is in the class.
func (c Class) has(r mir.Reg) bool { return c.Numbers>>uint32(r-c.First)&1 != 0 }

// bases is the registers that operand 0 may be, given the mask of the list.
func (l *layout) bases(list uint32) mir.RegSet {
	switch {
	case l.attrs&BaseInList != 0:
		return mir.RegSet(list)
	case l.attrs&BaseNotInList != 0:
		return ^mir.RegSet(list)
	case l.attrs&BaseFirstInList != 0:
		return ^mir.RegSet(list & (list - 1))
	}
	return ^mir.RegSet(0)
}

const baseRules = BaseInList | BaseNotInList | BaseFirstInList

// obeys reports whether physical operands keep the row's rules.
func (l *layout) obeys(args []mir.Operand, list uint32, swapped int) bool {
	for _, pair := range l.ties[swapped].differ {
		if args[pair[0]].Reg == args[pair[1]].Reg {
			return false
		}
	}
	return l.attrs&baseRules == 0 || l.bases(list).Has(args[0].Reg)
}

// flags is the flags that a word writes, and those of them that it may keep.
func (f *form) flags(word uint32, inIT bool) (writes, partial mir.RegSet) {
	if word&f.flagsBit == 0 && f.attrs&SetsFlags == 0 && (f.attrs&SetsFlagsOutsideIT == 0 || inIT) {
		return 0, 0
	}
	writes, carry := f.family.Flags, mir.FlagC.Set()
	if writes.Has(mir.FlagV) {
		return writes, 0
	}
	if f.attrs&ShiftsByRegister != 0 {
		return writes | carry, carry
	}
	if last := &f.operands[len(f.operands)-1]; last.coder != nil {
		if v, _ := last.coder.Decode(last.value.get(word), Site{Width: last.value.width}); v.Carry {
			writes |= carry
		}
	}
	return writes, 0
}

// site describes the surroundings of an operand that follows before.
func (o *operand) site(before []mir.Operand) Site {
	at := Site{Width: o.value.width}
	if len(before) > 0 {
		at.Previous = before[len(before)-1].Imm
	}
	return at
}

// alwaysCode is the number of the condition that always holds.
const alwaysCode = 14
