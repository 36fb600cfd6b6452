package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/files"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/report/render"
)

// runRewrite is the command that has no name.
func runRewrite(args []string, stdout, stderr io.Writer) error {
	c, err := parseCommand(args)
	if err != nil {
		return usageError{err}
	}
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
	return c.finish(report, stdout, stderr, files.Output{Path: c.outputPath, Data: output, Executable: object.IsLinked(output)})
}

// start completes the options, and returns what to call when the work is over.
func (c *command) start(stderr io.Writer) (finished func()) {
	c.options.PrintTo, c.options.MeasurePasses = stderr, c.reportPath != ""
	if c.quiet {
		return func() {}
	}
	c.options.Progress, finished = showProgress(stderr)
	return finished
}

// finish writes the report and the outputs, and prints the summary.
func (c *command) finish(report *zrelink.Report, stdout, stderr io.Writer, outputs ...files.Output) error {
	if err := c.save(report, stdout, outputs); err != nil {
		return err
	}
	if isStandardOutput(c.outputPath) || isStandardOutput(c.reportPath) {
		stdout = stderr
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
func (c *command) save(report *zrelink.Report, stdout io.Writer, outputs []files.Output) error {
	if c.reportPath != "" {
		var text bytes.Buffer
		if err := render.JSON(&text, report); err != nil {
			return err
		}
		outputs = slices.Insert(outputs, 0, files.Output{Path: c.reportPath, Data: text.Bytes()})
	}
	return writeFiles(stdout, outputs...)
}
