package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"

	"github.com/spf13/pflag"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/files"
	"github.com/zrelink/zrelink/internal/linkdriver"
)

const linkHelpFormat = `Usage: zrelink link [flags] -- COMMAND

Runs a link with its objects and libraries optimised as one program. COMMAND is the
link as it was: gcc, g++, clang, ld or ld.lld and its arguments.

Examples:
  zrelink link -Oz -- arm-none-eabi-gcc -T flash.ld -Wl,--gc-sections *.o -o app.elf
  zrelink link -Oz --keep='boot_api_*' -- arm-none-eabi-gcc @link.rsp

Flags:
%s
The exit status is the linker's, or 1 on another failure, 2 on bad usage and 130 on an interrupt.
`

// parseLink returns the command to run, after the first "--".
func parseLink(args []string) (c *command, set *pflag.FlagSet, linker []string, err error) {
	if at := slices.Index(args, "--"); at >= 0 {
		args, linker = args[:at], args[at+1:]
	}
	if args, err = argfile.Expand(args); err != nil {
		return nil, nil, nil, err
	}
	c, set = &command{}, newFlagSet()
	set.SetInterspersed(false)
	c.flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "output" && f.Name != "emit-proof" && f.Name != "version" {
			set.AddFlag(f)
		}
	})
	switch err = set.Parse(args); {
	case err != nil || c.help:
	case set.NArg() > 0:
		err = fmt.Errorf("%q is not a flag; put -- before the link command", set.Arg(0))
	case len(linker) == 0:
		err = errors.New("no link command; give it after --")
	case c.reportPath != "" && slices.ContainsFunc(linker, func(arg string) bool { return files.Same(arg, c.reportPath) }):
		err = fmt.Errorf("the report %q would overwrite a file of the link", c.reportPath)
	default:
		err = c.settleOptions(set)
	}
	return c, set, linker, err
}

func runLink(args []string, stdout, stderr io.Writer) error {
	c, set, linker, err := parseLink(args)
	if err != nil {
		return usageError{err}
	}
	if c.help {
		_, err := fmt.Fprintf(stdout, linkHelpFormat, flagsHelp(set))
		return err
	}
	// The tools' messages wait for the progress bar to go.
	var printed, messages bytes.Buffer
	finished := c.start(stderr)
	var report *zrelink.Report
	err = tidily(func(ctx context.Context) (err error) {
		report, err = zrelink.Link(ctx, zrelink.LinkCommand{Args: linker, Stdout: &printed, Stderr: &messages}, c.options)
		return err
	})
	finished()
	_, _ = messages.WriteTo(stderr) // there is nowhere to report a failure
	_, _ = printed.WriteTo(stdout)
	if report != nil {
		printWarnings(stderr, report)
	}
	exit, toolFailed := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		if !c.quiet && report.Totals.Functions == 0 {
			// There are no figures to give, but the notes may say why.
			printNotes(stderr, report)
			c.quiet = true
		}
		return c.finish(report, stdout, stderr)
	case !toolFailed || exit.ExitCode() < 0:
		return err
	}
	// The report of a program that still does not fit shows where to look next.
	if report != nil {
		if err := c.save(report, stdout, nil); err != nil {
			return err
		}
	}
	advice := ""
	if failure, ok := errors.AsType[*linkdriver.Failure](err); ok {
		advice = failure.Advice
	}
	return exitError{exit.ExitCode(), advice}
}
