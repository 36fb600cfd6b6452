package dwarfobj

import "debug/dwarf"

// FrameBase is what DW_OP_fbreg counts from in one function. The zero value is
// a frame base that is missing or not understood.
type FrameBase struct {
	Kind FrameBaseKind
	// Reg and Offset describe a FrameBaseReg.
	Reg, Offset int64
}

// FrameBaseKind says what a frame base is.
type FrameBaseKind uint8

// The kinds of frame base.
const (
	FrameBaseUnknown FrameBaseKind = iota
	FrameBaseCFA                   // sp at the function's entry
	FrameBaseReg                   // a register plus an offset
)

// FrameBase returns the frame base of a subprogram.
func (d *Decoder) FrameBase(e *Entry) FrameBase {
	a := e.Attr(dwarf.AttrFrameBase)
	switch {
	case a == nil:
	case a.IsLocationList() && e.Unit.FromGCC():
		// DWARF 2 cannot name the canonical frame address, so GCC spells it out.
		return FrameBase{Kind: FrameBaseCFA}
	case a.IsExpr():
		x, err := d.Expr(e.Unit, a)
		if err == nil && x.Is(OpCallFrameCFA) {
			return FrameBase{Kind: FrameBaseCFA}
		}
		if err == nil && (x.Is(OpRegx) || x.Is(OpBregx)) {
			return FrameBase{Kind: FrameBaseReg, Reg: x[0].Args[0], Offset: x[0].Args[1]}
		}
	}
	return FrameBase{}
}
