// Package regalloc gives registers to the values of a function, for any target.
//
// # Contract
//
// The input is in SSA form. In the output every operand is a physical register,
// except that one side of a Copy may be a spilled value, and a frame address stays
// symbolic as the source of a Copy or the base of an access. Each use reads the
// value that it read before; an operand that was fixed is in its register, or if it is
// part of a tuple in one that keeps the order; every
// instruction fits one of its shapes; and no value is in a register across an
// instruction that overwrites it. Implicit operands have gone back into Reads and
// Writes. A value that can be recomputed is, and is never spilled.
//
// # Method
//
// Phis, fixed operands and tied operands become copies, and the interference graph
// is coloured. The cost of a colouring is the bytes that it encodes to, plus a
// little for each instruction in a loop, and a local search then lowers it. The
// first colouring is either made afresh or is the input's own, from which the
// search can only improve. A value left in memory keeps only its copies, and each
// other instruction gets a short-lived stand-in; then the graph is made again.
package regalloc

import (
	"errors"
	"fmt"
	"sync"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// Machine is what the allocator needs to know of an instruction set.
type Machine interface {
	ABI() *mir.ABI
	// AppendShapes appends the ways to encode an instruction with those flags live
	// after it. It is also asked about copies to and from spilled values.
	AppendShapes(dst []mir.Shape, in *mir.Inst, live mir.RegSet) []mir.Shape
	Tuple(*mir.Inst) mir.Tuple
	Rematerializable(*mir.Inst) bool
	// SaveCost is the bytes that it takes to save and restore registers.
	SaveCost(saved mir.RegSet) int
}

// Options says how to allocate.
type Options struct {
	// Registers is those that may be given out.
	Registers mir.RegSet
	// MostSaved is how many registers the frame has room to save.
	MostSaved int
	// Seeded starts from the locations that the input used.
	Seeded bool
	// SpillAll keeps every value in the frame that can be there.
	SpillAll bool
}

// ErrNoRegister says that some instruction needs more registers than there are, or
// that a value must be spilled in a function whose frame is kept.
var ErrNoRegister = errors.New("out of registers")

// place is where a value is: a physical register, or one of the following.
type place int8

const (
	nowhere place = -1 - iota
	memory
)

// stage says how far a value has been cut down by spilling.
type stage uint8

const (
	whole stage = iota
	local       // stands in for a spilled value over a few instructions
	tiny        // stands in for it at one, and must have a register
)

// undefined is the original of all that Undef makes. Any two such may as well be equal.
const undefined mir.Reg = 1 << 30

// value is what lasts of a virtual register from one round to the next.
type value struct {
	seed place
	// original is the value of the input that it always holds, or 0.
	original mir.Reg
	// stretch is the one that defines it, if nothing there ties it to another value.
	stretch int32
	// stage is its own, and next the least that its next stand-ins may have.
	stage, next stage
	fixed       bool
	// member says that it is fixed only as part of a tuple, which may move.
	member bool
	// split says that it has stand-ins, and so may be anywhere.
	split bool
	// mustAccess says that it must be in a register that can be loaded and stored.
	mustAccess bool
}

// stays has a bit for the value's register, if it can never have another.
func (v *value) stays() uint32 {
	if v.fixed && !v.member {
		return 1 << uint8(v.seed)
	}
	return 0
}

type allocator struct {
	Machine
	Options
	fn     *mir.Func
	values []value
	// uses counts the uses of each value of the input.
	uses []int32
	// shapes caches each instruction's shapes, and base the one that it is sure to fit.
	shapes mir.InstTable[shapeSet]
	// shapeSpace holds the shapes themselves.
	shapeSpace []mir.Shape
	tight      []tightCopy
	// stretch numbers, while lowering, the runs of instructions that name no particular register.
	stretch int32
	// saved is what the frame saves whatever the allocation, and savable what it
	// saves if that is used.
	saved, savable mir.RegSet
	hasTuples      bool
	graph
}

// allocators keeps their space from one function to the next.
var allocators = sync.Pool{New: func() any { return new(allocator) }}

// Allocate gives a function its registers. If it fails, the function is spoilt.
func Allocate(m Machine, fn *mir.Func, options Options) error {
	a := allocators.Get().(*allocator)
	defer allocators.Put(a)
	*a = allocator{
		Machine: m, Options: options, fn: fn, savable: m.ABI().Preserved | m.ABI().Link.Set(),
		shapes: mir.NewInstTable[shapeSet](fn), shapeSpace: a.shapeSpace[:0], values: a.values, tight: a.tight[:0],
		graph: graph{nodes: a.nodes, at: a.at, sites: a.sites, edges: a.edges, neighborLists: a.neighborLists, siteLists: a.siteLists},
	}
	fn.FindLoops()
	a.priceCopies()
	if err := a.lower(); err != nil {
		return err
	}
	a.scan()
	a.coalesce()
	a.completeGraph()
	const mostRounds = 12
	searches := 0
	for round := range mostRounds {
		stuck := a.color(round == 0)
		if stuck >= 0 && round > 0 {
			// A seed outside its base shape may leave a new stand-in no encoding, as when
			// Thumb-1 adds two low registers into a high one.
			for n := range a.nodes {
				a.put(int32(n), nowhere)
			}
			stuck = a.color(true)
		}
		if stuck >= 0 {
			return fmt.Errorf("%w%s", ErrNoRegister, a.describe(stuck))
		}
		if !a.needsStandIns() && !a.SpillAll && searches < 2 {
			a.improve(searches == 0)
			searches++
		}
		if !a.needsStandIns() {
			return a.finish()
		}
		a.spill()
		a.scan()
		a.completeGraph()
	}
	return ErrNoRegister
}

// describe says where a node is needed, for an error.
func (a *allocator) describe(n int32) string {
	if sites := a.nodes[n].sites; len(sites) > 0 {
		in := a.sites[sites[0]].inst
		return fmt.Sprintf(" for %s at %#x", in.Op.Name, in.Origin)
	}
	return ""
}

func (a *allocator) newValue(v value) mir.Reg {
	a.values = append(scratch.Grow(a.values, 1), v)
	return a.fn.NewReg()
}

// listShapes is the ways to encode an instruction.
func (a *allocator) listShapes(in *mir.Inst, live mir.RegSet) []mir.Shape {
	const most = 16
	if cap(a.shapeSpace)-len(a.shapeSpace) < most {
		a.shapeSpace = make([]mir.Shape, 0, 2*cap(a.shapeSpace)+4*most)
	}
	start := len(a.shapeSpace)
	a.shapeSpace = a.AppendShapes(a.shapeSpace, in, live)
	return a.shapeSpace[start:]
}
