package dwarfobj

import (
	"slices"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Decoder decodes expressions and location lists into memory that it uses again. Most
// are looked at only briefly, and decoding one twice costs less than keeping them all.
// The zero value is ready for use.
type Decoder struct {
	ops      scratch.Slab[Op]
	payloads scratch.Slab[Payload]
	list     []Location
}

// Reset ends the life of all that was decoded.
func (d *Decoder) Reset() {
	d.ops.Reset()
	d.payloads.Reset()
}

// Expr decodes an attribute that IsExpr.
func (d *Decoder) Expr(u *Unit, a *Attr) (Expr, error) {
	r := u.Block(a)
	x := d.expr(&r, 0)
	return x, r.Err()
}

// subExpr decodes the expression in the next n bytes.
func (d *Decoder) subExpr(r *Reader, n uint64, depth int) Expr {
	if n > uint64(r.Len()) {
		r.Failf("truncated data")
		return nil
	}
	whole := r.data
	r.data = whole[:r.pos+uint32(n)]
	x := d.expr(r, depth)
	if r.Err() == nil {
		r.data = whole
	}
	return x
}

// maxLabels bounds the places that the branches of one expression lead to.
const maxLabels = 256

func (d *Decoder) expr(r *Reader, depth int) Expr {
	if depth > maxIndirection {
		r.Failf("expression nested too deeply")
	}
	// No operation takes less than a byte, and most expressions have only a few.
	ops := d.ops.Empty(int(min(r.Len(), 4)))
	starts := make([]int64, 0, 8)
	var targets []int64
	for r.More() {
		if len(ops) == cap(ops) {
			ops = append(d.ops.Empty(2*len(ops)), ops...)
		}
		starts, ops = append(starts, int64(r.pos)), append(ops, Op{})
		op := &ops[len(ops)-1]
		if d.op(r, op, depth); op.Code.Operands()[0] == OperandBranch {
			targets = append(targets, op.Args[0])
		}
	}
	if targets != nil {
		return withLabels(r, ops, append(starts, int64(r.pos)), targets)
	}
	return slices.Clip(ops)
}

// withLabels marks the targets of branches, given the position of each operation and the end.
func withLabels(r *Reader, ops Expr, starts, targets []int64) Expr {
	slices.Sort(targets)
	if targets = slices.Compact(targets); len(targets) > maxLabels {
		r.Failf("expression with too many branches")
		return nil
	}
	for _, target := range slices.Backward(targets) {
		i, found := slices.BinarySearch(starts, target)
		if !found {
			r.Failf("branch out of an expression")
			return nil
		}
		ops = slices.Insert(ops, i, NewOp(OpLabel, target))
	}
	return ops
}

// op decodes an operation into a zero Op.
func (d *Decoder) op(r *Reader, op *Op, depth int) {
	op.Code = Opcode(r.Byte())
	for i, kind := range &operands[op.Code] {
		switch kind {
		case OperandByte:
			op.Args[i] = int64(r.Byte())
		case OperandHalf:
			op.Args[i] = int64(r.Fixed(2))
		case OperandUnitRef:
			op.Args[i] = int64(r.Fixed(4))
		case OperandQuad:
			op.Args[i] = int64(r.Fixed(8))
		case OperandULEB, OperandType:
			op.Args[i] = int64(r.ULEB())
		case OperandSLEB:
			op.Args[i] = r.SLEB()
		case OperandBranch:
			distance := int16(r.Fixed(2))
			op.Args[i] = int64(r.pos) + int64(distance)
		case OperandWord, OperandEntry:
			op.Payload = d.payloads.New(Payload{Word: r.Word()})
		case OperandBlock:
			op.Payload = d.payloads.New(Payload{Bytes: r.Bytes(r.ULEB())})
		case OperandShortData:
			op.Payload = d.payloads.New(Payload{Bytes: r.Bytes(r.Fixed(1))})
		case OperandExpr:
			op.Payload = d.payloads.New(Payload{Inner: d.subExpr(r, r.ULEB(), depth+1)})
		case operandUnknown:
			r.Failf("unknown DWARF operation %#x", uint16(op.Code))
		}
	}
	switch code := op.Code; {
	case OpReg0 <= code && code < OpReg0+ShortRegs:
		op.Code, op.Args[0] = OpRegx, int64(code-OpReg0)
	case OpBreg0 <= code && code < OpBreg0+ShortRegs:
		op.Code, op.Args = OpBregx, [2]int64{int64(code - OpBreg0), op.Args[0]}
	case code == OpCall2:
		op.Code = OpCall4
	}
}
