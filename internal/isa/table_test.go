package isa

import (
	"fmt"
	"strings"
	"testing"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

func toyDialect() *Dialect {
	return &Dialect{
		Ops:     NewOps([]Family{{Names: "add sub inc"}}),
		Classes: map[string]Class{"": {Numbers: 0xffff}},
		Index:   0xf000_0000,
	}
}

func TestChoiceOfRow(t *testing.T) {
	const optional = 1
	d := toyDialect()
	table := NewTable(d, []Row{
		{Names: "add sub", Operands: "=d, n, #i", Pattern: "1000 000o dddd nnnn iiii iiii iiii iiii"},
		{Names: "add sub", Operands: "=d, d, #i0", Pattern: "0000 000o dddd iiii", Needs: optional},
		{Names: "inc", Operands: "=d, d", Pattern: "0000 0000 dddd 0001"},
	})
	if in := table.Decode(&Room{}, 0x0031<<16, 0, false, 0); in.Op.Name != "inc" {
		t.Errorf("decoded %s, not the row with more fixed bits", in.Op.Name)
	}
	for _, test := range []struct {
		source   mir.Reg
		amount   int32
		features uint32
		want     uint32
	}{
		{3, 4, optional, 0x0132_0000},
		{3, 4, 0, 0x8133_0004},
		{3, 5, optional, 0x8133_0005},
		{2, 4, optional, 0x8132_0004},
		{3, -4, optional, 0},
	} {
		in := &mir.Inst{Op: d.Ops.Named("sub"), Args: []mir.Operand{mir.Def(3), mir.Use(test.source), mir.Imm(test.amount)}}
		if got, _ := table.Encode(in, &Context{Features: test.features}); got != test.want {
			t.Errorf("%+v: got %#x", test, got)
		}
	}
}

func TestMalformedRowsPanic(t *testing.T) {
	for complaint, row := range map[string]Row{
		"15 bits":        {Names: "inc", Operands: "=d", Pattern: "0000 0000 0000 ddd"},
		"nothing reads":  {Names: "inc", Operands: "=d", Pattern: "0000 0000 nnnn dddd"},
		"no field":       {Names: "inc", Operands: "=d, n", Pattern: "0000 0000 0000 dddd"},
		"no class":       {Names: "inc", Operands: "=low.d", Pattern: "0000 0000 0000 dddd"},
		"no coder":       {Names: "inc", Operands: "#odd(i)", Pattern: "0000 0000 0000 iiii"},
		"no operation":   {Names: "dec", Operands: "=d", Pattern: "0000 0000 0000 dddd"},
		"too many names": {Names: "add sub", Operands: "=d", Pattern: "0000 0000 0000 dddd"},
		"bad rule":       {Names: "inc", Operands: "=d, #i; d!=i", Pattern: "0000 0000 iiii dddd"},
	} {
		t.Run(complaint, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, complaint) {
					t.Errorf("got %q", got)
				}
			}()
			NewTable(toyDialect(), []Row{row})
		})
	}
}
