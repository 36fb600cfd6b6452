package zrelink

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/pipeline"
)

// Level says how much is rewritten.
type Level string

// Levels.
const (
	// O0 lifts and re-encodes, which gives the same code bytes.
	O0 Level = "O0"
	// O1 keeps each function's registers and frame.
	O1 Level = "O1"
	// O2 also allocates registers and lays out frames anew.
	O2 Level = "O2"
	// Os also merges tails and identical code, and fits calls to local functions.
	Os Level = "Os"
	// Oz also outlines repeated code, which costs some speed.
	Oz Level = "Oz"
	// Om1 keeps every value in a frame slot. It makes code larger, and serves
	// to test the allocator and the legalizer.
	Om1 Level = "Om1"
)

var pipelineLevels = map[Level]pipeline.Level{
	O0: pipeline.O0, O1: pipeline.O1, O2: pipeline.O2, Os: pipeline.Os, Oz: pipeline.Oz, Om1: pipeline.Om1,
}

// Options controls [Optimize] and [Link]. The zero value optimises everything at [O2].
type Options struct {
	// Name is what messages and the report call the input. For a link it is by default
	// the output's path.
	Name string
	// Level is [O2] if empty.
	Level Level
	// FixedRegs names registers that the output must not use, such as "r9".
	FixedRegs []string
	// InsertNops is the percentage of instructions that get a nop before them.
	InsertNops int
	// Seed chooses those instructions.
	Seed uint64
	// StripDebug drops debug sections from the output.
	StripDebug bool
	// IgnoreDebugInfo makes the code independent of the input's debug sections.
	IgnoreDebugInfo bool
	// KeepFramePointer keeps the frame pointer in functions that have one.
	KeepFramePointer bool
	// MeasurePasses fills in [FunctionReport.Saved], which takes longer.
	MeasurePasses bool
	// NoVerify skips the check of each rewritten function against the original.
	NoVerify bool
	// EmitProof adds a section to an object, with what [Verify] needs. It is an error for
	// an image or a link.
	EmitProof bool
	// Strict makes any warning an error.
	Strict bool

	// Only and Skip are [path.Match] patterns for functions, by symbol or by name in the
	// source, and for sections, archive members and files. A function is rewritten if it
	// matches no Skip and, unless there is none, some Only. In a link or an image, any
	// pattern that matches nothing gets a warning.
	Only, Skip []string
	// Hot and NoShare are patterns of the same kind. A Hot function stays at [O2],
	// and one that matches NoShare shares no code with another.
	Hot, NoShare []string
	// Keep has patterns for the symbols of an image or a link that something outside it
	// uses. They stay, with their calling convention.
	Keep []string

	// MaxFuncs, if set, stops the rewriting after that many functions, so that a
	// search can find the one at fault.
	MaxFuncs *int
	// DisabledPasses holds names from [Passes].
	DisabledPasses []string
	// PrintAfter is a pass, or "all", after which the IR is printed to PrintTo.
	PrintAfter string
	PrintTo    io.Writer

	// Progress, if set, is told how much of the work is done, from any goroutine.
	Progress func(done, total int64)
	// Jobs is how many cores to use, or 0 for all. It never affects the output.
	Jobs int
}

// ErrOptions is wrapped by errors that the options cause, not the input.
var ErrOptions = errors.New("invalid option")

// Passes names the optimisation passes, in the order in which they first run.
func Passes() []string { return pipeline.PassNames() }

func (o Options) level() Level { return cmp.Or(o.Level, O2) }

// Check reports the mistakes in o that show without an input. [Optimize] and [Link]
// call it.
func (o Options) Check() error {
	invalid := func(format string, args ...any) error {
		return fmt.Errorf("%w: %s", ErrOptions, fmt.Sprintf(format, args...))
	}
	_, knownLevel := pipelineLevels[o.level()]
	switch {
	case !knownLevel:
		return invalid("unknown level %q; the levels are O0, O1, O2, Os, Oz and Om1", o.Level)
	case o.InsertNops < 0 || o.InsertNops > 100:
		return invalid("the share of nops is %d, not a percentage from 0 to 100", o.InsertNops)
	case o.MaxFuncs != nil && *o.MaxFuncs < 0:
		return invalid("the number of functions is negative")
	case o.Jobs < 0:
		return invalid("the number of jobs is negative")
	}
	for _, pattern := range slices.Concat(o.Only, o.Skip, o.Hot, o.NoShare, o.Keep) {
		if _, err := path.Match(pattern, ""); err != nil {
			return invalid("malformed pattern %q", pattern)
		}
	}
	named := slices.Clone(o.DisabledPasses)
	if o.PrintAfter != "" && o.PrintAfter != "all" {
		named = append(named, o.PrintAfter)
	}
	for _, name := range named {
		if !slices.Contains(Passes(), name) {
			return invalid("unknown pass %q; the passes are %s", name, strings.Join(Passes(), ", "))
		}
	}
	return nil
}

// checkIRVariable turns on a check of the IR after every pass, which tests and bug
// reports want and builds do not.
const checkIRVariable = "ZRELINK_CHECK_IR"

// config leaves out the choices of functions, which need the objects' names.
func (o Options) config() pipeline.Config {
	disabled := map[string]bool{}
	for _, name := range o.DisabledPasses {
		disabled[name] = true
	}
	return pipeline.Config{
		Level:            pipelineLevels[o.level()],
		FixedRegs:        o.FixedRegs,
		InsertNops:       o.InsertNops,
		Seed:             o.Seed,
		Disabled:         disabled,
		PrintAfter:       o.PrintAfter,
		Dump:             cmp.Or(o.PrintTo, io.Discard),
		Jobs:             cmp.Or(o.Jobs, runtime.GOMAXPROCS(0)),
		StripDebug:       o.StripDebug,
		IgnoreDebugInfo:  o.IgnoreDebugInfo,
		KeepFramePointer: o.KeepFramePointer,
		NoVerify:         o.NoVerify,
		EmitProof:        o.EmitProof,
		Progress:         o.Progress,
		MeasurePasses:    o.MeasurePasses,
		CheckIR:          os.Getenv(checkIRVariable) != "",
	}
}
