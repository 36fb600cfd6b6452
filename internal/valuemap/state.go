package valuemap

import (
	"encoding/binary"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// state numbers values by class, from 1. A value that no output location holds is lost for
// good, so the input locations that have one are left out, and a state stays small
// however many variables there are.
type state struct {
	// classes is what each output location holds, and last the highest so far.
	classes []int32
	last    int32
	// inputs is in order of location.
	inputs []input
	// written is the input locations that have changed lately.
	written []mir.Location
}

type input struct {
	loc   mir.Location
	class int32
}

func (s *state) clone() *state {
	return &state{classes: slices.Clone(s.classes), inputs: slices.Clone(s.inputs)}
}

func (s *state) fresh() int32 {
	s.last++
	return s.last
}

func (s *state) search(loc mir.Location) (int, bool) {
	return slices.BinarySearchFunc(s.inputs, loc, func(in input, loc mir.Location) int { return int(in.loc) - int(loc) })
}

// get is the class of an input location, or 0.
func (s *state) get(loc mir.Location) int32 {
	if i, found := s.search(loc); found {
		return s.inputs[i].class
	}
	return 0
}

// set gives an input location a class, or with 0 an unknown value.
func (s *state) set(loc mir.Location, class int32) {
	switch i, found := s.search(loc); {
	case loc == 0, found && s.inputs[i].class == class:
		return
	case found:
		s.inputs[i].class = class
	case class != 0:
		s.inputs = slices.Insert(s.inputs, i, input{loc, class})
	}
	s.written = append(s.written, loc)
}

// meet keeps the equalities that also hold in another state, and reports whether any
// went. In both, a class is 1 more than the index of its first output.
func (s *state) meet(edge *state) (changed bool) {
	if slices.Equal(s.classes, edge.classes) && slices.Equal(s.inputs, edge.inputs) {
		return false
	}
	old := slices.Clone(s.classes)
	both := func(own, other int32) int32 {
		for i := max(own, other) - 1; other != 0 && int(i) < len(old); i++ {
			if old[i] == own && edge.classes[i] == other {
				return i + 1
			}
		}
		return 0
	}
	for i := range old {
		s.classes[i] = both(old[i], edge.classes[i])
	}
	kept := s.inputs[:0]
	for _, in := range s.inputs {
		class := both(in.class, edge.get(in.loc))
		if changed = changed || class != in.class; class != 0 {
			kept = append(kept, input{in.loc, class})
		}
	}
	s.inputs = kept
	return changed || !slices.Equal(old, s.classes)
}

// settle numbers each class by its first output, and drops the inputs that are lost.
func (a *analysis) settle() {
	a.holders = append(a.holders[:0], make([]int32, a.last+1)...)
	for i, class := range a.classes {
		if a.holders[class] == 0 {
			a.holders[class] = int32(i + 1)
		}
		a.classes[i] = a.holders[class]
	}
	kept := a.inputs[:0]
	for _, in := range a.inputs {
		if in.class = a.holders[in.class]; in.class != 0 {
			kept = append(kept, in)
		}
	}
	a.inputs, a.last = kept, int32(len(a.classes))
}

// read is the class of an output location, or 0 if that is not followed.
func (a *analysis) read(output mir.Location) int32 {
	if i := a.indexOf(output); i >= 0 {
		return a.classes[i]
	}
	return 0
}

func (a *analysis) write(output mir.Location, class int32) {
	if i := a.indexOf(output); i >= 0 {
		a.classes[i] = class
	}
}

func (a *analysis) applyNotes(notes []mir.Note) {
	for _, note := range notes {
		if note.InOutput {
			a.set(note.Dst, a.read(note.Src))
		} else {
			a.set(note.Dst, a.get(note.Src))
		}
	}
}

// outputOf is the location of a general register or a spilled value, or none.
func outputOf(arg *mir.Operand) mir.Location {
	switch {
	case arg.Kind == mir.KindSpill:
		return spillLocation(arg)
	case arg.Kind == mir.KindReg && arg.Reg.IsGeneral():
		return mir.InReg(arg.Reg)
	}
	return 0
}

// sourceOf is the operand whose value a definition copies, or nil. An access to spilled
// values names them last, one for each of its registers.
func (a *analysis) sourceOf(in *mir.Inst, def int) *mir.Operand {
	spills := slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.Kind == mir.KindSpill })
	if spills < 0 {
		if e := a.Expr(in); e.Kind == mir.Move && e.A.IsPlain() {
			return &in.Args[slices.IndexFunc(in.Args, func(arg mir.Operand) bool { return arg.IsUse() && arg.Reg == e.A.Reg })]
		}
		return nil
	}
	count, data := len(in.Args)-spills, 0
	switch {
	case in.Op.Width == 0:
		data = spills - count
	case in.Op.Width != 4*count || in.Op.Base != count:
		return nil
	}
	if def >= spills {
		return &in.Args[data+def-spills]
	}
	return &in.Args[spills+def-data]
}

func (a *analysis) apply(in *mir.Inst, live mir.RegSet) {
	for r := range (in.Writes & mir.GeneralRegs).All() {
		// What is read afterwards must be what the input had there.
		if a.write(mir.InReg(r), a.fresh()); live.Has(r) {
			a.set(mir.InReg(r), a.last)
		} else {
			a.set(mir.InReg(r), 0)
		}
	}
	if in.RunsOtherCode() || in.Op == mir.Entry {
		for word := range (a.floats &^ a.ABI().Floats.Preserved).All() {
			a.write(mir.InFloat(word), a.fresh())
		}
		a.inputs = slices.DeleteFunc(a.inputs, func(in input) bool {
			word, ok := in.loc.Float()
			return ok && !a.ABI().Floats.Preserved.Has(word)
		})
	}
	for i := range in.Args {
		switch arg := &in.Args[i]; {
		case !arg.Def:
		case arg.IsFloat() && a.floats != 0:
			home := arg.Home
			for word := range a.FloatWords(in, i).All() {
				a.define(in, mir.InFloat(word), home, 0)
				home = a.highHalf(home)
			}
		case outputOf(arg) != 0:
			var class int32
			if source := a.sourceOf(in, i); source != nil && in.Cond == mir.Always {
				class = a.read(outputOf(source))
			}
			a.define(in, outputOf(arg), arg.Home, class)
		}
	}
}

// define writes a class, or with 0 a new one, to an output and to its home.
func (a *analysis) define(in *mir.Inst, output, home mir.Location, class int32) {
	if class == 0 {
		class = a.fresh()
	}
	if in.Cond == mir.Always || a.get(home) == a.read(output) {
		a.set(home, class)
	} else {
		a.set(home, 0)
	}
	a.write(output, class)
}

// highHalf is the input location of a double's high half, given that of its low one.
func (a *analysis) highHalf(low mir.Location) mir.Location {
	if word, ok := low.Float(); ok {
		return mir.InFloat(word + 1)
	}
	offset, inFrame := low.Frame()
	switch {
	case !inFrame:
		return 0
	case a.ByteOrder() == binary.BigEndian:
		return mir.InFrame(offset - 4)
	}
	return mir.InFrame(offset + 4)
}
