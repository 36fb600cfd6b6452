package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// outline is a unit's code as liveness sees it. Liveness across calls is solved many
// times over, and only what the calls and returns do changes from one time to the next.
// So all the instructions between them are summed up once.
type outline struct {
	steps []liveStep
	// starts holds the index of each block's first step, and then the number of steps.
	starts []int32
	// calls holds the step of each of the unit's sites, and returns those of its returns.
	calls, returns []int32
}

// liveStep is what some instructions read before writing, and what they overwrite. After
// is what is live after them, as of the last solve.
type liveStep struct{ uses, kills, after mir.RegSet }

// makeOutline takes what each instruction reads and overwrites. Of a site or a return it
// takes only what the instruction's operands do, and has a step for the rest.
func (u *Unit) makeOutline(effect func(*mir.Inst) (uses, kills mir.RegSet)) *outline {
	blocks, sites := len(u.Func.Blocks), len(u.sites)
	indices := make([]int32, blocks+1+sites)
	o := &outline{steps: make([]liveStep, 0, blocks+2*sites), starts: indices[:blocks+1], calls: indices[blocks+1:][:0]}
	for i, b := range u.Func.Blocks {
		var run liveStep
		flush := func() {
			if run != (liveStep{}) {
				o.steps, run = append(o.steps, run), liveStep{}
			}
		}
		for _, in := range b.Insts {
			uses, kills := effect(in)
			run.uses, run.kills = run.uses|uses&^run.kills, run.kills|kills
			switch in.Flow {
			case mir.Call, mir.TailCall:
				flush()
				o.calls, o.steps = append(o.calls, int32(len(o.steps))), append(o.steps, liveStep{})
			case mir.Return:
				flush()
				o.returns, o.steps = append(o.returns, int32(len(o.steps))), append(o.steps, liveStep{})
			}
		}
		flush()
		o.starts[i+1] = int32(len(o.steps))
	}
	return o
}

// call is the step of the site with an index.
func (o *outline) call(site int) *liveStep { return &o.steps[o.calls[site]] }

// solve works out liveness, given what the returns read.
func (o *outline) solve(fn *mir.Func, atExit mir.RegSet) mir.Liveness {
	for _, i := range o.returns {
		o.steps[i].uses = atExit
	}
	live := fn.SolveLiveness(func(b *mir.Block) (uses, passes mir.RegSet) {
		passes = ^mir.RegSet(0)
		for _, step := range o.steps[o.starts[b.ID]:o.starts[b.ID+1]] {
			uses, passes = uses|step.uses&passes, passes&^step.kills
		}
		return uses, passes
	})
	for id, after := range live.Out {
		steps := o.steps[o.starts[id]:o.starts[id+1]]
		for i, step := range slices.Backward(steps) {
			steps[i].after, after = after, after&^step.kills|step.uses
		}
	}
	return live
}
