package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/zrelink/zrelink/internal/report/budget"
	"github.com/zrelink/zrelink/internal/report/stack"
)

const stackHelp = `Shows each function's frame, and the deepest path of calls from each root, as the
machine code has them. A depth marked ≥ has no known bound, and the report says why.
A FUNCTION is a name or a glob. The exit status is 3 if the budget is not met.

Examples:
  zrelink stack firmware.elf
  zrelink stack --root=net_task --max-stack=2K --calls='dispatch=cmd_*' firmware.elf
`

func runStack(args []string, stdout, stderr io.Writer) error {
	var opts stack.Options
	r := newReporter(stdout, stderr, plainFormats)
	r.offerTop()
	r.flags.StringArrayVar(&opts.Roots, "root", nil, "start from `FUNCTION`, not from the entry and the handlers (repeatable)")
	calls := r.flags.StringArray("calls", nil, "`F=G`: the indirect calls of F reach only G (repeatable)")
	assumed := r.flags.StringArray("assume", nil, "`F=SIZE`: F and all that it calls use SIZE (repeatable)")
	r.flags.Var(&opts.MaxStack, "max-stack", "fail unless every root is shown to need no more than `SIZE`")
	r.flags.BoolVar(&opts.AllowUnknown, "allow-unknown", false, "hold only the known part of each depth to --max-stack")
	paths, err := r.parse(args, "stack", "FILE", stackHelp)
	if paths == nil {
		return err
	}
	for _, text := range *calls {
		caller, callee, found := strings.Cut(text, "=")
		if !found {
			return usageError{fmt.Errorf("--calls takes CALLER=CALLEE, not %q", text)}
		}
		opts.Calls = append(opts.Calls, [2]string{caller, callee})
	}
	for _, text := range *assumed {
		var depth budget.Limit
		i := strings.LastIndexByte(text, '=')
		if i <= 0 || depth.Set(text[i+1:]) != nil {
			return usageError{fmt.Errorf("--assume takes FUNCTION=SIZE, not %q", text)}
		}
		opts.Assumed = append(opts.Assumed, stack.Assumption{Pattern: text[:i], Depth: depth.Bytes(0)})
	}
	p, err := r.loadWithSources(paths[0])
	if err != nil {
		return err
	}
	report, err := stack.Analyze(p, &opts)
	if err != nil {
		return err
	}
	return r.write(report, nil, report.Budgets)
}
