// Package pipeline takes each function of one object from its bytes, through
// the passes, and back to bytes.
package pipeline

import "io"

// Level chooses the passes.
type Level int

// Levels.
const (
	O0 Level = iota
	O1
	O2
	Om1
)

// Config says what Run is to do.
type Config struct {
	Level     Level
	FixedRegs []string
	// InsertNops is the percentage of instructions that get a nop before them.
	InsertNops int
	Seed       uint64
	// Select picks the functions to rewrite; nil picks all. It is called once
	// per function, in file order, from one goroutine.
	Select func(function, section string) bool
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

// Result says what Run did.
type Result struct {
	Functions []Function
	Warnings  []string
}

// Function is the fate of one function.
type Function struct {
	Name, Section string
	Before, After uint32
	// Tier is "full", "pinned-frame", "layout", "unchanged" (lifted, but
	// nothing smaller was found) or "held".
	Tier string
	// Reason, from a fixed list, and Detail say why Tier is not "full".
	Reason, Detail string
	// Saved is bytes by pass.
	Saved map[string]int
}

// UsageError is a fault in the Config, such as an unknown register name. Run
// returns it by value.
type UsageError struct{ error }
