package encode_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// literalAt decodes a pc-relative ldr, and returns where it reads.
func literalAt(code *encode.Code, span encode.Span, thumb bool) uint32 {
	word := binary.LittleEndian.Uint32(code.Bytes[span.Offset:])
	pc, distance, adds := span.Offset+8, word&0xfff, word>>23&1 == 1
	if thumb {
		pc, distance, adds = (span.Offset+4)&^3, word>>16&0xfff, word>>7&1 == 1
	}
	switch {
	case span.Size == 2:
		return pc + word&0xff*4
	case adds:
		return pc + distance
	}
	return pc - distance
}

// Straight code that outruns a load's reach needs islands, which control must not run
// into and which must not split an IT block.
func TestIslands(t *testing.T) {
	irtext.ARM.Each(t, "random", func(t *testing.T, m target.Machine) {
		random, thumb := rand.New(rand.NewPCG(1, 2)), m.Size(m.Nop(), 0) == 2
		filler := gap(1)
		if m.Predicable(m.Return(), true) {
			filler = "mov.eq =r0, 1 | "
		}
		var text strings.Builder
		for range 200 {
			fmt.Fprintf(&text, "ldr =r0, {%08x}, 0 | %s", random.IntN(60), strings.Repeat(filler, random.IntN(60)))
		}
		code, err := assemble(t, m, text.String()+exit)
		if err != nil {
			t.Fatal(err)
		}
		islands := 0
		for i, span := range code.Spans[:len(code.Spans)-1] {
			if span.Inst == nil {
				islands++
				if jump := code.Spans[i-1].Inst; jump.Flow != mir.Jump || jump.Cond != mir.Always {
					t.Errorf("control runs into the data at %#x", span.Offset)
				}
				if next := code.Spans[i+1].Inst; thumb && next.Cond != mir.Always {
					t.Errorf("the data at %#x splits an IT block", span.Offset)
				}
			} else if arg := span.Inst.Find(mir.KindConst); arg != nil {
				if at := literalAt(code, span, thumb); at%4 != 0 || string(code.Bytes[at:at+4]) != string(arg.Const().Data) {
					t.Errorf("the load at %#x misses its constant", span.Offset)
				}
			}
		}
		if islands == 0 {
			t.Error("no island")
		}
	})
}

// Loads that grow as their pool recedes push it further off, so it has to come in time.
func TestDenseLoadsStayShort(t *testing.T) {
	const loads = 3000
	var text strings.Builder
	for i := range loads {
		fmt.Fprintf(&text, "ldr =r0, {%08x}, 0 | %s", i, gap(1))
	}
	code, err := assemble(t, irtext.M4.Machine(), text.String()+exit)
	if err != nil {
		t.Fatal(err)
	}
	if least := loads * (2 + 2 + 4); len(code.Bytes) > least+least/100 {
		t.Errorf("%d bytes, where the loads and their constants take %d", len(code.Bytes), least)
	}
}

func TestNoIslandInAnExclusivePair(t *testing.T) {
	var text strings.Builder
	for i := range 300 {
		fmt.Fprintf(&text, "ldr =r0, {%08x}, 0 | ldrex =r1, r0, 0 | %s strex =r2, r1, r0, 0 | ", i, gap(8))
	}
	code, err := assemble(t, irtext.M4.Machine(), text.String()+exit)
	if err != nil {
		t.Fatal(err)
	}
	islands, open := 0, false
	for _, span := range code.Spans[:len(code.Spans)-1] {
		switch {
		case span.Inst == nil && open:
			t.Errorf("the data at %#x is inside a pair", span.Offset)
		case span.Inst == nil:
			islands++
		case span.Inst.Op.Is(mir.Exclusive):
			open = !open
		}
	}
	if islands == 0 {
		t.Error("no island")
	}
}
