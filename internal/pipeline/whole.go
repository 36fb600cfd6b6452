package pipeline

import (
	"iter"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/interproc"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// The passes that work across functions.
const (
	prunePass         = "prune"
	absolutePass      = "absolute"
	globalPointerPass = "gp"
	constantsPass     = "constants"
	inlinePass        = "inline"
)

var wholePasses = []string{prunePass, absolutePass, globalPointerPass, constantsPass, inlinePass}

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
	r.KeepFramePointer = r.KeepFramePointer || r.link.WalksFrames()
	for _, u := range r.units {
		j := r.jobs[u]
		j.gone, j.unshared = u.Dead, j.unshared || u.MayBeCopied()
	}
	optimizes := r.Level == O2 || r.Level.mergesCode()
	r.link.Fit(lift.Fitting{
		Absolute:      optimizes && !r.Disabled[absolutePass],
		GlobalPointer: !r.Disabled[globalPointerPass],
		Constants:     !r.Disabled[constantsPass],
		MayMove:       r.mayInline,
	})
}

// mayInline reports whether a function's code may go into another, which must be in the same
// kind of memory whatever the linker script says.
func (r *run) mayInline(from, to *lift.Unit) bool {
	j := r.jobs[from]
	if r.Disabled[inlinePass] || j.unshared {
		return false
	}
	return j.class() == r.jobs[to].class()
}

// allowance is by how much the function may grow, for the functions that go if it is rewritten.
func (j *job) allowance() (bytes int) {
	for _, inlined := range j.unit.Contract().Inlined {
		switch callee := j.jobs[inlined.Callee]; {
		case !inlined.Moved || j.Disabled[prunePass]:
		case callee.chosen != nil:
			bytes += len(callee.chosen.code.Bytes)
		default:
			bytes += int(inlined.Callee.End - inlined.Callee.Start)
		}
	}
	return bytes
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
	return len(changed) > 0 || r.sweep()
}

// sweep removes the functions that the chosen code has no more use for. It brings back
// those that old code calls after all, and reports whether there were any.
func (r *run) sweep() (revived bool) {
	needless := r.link.Needless(func(u *lift.Unit) bool {
		return r.Level != O0 && !r.Disabled[prunePass] && (r.view != nil || r.jobs[u].mergesCode())
	}, func(u *lift.Unit) iter.Seq[*mir.Ref] { return r.jobs[u].references })
	for _, u := range r.units {
		j, gone := r.jobs[u], u.Dead || needless[u]
		revived, j.gone = revived || j.gone && !gone, gone
	}
	return revived
}

// references yields what the function's code refers to, as it is chosen now.
func (j *job) references(yield func(*mir.Ref) bool) {
	if j.chosen == nil {
		for i := range j.unit.Fixups {
			if !yield(&j.unit.Fixups[i].Ref) {
				return
			}
		}
		return
	}
	for i := range j.chosen.code.Fixups {
		if !yield(&j.chosen.code.Fixups[i].Ref) {
			return
		}
	}
}

// trimData takes the dead data out of the finished files.
func (r *run) trimData() error {
	if r.view == nil {
		return nil
	}
	if err := r.eachModule(func(o *module) error { return interproc.TrimData(o.file, o.target, r.link.LiveData) }); err != nil {
		return err
	}
	for _, o := range r.modules {
		interproc.Forget(o.file, r.view)
	}
	return nil
}
