package unwind

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/bits"
	"sort"

	"github.com/zrelink/zrelink/internal/codemap"
)

// traits finds the frame pointer, and whether the rows say anything that those
// of a new frame could not.
func (f *fde) traits() traits {
	c, sp := f.cie, f.table.stackPointer()
	t := traits{keepFrame: c.signalFrame ||
		c.returnColumn != f.table.returnAddress() ||
		wordSize%c.dataAlign != 0 ||
		c.initial.cfa != cfaRule{defined: true, reg: sp} ||
		!f.steps[0].row.equal(c.initial)} // entered with a frame, as a cold part is
	for _, s := range f.steps {
		if cfa := s.row.cfa; cfa.expr != "" || s.row.argsSize != 0 {
			t.keepFrame = true
		} else if cfa.reg != sp {
			t.basedOn(uint16(cfa.reg))
		}
		for _, r := range s.row.rules {
			t.keepFrame = t.keepFrame || !f.isOrdinary(r)
		}
	}
	return t
}

func (f *fde) isOrdinary(r rule) bool {
	// Some CIEs spell out the calling convention.
	inCIE := r == f.cie.initial.rule(r.reg)
	switch r.kind {
	case atOffset:
		return !inCIE && f.table.ordinarySave(r.reg)
	case undefined:
		return inCIE && r.reg != f.cie.returnColumn
	}
	return r.kind == sameValue
}

func (f *fde) growth(fn *codemap.Func) (int, error) {
	if f.table.section.Flags&elf.SHF_ALLOC == 0 {
		return 0, nil
	}
	program, err := f.programFor(fn)
	return f.sizeWith(program) - int(f.end-f.start), err
}

func (f *fde) regenerate(fn *codemap.Func) (err error) {
	f.changed, f.newLength = true, fn.NewEnd-fn.NewStart
	f.newProgram, err = f.programFor(fn)
	return err
}

func (f *fde) shift(code *codemap.Section) (err error) {
	old := f.code.offset
	if code.FuncAt(old) == code.FuncAt(old+f.length-1) {
		return nil
	}
	start := newAddress(code, old)
	var steps []step
	for _, s := range f.steps {
		steps = appendStep(steps, newAddress(code, old+s.at)-start, s.row)
	}
	f.changed, f.newLength = true, newEnd(code, old+f.length)-start
	f.newProgram, err = f.encode(steps)
	return err
}

func (f *fde) programFor(fn *codemap.Func) ([]byte, error) {
	if fn.Frame == nil {
		return f.encode(f.keptSteps(fn))
	}
	for _, s := range fn.Frame.Saves {
		if s.Offset%wordSize != 0 {
			return nil, fmt.Errorf("register %d is saved at a misaligned offset", s.Reg)
		}
	}
	return f.encode(f.newSteps(fn))
}

// rowAt returns the input's row at an old section offset.
func (f *fde) rowAt(old uint32) *row {
	old -= f.code.offset
	return f.steps[sort.Search(len(f.steps), func(i int) bool { return f.steps[i].at > old })-1].row
}

// keptSteps returns the rows of a function that kept its frame.
func (f *fde) keptSteps(fn *codemap.Func) []step {
	var steps []step
	for i, span := range fn.Spans {
		if span.Role == codemap.Data || span.Size == 0 {
			continue
		}
		r := f.rowAt(span.State)
		if f.table.inCallSlot(fn.Spans, i) && !fn.Spans[i-1].BecameTail {
			// The callee unwinds by the slot's row, whatever now fills the slot.
			// A row that has not saved the return address is a tail call's.
			if old := f.rowAt(fn.Spans[i-1].Origin + wordSize); old.rule(f.cie.returnColumn).kind != unspecified {
				r = old
			}
		} else if f.table.inDetourSlot(fn.Spans, i) && span.Origin == span.State && span.Unwind.ReturnIn == 0 {
			if after := f.rowAt(span.Origin + wordSize); after.cfa == r.cfa {
				r = after // the slot may save a register that the routine then overwrites
			}
		}
		if in := span.Unwind.ReturnIn; in != 0 {
			r = new(r.with(f.returnIn(in)))
		}
		steps = appendStep(steps, span.New-fn.NewStart, r)
	}
	return steps
}

// newSteps returns the rows of a function with a new frame.
func (f *fde) newSteps(fn *codemap.Func) []step {
	states := make([]codemap.Unwind, len(fn.Spans))
	for i, span := range fn.Spans {
		states[i] = span.Unwind
		// A routine that builds the frame has more done when it returns than the slot did.
		inSlot := f.table.inCallSlot(fn.Spans, i) || f.table.inDetourSlot(fn.Spans, i) && span.Unwind.ReturnIn == 0
		if inSlot && span.Role == codemap.Prologue && i+1 < len(fn.Spans) {
			states[i] = fn.Spans[i+1].Unwind // the callee runs after the slot
		}
	}
	if f.table.format == ehFrame {
		postponeChanges(fn, states)
	}
	var steps []step
	var last codemap.Unwind
	for i, span := range fn.Spans {
		if span.Role != codemap.Data && span.Size > 0 && (steps == nil || states[i] != last) {
			last = states[i]
			steps = appendStep(steps, span.New-fn.NewStart, f.newRow(fn.Frame, last))
		}
	}
	return steps
}

// postponeChanges makes fewer rows, all still true. Just after a save or a
// reload, a register and its slot hold the same value, so a run of saves needs
// one row at its end and reloads need none until sp moves.
func postponeChanges(fn *codemap.Func, states []codemap.Unwind) {
	reloading := false
	for i := 1; i < len(states); i++ {
		last, span := states[i-1], fn.Spans[i]
		if states[i].Depth != last.Depth || last.Depth == 0 || states[i].ReturnIn != last.ReturnIn {
			reloading = false
			continue
		}
		saves := span.Role == codemap.Prologue && fn.Spans[i-1].Role == codemap.Prologue &&
			i+1 < len(states) && states[i+1].Depth == last.Depth && states[i+1].Saved&^span.Unwind.Saved != 0
		reloading = (reloading || fn.Spans[i-1].Role == codemap.Epilogue) &&
			span.Role != codemap.Prologue && span.Unwind.Saved&^fn.Spans[i-1].Unwind.Saved == 0
		if saves || reloading {
			states[i].Saved = last.Saved
		}
	}
}

func (f *fde) returnIn(holder uint8) rule {
	return rule{reg: f.cie.returnColumn, kind: inRegister, value: int64(holder - 1)}
}

func (f *fde) newRow(frame *codemap.Frame, state codemap.Unwind) *row {
	r := *f.cie.initial
	r.unshare(bits.OnesCount64(state.Saved))
	r.cfa = cfaRule{defined: true, reg: f.table.stackPointer(), offset: int64(int32(state.Depth))}
	if state.ReturnIn != 0 {
		r.set(f.returnIn(state.ReturnIn))
	}
	for i, s := range frame.Saves {
		if state.Saved>>i&1 == 0 {
			continue
		}
		saved := rule{reg: uint32(s.Reg), kind: atOffset, value: int64(s.Offset)}
		if f.table.mips && s.Size == 2*wordSize {
			// An o32 unwinder knows a double as two registers, the even one low.
			high := rule{reg: saved.reg + 1, kind: atOffset, value: saved.value + wordSize}
			if f.table.order == binary.BigEndian {
				saved.value, high.value = high.value, saved.value
			}
			r.set(high)
		}
		r.set(saved)
	}
	return &r
}
