package machineir_test

import (
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

func TestToSSA(t *testing.T) {
	for _, c := range []struct{ name, before, after string }{
		{"straight", "mov =%0, 1 | add =%0, %0, 2 | bx %0 [return]", "mov =%0, 1 | add =%1, %0, 2 | bx %1 [return]"},
		{"a loop",
			"mov =%0, 0 | next b1 | b1: | add =%0, %0, 1 | b.ne b1 [jump] | next b2 | b2: | bx %0 [return]",
			"mov =%0, 0 | next b1 | b1: | phi =%1, %0, %2 | add =%2, %1, 1 | b.ne b1 [jump] | next b2 | b2: | bx %2 [return]"},
		{"no phi where the variable is dead",
			"mov =%0, 0 | b.eq b2 [jump] | next b1 | b1: | mov =%0, 1 | next b2 | b2: | mov =%0, 2 | bx %0 [return]",
			"mov =%0, 0 | b.eq b2 [jump] | next b1 | b1: | mov =%1, 1 | next b2 | b2: | mov =%2, 2 | bx %2 [return]"},
		{"a path with no definition",
			"b.eq b2 [jump] | next b1 | b1: | mov =%0, 1 | next b2 | b2: | bx %0 [return]",
			"undef =%0 | b.eq b2 [jump] | next b1 | b1: | mov =%1, 1 | next b2 | b2: | phi =%2, %0, %1 | bx %2 [return]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fn, err := irtext.Parse(a32, c.before)
			if err != nil {
				t.Fatal(err)
			}
			fn.ToSSA([]mir.Location{mir.InReg(4)})
			irtext.Expect(t, a32, fn, c.after)
			for _, in := range fn.Insts() {
				if in.Op == mir.Phi && in.Args[0].Home != mir.InReg(4) {
					t.Error("a phi does not know its variable's home")
				}
			}
		})
	}
}

func TestRenumberKeepsTheOrder(t *testing.T) {
	fn, err := irtext.Parse(a32, "mov =%9, 1 | add =%4, %9, r1 | bx %4 [return]")
	if err != nil {
		t.Fatal(err)
	}
	fn.Renumber()
	if sum := fn.Blocks[0].Insts[1].Args; fn.Virtuals != 2 || sum[0].Reg != mir.Virtual(0) || sum[1].Reg != mir.Virtual(1) || sum[2].Reg != 1 {
		t.Errorf("%d registers in %s", fn.Virtuals, fn.Print(a32))
	}
}

func TestOriginals(t *testing.T) {
	// The outer loop changes its value, and the inner one only passes that around.
	fn := irtext.Func(t, irtext.A32.Machine(), `entry ; =%0@r0 | next b1
		b1: | phi =%1, %0, %4 | next b2
		b2: | phi =%2, %1, %3 | copy =%3, %2 | b.ne b2 [jump] | next b3
		b3: | add =%4, %3, 1 | next b1`)
	for r, want := range []int{0, 1, 1, 1, 4} {
		if got := fn.Originals()[r].Index(); got != want {
			t.Errorf("%%%d is a copy of %%%d, want %%%d", r, got, want)
		}
	}
}
