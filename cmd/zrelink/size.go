package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/zrelink/zrelink/internal/report/page"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/sizes"
)

const sizeHelp = `Shows what takes flash and RAM in objects, archives and linked images.
A SIZE is like 65536, 64K or 0x10000. The exit status is 3 if a budget is broken.

Examples:
  zrelink size --by=symbol firmware.elf
  zrelink size --max-flash=64K firmware.elf -o size.html
`

const diffHelp = `Shows what grew, shrank, came and went between two objects, archives or images.
A SIZE is like 65536, 64K or 0x10000. The exit status is 3 if a budget is broken.

Examples:
  zrelink diff old.elf new.elf
  zrelink diff --max-growth=2% --format=markdown old.elf new.elf
  zrelink diff old.elf new.elf -o diff.html
`

func (r *reporter) offerSizes(opts *sizes.Options, by sizes.By) {
	r.flags.StringVar((*string)(&opts.By), "by", string(by), "have a row for each `KIND`: section, member, source or symbol (default "+string(by)+")")
	r.offerTop()
	r.flags.Var(&opts.MaxFlash, "max-flash", "fail if more flash than `SIZE` is used")
	r.flags.Var(&opts.MaxRAM, "max-ram", "fail if more RAM than `SIZE` is used")
}

// loadSizes reads the files that the command line names.
func (r *reporter) loadSizes(paths []string, by sizes.By) ([]*program.Program, error) {
	if !slices.Contains([]sizes.By{sizes.BySection, sizes.ByMember, sizes.BySource, sizes.BySymbol}, by) {
		return nil, usageError{fmt.Errorf("--by is section, member, source or symbol, not %q", by)}
	}
	load := r.loadWithSources
	if (by == sizes.BySection || by == sizes.ByMember) && r.format != "html" {
		load = loadProgram
	}
	programs := make([]*program.Program, len(paths))
	for i, path := range paths {
		var err error
		if programs[i], err = load(path); err != nil {
			return nil, err
		}
	}
	return programs, nil
}

func runSize(args []string, stdout, stderr io.Writer) error {
	var opts sizes.Options
	r := newReporter(stdout, stderr, allFormats)
	r.offerSizes(&opts, sizes.BySection)
	paths, err := r.parse(args, "size", "FILE...", sizeHelp)
	if paths == nil {
		return err
	}
	programs, err := r.loadSizes(paths, opts.By)
	if err != nil {
		return err
	}
	report := sizes.Measure(programs, &opts)
	return r.write(report, func(w io.Writer) error { return page.Size(w, report) }, report.Budgets)
}

func runDiff(args []string, stdout, stderr io.Writer) error {
	var opts sizes.Options
	r := newReporter(stdout, stderr, allFormats)
	r.offerSizes(&opts, sizes.BySymbol)
	opts.MaxGrowth.Relative = true
	r.flags.Var(&opts.MaxGrowth, "max-growth", "fail if flash or RAM grows by more than `SIZE`, which may be a percentage")
	paths, err := r.parse(args, "diff", "OLD NEW", diffHelp)
	if paths == nil {
		return err
	}
	programs, err := r.loadSizes(paths, opts.By)
	if err != nil {
		return err
	}
	diff := sizes.Compare(programs[0], programs[1], &opts)
	return r.write(diff, func(w io.Writer) error { return page.Diff(w, diff) }, diff.Budgets)
}
