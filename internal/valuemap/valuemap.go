// Package valuemap works out where rewritten code keeps what the input kept in each
// register and promoted variable, for debug information.
//
// It replays the input's writes, as the IR's homes and notes record them, beside the
// output's own, and tracks which locations of the two hold equal values. Where paths
// meet, only what is equal on all of them stays so. A value is therefore found for
// as long as any location has it, even once the program no longer needs it.
package valuemap

import (
	"slices"

	mir "github.com/zrelink/zrelink/machineir"
)

// Machine is what the analysis needs to know of an instruction set.
type Machine interface {
	ABI() *mir.ABI
	Expr(*mir.Inst) mir.Expr
}

// Snapshot says, for each of the input's locations, where the output has its value.
type Snapshot []mir.Location

// Map holds a snapshot for each instruction of a function.
type Map struct {
	// Before is just before the instruction. During is for a call: what its caller's
	// frame holds while the callee runs.
	Before, During map[*mir.Inst]Snapshot
	inputs         map[mir.Location]int
}

// Find looks an input location up in a snapshot.
func (m *Map) Find(s Snapshot, input mir.Location) (mir.Location, bool) {
	if i, ok := m.inputs[input]; ok && s != nil && s[i] != 0 {
		return s[i], true
	}
	return 0, false
}

// classes numbers the input's locations and then the output's, equal for equal values.
type classes []int32

type analysis struct {
	Machine
	*Map
	fn       *mir.Func
	replaced map[*mir.Callee][]*mir.Inst
	// outputs lists the output's locations, which come after the input's in classes.
	outputs   []mir.Location
	outputAt  map[mir.Location]int
	live      mir.Liveness
	last      int32
	preferred []mir.Location // by class, while a snapshot is made
}

// Build analyses a function that is ready to encode. early says, by the input offset
// of a branch, which registers the IR writes before it though the input did after.
// replaced holds, by its Callee, the instructions that a call of shared code stands for.
func Build(m Machine, fn *mir.Func, early map[uint32]mir.RegSet, replaced map[*mir.Callee][]*mir.Inst) *Map {
	a := &analysis{Machine: m, fn: fn, replaced: replaced, live: fn.Liveness(), outputAt: map[mir.Location]int{}, Map: &Map{
		Before: map[*mir.Inst]Snapshot{}, During: map[*mir.Inst]Snapshot{}, inputs: map[mir.Location]int{},
	}}
	a.listLocations()
	entries := make([]classes, len(fn.Blocks))
	for _, b := range fn.Blocks {
		if b.ID == 0 || b.Exposed {
			entries[b.ID] = a.start()
		}
	}
	fn.Solve(false, func(b *mir.Block) (changed bool) {
		if entries[b.ID] == nil {
			return false
		}
		end, thrown := a.replay(b, entries[b.ID], nil)
		for _, to := range b.Succs {
			along := end
			if to == b.Pad {
				along = thrown
			}
			merged := meet(entries[to.ID], along)
			changed, entries[to.ID] = changed || !slices.Equal(merged, entries[to.ID]), merged
		}
		return changed
	})
	for _, b := range fn.Blocks {
		if entries[b.ID] != nil {
			a.replay(b, entries[b.ID], early)
		}
	}
	return a.Map
}

func spillLocation(arg *mir.Operand) mir.Location { return mir.InFrame(arg.Slot().Offset + arg.Imm) }

func (a *analysis) listLocations() {
	for r := range mir.FirstState {
		a.inputs[mir.InReg(r)] = int(r)
	}
	if a.fn.Frame != nil {
		for _, e := range a.fn.Frame.Promoted {
			a.inputs[mir.InFrame(e.Start)] = len(a.inputs)
		}
	}
	add := func(loc mir.Location) {
		if _, ok := a.outputAt[loc]; !ok {
			a.outputAt[loc], a.outputs = len(a.inputs)+len(a.outputs), append(a.outputs, loc)
		}
	}
	for r := range mir.FirstState {
		add(mir.InReg(r))
	}
	var addSpills func([]*mir.Inst)
	addSpills = func(insts []*mir.Inst) {
		for _, in := range insts {
			if arg := in.Find(mir.KindSpill); arg != nil {
				add(spillLocation(arg))
			} else if in.Callee != nil {
				addSpills(a.replaced[in.Callee])
			}
		}
	}
	for _, b := range a.fn.Blocks {
		addSpills(b.Insts)
	}
}

// start is the state in which each register holds what it did in the input.
func (a *analysis) start() classes {
	c := make(classes, len(a.inputs)+len(a.outputs))
	for i := range c {
		c[i] = int32(i)
	}
	copy(c[len(a.inputs):], c[:mir.FirstState])
	return c
}

// meet keeps the equalities that hold in both, and numbers each class by its first member.
func meet(old, edge classes) classes {
	if old == nil {
		old = edge
	}
	out, first := make(classes, len(old)), make(map[[2]int32]int32, len(old))
	for i := range old {
		pair := [2]int32{old[i], edge[i]}
		if _, ok := first[pair]; !ok {
			first[pair] = int32(i)
		}
		out[i] = first[pair]
	}
	return out
}

func (a *analysis) fresh() int32 {
	a.last++
	return a.last
}

// replay returns the state at the end of a block, and just after its last call. With
// early set it also records the snapshots.
func (a *analysis) replay(b *mir.Block, entry classes, early map[uint32]mir.RegSet) (end, thrown classes) {
	c, after := slices.Clone(entry), a.live.After(b, nil)
	a.last = int32(len(c))
	// Several instructions may stand for one of the input, which had not yet written
	// what the first of them do.
	var atOrigin classes
	var previous Snapshot
	for i, in := range b.Insts {
		a.applyNotes(c, in.Notes)
		if early != nil {
			if i == 0 || b.Insts[i-1].Origin != in.Origin {
				atOrigin = append(atOrigin[:0], c[:len(a.inputs)]...)
			}
			previous = a.snapshot(c, 0, previous, func(input int) bool {
				return in.Merged || atOrigin[input] != c[input] || early[in.Origin].Has(mir.Reg(input)) && input < int(mir.FirstState)
			})
			a.Before[in] = previous
		}
		if during := a.step(c, in, after[i], early != nil); during != nil {
			a.During[in] = during
		}
		if in.Flow == mir.Call && b.Pad != nil {
			thrown = slices.Clone(c)
		}
	}
	if a.applyNotes(c, b.Notes); thrown == nil {
		thrown = c
	}
	return c, thrown
}

// step goes past an instruction. If asked, it returns for a call what the frame holds all
// the while that it lasts.
func (a *analysis) step(c classes, in *mir.Inst, live mir.RegSet, record bool) (during Snapshot) {
	record = record && in.Flow == mir.Call
	if record {
		during = a.snapshot(c, in.Writes, nil, func(int) bool { return in.Merged })
	}
	parts := a.replaced[in.Callee]
	if parts == nil {
		a.apply(c, in, live)
		return during
	}
	for _, part := range parts {
		a.applyNotes(c, part.Notes)
		// A location counts only if it is the same when shared code starts and when it ends.
		if last := a.step(c, part, live, record); record && last != nil && part == parts[len(parts)-1] {
			keepEqual(during, last)
			record = false
		}
	}
	if record {
		keepEqual(during, a.snapshot(c, in.Writes, during, func(int) bool { return false }))
	}
	for r := range (in.Writes & mir.GeneralRegs &^ live).All() {
		c[len(a.inputs)+int(r)] = a.fresh()
	}
	return during
}

func keepEqual(s, other Snapshot) {
	for i := range s {
		if s[i] != other[i] {
			s[i] = 0
		}
	}
}

func (a *analysis) applyNotes(c classes, notes []mir.Note) {
	for _, note := range notes {
		dst, tracked := a.inputs[note.Dst]
		src, known := a.inputs[note.Src]
		if note.InOutput {
			src, known = a.outputAt[note.Src]
		}
		if tracked && known {
			c[dst] = c[src]
		} else if tracked {
			c[dst] = a.fresh()
		}
	}
}

// outputOf is the index of a register or a spilled value, or -1.
func (a *analysis) outputOf(arg *mir.Operand) int {
	switch {
	case arg.Kind == mir.KindSpill:
		return a.outputAt[spillLocation(arg)]
	case arg.Kind == mir.KindReg && arg.Reg.IsGeneral():
		return len(a.inputs) + int(arg.Reg)
	}
	return -1
}

func (a *analysis) apply(c classes, in *mir.Inst, live mir.RegSet) {
	source := -1
	if spilled := in.Find(mir.KindSpill); spilled != nil && spilled.Def {
		source = a.outputOf(&in.Args[0])
	} else if spilled != nil {
		source = a.outputOf(spilled)
	} else if e := a.Expr(in); e.Kind == mir.Move && e.A.IsPlain() {
		source = a.outputOf(&e.A)
	}
	for r := range (in.Writes & mir.GeneralRegs).All() {
		// What is read afterwards must be what the input had there.
		if c[r], c[len(a.inputs)+int(r)] = a.fresh(), a.fresh(); live.Has(r) {
			c[r] = a.last
		}
	}
	for i := range in.Args {
		arg := &in.Args[i]
		dst := a.outputOf(arg)
		if !arg.Def || dst < 0 {
			continue
		}
		value := a.fresh()
		if source >= 0 && in.Cond == mir.Always {
			value = c[source]
		}
		if home, ok := a.inputs[arg.Home]; ok && (in.Cond == mir.Always || c[home] == c[dst]) {
			c[home] = value
		} else if ok {
			c[home] = a.fresh()
		}
		c[dst] = value
	}
}

// snapshot picks an output location for each input location that is not hidden. It
// keeps to the previous choice while that holds, so that location lists stay short,
// and otherwise prefers what will last: the frame, then a callee-saved register.
func (a *analysis) snapshot(c classes, overwritten mir.RegSet, previous Snapshot, hidden func(input int) bool) Snapshot {
	a.preferred = append(a.preferred[:0], make([]mir.Location, a.last+1)...)
	outputs := c[len(a.inputs):]
	for _, lasting := range []bool{false, true} {
		for i, loc := range a.outputs {
			if r, inReg := loc.Reg(); (!inReg || a.ABI().Preserved.Has(r)) == lasting && (!inReg || !overwritten.Has(r)) {
				a.preferred[outputs[i]] = loc
			}
		}
	}
	s := make(Snapshot, len(a.inputs))
	for i := range s {
		switch {
		case hidden(i):
		case previous != nil && previous[i] != 0 && c[a.outputAt[previous[i]]] == c[i]:
			s[i] = previous[i]
		default:
			s[i] = a.preferred[c[i]]
		}
	}
	if slices.Equal(s, previous) {
		return previous
	}
	return s
}
