package unwind

import (
	"cmp"
	"slices"
)

// A row says how to find the caller's frame and registers at one instruction.
// Rows share their rules, so with returns a copy.
type row struct {
	cfa      cfaRule
	rules    []rule // in ascending order of register
	argsSize uint32
}

// A cfaRule finds the canonical frame address: by expr if there is one, or else
// as a register plus an offset.
type cfaRule struct {
	defined bool
	reg     uint32
	offset  int64
	expr    string
}

// A rule finds the caller's value of a register.
type rule struct {
	reg   uint32
	kind  ruleKind
	value int64 // an offset from the frame address, or a register
	expr  string
}

type ruleKind uint8

const (
	unspecified ruleKind = iota
	undefined
	sameValue
	atOffset
	isOffset
	inRegister
	atExpression
	isExpression
)

// A step is a row and the offset, from the start of the code, where it begins.
type step struct {
	at  uint32
	row *row
}

func (r *row) find(reg uint32) (int, bool) {
	return slices.BinarySearchFunc(r.rules, reg, func(x rule, reg uint32) int { return cmp.Compare(x.reg, reg) })
}

func (r *row) rule(reg uint32) rule {
	if i, ok := r.find(reg); ok {
		return r.rules[i]
	}
	return rule{reg: reg}
}

// with returns the row with one register's rule replaced.
func (r row) with(x rule) row {
	i, found := r.find(x.reg)
	before, after := r.rules[:i], r.rules[i:]
	if found {
		after = after[1:]
	}
	if x.kind == unspecified {
		r.rules = slices.Concat(before, after)
	} else {
		r.rules = slices.Concat(before, []rule{x}, after)
	}
	return r
}

func (r *row) equal(other *row) bool {
	return r == other || r.cfa == other.cfa && r.argsSize == other.argsSize && slices.Equal(r.rules, other.rules)
}

// appendStep appends a step unless it changes nothing. It overrides one that
// begins at the same place.
func appendStep(steps []step, at uint32, r *row) []step {
	if n := len(steps); n > 0 && steps[n-1].at == at {
		steps = steps[:n-1]
	}
	if n := len(steps); n > 0 && steps[n-1].row.equal(r) {
		return steps
	}
	return append(steps, step{at, r})
}
