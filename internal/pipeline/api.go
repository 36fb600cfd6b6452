// Package pipeline takes each function of an object, or of a whole link, from its
// bytes, through the passes, and back to bytes.
package pipeline

import (
	"io"

	"github.com/zrelink/zrelink/internal/object"
)

// Level chooses the passes.
type Level int

// Levels.
const (
	O0 Level = iota
	O1
	O2
	Os
	Oz
	Om1
)

// mergesCode reports whether calls may be added, removed and merged.
func (l Level) mergesCode() bool { return l == Os || l == Oz }

// Config says what Run is to do.
type Config struct {
	Level     Level
	FixedRegs []string
	// InsertNops is the percentage of instructions that get a nop before them.
	InsertNops int
	Seed       uint64
	// Select picks the functions to rewrite; nil picks all. It is called once
	// per function, in file order, from one goroutine.
	Select func(Names) bool
	// Hot picks the functions that stay at O2, and NoShare those whose code stays
	// their own. Either may be nil.
	Hot, NoShare func(Names) bool
	// NoVerify skips the check of new code against old, and EmitProof adds a
	// section with what that check needs.
	NoVerify, EmitProof bool
	// Progress, if set, is told how many bytes of code have been dealt with, of how
	// many. It is called from any goroutine.
	Progress func(done, total int64)
	// Disabled holds names of passes.
	Disabled map[string]bool
	// PrintAfter is the pass, or "all", after which the IR goes to Dump.
	PrintAfter string
	Dump       io.Writer
	// Jobs is how many goroutines may work at once.
	Jobs int
	// StripDebug says that debug sections will be dropped, so they may be read
	// but need no update.
	StripDebug       bool
	IgnoreDebugInfo  bool
	KeepFramePointer bool
	// MeasurePasses fills in Function.Saved.
	MeasurePasses bool
	// CheckIR checks the IR after every pass.
	CheckIR bool
}

// Names is how a function is known. It has several symbols if it has aliases, or is several
// functions that cannot be taken apart.
type Names struct {
	File    *object.File
	Section string
	Symbols []string
}

// Result says what Run did to one object.
type Result struct {
	Functions []Function
	Warnings  []string
}

// Function is the fate of one function.
type Function struct {
	Name, Section string
	Before, After uint32
	// Tier is "full", "pinned-frame", "layout", "unchanged" (lifted, but
	// nothing smaller was found), "held", "removed" or "shared".
	Tier string
	// Reason, from a fixed list, and Detail say why Tier is not "full".
	Reason, Detail string
	// Saved is bytes by pass.
	Saved map[string]int
	// Proved says that its new code was shown to do what the old did. Unproved says
	// why its smallest version was given up, if it was.
	Proved   bool
	Unproved string
}

// UsageError is a fault in the Config, such as an unknown register name. Run
// returns it by value.
type UsageError struct{ error }

// FileError is a fault in one of the objects of a link.
type FileError struct {
	File *object.File
	Err  error
}

func (e *FileError) Error() string { return e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }
