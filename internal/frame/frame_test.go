package frame_test

import (
	"errors"
	"testing"

	"github.com/zrelink/zrelink/internal/frame"
	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// layOut gives a function a frame that is aligned for calls and may be any size.
func layOut(t *testing.T, m target.Machine, fn *mir.Func) {
	t.Helper()
	if fn.Frame == nil {
		fn.Frame = &mir.Frame{}
	}
	fn.Frame.Align = 8
	if err := frame.Layout(m, fn, frame.Options{Spare: m.ABI().Preserved, MayDeepen: true}); err != nil {
		t.Fatal(err)
	}
}

func TestPrologueAndEpilogue(t *testing.T) {
	const call, exit = "blx r0 [call] [writes lr] | ", "bx lr [return]"
	const stack, join = " [reads sp] [writes sp] | ", "next b1 | b1: | "
	for _, c := range []Case{
		{"leaf", ARM, "mov =r0, 0 | " + exit, "mov =r0, 0 | " + join + exit},
		{"a spare register aligns sp", ARM, call + exit, "push r4, lr" + stack + call + join + "pop =r4, =pc [return] [writes sp]"},
		{"locals", ARM, "slot0: size 64 | copy =r4, &slot0 | " + call + exit,
			"push r4, lr" + stack + "sub =sp, sp, 64 | copy =r4, &slot0 | " + call + join + "add =sp, sp, 64 | pop =r4, =pc [return] [writes sp]"},
		{"tail call", A32 | M4, call + "bx r1 [tailcall]",
			"push r4, lr" + stack + call + join + "pop =r4, =lr" + stack + "bx r1 [tailcall]"},
		{"a high register goes by a low one", M0, "copy =r8, r0 | " + exit,
			"push r4" + stack + "mov =r4, r8 | push r4" + stack + "copy =r8, r0 | " + join + "pop =r4" + stack + "mov =r8, r4 | pop =r4" + stack + exit},
		{"leaf", MIPS, "lui =$v0, 1 | jr $ra [return]", "lui =$v0, 1 | " + join + "jr $ra [return]"},
		{"saves", MIPS, "slot0: size 16, outgoing | lui =$s0, 1 | jalr $t9 [call] [writes $ra] | jr $ra [return]",
			`addiu =$sp, $sp, -24 | sw $ra, $sp, 20 | sw $s0, $sp, 16 | lui =$s0, 1 | jalr $t9 [call] [writes $ra] | next b1
			b1: | lw =$ra, $sp, 20 | lw =$s0, $sp, 16 | addiu =$sp, $sp, 24 | jr $ra [return]`},
	} {
		c.On.Each(t, c.Name, func(t *testing.T, m target.Machine) {
			fn := Func(t, m, c.Before)
			layOut(t, m, fn)
			exit := fn.Blocks[1].Last()
			if missing := m.ABI().Preserved &^ exit.Uses() &^ exit.Defs(); missing != 0 {
				t.Errorf("%s is dead at the exit", m.RegName(missing.First()))
			}
			exit.Reads = 0
			Expect(t, m, fn, c.After)
		})
	}
}

func TestPlacements(t *testing.T) {
	fn := func(t *testing.T, m target.Machine) *mir.Func {
		fn := Func(t, m, `slot0: size 8, incoming, origin 0
			slot1: size 16, align 8, outgoing, origin -400
			slot2: size 32, pinned, origin -100
			slot3: size 200, align 8, origin -324
			slot4: size 4, private
			slot5: size 4000`)
		for _, id := range []int{0, 2, 3, 4} {
			fn.Blocks[0].Insert(0, m.Access(mir.Def(m.ABI().Preserved.First()), mir.SlotAt(fn.Frame.Slots[id], 0), 4))
		}
		fn.Blocks[0].Insts = append(fn.Blocks[0].Insts, m.Return())
		return fn
	}
	(ARM | MIPS).Each(t, "all kinds", func(t *testing.T, m target.Machine) {
		fn := fn(t, m)
		layOut(t, m, fn)
		f, slots := fn.Frame, fn.Frame.Slots
		for promise, kept := range map[string]bool{
			"sp is the base":                   f.Base == m.ABI().SP && f.BaseOffset == -f.Size,
			"sp is aligned":                    f.Size%8 == 0,
			"incoming arguments stay":          slots[0].Offset == 0,
			"outgoing arguments are at sp":     slots[1].Offset == -f.Size,
			"the pinned slot stays":            slots[2].Offset == -100,
			"a local keeps its place mod 8":    (slots[3].Offset-slots[3].Origin)%8 == 0,
			"a slot with no use takes no room": !slots[5].Placed && f.Size < 1000,
		} {
			if !kept {
				t.Errorf("not so: %s\n%s", promise, fn.Print(m))
			}
		}
		var taken []mir.Extent
		for _, save := range f.Saves {
			taken = append(taken, mir.Extent{Start: save.Offset, End: save.Offset + save.Size})
		}
		for _, s := range slots[1:5] {
			own := mir.Extent{Start: s.Offset, End: s.Offset + s.Size}
			for _, other := range taken {
				if own.Overlaps(other) || !(mir.Extent{Start: -f.Size}).Holds(own) {
					t.Errorf("slot%d at %v meets %v, or leaves the frame", s.ID, own, other)
				}
			}
			taken = append(taken, own)
		}
	})
}

func TestTooDeep(t *testing.T) {
	const body = " | copy =r4, &slot0 | mov =r5, 0 | bx lr [return]"
	for _, c := range []struct {
		name, slot string
		inputSize  int32
		mayDeepen  bool
		excess     int32
	}{
		{"just fits", "slot0: size 16", 24, false, 0},
		{"deeper than the input", "slot0: size 16", 20, false, 4},
		{"allowed to be", "slot0: size 16", 20, true, 0},
		{"saves meet a pinned slot", "slot0: size 16, pinned, origin -20", 64, true, 4},
	} {
		m := A32.Machine()
		fn := Func(t, m, c.slot+body)
		fn.Frame.InputSize = c.inputSize
		err := frame.Layout(m, fn, frame.Options{MayDeepen: c.mayDeepen})
		tooDeep, failed := errors.AsType[*frame.TooDeepError](err)
		if c.excess == 0 && err != nil || c.excess != 0 && (!failed || *tooDeep != frame.TooDeepError{Excess: c.excess, Saved: mir.Regs(4, 5)}) {
			t.Errorf("%s: got error %v, want an excess of %d", c.name, err, c.excess)
		}
	}
}
