package valuemap_test

import (
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/valuemap"
)

const nowhere mir.Location = 0

var (
	r0, r1, r2, r4 = mir.InReg(0), mir.InReg(1), mir.InReg(2), mir.InReg(4)
	// variable is a promoted word of the input's frame, and spill is slot0.
	variable, spill = mir.InFrame(-20), mir.InFrame(-8)
)

// Each case asks where an input location's value is at a function's last instruction.
func TestFind(t *testing.T) {
	const call = "blx r3 [call] [writes r0 r1 r2 r3 lr]"
	writes := func(index int, home mir.Location) func([]*mir.Inst) {
		return func(insts []*mir.Inst) { insts[index].Args[0].Home = home }
	}
	noted := func(note mir.Note) func([]*mir.Inst) {
		return func(insts []*mir.Inst) { insts[0].Notes = []mir.Note{note} }
	}
	for _, c := range []struct {
		name, text  string
		trace       func([]*mir.Inst)
		input, want mir.Location
	}{
		{"untouched", "nop", nil, r0, r0},
		{"overwritten", "mov =r0, 1 | nop", nil, r0, nowhere},
		{"perhaps overwritten", "mov.eq =r0, 1 | nop", nil, r0, nowhere},
		{"moved", "mov =r2, r0 | mov =r0, 1 | nop", nil, r0, r2},
		{"perhaps moved", "mov.eq =r2, r0 | mov =r0, 1 | nop", nil, r0, nowhere},
		{"spilled", "str r0, sp, 0 ; slot0 | mov =r0, 1 | nop", nil, r0, spill},
		{"spill word used again", "str r0, sp, 0 ; slot0 | mov =r0, 1 | str r0, sp, 0 ; slot0 | nop", nil, r0, nowhere},
		{"made in another register", "mov =r2, 1 | nop", writes(0, r0), r0, r2},
		{"a promoted variable", "mov =r4, 1 | nop", writes(0, variable), variable, r4},
		{"before it is set", "nop", nil, variable, nowhere},
		{"a copy that is gone", "nop", noted(mir.Note{Dst: variable, Src: r1}), variable, r1},
		{"a definition that is gone", "nop", noted(mir.Note{Dst: r0}), r0, nowhere},
		{"on one path", "b.eq b2 [jump] | next b1 | b1: | mov =r0, 1 | next b2 | b2: | nop", nil, r0, nowhere},
		{"around a loop", "mov =r4, 0 | next b1 | b1: | add =r4, r4, 1 | b.ne b1 [jump] | next b2 | b2: | nop",
			func(insts []*mir.Inst) { writes(0, variable)(insts); writes(1, variable)(insts) }, variable, r4},
		{"during a call", call, nil, r0, nowhere},
		{"kept during a call", "mov =r4, r0 | " + call, nil, r0, r4},
		{"a call's result", call + " | bx lr [return] [reads r0]", nil, r0, r0},
		{"a call's leavings", call + " | bx lr [return] [reads r0]", nil, r1, nowhere},
	} {
		m := irtext.A32.Machine()
		fn := irtext.Func(t, m, "slot0: size 4, offset -8 | "+c.text)
		fn.Frame.Promoted = []mir.Extent{{Start: -20, End: -16}}
		var insts []*mir.Inst
		for _, in := range fn.Insts() {
			in.Origin, insts = uint32(4*len(insts)), append(insts, in)
		}
		if c.trace != nil {
			c.trace(insts)
		}
		values, times := valuemap.Build(m, fn, nil, nil)
		find, last := values.Before, insts[len(insts)-1]
		if last.Flow == mir.Call {
			find = values.During
		}
		if got, found := find(times.Get(last), c.input); got != c.want || found != (c.want != nowhere) {
			t.Errorf("%s: got location %d, want %d", c.name, got, c.want)
		}
		stays := true
		for _, in := range insts {
			got, _ := values.Before(times.Get(in), c.input)
			stays = stays && got == c.want
		}
		if whole := (valuemap.Period{First: 1, Last: times.Get(last)}); values.Stays(c.input, c.want, whole, valuemap.Period{}) != stays {
			t.Errorf("%s: Stays is not %v", c.name, stays)
		}
	}
}
