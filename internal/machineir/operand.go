package machineir

// Kind says what an operand is.
type Kind uint8

// The kinds of operand.
const (
	KindNone    Kind = iota
	KindReg          // Reg, perhaps shifted by Imm
	KindImm          // Imm
	KindAddress      // Imm is the section offset that a pc-relative field reaches; only decoders and encoders see it
	KindRef          // a symbol plus addend
	KindBlock        // a block of this function
	KindSlot         // the address of a frame slot, plus Imm
	KindSpill        // the value in a frame slot; only a Copy has one
	KindConst        // the address of a pool constant, plus Imm
	KindTable        // the address of a jump table
	KindAnchor       // names the instruction whose pc completes a position-independent constant
)

// Shift is a shift applied to a register operand.
type Shift uint8

// The shifts. The amount is the operand's Imm, or, for an instruction that
// shifts by a register, the operand that follows.
const (
	NoShift Shift = iota
	ShiftLSL
	ShiftLSR
	ShiftASR
	ShiftROR
	ShiftRRX
)

// Operand is one operand of an instruction.
//
// An operand is read or written, never both: a register that an instruction
// updates in place appears twice, and the encoding ties the two together.
type Operand struct {
	Kind Kind
	// Def says that the instruction writes this register.
	Def bool
	// Negated says that this index register is subtracted from the base.
	Negated bool
	Shift   Shift
	// Implicit operands follow the encoded ones. They hold marker relocations,
	// anchors and tables, and in SSA form the registers of a call or return.
	Implicit bool
	// fixed, if not 0, is 1 more than the register that this must be in.
	fixed uint8
	Reg   Reg
	Imm   int32
	// Home is the input location that the operand wrote or read.
	// It survives allocation, for debug information.
	Home   Location
	target any
}

// Use is a register that is read.
func Use(r Reg) Operand { return Operand{Kind: KindReg, Reg: r} }

// Def is a register that is written.
func Def(r Reg) Operand { return Operand{Kind: KindReg, Reg: r, Def: true} }

// Imm is an immediate.
func Imm(value int32) Operand { return Operand{Kind: KindImm, Imm: value} }

// Address is the section offset that a pc-relative field reaches.
func Address(offset uint32) Operand { return Operand{Kind: KindAddress, Imm: int32(offset)} }

// RefTo is a relocated value. One from the input is shared, and must not be changed.
func RefTo(ref *Ref) Operand { return Operand{Kind: KindRef, target: ref} }

// BlockAt is the address of a block.
func BlockAt(b *Block) Operand { return Operand{Kind: KindBlock, target: b} }

// SlotAt is an address in a frame slot.
func SlotAt(s *Slot, offset int32) Operand { return Operand{Kind: KindSlot, target: s, Imm: offset} }

// Spilled is the value kept in a frame slot.
func Spilled(s *Slot, offset int32) Operand { return Operand{Kind: KindSpill, target: s, Imm: offset} }

// ConstAt is an address in a pool constant.
func ConstAt(c *Const, offset int32) Operand { return Operand{Kind: KindConst, target: c, Imm: offset} }

// TableAt is the address of a jump table.
func TableAt(t *Table) Operand { return Operand{Kind: KindTable, target: t} }

// AnchorAt marks its instruction as the place of an anchor.
func AnchorAt(a *Anchor) Operand { return Operand{Kind: KindAnchor, target: a, Implicit: true} }

// Ref is the operand's reference, or nil if it is of another kind.
func (o *Operand) Ref() *Ref { ref, _ := o.target.(*Ref); return ref }

// Block is the operand's block, or nil.
func (o *Operand) Block() *Block { b, _ := o.target.(*Block); return b }

// Slot is the operand's frame slot, or nil.
func (o *Operand) Slot() *Slot { s, _ := o.target.(*Slot); return s }

// Const is the operand's pool constant, or nil.
func (o *Operand) Const() *Const { c, _ := o.target.(*Const); return c }

// Table is the operand's jump table, or nil.
func (o *Operand) Table() *Table { t, _ := o.target.(*Table); return t }

// Anchor is the operand's anchor, or nil.
func (o *Operand) Anchor() *Anchor { a, _ := o.target.(*Anchor); return a }

// IsUse reports whether the operand reads a register.
func (o *Operand) IsUse() bool { return o.Kind == KindReg && !o.Def }

// IsVirtual reports whether the operand is a virtual register.
func (o *Operand) IsVirtual() bool { return o.Kind == KindReg && o.Reg.IsVirtual() }

// IsPlain reports whether the operand is a register with no shift or sign.
func (o *Operand) IsPlain() bool { return o.Kind == KindReg && o.Shift == NoShift && !o.Negated }

// Is reports whether the operand is register r, with no shift or sign.
func (o *Operand) Is(r Reg) bool { return o.IsPlain() && o.Reg == r }

// IsImm reports whether the operand is the immediate value.
func (o *Operand) IsImm(value int32) bool { return o.Kind == KindImm && o.Imm == value }

// Fixed is the physical register that a virtual operand must be given, if any.
func (o *Operand) Fixed() (Reg, bool) { return Reg(o.fixed) - 1, o.fixed != 0 }

// In returns the operand, constrained to physical register r.
func (o Operand) In(r Reg) Operand {
	o.fixed = uint8(r) + 1
	return o
}

// Anywhere returns the operand with no constraint on its register.
func (o Operand) Anywhere() Operand {
	o.fixed = 0
	return o
}

// Location is a register, or a word of the frame by its distance from the
// stack pointer at the function's entry. The zero value is no location.
type Location int32

// InReg is the location of a physical register.
func InReg(r Reg) Location { return Location(r)<<2 | 1 }

// InFrame is the location of the frame bytes at an offset from the entry sp.
func InFrame(offset int32) Location { return Location(offset)<<2 | 2 }

// Reg is the location's register, if it is one.
func (l Location) Reg() (Reg, bool) { return Reg(l >> 2), l&3 == 1 }

// Frame is the location's offset from the entry sp, if it is in the frame.
func (l Location) Frame() (int32, bool) { return int32(l >> 2), l&3 == 2 }
