package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// outline is a unit's code as liveness sees it. Liveness across calls is solved many
// times over, and from one time to the next only calls and returns come to read more. So
// the instructions between them are summed up once, and each solution grows from the last.
type outline struct {
	fn *mir.Func
	mir.Liveness
	steps []liveStep
	// starts holds the index of each block's first step, and then the number of steps.
	starts []int32
	// calls holds the step of each of the unit's sites, and returns those of its returns.
	calls, returns []stepPlace
	// work is the blocks that are stale: their solution is out of date.
	work  []int32
	stale []bool
}

// liveStep is what some instructions read before writing, and what they overwrite. After
// is what is live after them.
type liveStep struct{ uses, kills, after mir.RegSet }

type stepPlace struct{ block, step int32 }

// makeOutline takes what each instruction reads and overwrites. Of a site or a return it
// takes only what the instruction's operands do, and has a step for the rest.
func (u *Unit) makeOutline(effect func(*mir.Inst) (uses, kills mir.RegSet)) *outline {
	n, sites := len(u.Func.Blocks), len(u.sites)
	sets, indices := make([]mir.RegSet, 2*n), make([]int32, 2*n+1)
	o := &outline{
		fn: u.Func, Liveness: mir.Liveness{In: sets[:n], Out: sets[n:]}, steps: make([]liveStep, 0, n+2*sites),
		starts: indices[:n+1], calls: make([]stepPlace, 0, sites), work: indices[n+1:][:0], stale: make([]bool, n),
	}
	for id, b := range u.Func.Blocks {
		var run liveStep
		flush := func() {
			if run != (liveStep{}) {
				o.steps, run = append(o.steps, run), liveStep{}
			}
		}
		open := func() stepPlace {
			flush()
			o.steps = append(o.steps, liveStep{})
			return stepPlace{int32(id), int32(len(o.steps) - 1)}
		}
		for _, in := range b.Insts {
			uses, kills := effect(in)
			run.uses, run.kills = run.uses|uses&^run.kills, run.kills|kills
			switch in.Flow {
			case mir.Call, mir.TailCall:
				o.calls = append(o.calls, open())
			case mir.Return:
				o.returns = append(o.returns, open())
			}
		}
		flush()
		o.starts[id+1] = int32(len(o.steps))
		o.revisit(int32(id))
	}
	return o
}

func (o *outline) revisit(block int32) {
	if !o.stale[block] {
		o.stale[block], o.work = true, append(o.work, block)
	}
}

func (o *outline) set(at stepPlace, uses, kills mir.RegSet) {
	step := &o.steps[at.step]
	if step.kills = kills; step.uses != uses {
		step.uses = uses
		o.revisit(at.block)
	}
}

// setCall says what the site with an index does. Its kills must be the same every time.
func (o *outline) setCall(site int, uses, kills mir.RegSet) { o.set(o.calls[site], uses, kills) }

// afterCall is what is live after the site with an index.
func (o *outline) afterCall(site int) mir.RegSet { return o.steps[o.calls[site].step].after }

// solve brings the liveness up to date, given what the returns read.
func (o *outline) solve(atExit mir.RegSet) {
	for _, at := range o.returns {
		o.set(at, atExit, 0)
	}
	for len(o.work) > 0 {
		id := o.work[len(o.work)-1]
		o.work, o.stale[id] = o.work[:len(o.work)-1], false
		live := o.Out[id]
		for i := o.starts[id+1] - 1; i >= o.starts[id]; i-- {
			step := &o.steps[i]
			step.after, live = live, live&^step.kills|step.uses
		}
		if live == o.In[id] {
			continue
		}
		o.In[id] = live
		for _, pred := range o.fn.Blocks[id].Preds {
			if live&^o.Out[pred.ID] != 0 {
				o.Out[pred.ID] |= live
				o.revisit(int32(pred.ID))
			}
		}
	}
}
