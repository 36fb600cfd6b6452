// Zrelink makes ARM32 and MIPS32 objects and archives smaller.
//
// Usage:
//
//	zrelink [flags] IN -o OUT
//
// "zrelink --help" lists the flags.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/zrelink/zrelink"
)

const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	// Nearly all that is allocated is soon garbage, and little stays live.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) int {
	cmd, err := parseCommand(args)
	badUsage := err != nil
	if err == nil {
		err = cmd.execute(stdout, stderr)
	}
	switch {
	case err == nil:
		return exitSuccess
	case badUsage || errors.Is(err, zrelink.ErrOptions):
		printLine(stderr, "zrelink: %v (see zrelink --help)", err)
		return exitUsage
	default:
		printLine(stderr, "zrelink: %v", err)
		return exitFailure
	}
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
	input, err := readFile(c.options.Name, maxInputBytes)
	if err != nil {
		return err
	}
	c.options.Dump = stderr
	c.options.MeasurePasses = c.reportPath != ""
	output, report, err := zrelink.Optimize(input, c.options)
	if report != nil {
		printWarnings(stderr, report)
	}
	if err != nil {
		return err
	}
	if err := c.save(output, report); err != nil {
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

// save writes the output last, so that no failure follows its replacement.
func (c *command) save(output []byte, report *zrelink.Report) error {
	var files []outputFile
	if c.reportPath != "" {
		text, err := json.MarshalIndent(report, "", "  ")
		if err != nil {
			return err
		}
		files = append(files, outputFile{c.reportPath, append(text, '\n')})
	}
	return writeFiles(append(files, outputFile{c.outputPath, output}))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
