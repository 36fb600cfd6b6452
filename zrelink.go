package zrelink

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/pipeline"
)

// Optimize rewrites a relocatable object or an archive of them, into one that links in its
// place, or a bare-metal image that was linked with --emit-relocs. It leaves input as it
// is, and its output depends on nothing but its arguments.
//
// If it fails only because of [Options.Strict], it still returns the report.
func Optimize(input []byte, opts Options) (output []byte, report *Report, err error) {
	if err := opts.Check(); err != nil {
		return nil, nil, err
	}
	o := newOptimizer(opts)
	rewrite := o.rewriteLoneObject
	if object.IsArchive(input) {
		rewrite = o.rewriteArchive
	} else if object.IsLinked(input) {
		rewrite = o.rewriteImage
	}
	output, objects, err := rewrite(input)
	report, err = o.conclude(objects, err)
	if err != nil {
		return nil, report, err
	}
	return output, report, nil
}

// optimizer is the state of one call of Optimize.
type optimizer struct {
	name      string
	config    pipeline.Config
	selection selection
	options   Options
}

func newOptimizer(opts Options) *optimizer {
	return &optimizer{
		name: cmp.Or(opts.Name, "input"), options: opts, config: opts.config(),
		selection: selection{only: opts.Only, skip: opts.Skip, limit: opts.MaxFuncs},
	}
}

// conclude turns the outcome of the work into a report and the caller's error.
func (o *optimizer) conclude(objects []ObjectReport, err error) (*Report, error) {
	if usage, ok := errors.AsType[pipeline.UsageError](err); ok {
		return nil, fmt.Errorf("%w: %w", ErrOptions, usage)
	}
	if err != nil {
		return nil, err
	}
	report := newReport(o.options.level(), objects)
	if o.options.Strict && report.Totals.Warnings > 0 {
		return report, fmt.Errorf("%s: warnings count as errors in strict mode", o.name)
	}
	return report, nil
}

func (o *optimizer) rewriteLoneObject(input []byte) ([]byte, []ObjectReport, error) {
	m := &object.Member{Name: filepath.Base(o.name), Data: input}
	report := ObjectReport{Name: o.name}
	if err := o.rewriteObject(m, &report); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.name, err)
	}
	return m.Data, []ObjectReport{report}, nil
}

func (o *optimizer) rewriteArchive(input []byte) ([]byte, []ObjectReport, error) {
	archive, err := object.ParseArchive(input)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.name, err)
	}
	// The jobs go to members first, and those left over to their functions.
	workers := max(1, min(o.config.Jobs, len(archive.Members)))
	if o.selection.limit != nil || o.config.PrintAfter != "" {
		workers = 1
	}
	o.config.Jobs /= workers

	// Progress goes by members, as how much code each holds is not known yet.
	progress := o.config.Progress
	o.config.Progress = nil
	var done atomic.Int64

	reports := make([]ObjectReport, len(archive.Members))
	errs := make([]error, len(archive.Members))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, m := range archive.Members {
		reports[i].Name = fmt.Sprintf("%s(%s)", o.name, m.Name)
		group.Go(func() error {
			switch err := o.rewriteObject(m, &reports[i]); {
			case errors.Is(err, object.ErrNotELF):
				reports[i].PassedThrough = "is not an ELF object"
			case err != nil:
				errs[i] = fmt.Errorf("%s: %w", reports[i].Name, err)
			}
			if progress != nil {
				progress(done.Add(1), int64(len(archive.Members)))
			}
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return nil, nil, cmp.Or(errs...) // the first in the archive, not the first in time
	}
	output, err := elfout.Archive(archive)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.name, err)
	}
	return output, reports, nil
}

// rewriteObject replaces the data and definitions of m, and fills in report.
func (o *optimizer) rewriteObject(m *object.Member, report *ObjectReport) (err error) {
	defer catchPanic(&err)
	f, err := object.Parse(m.Data)
	if errors.Is(err, object.ErrLTO) {
		report.PassedThrough = err.Error()
		return nil
	}
	if err != nil {
		return err
	}
	if err := o.rewriteProgram([]part{{f, fileNames(report.Name, m.Name), report}}, nil); err != nil {
		return err
	}
	m.Definitions = f.Definitions()
	m.Data, err = elfout.Object(f)
	return err
}

// part is one object of a program.
type part struct {
	file *object.File
	// names is from fileNames.
	names  []string
	report *ObjectReport
}

// rewriteProgram changes the parts' files in place, and fills in their reports. The
// view is nil for an object on its own.
func (o *optimizer) rewriteProgram(parts []part, view *linkage.View) (err error) {
	defer catchPanic(&err)
	files, names := make([]*object.File, len(parts)), map[*object.File][]string{}
	for i, p := range parts {
		files[i], names[p.file], p.report.CodeBefore = p.file, p.names, codeBytes(p.file, view)
	}
	subjectOf := func(f pipeline.Names) subject { return subject{f.Symbols, f.Section, names[f.File]} }
	cfg := o.config
	cfg.Hot = func(f pipeline.Names) bool { return subjectOf(f).matchesAny(o.options.Hot) }
	cfg.NoShare = func(f pipeline.Names) bool { return subjectOf(f).matchesAny(o.options.NoShare) }
	cfg.Select = func(f pipeline.Names) bool { return o.selection.picks(subjectOf(f)) }
	results, err := pipeline.Run(files, view, cfg)
	if err != nil {
		return err
	}
	for i, p := range parts {
		if cfg.StripDebug {
			p.file.RemoveSections((*object.Section).IsDebug)
		}
		p.report.CodeAfter = codeBytes(p.file, view)
		p.report.record(results[i])
	}
	return nil
}

// catchPanic, when deferred, turns a panic into an error.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error in %s: %v", panicSite(), cause)
	}
}

// panicSite names the code that panicked. Only a deferred function may call it.
func panicSite() string {
	const skip = 3 // Callers, panicSite and the deferred function
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(skip, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", filepath.Base(frame.Function), filepath.Base(frame.File), frame.Line)
		}
	}
}

// codeBytes leaves out what the link discards.
func codeBytes(f *object.File, view *linkage.View) (total int64) {
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && (view == nil || view.Output[s] != "") {
			total += int64(len(s.Data))
		}
	}
	return total
}
