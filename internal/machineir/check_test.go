package machineir_test

import (
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

func TestCheckRefuses(t *testing.T) {
	for _, c := range []struct {
		want, text string
		spoil      func(*mir.Func)
	}{
		{"is not last", "bx lr [return] | nop", nil},
		{"cannot pass", "bx lr [return] | next b0", nil},
		{"pad with no call", "nop | pad b1 | b1:", nil},
		{"defined twice", "mov =%0, 1 | mov =%0, 2", nil},
		{"may not be defined", "add =%0, %0, 1", nil},
		{"may not be defined", "b.eq b2 [jump] | next b1 | b1: | mov =%0, 1 | next b2 | b2: | bx %0 [return]", nil},
		{"may not be defined", "b.eq b2 [jump] | next b1 | b1: | mov =%0, 1 | next b2 | b2: | phi =%1, %0, %0", nil},
		{"wrong operands", "mov =%0, 1 | next b1 | b1: | phi =%1, %0, %0", nil},
		{"misplaced", "mov =%0, 1 | next b1 | b1: | nop | phi =%1, %0", nil},
		{"not physical", "mov =%0, 1", func(fn *mir.Func) { fn.Virtuals = 0 }},
		{"not linked", "nop | b1:", func(fn *mir.Func) { fn.Blocks[0].Next = fn.Blocks[1] }},
		{"leaves the function", "next b1 | b1:", func(fn *mir.Func) { fn.Blocks = fn.Blocks[:1] }},
		{"at index", "nop | b1:", func(fn *mir.Func) { fn.Blocks = fn.Blocks[1:] }},
	} {
		fn, err := irtext.Parse(a32, c.text)
		if err != nil {
			t.Fatal(err)
		}
		if c.spoil != nil {
			c.spoil(fn)
		}
		if err := fn.Check(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got error %v, want %q", c.text, err, c.want)
		}
	}
}
