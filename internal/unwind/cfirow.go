package unwind

import (
	"cmp"
	"slices"
)

// A row says how to find the caller's frame and registers at one instruction.
// Rows may share their rules.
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

// set replaces one register's rule, in a row that does not share its rules.
func (r *row) set(x rule) {
	switch i, found := r.find(x.reg); {
	case found && x.kind == unspecified:
		r.rules = slices.Delete(r.rules, i, i+1)
	case found:
		r.rules[i] = x
	case x.kind != unspecified:
		r.rules = slices.Insert(r.rules, i, x)
	}
}

// unshare gives the row rules of its own, with room for some more.
func (r *row) unshare(more int) { r.rules = append(make([]rule, 0, len(r.rules)+more), r.rules...) }

// with returns the row with one register's rule replaced.
func (r row) with(x rule) row {
	r.unshare(1)
	r.set(x)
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
