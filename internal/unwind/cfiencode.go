package unwind

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// encode returns a short program for steps that each differ from the last.
func (f *fde) encode(steps []step) ([]byte, error) {
	c := f.cie
	if len(steps) == 0 || !steps[0].row.equal(c.initial) {
		steps = slices.Concat([]step{{0, c.initial}}, steps)
	}
	changes := make([][]byte, len(steps))
	all := make([]byte, 0, 4*len(steps))
	for i := 1; i < len(steps); i++ {
		start := len(all)
		all = c.appendChange(all, steps[i-1].row, steps[i].row)
		changes[i] = slices.Clip(all[start:])
	}
	c.rememberStates(steps, changes)

	program := make([]byte, 0, len(all)+2*len(steps))
	var at uint32
	for i, s := range steps[1:] {
		if s.at < at || s.at%c.codeAlign != 0 {
			return nil, fmt.Errorf("the CIE cannot express an advance to offset %#x", s.at)
		}
		program = append(f.table.appendAdvance(program, (s.at-at)/c.codeAlign), changes[i+1]...)
		at = s.at
	}
	return program, nil
}

// rememberStates replaces the way back to an earlier row with remember_state
// and restore_state, choosing the unnested pairs that save the most.
func (c *cie) rememberStates(steps []step, changes [][]byte) {
	// Unwinders disagree on whether the size of the arguments is remembered.
	if len(steps) < 3 || slices.ContainsFunc(steps, func(s step) bool { return s.row.argsSize != 0 }) {
		return
	}
	const pairSize = 2
	// saving[i] is the best up to step i. It is got by restoring the row of step
	// from[i], or, if that is negative, as saving[i-1] is.
	saving, from := make([]int, len(steps)), make([]int, len(steps))
	latest := map[string]int{}
	var key []byte
	for i, s := range steps {
		from[i] = -1
		if i > 0 {
			saving[i] = saving[i-1]
		}
		key = c.appendChange(key[:0], c.initial, s.row)
		if j, ok := latest[string(key)]; ok && saving[j]+len(changes[i])-pairSize > saving[i] {
			saving[i], from[i] = saving[j]+len(changes[i])-pairSize, j
		}
		latest[string(key)] = i
	}
	for i := len(steps) - 1; i > 0; {
		j := from[i]
		if j < 0 {
			i--
			continue
		}
		changes[i] = []byte{cfaRestoreState}
		changes[j+1] = slices.Insert(changes[j+1], 0, cfaRememberState)
		i = j
	}
}

func (a abi) appendAdvance(b []byte, n uint32) []byte {
	switch {
	case n == 0:
		return b
	case n <= cfaOperand:
		return append(b, cfaAdvance|byte(n))
	case n <= math.MaxUint8:
		return append(b, cfaAdvance1, byte(n))
	case n <= math.MaxUint16:
		b = append(b, cfaAdvance2, 0, 0)
		a.order.PutUint16(b[len(b)-2:], uint16(n))
		return b
	}
	return a.appendWord(append(b, cfaAdvance4), n)
}

// appendChange appends the instructions that turn one row into another.
func (c *cie) appendChange(b []byte, from, to *row) []byte {
	if from.cfa != to.cfa {
		b = c.appendCFA(b, from.cfa, to.cfa)
	}
	for _, old := range from.rules {
		if r := to.rule(old.reg); r.kind == unspecified {
			b = c.appendRule(b, r)
		}
	}
	for _, r := range to.rules {
		if r != from.rule(r.reg) {
			b = c.appendRule(b, r)
		}
	}
	if from.argsSize != to.argsSize {
		b = appendULEB(append(b, cfaArgsSize), to.argsSize)
	}
	return b
}

func (c *cie) appendCFA(b []byte, from, to cfaRule) []byte {
	if to.expr != "" {
		return appendExpression(append(b, cfaDefExpression), to.expr)
	}
	partial := from.defined && from.expr == ""
	if partial && from.offset == to.offset {
		return appendULEB(append(b, cfaDefRegister), to.reg)
	}
	switch sameReg := partial && from.reg == to.reg; {
	case to.offset < 0 && sameReg:
		return dwarfobj.AppendSLEB(append(b, cfaDefOffsetSigned), to.offset/c.dataAlign)
	case to.offset < 0:
		return dwarfobj.AppendSLEB(appendULEB(append(b, cfaDefCFASigned), to.reg), to.offset/c.dataAlign)
	case sameReg:
		b = append(b, cfaDefOffset)
	default:
		b = appendULEB(append(b, cfaDefCFA), to.reg)
	}
	return binary.AppendUvarint(b, uint64(to.offset))
}

func (c *cie) appendRule(b []byte, r rule) []byte {
	begin := func(op byte) []byte { return appendULEB(append(b, op), r.reg) }
	factored := r.value / c.dataAlign
	switch r.kind {
	case unspecified:
		// Only a register that the CIE leaves unspecified can become so again.
		if r.reg <= cfaOperand {
			return append(b, cfaRestore|byte(r.reg))
		}
		return begin(cfaRestoreExtended)
	case undefined:
		return begin(cfaUndefined)
	case sameValue:
		return begin(cfaSameValue)
	case atOffset:
		if factored < 0 {
			return dwarfobj.AppendSLEB(begin(cfaOffsetSigned), factored)
		}
		if r.reg <= cfaOperand {
			return appendULEB(append(b, cfaOffset|byte(r.reg)), uint32(factored))
		}
		return appendULEB(begin(cfaOffsetExtended), uint32(factored))
	case isOffset:
		return dwarfobj.AppendSLEB(begin(cfaValOffsetSigned), factored)
	case inRegister:
		return appendULEB(begin(cfaRegister), uint32(r.value))
	case atExpression:
		return appendExpression(begin(cfaExpression), r.expr)
	default:
		return appendExpression(begin(cfaValExpression), r.expr)
	}
}

func appendExpression(b []byte, expr string) []byte {
	return append(appendULEB(b, uint32(len(expr))), expr...)
}
