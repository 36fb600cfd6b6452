package machineir_test

import (
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

func TestLiveAtEntry(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       mir.RegSet
	}{
		{"a write kills", "mov =r0, r1 | bx r0 [return]", mir.Regs(1)},
		{"a conditional write does not", "mov.eq =r0, r1 | bx r0 [return]", mir.Regs(0, 1, mir.FlagZ)},
		{"each flag is apart", "mov =r0, 0 [writes N Z] | bx.hi r0 [return]", mir.Regs(mir.FlagC)},
		{"a call", "blx r3 [call] [reads r0] [writes r0 r1] | bx r4 [return] [reads r1]", mir.Regs(0, 3, 4)},
		{"a landing pad", "blx r3 [call] | pad b1 | b1: | bx r5 [return]", mir.Regs(3, 5)},
		{"around a loop", "next b2 | b1: | mov =r0, r2 | next b2 | b2: | cbz r1, b1 [test] | next b3 | b3: | bx r1 [return]", mir.Regs(1, 2)},
	} {
		if got := irtext.Func(t, a32, c.text).Liveness().In[0]; got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, slices.Collect(got.All()), slices.Collect(c.want.All()))
		}
	}
}

func TestAPhiReadsAtTheEndOfItsPredecessor(t *testing.T) {
	live := irtext.Func(t, a32, `entry ; =%0@r0, =%1@r1 | next b1
		b1: | phi =%2, %0, %3 | add =%3, %2, %1 | b.ne b1 [jump] | next b2
		b2: | bx lr ; %2@r0 [return]`).VirtualLiveness()
	v := mir.Virtual
	if want := [][]mir.Reg{nil, {v(1)}, {v(2)}}; !slices.EqualFunc(live.In, want, slices.Equal) {
		t.Errorf("in: got %v, want %v", live.In, want)
	}
	if want := [][]mir.Reg{{v(0), v(1)}, {v(1), v(2), v(3)}, nil}; !slices.EqualFunc(live.Out, want, slices.Equal) {
		t.Errorf("out: got %v, want %v", live.Out, want)
	}
}

func TestDropDeadFlags(t *testing.T) {
	fn := irtext.Func(t, a32, "add =r0, r0, 1 [writes N Z C V] | mov =r1, r0 [writes N Z] | bx.hi lr [return]")
	fn.DropDeadFlags(func(*mir.Inst) {})
	irtext.Expect(t, a32, fn, "add =r0, r0, 1 [writes C] | mov =r1, r0 [writes Z] | bx.hi lr [return]")
}
