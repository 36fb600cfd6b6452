package main

import (
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/zrelink/zrelink/internal/report/explain"
)

const explainHelp = `Rewrites FILE in memory, and shows a function before and after, what each pass saved
and whether it was proved, or why it was held and what you can do about that.
FUNCTION is a symbol, a C++ name or a glob, perhaps after a file's name and a colon.

Examples:
  zrelink explain main.o parse_header
  zrelink explain -Oz libapp.a uart.c:flush
`

func runExplain(args []string, stdout, stderr io.Writer) error {
	r, c := newReporter(stdout, stderr, plainFormats), &command{}
	c.flags().VisitAll(func(f *pflag.Flag) {
		if !slices.Contains([]string{"output", "report", "emit-proof", "verbose", "version", "help"}, f.Name) {
			r.flags.AddFlag(f)
		}
	})
	args, err := r.parse(args, "explain", "FILE FUNCTION", explainHelp)
	if args == nil {
		return err
	}
	if err := c.settleOptions(r.flags); err != nil {
		return usageError{err}
	}
	p, err := r.loadWithSources(args[0])
	if err != nil {
		return err
	}
	finished := c.start(stderr)
	report, err := explain.Explain(p, args[1], c.options)
	finished()
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		printLine(stderr, "zrelink: warning: %s: %s", args[0], warning)
	}
	return r.write(report, nil, nil)
}
