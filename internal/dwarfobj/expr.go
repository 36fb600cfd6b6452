package dwarfobj

import (
	"debug/dwarf"
	"slices"
)

// Expr is a DWARF expression or location description.
type Expr []Op

// Op is one operation.
//
// Decoding gives each meaning one spelling: DW_OP_reg3 becomes OpRegx,
// DW_OP_breg3 becomes OpBregx and DW_OP_call2 becomes OpCall4. A branch names
// an OpLabel, so that operations can be replaced without minding distances.
type Op struct {
	Code Opcode
	// Args holds the numeric operands, in the order of Code.Operands.
	Args [2]int64
	// Payload holds the operand that is not a number, if there is one.
	Payload *Payload
}

// Payload is an operand that is not a plain number.
type Payload struct {
	Word  Word
	Bytes []byte
	Inner Expr
}

// Opcode is a DW_OP code.
type Opcode uint16

// The operations that something treats specially.
const (
	OpAddr         Opcode = 0x03
	OpDeref        Opcode = 0x06
	OpConstu       Opcode = 0x10
	OpConsts       Opcode = 0x11
	OpAnd          Opcode = 0x1a
	OpPlus         Opcode = 0x22
	OpPlusUconst   Opcode = 0x23
	OpReg0         Opcode = 0x50
	OpBreg0        Opcode = 0x70
	OpRegx         Opcode = 0x90
	OpFbreg        Opcode = 0x91
	OpBregx        Opcode = 0x92
	OpPiece        Opcode = 0x93
	OpDerefSize    Opcode = 0x94
	OpCall2        Opcode = 0x98
	OpCall4        Opcode = 0x99
	OpCallFrameCFA Opcode = 0x9c
	OpBitPiece     Opcode = 0x9d
	OpStackValue   Opcode = 0x9f
	OpAddrx        Opcode = 0xa1
	opEntryValue   Opcode = 0xa3
	OpRegvalType   Opcode = 0xa5
	OpDerefType    Opcode = 0xa6
	OpGNUUninit    Opcode = 0xf0
	opGNUEntry     Opcode = 0xf3
	OpGNURegval    Opcode = 0xf5
	OpGNUDerefType Opcode = 0xf6
	// OpLabel takes no bytes. It marks the target of the branches that share its argument.
	OpLabel Opcode = 0x100
)

// ShortRegs is how many registers have opcodes of their own.
const ShortRegs = 32

// Operand is how an operand is encoded.
type Operand uint8

// The encodings of operands.
const (
	OperandNone Operand = iota
	OperandByte         // Args, as are the following up to OperandWord
	OperandHalf
	OperandQuad
	OperandULEB
	OperandSLEB
	OperandBranch    // a signed distance in 2 bytes
	OperandType      // a base type's offset in the unit as a ULEB, or 0
	OperandUnitRef   // an entry's offset in the unit, in 4 bytes
	OperandWord      // Payload.Word
	OperandEntry     // Payload.Word, which points to an entry
	OperandBlock     // Payload.Bytes, after a ULEB length
	OperandShortData // Payload.Bytes, after a length in one byte
	OperandExpr      // Payload.Inner, after a ULEB length
	operandUnknown
)

var operands = func() (table [OpLabel + 1][2]Operand) {
	for code := range OpLabel {
		table[code][0] = operandUnknown
	}
	span := func(first, last Opcode, kinds ...Operand) {
		for code := first; code <= last; code++ {
			table[code] = [2]Operand{}
			copy(table[code][:], kinds)
		}
	}
	set := func(code Opcode, kinds ...Operand) { span(code, code, kinds...) }

	set(OpAddr, OperandWord)
	set(OpDeref)
	span(0x08, 0x09, OperandByte) // const1u, const1s
	span(0x0a, 0x0b, OperandHalf) // const2u, const2s
	span(0x0c, 0x0d, OperandWord) // const4u, const4s: also offsets of thread-local data
	span(0x0e, 0x0f, OperandQuad) // const8u, const8s
	set(OpConstu, OperandULEB)
	set(OpConsts, OperandSLEB)
	span(0x12, 0x6f)       // stack operations, arithmetic, lit and reg
	set(0x15, OperandByte) // pick
	set(OpPlusUconst, OperandULEB)
	set(0x28, OperandBranch) // bra
	set(0x2f, OperandBranch) // skip
	span(OpBreg0, OpBreg0+ShortRegs-1, OperandSLEB)
	set(OpRegx, OperandULEB)
	set(OpFbreg, OperandSLEB)
	set(OpBregx, OperandULEB, OperandSLEB)
	set(OpPiece, OperandULEB)
	span(OpDerefSize, 0x95, OperandByte) // and xderef_size
	span(0x96, 0x97)                     // nop, push_object_address
	set(OpCall2, OperandHalf)
	set(OpCall4, OperandUnitRef)
	set(0x9a, OperandEntry) // call_ref
	set(0x9b)               // form_tls_address
	set(OpCallFrameCFA)
	set(OpBitPiece, OperandULEB, OperandULEB)
	set(0x9e, OperandBlock) // implicit_value
	set(OpStackValue)
	set(0xa0, OperandEntry, OperandSLEB) // implicit_pointer
	span(OpAddrx, 0xa2, OperandULEB)     // addrx, constx
	set(opEntryValue, OperandExpr)
	set(0xa4, OperandType, OperandShortData) // const_type
	set(OpRegvalType, OperandULEB, OperandType)
	span(OpDerefType, 0xa7, OperandByte, OperandType) // and xderef_type
	span(0xa8, 0xa9, OperandType)                     // convert, reinterpret
	set(0xe0)                                         // GNU_push_tls_address
	set(OpGNUUninit)
	set(0xf2, OperandEntry, OperandSLEB) // GNU_implicit_pointer
	set(opGNUEntry, OperandExpr)
	set(0xf4, OperandType, OperandShortData) // GNU_const_type
	set(OpGNURegval, OperandULEB, OperandType)
	set(OpGNUDerefType, OperandByte, OperandType)
	set(0xf7, OperandType)    // GNU_convert
	set(0xf9, OperandType)    // GNU_reinterpret
	set(0xfa, OperandUnitRef) // GNU_parameter_ref
	set(0xfd, OperandEntry)   // GNU_variable_value
	return table
}()

// Operands returns the encodings of the operation's operands.
func (c Opcode) Operands() [2]Operand { return operands[c] }

// NewOp returns an operation with up to two numeric operands.
func NewOp(code Opcode, args ...int64) Op {
	op := Op{Code: code}
	copy(op.Args[:], args)
	return op
}

// Is reports whether the expression consists of just these operations.
func (x Expr) Is(codes ...Opcode) bool {
	return slices.EqualFunc(x, codes, func(op Op, code Opcode) bool { return op.Code == code })
}

// CutPiece splits off the first piece of a location. The operation that ends
// the piece is nil if the location is not a composite.
func (x Expr) CutPiece() (piece Expr, end *Op, rest Expr) {
	for i := range x {
		if x[i].Code == OpPiece || x[i].Code == OpBitPiece {
			return x[:i], &x[i], x[i+1:]
		}
	}
	return x, nil, nil
}

// IsExpr reports whether the attribute holds an expression. Before DWARF 4 only
// its name tells that from other blocks.
func (a *Attr) IsExpr() bool {
	if a.Form == FormExprloc || !a.Form.IsBlock() {
		return a.Form == FormExprloc
	}
	switch a.Name {
	case dwarf.AttrLocation, dwarf.AttrFrameBase, dwarf.AttrStaticLink, dwarf.AttrReturnAddr,
		dwarf.AttrDataMemberLoc, dwarf.AttrVtableElemLoc, dwarf.AttrUseLocation, dwarf.AttrStringLength,
		dwarf.AttrLowerBound, dwarf.AttrUpperBound, dwarf.AttrCount, dwarf.AttrByteSize, dwarf.AttrBitSize,
		dwarf.AttrStride, dwarf.AttrDataLocation, dwarf.AttrAllocated, dwarf.AttrAssociated,
		AttrGNUCallSiteValue, AttrGNUCallSiteDataValue, AttrGNUCallSiteTarget, AttrGNUCallSiteTargetClobbered:
		return true
	}
	return false
}

// HasEntryValue reports whether the expression asks what a register held on entry.
func (x Expr) HasEntryValue() bool {
	return slices.ContainsFunc(x, func(op Op) bool { return op.Code == opEntryValue || op.Code == opGNUEntry })
}
