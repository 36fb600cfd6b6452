package valuemap

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// class numbers equal values, and is 0 for an unknown one. In a settled state each class
// has the number of the first output that holds it.
type class int32

// state is a settled state, put aside. A value that no output holds is lost for good, so
// inputs that have one are left out, and a state stays small however many variables there are.
type state struct {
	classes []class
	inputs  []held
}

type held struct {
	input input
	class class
}

// inputState is all that is known of an input location at the effect in hand.
type inputState struct {
	class class
	// written is the origin at which the class last changed.
	written int32
	// before and during are where it was last recorded to be. kept is where the call in
	// hand keeps it.
	before, during, kept output
	active               bool
}

func (a *analysis) fresh() class {
	a.last++
	return a.last
}

// set gives an input location a class, or with 0 an unknown value.
func (a *analysis) set(in input, c class) {
	s := &a.inputs[in]
	if in == 0 || s.class == c {
		return
	}
	if s.class, s.written = c, a.origin; !s.active {
		s.active, a.active = true, append(a.active, in)
	}
}

func (a *analysis) write(out output, c class) {
	if out != 0 {
		a.classes[out] = c
	}
}

func (a *analysis) define(e effect) {
	c := a.classes[e.from]
	if c == 0 {
		c = a.fresh()
	}
	if e.kind == define || a.inputs[e.input].class == a.classes[e.output] {
		a.set(e.input, c)
	} else {
		a.set(e.input, 0)
	}
	a.write(e.output, c)
}

// forgetFloats makes unknown the input's floating-point registers that a call may write.
func (a *analysis) forgetFloats() {
	if !a.hasFloatInputs {
		return
	}
	for _, in := range a.active {
		if word, ok := a.inputAt[in].Float(); ok && !a.preservedFloats.Has(word) {
			a.inputs[in].class = 0
		}
	}
}

// start makes each register hold what it did in the input.
func (a *analysis) start() {
	for out, loc := range a.outputAt {
		a.classes[out] = class(out)
		if _, inReg := loc.Reg(); inReg {
			a.set(a.inputOf.get(loc), class(out))
		}
	}
}

// load makes a state the one in hand.
func (a *analysis) load(s *state) {
	copy(a.classes, s.classes)
	a.last = class(len(a.classes))
	active := a.active[:0]
	for _, in := range a.active {
		own := &a.inputs[in]
		if own.class, own.active = 0, own.before != 0 || own.during != 0; own.active {
			active = append(active, in)
		}
	}
	a.active = active
	for _, h := range s.inputs {
		a.set(h.input, h.class)
	}
}

// save appends the state in hand, which must be settled, to two lists.
func (a *analysis) save(classes []class, inputs []held) state {
	for _, in := range a.active {
		if c := a.inputs[in].class; c != 0 {
			inputs = append(inputs, held{in, c})
		}
	}
	return state{append(classes, a.classes...), inputs}
}

// settle numbers each class by its first output, and drops the inputs that are lost.
func (a *analysis) settle() {
	a.holders = scratch.Zeroed(a.holders, int(a.last)+1)
	for out, c := range a.classes {
		if a.holders[c] == 0 {
			a.holders[c] = output(out)
		}
		a.classes[out] = class(a.holders[c])
	}
	for _, in := range a.active {
		a.inputs[in].class = class(a.holders[a.inputs[in].class])
	}
	a.last = class(len(a.classes))
}

// reach keeps those equalities at the start of a block that also hold in the settled
// state in hand, and reports whether that changed anything.
func (a *analysis) reach(b *mir.Block) (changed bool) {
	s := &a.entries[b.ID]
	if s.classes == nil {
		*s = a.save(a.classSpace.Empty(len(a.classes)), a.heldSpace.Empty(len(a.active)))
		return true
	}
	a.old = append(a.old[:0], s.classes...)
	for out, own := range a.old {
		if own != a.classes[out] {
			s.classes[out] = a.both(own, a.classes[out])
			changed = changed || s.classes[out] != own
		}
	}
	kept := s.inputs[:0]
	for _, h := range s.inputs {
		c := a.both(h.class, a.inputs[h.input].class)
		if changed = changed || c != h.class; c != 0 {
			kept = append(kept, held{h.input, c})
		}
	}
	s.inputs = kept
	return changed
}

// both is the first output that has one class in old and another in the state in hand, or 0.
func (a *analysis) both(own, other class) class {
	for out := max(own, other); other != 0 && int(out) < len(a.old); out++ {
		if a.old[out] == own && a.classes[out] == other {
			return out
		}
	}
	return 0
}
