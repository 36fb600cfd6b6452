package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/report/render"
)

// printLine escapes control characters, which names from a file could use to
// forge lines or to drive the terminal. All output but the help goes through it.
func printLine(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, render.Printable(fmt.Sprintf(format, args...))) // there is nowhere to report a failure
}

func printWarnings(w io.Writer, report *zrelink.Report) {
	for _, o := range report.Objects {
		for _, warning := range o.Warnings {
			printLine(w, "zrelink: warning: %s: %s", o.Name, warning)
		}
	}
}

// printNotes gives one line for each cause, as a whole archive may share one.
func printNotes(w io.Writer, report *zrelink.Report) {
	var causes []string
	names := map[string][]string{}
	for _, o := range report.Objects {
		if cause := o.PassedThrough; cause != "" {
			if names[cause] == nil {
				causes = append(causes, cause)
			}
			names[cause] = append(names[cause], o.Name)
		}
	}
	for _, cause := range causes {
		others := ""
		if more := len(names[cause]) - 1; more > 0 {
			others = fmt.Sprintf(", like %d more", more)
		}
		printLine(w, "zrelink: note: %s is passed through%s: it %s", names[cause][0], others, cause)
	}
}

func printFunctions(w io.Writer, report *zrelink.Report) {
	for _, o := range report.Objects {
		if len(o.Functions) == 0 {
			continue
		}
		printLine(w, "%s", o.Name)
		printLine(w, "%8s %8s  %-12s  %s", "before", "after", "tier", "function")
		for _, f := range o.Functions {
			why := ""
			switch {
			case f.Reason != "" && f.Detail != "":
				why = fmt.Sprintf(" (%s: %s)", f.Reason, f.Detail)
			case f.Reason != "":
				why = fmt.Sprintf(" (%s)", f.Reason)
			}
			printLine(w, "%8d %8d  %-12s  %s%s", f.Before, f.After, f.Tier, f.Name, why)
		}
		printLine(w, "")
	}
}

func printSummary(w io.Writer, report *zrelink.Report) {
	const mainReasons = 5
	sum := report.Totals
	share := func(bytes int64) float64 { return 100 * float64(bytes) / float64(max(sum.CodeBefore, 1)) }
	printLine(w, "code bytes before    %9d", sum.CodeBefore)
	printLine(w, "code bytes after     %9d  %+.1f%%", sum.CodeAfter, share(sum.CodeAfter-sum.CodeBefore))
	printLine(w, "functions rewritten  %9d  of %d", sum.Rewritten, sum.Functions)
	if sum.ProvedBytes+sum.FallenBackBytes > 0 {
		printLine(w, "bytes proved         %9d  %.1f%%", sum.ProvedBytes, share(sum.ProvedBytes))
		printLine(w, "bytes fallen back    %9d  %.1f%%", sum.FallenBackBytes, share(sum.FallenBackBytes))
	}
	printLine(w, "bytes held           %9d  %.1f%%", sum.HeldBytes, share(sum.HeldBytes))

	held := map[string]int64{}
	for _, o := range report.Objects {
		for _, f := range o.Functions {
			if f.Tier == zrelink.TierHeld {
				held[f.Reason] += f.Before
			}
		}
	}
	reasons := slices.SortedFunc(maps.Keys(held), func(a, b string) int {
		return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b))
	})
	for _, reason := range reasons[:min(len(reasons), mainReasons)] {
		printLine(w, "                     %9d  %s", held[reason], reason)
	}
}
