package encode_test

import (
	"reflect"
	"testing"

	"github.com/zrelink/zrelink/internal/encode"
	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

func TestMovedCodeIsAsIfEncodedThere(t *testing.T) {
	const literal = "ldr =r0, {12345678}, 0 | " + exit
	for _, c := range []struct {
		name     string
		on       CPUs
		text     string
		distance uint32
		moves    bool
	}{
		{"branches", M4 | Thumb1, over("b.eq b2 [jump]", 129), 6, true},
		{"a pool", ARM, literal, 12, true},
		{"a pool out of phase", M4 | Thumb1, literal, 6, false},
		{"a loop", MIPS, "addiu =$v0, $v0, 1 | bne $a0, $a1, b0 [test] | next b1 | b1: | jr $ra [return]", 20, true},
	} {
		c.on.Each(t, c.name, func(t *testing.T, m target.Machine) {
			fn := Func(t, m, c.text)
			fn.Blocks[0].Named = true
			if err := m.Finish(fn, mir.SlotsFilled); err != nil {
				t.Fatal(err)
			}
			at := func(start uint32) *encode.Code {
				code, err := encode.Encode(m, fn, encode.Options{Start: start})
				if err != nil {
					t.Fatal(err)
				}
				return code
			}
			for _, way := range [][2]uint32{{0, c.distance}, {c.distance, 0}} {
				got, want := at(way[0]).Moved(way[1]-way[0]), at(way[1])
				if (got != nil) != c.moves || c.moves && !reflect.DeepEqual(got, want) {
					t.Errorf("from %d to %d: got %+v, want %+v", way[0], way[1], got, want)
				}
			}
		})
	}
}
