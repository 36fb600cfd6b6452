package pipeline

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Unoptimised code is rebuilt in more than one way. Those differ only from value numbering
// on, by when most of its instructions have gone, so the passes before that run once.

// start is a function as the early passes of a fresh start leave it, in a workspace of its own.
type start struct {
	fn          *mir.Func
	allocatable mir.RegSet
	// These are as in the attempt that made it.
	savesFloats, noFloatRoom bool
}

// runEarlyPasses leaves the attempt with a function that is its own to change.
func (a *attempt) runEarlyPasses() error {
	if !a.keepsStart || !a.has(freshStart) {
		return a.runPasses(earlyPasses)
	}
	if a.start == nil || a.start.noFloatRoom != a.noFloatRoom {
		a.dropStart()
		if err := a.runPasses(earlyPasses); err != nil {
			return err
		}
		a.fn.Renumber()
		a.start, a.workspace = &start{a.fn, a.allocatable, a.savesFloats, a.noFloatRoom}, mir.NewWorkspace()
	}
	a.fn, a.allocatable, a.savesFloats = a.start.fn.CloneIn(a.workspace), a.start.allocatable, a.start.savesFloats
	return nil
}

func (j *job) dropStart() {
	if j.start != nil {
		j.start.fn.Workspace.Release()
		j.start = nil
	}
}

// compact brings together what is left of a long function once its copies have gone, so that
// it fits the cache again.
func (a *attempt) compact() {
	const long = 2000
	if a.fn.InstCount() < long {
		return
	}
	dropCopies(a)
	sparse := a.workspace
	defer sparse.Release()
	a.workspace = mir.NewWorkspace()
	a.fn = a.fn.CloneIn(a.workspace)
	a.fn.Renumber()
}
