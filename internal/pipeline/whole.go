package pipeline

import (
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/interproc"
	"github.com/zrelink/zrelink/lift"
	"github.com/zrelink/zrelink/object"
)

// The passes that work across functions.
const (
	prunePass         = "prune"
	absolutePass      = "absolute"
	globalPointerPass = "gp"
	constantsPass     = "constants"
)

var wholePasses = []string{prunePass, absolutePass, globalPointerPass, constantsPass}

// whole is the state of the work across functions.
type whole struct {
	link *lift.Link
}

// analyze joins the modules' programs.
func (r *run) analyze() {
	programs := make([]*lift.Program, len(r.modules))
	for i, o := range r.modules {
		programs[i] = o.program
	}
	r.link = lift.Join(programs...)
}

// prepareCalls finds the dead code, and what every call reads and writes. It runs once
// every function has a job, and before any has new code.
func (r *run) prepareCalls() {
	r.link.Analyze(lift.Analysis{
		Prune: r.Level != O0 && !r.Disabled[prunePass],
		Keep:  func(u *lift.Unit) bool { return u.Held != nil && u.Held.Reason == hold.NotSelected },
		Fit:   func(u *lift.Unit) bool { return r.jobs[u].mergesCode() },
	})
	for _, u := range r.units {
		r.jobs[u].gone = u.Dead
	}
	optimizes := r.Level == O2 || r.Level.mergesCode()
	r.link.Fit(lift.Fitting{
		Absolute:      optimizes && !r.Disabled[absolutePass],
		GlobalPointer: !r.Disabled[globalPointerPass],
		Constants:     !r.Disabled[constantsPass],
	})
}

// settleCalls has each function redone that counted on another to change which did
// not, and reports whether there were any.
func (r *run) settleCalls() bool {
	changed := r.link.Settle(func(u *lift.Unit) bool {
		j := r.jobs[u]
		return j.chosen != nil && j.chosen.recipe != respell
	})
	for _, u := range changed {
		r.jobs[u].stale = true
	}
	return len(changed) > 0
}

// trimData takes the dead data out of the finished files.
func (r *run) trimData() error {
	if r.view == nil {
		return nil
	}
	return r.eachModule(func(o *module) error {
		interproc.DropStaleRelocations(o.file, func(s *object.Section) bool { return !o.program.InLink(s) })
		defer interproc.DropWarnings(o.file)
		return interproc.TrimData(o.file, o.target, r.link.LiveData)
	})
}
