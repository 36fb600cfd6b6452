// Zrelink makes ARM32 and MIPS32 objects, archives and whole programs smaller.
//
// Usage:
//
//	zrelink [flags] IN -o OUT
//	zrelink link [flags] -- COMMAND
//
// "zrelink --help" lists the flags and the other commands.
package main

import (
	"errors"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/collector"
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
	if os.Getenv("GOGC") == "" {
		collector.Pace()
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
	return []subcommand{
		{"link", "[flags] -- COMMAND", "optimise a whole program as it is linked", runLink},
		{"verify", "OLD NEW", "prove that NEW does what OLD did", runVerify},
		{"size", "FILE...", "show what takes flash and RAM", runSize},
		{"diff", "OLD NEW", "show what grew and shrank", runDiff},
		{"stack", "FILE", "show frames and the deepest calls", runStack},
		{"explain", "FILE FUNCTION", "show what becomes of a function", runExplain},
	}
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
	if len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	do, help := runRewrite, "zrelink --help"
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

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
