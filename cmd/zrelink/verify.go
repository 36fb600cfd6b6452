package main

import (
	"fmt"
	"io"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/files"
)

const verifyAbout = `Proves that each function of the object or archive NEW does what it did in OLD, and that
nothing else has changed. Make NEW with --emit-proof. The exit status is 1 if there is a difference.
`

func runVerify(args []string, stdout, _ io.Writer) error {
	flags := newFlagSet()
	quiet := flags.BoolP("quiet", "q", false, "print nothing but differences")
	help := flags.BoolP("help", "h", false, "print this help")
	args, err := argfile.Expand(args)
	if err == nil {
		err = flags.Parse(args)
	}
	switch {
	case err != nil:
		return usageError{err}
	case *help:
		_, err := fmt.Fprintf(stdout, "Usage: zrelink verify [flags] OLD NEW\n\n%s\nFlags:\n%s", verifyAbout, flagsHelp(flags))
		return err
	case flags.NArg() != 2:
		return usageError{fmt.Errorf("verify takes two files, not %d", flags.NArg())}
	}
	var data [2][]byte
	for i := range data {
		if data[i], err = files.Read(flags.Arg(i), files.MaxBinary); err != nil {
			return err
		}
	}
	verdict, err := zrelink.Verify(data[0], data[1], zrelink.VerifyOptions{OldName: flags.Arg(0), NewName: flags.Arg(1)})
	if err != nil {
		return err
	}
	for _, d := range verdict.Differences {
		printDifference(stdout, flags.Arg(1), d)
	}
	if !*quiet {
		printLine(stdout, "%s: functions proved: %d (%d bytes), unchanged: %d, differences: %d",
			flags.Arg(1), verdict.Proved, verdict.ProvedBytes, verdict.Unchanged, len(verdict.Differences))
	}
	if len(verdict.Differences) > 0 {
		return exitError{status: exitFailure}
	}
	return nil
}

func printDifference(w io.Writer, file string, d zrelink.Difference) {
	if d.Member != "" {
		file += "(" + d.Member + ")"
	}
	if d.Function != "" {
		file += ": " + d.Function + " is not proved"
	}
	printLine(w, "%s: %s", file, d.Reason)
	for i, lines := range [][]string{d.Old, d.New} {
		for j, line := range lines {
			if j == 0 {
				line = [...]string{"old: ", "new: "}[i] + line
			}
			printLine(w, "  %s", line)
		}
	}
}
