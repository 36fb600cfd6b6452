package pipeline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/collector"
	"github.com/zrelink/zrelink/internal/frame"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/regalloc"
	"github.com/zrelink/zrelink/internal/target"
)

// job is the work on one function.
type job struct {
	*module
	unit    *lift.Unit
	machine target.Machine
	// unwinds says that the function has unwind data in flash.
	unwinds bool
	// handles says that it has a say in the exceptions that pass through it.
	handles bool
	// hot says that it stays at O2, and unshared that its code stays its own.
	hot, unshared bool
	// gone says that nothing needs the function any more, so that it is removed.
	gone bool
	// twin is a function with the same code, which this one has become a name for if it
	// is gone, and else a branch to.
	twin *job
	// size is what it takes in the new file.
	size uint32
	// counted says that the progress includes it.
	counted bool
	// stale says that its code is to be chosen, for the first time or again. basis is
	// what its calls overwrote when that was last done.
	stale bool
	basis []mir.RegSet
	// refused holds the recipes, by their features, whose code was not proved.
	refused map[feature]bool
	// unproved says why the first choice was not proved, if it was not.
	unproved string
	// waived says that the result may be larger and deeper than the input.
	waived bool
	choice
	// keepsStart says that a search is under way which will use start more than once.
	keepsStart bool
	start      *start
	// shares says that the chosen code leans on routines or on a twin. own is then the choice
	// from before, and base the version that it was made from.
	shares bool
	own    choice
	base   *candidate
	// loan is set if it borrows constants.
	loan *loan
	// routines is those that it uses, and hosted those that were taken from it.
	routines, hosted []*routine
	// limit says why the function did not get the whole pipeline, if it did not.
	limit *hold.Error
	// failure is why the last recipe that failed did.
	failure  *hold.Error
	saved    map[string]int
	warnings []string
	dump     strings.Builder
}

// choice is the code that a function will have.
type choice struct {
	// chosen is nil if it keeps its bytes.
	chosen *candidate
	proved bool
}

// bytesOf is what a version of the function takes, where nil is the input.
func (j *job) bytesOf(c *candidate) int {
	if c == nil {
		return int(j.unit.End - j.unit.Start)
	}
	return c.bytes
}

func (j *job) warn(format string, args ...any) {
	j.warnings = append(j.warnings, j.unit.Name+": "+fmt.Sprintf(format, args...))
}

// trace is the stack of a panic, for those who check the IR too.
func (j *job) trace() string {
	if !j.CheckIR {
		return ""
	}
	return "\n" + string(debug.Stack())
}

// mergesCode reports whether the function's calls may be added, removed and merged.
func (j *job) mergesCode() bool { return j.Level.mergesCode() && !j.hot }

// refresh chooses the function's code, unless an earlier choice still stands.
func (j *job) refresh() {
	if j.gone {
		return
	}
	var basis []mir.RegSet
	if j.unit.Func != nil {
		for _, in := range j.unit.Func.Insts() {
			if in.Callee != nil {
				basis = append(basis, in.Callee.Clobbers)
			}
		}
	}
	if j.stale || j.chosen != nil && !slices.Equal(basis, j.basis) {
		j.stale, j.basis, j.chosen, j.proved, j.warnings = false, basis, nil, false, nil
		j.work()
	}
}

// fallBack gives up the function's code, which was not proved, for a simpler version.
func (j *job) fallBack(why string) {
	if j.refused == nil {
		j.refused = map[feature]bool{}
	}
	j.refused[j.chosen.features], j.unproved, j.stale = true, cmp.Or(j.unproved, why), true
}

// work chooses the function's code.
func (j *job) work() {
	u := j.unit
	mustChange := u.Raw != nil && u.Raw.Registers&j.banned != 0
	if u.Held == nil {
		j.waived = mustChange || j.Level == Om1 || j.InsertNops > 0
		collector.Expect(u.End - u.Start)
		j.choose(mustChange)
	}
	switch {
	case u.Held != nil && u.Held.Reason == hold.InternalError:
		j.warn("held after an %v", u.Held)
	case u.Held != nil && u.Held.Reason == hold.NotSelected, j.chosen != nil:
	case mustChange:
		j.warn("still uses a fixed register (%v)", firstOf(u.Held, j.limit))
	case u.Raw == nil && j.banned != 0:
		j.warn("may use a fixed register (%v)", u.Held)
	}
	if j.waived && j.unproved != "" {
		j.warn("fell back, as it was not proved (%s)", j.unproved)
	}
	if j.chosen != nil && j.MeasurePasses && j.chosen.recipe != respell {
		again := j.chosen.again
		again.saved = map[string]int{}
		if c, err := again.run(); err == nil {
			c.drop()
			j.saved = again.saved
		}
	}
	if j.chosen == nil || j.chosen.recipe == respell {
		u.Commit(nil)
	} else {
		u.Commit(j.chosen.fn)
	}
}

func firstOf(a, b *hold.Error) *hold.Error {
	if a != nil {
		return a
	}
	return b
}

// choose settles on the smallest result, or on the input.
func (j *job) choose(mustChange bool) {
	u := j.unit
	switch j.search(mustChange); {
	case j.chosen == nil && j.unproved != "":
		j.limit = &hold.Error{Reason: hold.NotProved}
	case j.chosen == nil && mustChange:
		u.Hold(firstOf(j.limit, j.failure))
	case j.chosen == nil && (j.waived || j.Level == O0):
		u.Hold(j.failure)
	case j.chosen == nil:
		j.limit = firstOf(j.limit, j.failure)
	case j.chosen.recipe == respell && j.InsertNops == 0:
		if !j.sameBytes(j.chosen) {
			j.chosen.drop()
			j.chosen, u.Held = nil, hold.Errorf(hold.CannotEncode, "not byte for byte")
		}
	case !j.waived && j.chosen.bytes >= int(u.End-u.Start)+j.allowance():
		j.chosen.drop()
		j.chosen = nil
	}
	j.chosen.keep()
}

func reasonFor(err error) *hold.Error {
	if why, ok := errors.AsType[*hold.Error](err); ok {
		return why
	}
	if _, ok := errors.AsType[*frame.TooDeepError](err); ok {
		return hold.Errorf(hold.DeeperStack, "%v", err)
	}
	if errors.Is(err, regalloc.ErrNoRegister) {
		return &hold.Error{Reason: hold.NoRegisters, Detail: strings.TrimSpace(strings.TrimPrefix(err.Error(), regalloc.ErrNoRegister.Error()))}
	}
	return hold.Errorf(hold.CannotEncode, "%v", err)
}

// sameBytes reports whether a candidate is the input, apart from the fields that are
// filled in later.
func (j *job) sameBytes(c *candidate) bool {
	input := j.unit.Section.Data[j.unit.Start:j.unit.End]
	if len(c.code.Bytes) != len(input) || len(c.code.Fixups) != len(j.unit.Fixups)+j.selfCalls(c) {
		return false
	}
	output := slices.Clone(c.code.Bytes)
	for _, span := range c.code.Spans {
		if span.Inst != nil && (span.Inst.Find(mir.KindRef) != nil || span.Inst.Flow == mir.Jump && j.machine.Relocation(span.Inst, nil, mir.Site{}) != 0) {
			at := span.Offset - j.unit.Start
			copy(output[at:at+span.Size], input[at:])
		}
	}
	for _, fixup := range c.code.Fixups {
		if at := fixup.Offset - j.unit.Start; fixup.Own {
			copy(output[at:at+4], input[at:])
		}
	}
	return bytes.Equal(output, input)
}

// selfCalls counts the references that only new code has: those to its own start.
func (j *job) selfCalls(c *candidate) int {
	count := 0
	for _, fixup := range c.code.Fixups {
		if fixup.Resolved && fixup.Anchor == nil && uint32(fixup.Addend) == j.unit.Start {
			count++
		}
	}
	return count
}
