// Zrelink makes ARM32 and MIPS32 objects and archives smaller.
//
// Usage:
//
//	zrelink [flags] IN -o OUT
//
// "zrelink --help" lists the flags.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/files"
	"github.com/zrelink/zrelink/internal/report/render"
)

const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
	exitBudget  = 3
	// exitInterrupted is what shells give for SIGINT.
	exitInterrupted = 130
)

func main() {
	// Nearly all that is allocated is soon garbage, and little stays live.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(150)
	}
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

// subcommand is what the first argument may name, in place of a rewrite.
type subcommand struct {
	name string
	// synopsis is its arguments, and summary a few words for the help.
	synopsis, summary string
	// run gets the arguments after the name, as they were given.
	run func(args []string, stdout, stderr io.Writer) error
}

func subcommands() []subcommand {
	return slices.Concat(linkCommands(), verifyCommands(), reportCommands())
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// exitError ends the program with a status, after a message unless that is empty.
type exitError struct {
	status  int
	message string
}

func (e exitError) Error() string { return e.message }

func run(args []string, stdout, stderr io.Writer) int {
	do, help := rewrite, "zrelink --help"
	for _, sub := range subcommands() {
		if len(args) > 0 && args[0] == sub.name {
			do, args, help = sub.run, args[1:], "zrelink "+sub.name+" --help"
			break
		}
	}
	err := do(args, stdout, stderr)
	exit, isExit := errors.AsType[exitError](err)
	_, badUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return exitSuccess
	case isExit:
		if exit.message != "" {
			printLine(stderr, "zrelink: %s", exit.message)
		}
		return exit.status
	case badUsage || errors.Is(err, zrelink.ErrOptions):
		printLine(stderr, "zrelink: %v (see %s)", err, help)
		return exitUsage
	default:
		printLine(stderr, "zrelink: %v", err)
		return exitFailure
	}
}

// rewrite is the command that has no name.
func rewrite(args []string, stdout, stderr io.Writer) error {
	c, err := parseCommand(args)
	if err != nil {
		return usageError{err}
	}
	return c.execute(stdout, stderr)
}

func (c *command) execute(stdout, stderr io.Writer) error {
	switch {
	case c.help:
		_, err := io.WriteString(stdout, helpText())
		return err
	case c.version:
		_, err := fmt.Fprintln(stdout, "zrelink", version())
		return err
	}
	input, err := files.Read(c.options.Name, files.MaxBinary)
	if err != nil {
		return err
	}
	finished := c.start(stderr)
	output, report, err := zrelink.Optimize(input, c.options)
	finished()
	if report != nil {
		printWarnings(stderr, report)
	}
	if err != nil {
		return err
	}
	return c.finish(report, stdout, stderr, files.Output{Path: c.outputPath, Data: output})
}

// start completes the options, and returns what to call when the work is over.
func (c *command) start(stderr io.Writer) (finished func()) {
	c.options.Dump, c.options.MeasurePasses = stderr, c.reportPath != ""
	if c.quiet {
		return func() {}
	}
	c.options.Progress, finished = showProgress(stderr)
	return finished
}

// finish writes the report and the outputs, and prints the summary.
func (c *command) finish(report *zrelink.Report, stdout, stderr io.Writer, outputs ...files.Output) error {
	if err := c.save(report, outputs); err != nil {
		return err
	}
	if !c.quiet {
		printNotes(stderr, report)
		if c.verbose {
			printFunctions(stdout, report)
		}
		printSummary(stdout, report)
	}
	return nil
}

// save writes the outputs last, so that no failure follows their replacement.
func (c *command) save(report *zrelink.Report, outputs []files.Output) error {
	if c.reportPath != "" {
		var text bytes.Buffer
		if err := render.JSON(&text, report); err != nil {
			return err
		}
		outputs = slices.Insert(outputs, 0, files.Output{Path: c.reportPath, Data: text.Bytes()})
	}
	return writeFiles(outputs...)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
