package zrelink

import (
	"fmt"
	"path/filepath"

	"github.com/zrelink/zrelink/internal/image"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
)

func (o *optimizer) rewriteImage(input []byte) ([]byte, []ObjectReport, error) {
	if o.options.EmitProof {
		return nil, nil, fmt.Errorf("%w: a linked image is checked while it is rewritten, and cannot hold a proof", ErrOptions)
	}
	var report ObjectReport
	fresh := o.selection
	result, err := rewriteImageSafely(input, image.Job{
		Keep:    func(name string) bool { return anyMatch(o.options.Keep, name) },
		MayGrow: o.options.level() == Om1 || o.options.InsertNops > 0 || len(o.options.FixedRegs) > 0,
		Optimize: func(f *object.File, view *linkage.View) error {
			report, o.selection = ObjectReport{Name: o.name}, fresh
			return o.rewriteProgram([]part{{f, filepath.Base(o.name), &report}}, view)
		},
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.name, err)
	}
	report.CodeBefore, report.CodeAfter = result.CodeBefore, result.CodeAfter
	report.Warnings = append(result.Warnings, report.Warnings...)
	return result.Data, []ObjectReport{report}, nil
}

func rewriteImageSafely(input []byte, job image.Job) (result image.Result, err error) {
	defer catchPanic(&err)
	return image.Rewrite(input, job)
}
