package zrelink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zrelink/zrelink/internal/linkdriver"
	"github.com/zrelink/zrelink/internal/pipeline"
)

// LinkCommand is a link for [Link] to run, in this process's folder and environment.
type LinkCommand struct {
	// Args is gcc, g++, clang, ld or ld.lld, followed by its arguments.
	Args []string
	// Stdout and Stderr get the tools' messages, unless they are nil.
	Stdout, Stderr io.Writer
}

// Link runs a link with its inputs optimised as one program. It modifies no input, and
// leaves no temporary file or process behind, even if ctx is cancelled. Only a link that
// succeeds replaces an earlier output.
//
// If the link works but cannot be optimised safely, it is run as it is, and the report
// has a warning. If one of the tools fails, the error wraps an [os/exec.ExitError].
// There may be a report along with an error.
//
// With GCC's -flto, the linker runs the calling program again, in place of lto-wrapper.
// That run ends while this package is initialised, so it never reaches main.
func Link(ctx context.Context, command LinkCommand, opts Options) (report *Report, err error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	if len(command.Args) == 0 {
		return nil, fmt.Errorf("%w: no link command", ErrOptions)
	}
	if opts.EmitProof {
		return nil, fmt.Errorf("%w: a link is checked while it is rewritten, and cannot hold a proof", ErrOptions)
	}
	session, err := linkdriver.Open(ctx, command.Args, cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard))
	if err != nil {
		return nil, err
	}
	defer func() { err = session.Close(err) }()
	opts.Name = cmp.Or(opts.Name, session.Output())

	objects, err := rewriteLink(ctx, session, opts)
	broken := errors.Is(err, linkdriver.ErrBrokenLink)
	if broken {
		// The linker's own messages say why, and a warning would add nothing.
		if err := session.Finish(); err != nil {
			return nil, err
		}
	}
	if _, ok := errors.AsType[linkdriver.Obstacle](err); ok || broken {
		objects, err = []ObjectReport{{Name: opts.Name, Warnings: []string{"not optimised: " + err.Error()}}}, nil
	}
	if report, err = newOptimizer(opts).conclude(objects, err); err == nil && !broken {
		err = session.Finish()
	}
	return report, err
}

// rewriteLink leaves out an object that the pipeline refuses, and starts again. Any
// other fault in the pipeline is an obstacle, as the link can do without it.
func rewriteLink(ctx context.Context, session *linkdriver.Session, opts Options) ([]ObjectReport, error) {
	const maxRefusals = 8
	if err := session.Survey(); err != nil {
		return nil, err
	}
	for refusals := 0; ; refusals++ {
		program, err := session.Load(opts.keeps)
		if err != nil {
			return nil, err
		}
		reports, err := newOptimizer(opts).rewriteLinked(ctx, program)
		if err == nil {
			return reports, session.Adopt(program)
		}
		if _, badUsage := errors.AsType[pipeline.UsageError](err); badUsage || ctx.Err() != nil {
			return nil, err
		}
		refusal, ok := errors.AsType[*pipeline.FileError](err)
		if !ok {
			return nil, linkdriver.Obstacle(err.Error())
		}
		refused := program.Objects[slices.IndexFunc(program.Objects, func(o *linkdriver.Object) bool { return o.File == refusal.File })]
		if refusals == maxRefusals {
			return nil, linkdriver.Obstacle(refused.Name + ": " + err.Error())
		}
		refused.Leave("cannot be rewritten: " + err.Error())
	}
}

// rewriteLinked returns at once if ctx is cancelled. The work in memory then runs out unseen.
func (o *optimizer) rewriteLinked(ctx context.Context, program *linkdriver.Program) ([]ObjectReport, error) {
	reports := make([]ObjectReport, len(program.Objects))
	var parts []part
	for i, object := range program.Objects {
		reports[i] = ObjectReport{Name: object.Name, PassedThrough: object.Stays}
		parts = append(parts, part{object.File, fileNames(object.Name, object.Base), &reports[i]})
	}
	idle := o.options.idlePatterns(parts)
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.file == nil })
	done := make(chan error, 1)
	go func() { done <- o.rewriteProgram(parts, program.View) }()
	select {
	case err := <-done:
		if idle != nil {
			reports = append(reports, ObjectReport{Name: o.name, Warnings: idle})
		}
		return reports, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
