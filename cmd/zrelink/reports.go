package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/files"
	"github.com/zrelink/zrelink/internal/report/budget"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
)

// reporter is what the report commands share.
type reporter struct {
	flags          *pflag.FlagSet
	stdout, stderr io.Writer
	formats        []string

	format, outputPath string
	top                int
}

var (
	plainFormats   = []string{"text", "json", "csv", "markdown"}
	allFormats     = append(slices.Clip(plainFormats), "html")
	formatSuffixes = map[string]string{".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html", ".htm": "html"}
)

func newReporter(stdout, stderr io.Writer, formats []string) *reporter {
	r := &reporter{flags: newFlagSet(), stdout: stdout, stderr: stderr, formats: formats}
	r.flags.StringVar(&r.format, "format", "text", "write `FORMAT`: "+strings.Join(formats, ", "))
	r.flags.StringVarP(&r.outputPath, "output", "o", "", "write to `FILE`, by default in the format of its suffix")
	return r
}

func (r *reporter) offerTop() {
	r.flags.IntVar(&r.top, "top", 20, "cut text and Markdown tables to `N` rows (default 20; 0 for all)")
}

// parse returns the arguments, which are as many as the synopsis names, or nil after
// printing the help.
func (r *reporter) parse(args []string, name, synopsis, about string) ([]string, error) {
	help := r.flags.BoolP("help", "h", false, "print this help")
	args, err := argfile.Expand(args)
	if err == nil {
		err = r.flags.Parse(args)
	}
	if err != nil {
		return nil, usageError{err}
	}
	if *help {
		_, err := fmt.Fprintf(r.stdout, "Usage: zrelink %s [flags] %s\n\n%s\nFlags:\n%s", name, synopsis, about, flagsHelp(r.flags))
		return nil, err
	}
	if format := formatSuffixes[strings.ToLower(filepath.Ext(r.outputPath))]; format != "" && !r.flags.Changed("format") {
		r.format = format
	}
	args, wanted := r.flags.Args(), strings.Fields(synopsis)
	switch {
	case len(args) < len(wanted):
		err = fmt.Errorf("%s is missing", strings.TrimSuffix(wanted[len(args)], "..."))
	case len(args) > len(wanted) && !strings.HasSuffix(synopsis, "..."):
		err = fmt.Errorf("%q is one argument too many", args[len(wanted)])
	case !slices.Contains(r.formats, r.format):
		err = fmt.Errorf("%s has no format %q; its formats are %s", name, r.format, strings.Join(r.formats, ", "))
	case r.top < 0:
		err = errors.New("the number of rows is negative")
	case r.outputPath != "" && slices.ContainsFunc(args, func(arg string) bool { return files.Same(arg, r.outputPath) }):
		err = fmt.Errorf("the report %q would overwrite an input", r.outputPath)
	default:
		return args, nil
	}
	return nil, usageError{err}
}

func loadProgram(path string) (*program.Program, error) {
	data, err := files.Read(path, files.MaxBinary)
	if err != nil {
		return nil, err
	}
	return program.Load(path, data)
}

// loadWithSources also reads DWARF, whose damage is only worth a warning.
func (r *reporter) loadWithSources(path string) (*program.Program, error) {
	p, err := loadProgram(path)
	if err != nil {
		return nil, err
	}
	if err := p.FindSources(); err != nil {
		printLine(r.stderr, "zrelink: warning: %v", err)
	}
	return p, nil
}

// write writes the whole report, and only then fails for a broken budget.
func (r *reporter) write(report render.Report, html func(io.Writer) error, budgets budget.Results) error {
	var file bytes.Buffer
	w := r.stdout
	if r.outputPath != "" {
		w = &file
	}
	var err error
	switch r.format {
	case "text":
		err = render.Text(w, report.Document(r.top))
	case "markdown":
		err = render.Markdown(w, report.Document(r.top))
	case "json":
		err = render.JSON(w, report)
	case "csv":
		err = render.CSV(w, report.Records())
	case "html":
		err = html(w)
	}
	if err == nil && r.outputPath != "" {
		err = writeFiles(r.stdout, files.Output{Path: r.outputPath, Data: file.Bytes()})
	}
	if broken := budgets.Broken(); err == nil && broken != "" {
		return exitError{exitBudget, broken}
	}
	return err
}
