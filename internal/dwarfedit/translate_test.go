package dwarfedit

import (
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// movedValues answers from a table of words. Only sp has a known frame offset.
type movedValues map[mir.Location]mir.Location

func (v movedValues) Locate(_ codemap.Moment, old mir.Location, size uint32) (mir.Location, bool) {
	now, ok := v[old]
	return now, ok && size <= 4
}

func (movedValues) FrameBase(_ codemap.Moment, reg mir.Reg) (int32, bool) { return -32, reg == 13 }

func (movedValues) BaseInBody(mir.Reg) (int32, bool) { return 0, false }

func (movedValues) Steady(at codemap.Moment, _ mir.Location, _ uint32) int { return at.Span }

func TestTranslate(t *testing.T) {
	values := movedValues{
		mir.InReg(0):     mir.InReg(5),
		mir.InReg(4):     mir.InFrame(-8),
		mir.InFrame(-24): mir.InReg(6),
		mir.InFrame(-20): mir.InFrame(-12),
		mir.InFrame(-16): mir.InFrame(-40),
		mir.InFrame(-17): mir.InFrame(-9),
	}
	type expr = dwarfobj.Expr
	op := dwarfobj.NewOp
	reg := func(n int64) dwarfobj.Op { return op(dwarfobj.OpRegx, n) }
	breg := func(n, offset int64) dwarfobj.Op { return op(dwarfobj.OpBregx, n, offset) }
	fbreg := func(offset int64) dwarfobj.Op { return op(dwarfobj.OpFbreg, offset) }
	deref, value, word := op(dwarfobj.OpDeref), op(dwarfobj.OpStackValue), op(dwarfobj.OpPiece, 4)
	entryValue := dwarfobj.Op{Code: 0xa3, Payload: &dwarfobj.Payload{Inner: expr{reg(0)}}}

	for _, test := range []struct {
		name      string
		size      uint32
		old, want expr // want is nil for optimised out
	}{
		{"renamed", 4, expr{reg(0)}, expr{reg(5)}},
		{"gone", 4, expr{reg(1)}, nil},
		{"floating point", 8, expr{reg(256)}, expr{reg(256)}},
		{"spilled", 4, expr{reg(4)}, expr{fbreg(-8)}},
		{"spilled byte", 1, expr{reg(4)}, expr{fbreg(-5)}},
		{"spilled with no size", 0, expr{reg(4)}, nil},
		{"promoted", 4, expr{fbreg(-24)}, expr{reg(6)}},
		{"by way of sp", 4, expr{breg(13, 12)}, expr{fbreg(-12)}},
		{"torn in two", 8, expr{fbreg(-24)}, expr{reg(6), word, fbreg(-12), word}},
		{"half gone", 8, expr{reg(1), word, reg(0), word}, expr{word, reg(5), word}},
		{"behind a spilled pointer", 4, expr{breg(4, 8)}, expr{fbreg(-8), deref, op(dwarfobj.OpPlusUconst, 8)}},
		{"behind a promoted pointer", 40, expr{fbreg(-24), deref}, expr{breg(6, 0)}},
		{
			"narrow load", 4, expr{fbreg(-24), op(dwarfobj.OpDerefSize, 1), value},
			expr{breg(6, 0), op(dwarfobj.OpConstu, 0xff), op(dwarfobj.OpAnd), value},
		},
		{"address", 4, expr{fbreg(-20), value}, expr{fbreg(-12), value}},
		{"address of what was promoted", 4, expr{fbreg(-24), value}, nil},
		{"address that may be an end", 4, expr{fbreg(-16), value}, nil},
		{"indexed frame", 4, expr{fbreg(-20), breg(0, 0), op(dwarfobj.OpPlus)}, nil},
		{"entry value", 4, expr{entryValue, breg(0, 1), op(dwarfobj.OpPlus), value}, expr{entryValue, breg(5, 1), op(dwarfobj.OpPlus), value}},
	} {
		tr := translator{
			cpu:   &cpu{generalRegs: 15, stackPointer: 13, bigEndian: true},
			frame: frameBases{old: dwarfobj.FrameBase{Kind: dwarfobj.FrameBaseCFA}, nowCFA: true},
			fn:    &function{Func: &codemap.Func{Frame: &codemap.Frame{}, Values: values}},
		}
		if !tr.location(test.old, test.size) {
			tr.out = nil
		}
		if !slices.Equal(tr.out, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, tr.out, test.want)
		}
	}
}
