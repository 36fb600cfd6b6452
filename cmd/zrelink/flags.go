package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/argfile"
	"github.com/zrelink/zrelink/internal/files"
)

// command is a parsed command line. The input's path is options.Name.
type command struct {
	options                       zrelink.Options
	outputPath, reportPath        string
	quiet, verbose, help, version bool

	// These two reach options only after parsing.
	level    string
	maxFuncs int
}

// newFlagSet prints nothing itself, and keeps its flags in the order in which they come.
func newFlagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("zrelink", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SortFlags = false
	return set
}

func (c *command) flags() *pflag.FlagSet {
	o := &c.options
	set := newFlagSet()
	set.StringVarP(&c.outputPath, "output", "o", "", "write the result to `OUT`, which may be IN")
	set.StringVarP(&c.level, "level", "O", "2", "optimise at `LEVEL`: 0, 1, 2 (default), s, z or m1")
	set.StringSliceVar(&o.FixedRegs, "fixed-reg", nil, "keep the output from using `REG` (repeatable)")
	set.BoolVar(&o.KeepFramePointer, "keep-frame-pointer", false, "keep the frame pointer where there is one")
	set.BoolVar(&o.StripDebug, "strip-debug", false, "drop debug sections")
	set.BoolVar(&o.IgnoreDebugInfo, "ignore-debug-info", false, "learn nothing from debug sections")
	set.IntVar(&o.InsertNops, "insert-nops", 0, "put a nop before `PERCENT` of the instructions")
	set.Uint64Var(&o.Seed, "seed", 0, "choose the places of those nops by seed `N`")
	set.StringArrayVar(&o.Only, "only", nil, "rewrite only what matches `GLOB` (repeatable)")
	set.StringArrayVar(&o.Skip, "skip", nil, "leave alone what matches `GLOB` (repeatable)")
	set.StringArrayVar(&o.Hot, "hot", nil, "keep what matches `GLOB` at -O2 (repeatable)")
	set.StringArrayVar(&o.NoShare, "no-share", nil, "share no code of what matches `GLOB` (repeatable)")
	set.StringArrayVar(&o.Keep, "keep", nil, "in a whole program, keep symbols that match `GLOB` for outside use")
	set.BoolVar(&o.NoVerify, "no-verify", false, "do not check the new code against the old")
	set.BoolVar(&o.EmitProof, "emit-proof", false, "add the section that zrelink verify reads")
	set.IntVar(&c.maxFuncs, "max-funcs", 0, "rewrite only the first `N` functions, to bisect")
	set.StringSliceVar(&o.DisabledPasses, "disable-pass", nil, "do not run `PASS` (repeatable)")
	set.StringVar(&o.PrintAfter, "print-after", "", "print the IR after `PASS`, or after all")
	set.StringVar(&c.reportPath, "report", "", "write a JSON report on each function to `FILE`")
	set.BoolVar(&o.Strict, "strict", false, "treat warnings as errors")
	set.IntVarP(&o.Jobs, "jobs", "j", 0, "use `N` cores (default all)")
	set.BoolVarP(&c.quiet, "quiet", "q", false, "print only warnings and errors")
	set.BoolVarP(&c.verbose, "verbose", "v", false, "also print a line for each function")
	set.BoolVar(&c.version, "version", false, "print the version")
	set.BoolVarP(&c.help, "help", "h", false, "print this help")
	return set
}

// parseCommand fails only for bad usage.
func parseCommand(args []string) (*command, error) {
	args, err := argfile.Expand(args)
	if err != nil {
		return nil, err
	}
	c := &command{}
	set := c.flags()
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	if c.help || c.version {
		return c, nil
	}
	if err := c.settleOptions(set); err != nil {
		return nil, err
	}
	c.options.Name = set.Arg(0)
	switch {
	case c.options.Name == "":
		return nil, errors.New("no input file")
	case set.NArg() > 1:
		return nil, fmt.Errorf("more than one input file: %q and %q", set.Arg(0), set.Arg(1))
	case c.outputPath == "":
		return nil, errors.New("no output file; name one with -o")
	case c.reportPath != "" && (files.Same(c.reportPath, c.options.Name) || files.Same(c.reportPath, c.outputPath)):
		return nil, fmt.Errorf("the report %q would overwrite the input or the output", c.reportPath)
	}
	return c, nil
}

// settleOptions completes and checks the options, once the flags are parsed.
func (c *command) settleOptions(set *pflag.FlagSet) error {
	c.options.Level = zrelink.Level("O" + strings.TrimPrefix(c.level, "O"))
	if set.Changed("max-funcs") {
		c.options.MaxFuncs = &c.maxFuncs
	}
	return c.options.Check()
}

const helpFormat = `Usage: zrelink [flags] IN -o OUT
%s
Makes an ARM32 or MIPS32 ELF object, archive or firmware image smaller.
Flags may come anywhere, and @FILE stands for the arguments in FILE.

Examples:
  zrelink main.o -o main.small.o
  zrelink -q libvendor.a -o libvendor.a            rewrite in place
  zrelink --fixed-reg=r9 libvendor.a -o libr9.a    free a register
  zrelink --skip='*_isr' --report=sizes.json app.o -o out.o

Levels:
  -O0   lift and re-encode, which gives the same code
  -O1   keep registers and frames; fold, narrow and shorten branches
  -O2   also allocate registers and lay out frames anew
  -Os   also merge tails and identical code, and fit calls to local functions
  -Oz   also outline repeated code, which costs some speed
  -Om1  keep every value in a frame slot: larger, for testing

Flags:
%s
A GLOB matches a function, by symbol or source name, a section, an archive member or a file.

Passes:
%s
The exit status is 0 on success, 1 on failure and 2 on bad usage.
`

func helpText() string {
	var others strings.Builder
	for _, sub := range subcommands() {
		fmt.Fprintf(&others, "       zrelink %-29s %s\n", sub.name+" "+sub.synopsis, sub.summary)
	}
	var passes strings.Builder
	for row := range slices.Chunk(zrelink.Passes(), 8) {
		fmt.Fprintf(&passes, "  %s\n", strings.Join(row, " "))
	}
	return fmt.Sprintf(helpFormat, &others, flagsHelp(new(command).flags()), &passes)
}

// flagsHelp has a line for each flag.
func flagsHelp(set *pflag.FlagSet) string {
	var flags strings.Builder
	set.VisitAll(func(f *pflag.Flag) {
		short, long := "", "--"+f.Name
		if f.Shorthand != "" {
			short = "-" + f.Shorthand + ","
		}
		argument, usage := pflag.UnquoteUsage(f)
		if f.NoOptDefVal == "" {
			long += "=" + argument
		}
		fmt.Fprintf(&flags, "  %-3s %-22s %s\n", short, long, usage)
	})
	return flags.String()
}
