package pipeline

import (
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/blockorder"
	"github.com/zrelink/zrelink/internal/fold"
	"github.com/zrelink/zrelink/internal/frame"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/physopt"
	"github.com/zrelink/zrelink/internal/postlegal"
	"github.com/zrelink/zrelink/internal/regalloc"
	"github.com/zrelink/zrelink/internal/share"
	"github.com/zrelink/zrelink/internal/ssaopt"
)

// pass is one step of the way from a lifted function to one that can be encoded.
type pass struct {
	name string
	// needs is what a recipe must have for the pass to run.
	needs feature
	// required passes cannot be disabled.
	required bool
	// seldomPays says that a job which isHurried leaves it out of refine.
	seldomPays bool
	run        func(*attempt) error
}

// do adapts a pass that cannot fail.
func do(run func(*attempt)) func(*attempt) error {
	return func(a *attempt) error {
		run(a)
		return nil
	}
}

func reuse(a *attempt) {
	physopt.Reuse(a.machine, a.fn)
	physopt.RemoveDead(a.machine, a.fn)
}

func reuseAddresses(a *attempt) {
	if a.frameAddresses > 1 {
		reuse(a)
	}
}

func simplify(a *attempt) { ssaopt.Simplify(a.machine, a.fn, a.has(freshStart)) }

func dropCopies(a *attempt) {
	ssaopt.PropagateCopies(a.fn)
	ssaopt.RemoveDead(a.machine, a.fn)
}

// earlyPasses and laterPasses are the one table of passes, in order. A name may come more than once.
var earlyPasses = []pass{
	{name: "lift", required: true, run: (*attempt).lift},

	// This has first pick of the frame's words, and needs each phi to join only what was
	// one register.
	{name: "floats", needs: newFrame | tidy, run: do((*attempt).allocateFloats)},
	// Promotion comes next, as every later pass sees through registers and none
	// through memory.
	{name: "promote", needs: newFrame, run: do(func(a *attempt) { ssaopt.Promote(a.machine, a.fn, a.has(freshStart)) })},
	{name: "simplify", needs: freshStart, run: do((*attempt).compact)},
	{name: "simplify", needs: newRegisters, run: do(simplify)},
	// Folding follows simplification, which turns registers into constants, and
	// precedes numbering, which would give an address several users.
	{name: "fold", needs: newRegisters, seldomPays: true, run: do(func(a *attempt) { fold.Virtual(a.machine, a.fn) })},
	// The bases that this makes are then shared by numbering.
	{name: "rebase", needs: newFrame, required: true, run: do(func(a *attempt) { ssaopt.Rebase(a.machine, a.fn) })},
}

var laterPasses = []pass{
	{name: "number", needs: newRegisters | tidy, run: do((*attempt).numberValues)},
	{name: "simplify", needs: freshStart, run: do(dropCopies)},
	{name: "regalloc", needs: newRegisters, required: true, run: (*attempt).allocate},

	// These run before the frame is made, so that it saves no register that they free.
	{name: "contract", needs: tidy, run: do(func(a *attempt) { blockorder.Contract(a.fn) })},
	{name: "reuse", needs: tidy, run: do(reuse)},
	{name: "fold", needs: tidy, run: do(func(a *attempt) { fold.Physical(a.machine, a.fn) })},
	{name: "peephole", needs: tidy, run: do(func(a *attempt) { physopt.Peephole(a.machine, a.fn, a.scratch()) })},
	{name: "tailcalls", needs: newFrame | tidy, run: do((*attempt).makeTailCalls)},
	{name: "overlay", needs: newFrame | tidy, run: do(func(a *attempt) { frame.Share(a.fn) })},
	{name: "frame", needs: newFrame, required: true, run: (*attempt).layOutFrame},

	// Epilogues are shared while each is still a block of its own.
	{name: "epilogues", needs: newFrame | tidy, run: do(func(a *attempt) { blockorder.ShareEpilogues(a.machine, a.fn) })},
	{name: "contract", needs: tidy, run: do(func(a *attempt) { blockorder.Contract(a.fn) })},
	// After the frame, so that a return can be predicated; before the legalizer, so
	// that a temporary base is not.
	{name: "ifconvert", needs: tidy, run: do(func(a *attempt) { physopt.IfConvert(a.machine, a.fn) })},
	// The legalizer hides which accesses are private.
	{name: "pairs", needs: newFrame | tidy, run: do(func(a *attempt) { frame.MergeAccesses(a.machine, a.fn) })},
	{name: "postlegal", needs: newFrame, required: true, run: (*attempt).legalize},
	// Only now are frame addresses sums of sp that can be shared.
	{name: "reuse", needs: newFrame | tidy, seldomPays: true, run: do(reuseAddresses)},
	// Only now are frame accesses equal if they do the same.
	{name: "tails", needs: tidy, run: do((*attempt).mergeTails)},
	// A compare that is fused can no longer feed a predicate, so this follows if-conversion.
	{name: "fuse", needs: tidy, run: do(func(a *attempt) { physopt.FuseBranches(a.machine, a.fn) })},
	{name: "contract", needs: tidy, run: do(func(a *attempt) { blockorder.Contract(a.fn) })},
}

// The steps after the table, which are tried with and without a new block order.
const (
	orderPass = "order"
	slotsPass = "slots"
)

// The steps that work on all functions at once, when each has its code.
const (
	twinsPass    = "twins"
	outlinePass  = "outline"
	literalsPass = "literals"
)

// PassNames lists the passes in the order in which they first run.
func PassNames() []string {
	var names []string
	for _, p := range slices.Concat(earlyPasses, laterPasses) {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return slices.Concat(wholePasses, names, []string{orderPass, slotsPass, twinsPass, outlinePass, literalsPass})
}

// numberValues makes values live longer. The input's allocation has room for that only
// where registers are many.
func (a *attempt) numberValues() {
	if a.has(freshStart) || !a.hasFewRegisters() {
		ssaopt.NumberValues(a.machine, a.fn, a.has(longValues))
	}
}

func (a *attempt) allocate() error {
	registers, room := a.allocatable&^a.reserved, math.MaxInt32
	if a.has(newFrame) {
		registers &= a.machine.Allocatable(a.fn.InstCount())
	}
	if a.has(newFrame) && !a.waived {
		room = min(frame.Room(a.machine, a.fn), a.mostSaved)
	}
	return regalloc.Allocate(a.machine, a.fn, regalloc.Options{
		Registers: registers, MostSaved: room,
		Seeded: !a.has(freshStart), SpillAll: a.has(spillAll),
	})
}

func (a *attempt) layOutFrame() error {
	return frame.Layout(a.machine, a.fn, frame.Options{
		Spare: a.allocatable, Also: a.reserved & a.machine.ABI().Preserved, MayDeepen: a.waived,
	})
}

func (a *attempt) legalize() (err error) {
	a.frameAddresses, err = postlegal.Legalize(a.machine, a.fn, a.scratch())
	return err
}

func (a *attempt) makeTailCalls() {
	if !a.mergesCode() || a.handles {
		return
	}
	share.TailCalls(a.machine, a.fn, a.unit.HasHomes(), a.view != nil && a.view.Static, func(call *mir.Inst) bool {
		return !a.unit.CalleeLooksBack(call.Origin)
	})
}

// mergeTails leaves calls apart wherever an exception could tell them apart.
func (a *attempt) mergeTails() {
	if a.mergesCode() && a.unit.Irregular == nil && !a.unit.ReturnsTwice {
		share.MergeTails(a.machine, a.fn, !a.handles)
	}
}

// scratch is the registers that may be overwritten wherever they are dead.
func (a *attempt) scratch() mir.RegSet {
	abi := a.machine.ABI()
	free := abi.Clobbered & mir.GeneralRegs &^ abi.Link.Set() &^ (abi.Reluctant &^ abi.Scratch.Set())
	if a.fn.Frame != nil {
		for _, save := range a.fn.Frame.Saves {
			free |= save.Reg.Set() & abi.Preserved
		}
	}
	if a.unit.Irregular != nil {
		free = 0
	}
	return free &^ a.fn.Reserved &^ a.avoided()
}
