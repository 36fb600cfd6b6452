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
	"sync"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// Machine is what the analysis needs to know of an instruction set.
type Machine interface {
	mir.FloatDialect
	ByteOrder() binary.ByteOrder
	Expr(*mir.Inst) mir.Expr
}

// Time numbers the instructions that can be reached, from 1.
type Time int32

// Map says where the values of a function are at each time. It remembers its last
// answers, so it is not safe for concurrent use.
type Map struct {
	before, during history
}

// Before is where the value of an input location is just before an instruction.
func (m *Map) Before(t Time, input mir.Location) (mir.Location, bool) { return m.before.find(t, input) }

// During is where a function keeps that value all the while that a call lasts.
func (m *Map) During(t Time, input mir.Location) (mir.Location, bool) { return m.during.find(t, input) }

// Period is the times from First to Last. The zero value has none.
type Period struct{ First, Last Time }

// Stays reports whether Before gives an output, or with 0 none, all through one period, and
// During all through another.
func (m *Map) Stays(input, output mir.Location, before, during Period) bool {
	return m.before.stays(before, input, output) && m.during.stays(during, input, output)
}

// analysis is the work on one function. Its arrays serve the next one too.
type analysis struct {
	program
	// classes is what each output holds as of the effect in hand, and last the highest so far.
	classes []class
	last    class
	inputs  []inputState
	// active lists the inputs that have a class or are shown somewhere.
	active []input
	// holders is, by class, an output that may hold it.
	holders []output
	// origin counts the input's instructions.
	origin int32

	// entries is by block, and has no classes for one that is not reached.
	entries []state
	thrown  state
	old     []class
	// classSpace and heldSpace hold the entries.
	classSpace scratch.Slab[class]
	heldSpace  scratch.Slab[held]

	before, during []move
}

var analyses = sync.Pool{New: func() any { return new(analysis) }}

// Build analyses a function that is ready to encode. early says, by the input offset
// of a branch, which registers the IR writes before it though the input did after.
// replaced holds, by its Callee, the instructions that a call of shared code stands for.
func Build(m Machine, fn *mir.Func, early map[uint32]mir.RegSet, replaced map[*mir.Callee][]*mir.Inst) (*Map, mir.InstTable[Time]) {
	a := analyses.Get().(*analysis)
	defer analyses.Put(a)
	a.compile(m, fn, early, replaced)
	a.solve(fn)

	times := mir.NewInstTable[Time](fn)
	a.before, a.during = a.before[:0], a.during[:0]
	for _, b := range fn.Blocks {
		if a.entries[b.ID].classes == nil {
			continue
		}
		a.load(&a.entries[b.ID])
		a.replay(b, true)
		for i, in := range b.Insts {
			*times.At(in) = a.blocks[b.ID].firstTime + Time(i)
		}
	}
	order := a.inputsInOrder()
	return &Map{a.history(a.before, order), a.history(a.during, order)}, times
}

// solve finds the state at the start of each block.
func (a *analysis) solve(fn *mir.Func) {
	a.classSpace.Reset()
	a.heldSpace.Reset()
	a.entries, a.inputs, a.active = scratch.Zeroed(a.entries, len(fn.Blocks)), scratch.Zeroed(a.inputs, len(a.inputAt)), a.active[:0]
	a.classes, a.origin = scratch.Zeroed(a.classes, len(a.outputAt)), 1
	a.holders = a.holders[:0]
	a.start()
	for _, b := range fn.Blocks {
		if b.ID == 0 || b.Exposed {
			a.reach(b)
		}
	}
	fn.Solve(false, func(b *mir.Block) (changed bool) {
		if a.entries[b.ID].classes == nil {
			return false
		}
		a.load(&a.entries[b.ID])
		throws := a.replay(b, false)
		a.settle()
		for _, to := range b.Succs {
			if to != b.Pad || !throws {
				changed = a.reach(to) || changed
			}
		}
		if throws && slices.Contains(b.Succs, b.Pad) {
			a.load(&a.thrown)
			changed = a.reach(b.Pad) || changed
		}
		return changed
	})
}

// replay takes the state to the end of a block. It either records where values are, or
// else reports whether it has left in thrown the state for the block's landing pad.
func (a *analysis) replay(b *mir.Block, record bool) (throws bool) {
	extent := a.blocks[b.ID]
	now := extent.firstTime - 1
	for _, e := range a.effects[extent.start:extent.end] {
		switch e.kind {
		case copyInput:
			a.set(e.input, a.inputs[e.from].class)
		case copyOutput:
			a.set(e.input, a.classes[e.output])
		case define, mayDefine:
			a.define(e)
		case clobber:
			a.write(e.output, a.fresh())
			a.set(e.input, 0)
		case forgetFloats:
			a.forgetFloats()
		case mayThrow:
			if !record {
				a.settle()
				a.thrown, throws = a.save(a.thrown.classes[:0], a.thrown.inputs[:0]), true
			}
		case begin:
			if now++; record {
				a.observe(now, now == extent.firstTime)
			}
		default:
			if record {
				a.observeCall(now, e)
			}
		}
	}
	return throws
}
