package pipeline

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/relink"
)

// run is the work on one program: an object, or all those of a link.
type run struct {
	Config
	// view is nil for an object on its own.
	view    *linkage.View
	modules []*module
	// units is all the modules' functions, in order.
	units []*lift.Unit
	jobs  map[*lift.Unit]*job
	// done counts the bytes, of total, whose code has been chosen at least once.
	done  atomic.Int64
	total int64
	whole
	prover
	sharing
}

// Run rewrites the code of objects as one program, and all that refers to it or
// describes it. The view is nil for an object on its own. There is a result for each
// object, or a *FileError.
func Run(files []*object.File, view *linkage.View, cfg Config) ([]Result, error) {
	r := &run{Config: cfg, view: view}
	for _, f := range files {
		r.modules = append(r.modules, &module{run: r, file: f})
	}
	if err := r.eachModule((*module).open); err != nil {
		return nil, err
	}
	// Callers rely on their callees' new code, so a section that must be held after all
	// means starting again.
	for err := r.optimize(); err != nil; err = r.optimize() {
		if failure, ok := errors.AsType[checkFailure](err); ok {
			return r.untouched(failure), nil
		}
		if !r.holdSection(err) {
			return nil, err
		}
	}
	err := r.eachModule((*module).apply)
	if err != nil {
		return nil, err
	}
	if err := r.trimData(); err != nil {
		return nil, err
	}
	return r.results()
}

// eachModule works on the modules in parallel, and returns the first one's error.
func (r *run) eachModule(do func(*module) error) error {
	errs := make([]error, len(r.modules))
	r.parallel(len(r.modules), func(i int) { errs[i] = do(r.modules[i]) })
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return &FileError{r.modules[i].file, errs[i]}
	}
	return nil
}

// holdSection notes the section that an error is about, and reports whether another
// try could then end differently.
func (r *run) holdSection(err error) bool {
	failure, ok := errors.AsType[*relink.SectionError](err)
	if !ok {
		return false
	}
	o := r.modules[slices.IndexFunc(r.modules, func(o *module) bool { return slices.Contains(o.file.Sections, failure.Section) })]
	switch {
	case o.stuck[failure.Section] != nil || o.stuck[nil] != nil:
		return false
	case o.program.IsCode(failure.Section):
		o.stuck[failure.Section] = hold.Errorf(hold.CannotEncode, "%v", failure.Err)
	default:
		o.stuck[nil] = hold.Errorf(hold.CannotEncode, "%v", failure)
	}
	return true
}

// optimize lifts every function, chooses its code, and plans the new files. What is
// then not proved falls back, until all that is left is.
func (r *run) optimize() error {
	if err := r.eachModule((*module).load); err != nil {
		return err
	}
	r.analyze()
	r.units, r.jobs, r.total, r.sharing = nil, map[*lift.Unit]*job{}, 0, sharing{}
	r.done.Store(0)
	for _, o := range r.modules {
		for _, u := range o.program.Units {
			r.units, r.jobs[u] = append(r.units, u), o.newJob(u)
			r.total += int64(u.End - u.Start)
		}
	}
	r.prepareCalls()
	choose := func() {
		for again := true; again; again = r.settleCalls() {
			r.calleesFirst(func(u *lift.Unit) {
				r.jobs[u].refresh()
				r.advance(r.jobs[u])
			})
		}
	}
	return r.finish(choose)
}

func (r *run) advance(j *job) {
	if r.Progress != nil && !j.counted {
		j.counted = true
		r.Progress(r.done.Add(int64(j.unit.End-j.unit.Start)), r.total)
	}
}
