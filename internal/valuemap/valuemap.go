// Package valuemap works out where rewritten code keeps what the input kept in each
// register and promoted variable, for debug information.
//
// It replays the input's writes, as the IR's homes and notes record them, beside the
// output's own, and tracks which locations of the two hold equal values. Where paths
// meet, only what is equal on all of them stays so. A value is therefore found for
// as long as any location has it, even once the program no longer needs it.
package valuemap

import (
	"encoding/binary"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Machine is what the analysis needs to know of an instruction set.
type Machine interface {
	mir.FloatDialect
	ByteOrder() binary.ByteOrder
	Expr(*mir.Inst) mir.Expr
}

// Snapshot says where the output has the values of the input's locations, in their order.
type Snapshot []placement

type placement struct{ input, output mir.Location }

// Find looks an input location up.
func (s Snapshot) Find(input mir.Location) (mir.Location, bool) {
	i, found := slices.BinarySearchFunc(s, input, func(p placement, loc mir.Location) int { return int(p.input) - int(loc) })
	if !found {
		return 0, false
	}
	return s[i].output, true
}

// Map holds a snapshot for each instruction of a function.
type Map struct {
	// Before is just before the instruction. During is for a call: what its caller's
	// frame holds while the callee runs.
	Before, During map[*mir.Inst]Snapshot
}

type analysis struct {
	Machine
	*Map
	fn       *mir.Func
	replaced map[*mir.Callee][]*mir.Inst
	live     mir.Liveness
	// outputs lists the output's locations, those that last longer later. The first
	// are the scratch registers.
	outputs []mir.Location
	// regAt and spillAt are 1 more than each one's index.
	regAt   [2 * mir.FirstFloat]int
	spillAt map[mir.Location]int
	// floats is the floating-point words that are followed.
	floats mir.FloatSet
	// state is as of the instruction in hand.
	state
	// holders is, by class, 1 more than the index of an output, while that is needed.
	holders []int32
	buffer  Snapshot
	after   []mir.RegSet
}

// Build analyses a function that is ready to encode. early says, by the input offset
// of a branch, which registers the IR writes before it though the input did after.
// replaced holds, by its Callee, the instructions that a call of shared code stands for.
func Build(m Machine, fn *mir.Func, early map[uint32]mir.RegSet, replaced map[*mir.Callee][]*mir.Inst) *Map {
	a := &analysis{Machine: m, fn: fn, replaced: replaced, live: fn.Liveness(), spillAt: map[mir.Location]int{}}
	a.Map = &Map{Before: make(map[*mir.Inst]Snapshot, a.listOutputs()), During: map[*mir.Inst]Snapshot{}}
	entries := make([]*state, len(fn.Blocks))
	for _, b := range fn.Blocks {
		if b.ID == 0 || b.Exposed {
			entries[b.ID] = a.start()
		}
	}
	fn.Solve(false, func(b *mir.Block) (changed bool) {
		if entries[b.ID] == nil {
			return false
		}
		thrown := a.replay(b, entries[b.ID], nil)
		for _, to := range b.Succs {
			along := &a.state
			if to == b.Pad && thrown != nil {
				along = thrown
			}
			if entries[to.ID] == nil {
				entries[to.ID], changed = along.clone(), true
			} else {
				changed = entries[to.ID].meet(along) || changed
			}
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

// listOutputs also counts the instructions.
func (a *analysis) listOutputs() (count int) {
	abi, moved := a.ABI(), a.fn.Frame != nil && a.fn.Frame.FloatsMoved
	var spills []mir.Location
	var survey func([]*mir.Inst)
	survey = func(insts []*mir.Inst) {
		for _, in := range insts {
			for i := range in.Args {
				if arg := &in.Args[i]; arg.Kind == mir.KindSpill && a.spillAt[spillLocation(arg)] == 0 {
					spills, a.spillAt[spillLocation(arg)] = append(spills, spillLocation(arg)), 1
				} else if moved && arg.IsFloat() {
					a.floats |= a.FloatWords(in, i) | abi.Floats.Args
				}
			}
			if count++; in.Callee != nil {
				survey(a.replaced[in.Callee])
			}
		}
	}
	for _, b := range a.fn.Blocks {
		survey(b.Insts)
	}
	add := func(regs mir.RegSet, first mir.Reg) {
		for r := range regs.All() {
			a.outputs = append(a.outputs, mir.InReg(first+r))
			a.regAt[first+r] = len(a.outputs)
		}
	}
	add(a.floats&^abi.Floats.Preserved, mir.FirstFloat)
	add((abi.Clobbered|abi.Untouchable)&mir.GeneralRegs&^abi.Preserved, 0)
	add(a.floats&abi.Floats.Preserved, mir.FirstFloat)
	add(abi.Preserved, 0)
	for _, loc := range spills {
		a.outputs = append(a.outputs, loc)
		a.spillAt[loc] = len(a.outputs)
	}
	return count
}

// indexOf is the index of an output location, or -1.
func (a *analysis) indexOf(loc mir.Location) int {
	if r, ok := loc.Reg(); ok && int(r) < len(a.regAt) {
		return a.regAt[r] - 1
	}
	return a.spillAt[loc] - 1
}

// start is the state in which each register holds what it did in the input.
func (a *analysis) start() *state {
	s := &state{}
	for i, loc := range a.outputs {
		s.classes = append(s.classes, int32(i+1))
		if _, inReg := loc.Reg(); inReg {
			s.set(loc, int32(i+1))
		}
	}
	return s
}

// replay takes the state to the end of a block, and returns that just after its last call
// if it has a landing pad. With early set it also records the snapshots.
func (a *analysis) replay(b *mir.Block, entry *state, early map[uint32]mir.RegSet) (thrown *state) {
	a.classes, a.inputs, a.last = append(a.classes[:0], entry.classes...), append(a.inputs[:0], entry.inputs...), int32(len(a.outputs))
	a.after = a.live.After(b, a.after)
	var previous Snapshot
	for i, in := range b.Insts {
		if a.applyNotes(in.Notes); int(a.last) > 4*len(a.outputs) {
			a.settle()
		}
		// Several instructions may stand for one of the input, which had not yet written
		// what the first of them do.
		if i == 0 || b.Insts[i-1].Origin != in.Origin {
			a.written = a.written[:0]
		}
		if early != nil {
			slot := early[in.Origin]
			previous = a.snapshot(nil, previous, func(input mir.Location) bool {
				r, inReg := input.Reg()
				return in.Merged || inReg && slot.Has(r) || slices.Contains(a.written, input)
			})
			a.Before[in] = previous
		}
		if during := a.step(in, a.after[i], early != nil); during != nil {
			a.During[in] = during
		}
		if in.Flow == mir.Call && b.Pad != nil {
			a.settle()
			thrown = a.clone()
		}
	}
	a.applyNotes(b.Notes)
	a.settle()
	return thrown
}

// step goes past an instruction. If asked, it returns for a call what the frame holds all
// the while that it lasts.
func (a *analysis) step(in *mir.Inst, live mir.RegSet, record bool) (during Snapshot) {
	record = record && in.Flow == mir.Call
	if record {
		during = a.snapshot(in, nil, func(mir.Location) bool { return in.Merged })
	}
	parts := a.replaced[in.Callee]
	if parts == nil {
		a.apply(in, live)
		return during
	}
	for _, part := range parts {
		a.applyNotes(part.Notes)
		// A location counts only if it is the same when shared code starts and when it ends.
		if last := a.step(part, live, record); record && last != nil && part == parts[len(parts)-1] {
			during, record = keepEqual(during, last), false
		}
	}
	if record {
		during = keepEqual(during, a.snapshot(in, during, func(mir.Location) bool { return false }))
	}
	for r := range (in.Writes & mir.GeneralRegs &^ live).All() {
		a.write(mir.InReg(r), a.fresh())
	}
	return during
}

func keepEqual(s, other Snapshot) Snapshot {
	return slices.DeleteFunc(slices.Clone(s), func(p placement) bool {
		output, _ := other.Find(p.input)
		return output != p.output
	})
}

// snapshot picks an output location for each input location that is not hidden, out of
// those that survive a call if one is given. It keeps to the previous choice while that
// holds, so that location lists stay short, and otherwise prefers what will last.
func (a *analysis) snapshot(call *mir.Inst, previous Snapshot, hidden func(input mir.Location) bool) Snapshot {
	a.holders = append(a.holders[:0], make([]int32, a.last+1)...)
	for i, class := range a.classes {
		if call == nil || !a.overwrites(call, a.outputs[i]) {
			a.holders[class] = int32(i + 1)
		}
	}
	s, rest := a.buffer[:0], previous
	for _, input := range a.inputs {
		for len(rest) > 0 && rest[0].input < input.loc {
			rest = rest[1:]
		}
		switch {
		case a.holders[input.class] == 0 || hidden(input.loc):
		case len(rest) > 0 && rest[0].input == input.loc && a.classes[a.indexOf(rest[0].output)] == input.class:
			s = append(s, rest[0])
		default:
			s = append(s, placement{input.loc, a.outputs[a.holders[input.class]-1]})
		}
	}
	if a.buffer = s; previous != nil && slices.Equal(s, previous) {
		return previous
	}
	return append(make(Snapshot, 0, len(s)), s...)
}

func (a *analysis) overwrites(call *mir.Inst, output mir.Location) bool {
	if word, ok := output.Float(); ok {
		return !a.ABI().Floats.Preserved.Has(word)
	}
	r, inReg := output.Reg()
	return inReg && call.Writes.Has(r)
}
