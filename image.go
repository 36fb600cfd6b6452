package zrelink

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zrelink/zrelink/internal/image"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
)

func (o *optimizer) rewriteImage(input []byte) ([]byte, []ObjectReport, error) {
	if o.options.EmitProof {
		return nil, nil, fmt.Errorf("%w: a linked image is checked while it is rewritten, and cannot hold a proof", ErrOptions)
	}
	var report ObjectReport
	var idle []string
	fresh := o.selection
	result, err := rewriteImageSafely(input, image.Job{
		Keep:    o.options.keeps,
		MayGrow: o.options.level() == Om1 || o.options.InsertNops > 0 || len(o.options.FixedRegs) > 0,
		Optimize: func(f *object.File, view *linkage.View) error {
			report, o.selection = ObjectReport{Name: o.name}, fresh
			parts := []part{{f, fileNames(o.name, filepath.Base(o.name)), &report}}
			idle = o.options.idlePatterns(parts)
			return o.rewriteProgram(parts, view)
		},
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.name, err)
	}
	report.CodeBefore, report.CodeAfter = result.CodeBefore, result.CodeAfter
	report.Warnings = slices.Concat(idle, result.Warnings, report.Warnings)
	return result.Data, []ObjectReport{report}, nil
}

func rewriteImageSafely(input []byte, job image.Job) (result image.Result, err error) {
	defer catchPanic(&err)
	return image.Rewrite(input, job)
}
