package unwind

import (
	"errors"
	"fmt"
)

// Call frame instructions (DW_CFA_*). The first three carry an operand in their
// low six bits.
const (
	cfaAdvance = 0x40
	cfaOffset  = 0x80
	cfaRestore = 0xc0
	cfaOperand = 0x3f

	cfaNop              = 0x00
	cfaAdvance1         = 0x02
	cfaAdvance2         = 0x03
	cfaAdvance4         = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefCFA           = 0x0c
	cfaDefRegister      = 0x0d
	cfaDefOffset        = 0x0e
	cfaDefExpression    = 0x0f
	cfaExpression       = 0x10
	cfaOffsetSigned     = 0x11
	cfaDefCFASigned     = 0x12
	cfaDefOffsetSigned  = 0x13
	cfaValOffset        = 0x14
	cfaValOffsetSigned  = 0x15
	cfaValExpression    = 0x16
	cfaArgsSize         = 0x2e
	cfaNegativeExtended = 0x2f
)

// Each row has a copy of the rules, so these keep a damaged table from filling the heap.
const (
	maxRules = 192 // more than either processor has registers
	// Compilers average less than one rule for each byte of a table.
	maxRulesPerByte = 16
)

// An evaluator runs call frame instructions.
type evaluator struct {
	*reader
	cie     *cie
	initial *row
	row     row
	// unshared says that no other row has the rules of row.
	unshared   bool
	remembered []row
}

// initialRow evaluates the CIE's own instructions.
func (c *cie) initialRow(r *reader) (*row, error) {
	if c.codeAlign == 0 || c.codeAlign > wordSize || c.dataAlign == 0 || max(c.dataAlign, -c.dataAlign) > 16 {
		return nil, errors.New("unusual alignment factors")
	}
	e := evaluator{reader: r, cie: c, initial: &row{}}
	for e.more() {
		if e.execute() != 0 || len(e.remembered) > 0 {
			return nil, errors.New("a CIE that advances or remembers")
		}
	}
	return &e.row, e.err
}

// evaluate returns the rows of an FDE's program for code of some length.
func (c *cie) evaluate(r *reader, length uint32) ([]step, error) {
	e := evaluator{reader: r, cie: c, initial: c.initial, row: *c.initial}
	var steps []step
	for at := uint64(0); at < uint64(length) && e.err == nil; {
		var advance uint32
		for advance == 0 && e.more() {
			advance = e.execute()
		}
		if !e.row.cfa.defined {
			e.fail(errors.New("no frame address"))
		}
		steps, e.unshared = appendStep(steps, uint32(at), new(e.row)), false
		if advance == 0 {
			break
		}
		at += uint64(advance) * uint64(c.codeAlign)
	}
	return steps, e.err
}

// execute runs one instruction and returns how far it advances, unscaled.
func (e *evaluator) execute() (advance uint32) {
	op := e.byte()
	switch operand := uint32(op & cfaOperand); op &^ cfaOperand {
	case cfaAdvance:
		return operand
	case cfaOffset:
		e.set(rule{reg: operand, kind: atOffset, value: e.unsignedOffset()})
		return 0
	case cfaRestore:
		e.set(e.initial.rule(operand))
		return 0
	}

	switch op {
	case cfaNop:
	case cfaAdvance1:
		return uint32(e.byte())
	case cfaAdvance2:
		return e.half()
	case cfaAdvance4:
		return e.word()

	case cfaOffsetExtended:
		e.set(rule{reg: e.uleb(), kind: atOffset, value: e.unsignedOffset()})
	case cfaOffsetSigned:
		e.set(rule{reg: e.uleb(), kind: atOffset, value: e.signedOffset()})
	case cfaNegativeExtended:
		e.set(rule{reg: e.uleb(), kind: atOffset, value: -e.unsignedOffset()})
	case cfaValOffset:
		e.set(rule{reg: e.uleb(), kind: isOffset, value: e.unsignedOffset()})
	case cfaValOffsetSigned:
		e.set(rule{reg: e.uleb(), kind: isOffset, value: e.signedOffset()})
	case cfaRestoreExtended:
		e.set(e.initial.rule(e.uleb()))
	case cfaUndefined:
		e.set(rule{reg: e.uleb(), kind: undefined})
	case cfaSameValue:
		e.set(rule{reg: e.uleb(), kind: sameValue})
	case cfaRegister:
		e.set(rule{reg: e.uleb(), kind: inRegister, value: int64(e.uleb())})
	case cfaExpression:
		e.set(rule{reg: e.uleb(), kind: atExpression, expr: e.expression()})
	case cfaValExpression:
		e.set(rule{reg: e.uleb(), kind: isExpression, expr: e.expression()})

	case cfaDefCFA:
		e.row.cfa = cfaRule{defined: true, reg: e.uleb(), offset: int64(e.uleb())}
	case cfaDefCFASigned:
		e.row.cfa = cfaRule{defined: true, reg: e.uleb(), offset: e.signedOffset()}
	case cfaDefExpression:
		e.row.cfa = cfaRule{defined: true, expr: e.expression()}
	case cfaDefRegister:
		cfa := e.plainCFA()
		cfa.defined, cfa.reg = true, e.uleb()
	case cfaDefOffset:
		e.plainCFA().offset = int64(e.uleb())
	case cfaDefOffsetSigned:
		e.plainCFA().offset = e.signedOffset()

	case cfaRememberState:
		e.remembered, e.unshared = append(e.remembered, e.row), false
	case cfaRestoreState:
		e.restoreState()
	case cfaArgsSize:
		e.row.argsSize = e.uleb()
	default:
		e.fail(fmt.Errorf("unknown instruction %#x", op))
	}
	return 0
}

func (e *evaluator) unsignedOffset() int64 { return int64(e.uleb()) * e.cie.dataAlign }
func (e *evaluator) signedOffset() int64   { return e.sleb() * e.cie.dataAlign }

func (e *evaluator) expression() string {
	expr := e.skip(e.uleb())
	if len(expr) == 0 {
		e.fail(errors.New("empty expression"))
	}
	return string(expr)
}

func (e *evaluator) set(r rule) {
	if !e.unshared {
		e.row.unshare(1)
		e.unshared, e.cie.table.rulesCopied = true, e.cie.table.rulesCopied+len(e.row.rules)
	}
	if e.row.set(r); len(e.row.rules) > maxRules || e.cie.table.rulesCopied > maxRulesPerByte*len(e.cie.table.data) {
		e.fail(errors.New("too many registers"))
	}
}

// plainCFA returns the frame address rule for an instruction that changes half of it.
func (e *evaluator) plainCFA() *cfaRule {
	if e.row.cfa.expr != "" {
		e.fail(errors.New("an expression has no register or offset to change"))
	}
	return &e.row.cfa
}

func (e *evaluator) restoreState() {
	last := len(e.remembered) - 1
	if last < 0 {
		e.fail(errors.New("no state to restore"))
		return
	}
	// As in libgcc, the size of the arguments is no part of the state.
	e.row.cfa, e.row.rules = e.remembered[last].cfa, e.remembered[last].rules
	e.remembered, e.unshared = e.remembered[:last], false
}
