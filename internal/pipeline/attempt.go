package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/zrelink/zrelink/internal/blockorder"
	"github.com/zrelink/zrelink/internal/cost"
	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/floatalloc"
	"github.com/zrelink/zrelink/internal/frame"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/nops"
	"github.com/zrelink/zrelink/internal/postlegal"
)

// feature is a set of the things that a recipe does.
type feature uint8

const (
	// tidy runs the passes on physical form.
	tidy feature = 1 << iota
	// newRegisters goes through SSA form, and newFrame dissolves the frame too.
	newRegisters
	newFrame
	// freshStart forgets the input's allocation, in place of improving on it.
	freshStart
	// longValues keeps what has been computed across calls.
	longValues
	spillAll
)

// recipe is one way to rewrite a function.
type recipe struct {
	name     string
	features feature
}

func (r recipe) has(f feature) bool { return r.features&f == f }

// The recipes. No one is best for every function, so several are tried.
var (
	respell    = recipe{"respell", 0}
	layout     = recipe{"layout", tidy}
	recolor    = recipe{"recolor", tidy | newRegisters}
	refine     = recipe{"refine", tidy | newRegisters | newFrame}
	rebuild    = recipe{"rebuild", tidy | newRegisters | newFrame | freshStart}
	rebuildCSE = recipe{"rebuild, sharing more", rebuild.features | longValues}
	inMemory   = recipe{"in memory", newRegisters | newFrame | spillAll}
)

// attempt is one run of a recipe on a function.
type attempt struct {
	*job
	recipe
	// fn lies in workspace, which passes to the candidate if the run makes one.
	fn        *mir.Func
	workspace *mir.Workspace
	// allocatable is what the lifter allows, and reserved the part that an earlier run
	// showed the legalizer needs.
	allocatable, reserved mir.RegSet
	// mostSaved is how many registers an earlier run showed there is room to save.
	mostSaved int
	// savesFloats says that this run saves more floating-point registers than the input,
	// and noFloatRoom that an earlier one showed there is no room to.
	savesFloats, noFloatRoom bool
	// frameAddresses counts those that the legalizer has made in registers.
	frameAddresses int
	// pass is the pass that is running.
	pass string
	// saved, if set, collects an estimate of the bytes that each optional pass saves.
	saved map[string]int
}

// try runs a recipe, and again with fewer registers while that may help.
func (j *job) try(r recipe) (*candidate, error) {
	a := &attempt{job: j, recipe: r, mostSaved: math.MaxInt32}
	abi := j.machine.ABI()
	const mostRuns = 4
	for run := 1; ; run++ {
		c, err := a.run()
		tooDeep, isTooDeep := errors.AsType[*frame.TooDeepError](err)
		_, needsScratch := errors.AsType[*postlegal.NoScratchError](err)
		switch {
		case run == mostRuns:
			return c, err
		case isTooDeep && run == 2 && r.has(freshStart) && !j.unit.LivesInFrame():
			// With still fewer registers it would not beat the compiler's allocation.
			return c, err
		case isTooDeep && a.savesFloats:
			a.noFloatRoom = true
		case isTooDeep && tooDeep.Saved&abi.Preserved != 0 && tooDeep.Saved.Len() <= a.mostSaved:
			a.mostSaved = tooDeep.Saved.Len() - max(1, int(tooDeep.Excess-4)/4)
		case needsScratch && a.reserved == 0:
			choices := a.allocatable & j.machine.BaseRegs()
			if a.reserved = choices & abi.Scratch.Set(); a.reserved == 0 {
				a.reserved = choices & abi.Preserved & -(choices & abi.Preserved)
			}
		default:
			return c, err
		}
	}
}

// run takes the function through the passes and encodes it. A panic is an error that
// names its pass.
func (a *attempt) run() (c *candidate, err error) {
	a.workspace = mir.NewWorkspace()
	defer func() {
		if cause := recover(); cause != nil {
			c, err = nil, hold.Errorf(hold.InternalError, "pass %s: %v%s", a.pass, cause, a.trace())
		}
		if c == nil || c.fn.Workspace == nil {
			a.workspace.Release()
		}
	}()
	if err := a.runEarlyPasses(); err != nil {
		return nil, err
	}
	if err := a.runPasses(laterPasses); err != nil {
		return nil, err
	}
	if a.recipe == respell {
		return a.finish(a.fn)
	}
	a.pass = orderPass
	if a.unit.Irregular != nil || a.Disabled[orderPass] {
		return a.finish(a.fn)
	}
	reordered := blockorder.Reordered(a.fn)
	if reordered = cmp.Or(blockorder.Shortened(a.machine, cmp.Or(reordered, a.fn)), reordered); reordered != nil {
		c, _ = a.finish(reordered)
	}
	// The first order is still there if the new one cannot be encoded.
	switch {
	case c == nil:
		return a.finish(a.fn)
	case a.saved != nil:
		if plain, _ := a.finish(a.fn); plain != nil {
			a.saved[orderPass] = plain.bytes - c.bytes
		}
	}
	return c, nil
}

func (a *attempt) runPasses(passes []pass) error {
	for _, p := range passes {
		if !a.has(p.needs) || a.Disabled[p.name] && !p.required || p.seldomPays && a.recipe == refine && a.isHurried() {
			continue
		}
		a.pass = p.name
		measured := a.saved != nil && !p.required
		if measured {
			a.saved[p.name] += cost.Function(a.machine, a.fn)
		}
		if err := p.run(a); err != nil {
			return err
		}
		if measured {
			a.saved[p.name] -= cost.Function(a.machine, a.fn)
		}
		a.after(a.fn)
		a.workspace.EndPass()
	}
	return nil
}

func (a *attempt) lift() error {
	switch {
	case a.recipe == respell:
		a.fn = a.unit.Spelled()
	case !a.has(newRegisters):
		a.fn = a.unit.Pinned(a.workspace)
	default:
		v, why := a.unit.Virtualize(lift.Options{
			KeepFrame: !a.has(newFrame), KeepBases: !a.has(freshStart) && !a.has(spillAll), Banned: a.avoided(), Workspace: a.workspace,
		})
		if why != nil {
			return why
		}
		a.fn, a.allocatable = v.Func, v.Allocatable
	}
	return nil
}

func (a *attempt) allocateFloats() {
	room := func() int32 { return 4 * int32(frame.Room(a.machine, a.fn)-a.fn.Frame.InputSaved.Len()) }
	if a.noFloatRoom {
		room = nil
	}
	a.savesFloats = floatalloc.Allocate(a.machine, a.fn, a.unit.FloatFacts(), room)
}

// after shows and checks the IR after a pass, as far as it is asked to.
func (a *attempt) after(fn *mir.Func) {
	if (a.PrintAfter == a.pass || a.PrintAfter == "all") && a.saved == nil {
		fmt.Fprintf(&a.dump, "; %q (%s) after %s\n%s\n", fn.Name, a.name, a.pass, fn.Print(a.machine))
	}
	if a.CheckIR {
		if err := fn.Check(); err != nil {
			panic(err)
		}
	}
}

// finish takes a function whose blocks are in order to bytes.
func (a *attempt) finish(fn *mir.Func) (*candidate, error) {
	if a.recipe == respell {
		return a.assemble(fn)
	}
	a.pass = orderPass
	blockorder.Settle(a.machine, fn)
	a.after(fn)
	var ordered *mir.Func
	if a.mergesCode() {
		ordered = fn.CloneIn(fn.Workspace)
	}
	c, err := a.assemble(fn)
	if c != nil {
		c.ordered = ordered
	}
	return c, err
}

// assemble takes a function whose branches suit its order to bytes.
func (a *attempt) assemble(fn *mir.Func) (*candidate, error) {
	slots := mir.SlotsFilled
	if a.recipe == respell {
		slots = mir.SlotsAsHinted
	} else if a.Disabled[slotsPass] {
		slots = mir.SlotsEmpty
	}
	a.pass = slotsPass
	if err := a.machine.Finish(fn, slots); err != nil {
		return nil, err
	}
	if a.InsertNops > 0 {
		name := fnv.New64a()
		fmt.Fprint(name, a.unit.Section.Name, a.unit.Name, a.unit.Start)
		nops.Insert(a.machine, fn, a.InsertNops, rand.New(rand.NewPCG(a.Seed, name.Sum64())))
	}
	a.after(fn)
	a.pass = "encode"
	again := attempt{job: a.job, recipe: a.recipe, reserved: a.reserved, mostSaved: a.mostSaved, noFloatRoom: a.noFloatRoom}
	c := &candidate{recipe: a.recipe, fn: fn, again: again, options: encode.Options{
		Start: a.unit.Start, Hinted: a.recipe == respell, SamePools: a.recipe == respell && a.InsertNops == 0,
	}}
	var err error
	if c.code, err = encode.Encode(a.machine, fn, c.options); err != nil {
		return nil, err
	}
	if err := a.judge(c); err != nil {
		return nil, err
	}
	return c, nil
}
