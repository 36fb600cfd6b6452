package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// This file finds what was true of the input and has no counterpart in the output.

// isGone reports whether an old place is in a function that has no code left.
func (r *rewriter) isGone(at dwarfobj.Place) bool {
	if !r.removed {
		return false
	}
	l := r.layouts[at.Section]
	return l != nil && l.funcAt(at.Offset).Vanished()
}

// allGone reports whether there was some code, and all its functions were removed.
func (r *rewriter) allGone(code []dwarfobj.Range) bool {
	for _, whole := range code {
		if !r.isGone(whole.Start()) {
			return false
		}
		for f := range r.layouts[whole.Section].parts(whole) {
			if !f.Vanished() {
				return false
			}
		}
	}
	return len(code) > 0
}

// namesGone reports whether a word is the address of code that was removed.
func (r *rewriter) namesGone(w dwarfobj.Word) bool {
	return w.Reloc != nil && r.isGone(r.data.Resolve(w))
}

// isLost reports whether an expression needs the address of a removed function, the
// value on entry of an argument that is no longer passed, or a removed function's state.
func (w *unitWriter) isLost(s *scope, x dwarfobj.Expr) bool {
	if !w.removed && s.unpassed == 0 {
		return false
	}
	return s.gone && (readsMachine(x) || x.HasEntryValue()) || slices.ContainsFunc(x, func(op dwarfobj.Op) bool {
		switch {
		case op.Code == dwarfobj.OpAddr:
			return w.namesGone(op.Payload.Word)
		case op.Code == dwarfobj.OpAddrx:
			word, err := w.unit.Address(&dwarfobj.Attr{Form: dwarfobj.FormAddrx, Value: uint64(op.Args[0])})
			return err == nil && w.namesGone(word)
		case op.Code.Operands()[0] == dwarfobj.OperandExpr:
			return readsAny(op.Payload.Inner, s.unpassed)
		}
		return false
	})
}

// readsAny reports whether an expression names one of a set of general registers.
func readsAny(x dwarfobj.Expr, regs uint32) bool {
	return slices.ContainsFunc(x, func(op dwarfobj.Op) bool {
		switch op.Code {
		case dwarfobj.OpRegx, dwarfobj.OpBregx, dwarfobj.OpRegvalType, dwarfobj.OpGNURegval:
			return regs>>uint64(op.Args[0])&1 != 0
		}
		return false
	})
}

// isUnpassed reports whether an entry is a parameter that arrived, by the start of its
// location, in a register that callers no longer set.
func isUnpassed(e *dwarfobj.Entry, s *scope, first dwarfobj.Expr) bool {
	if s.unpassed == 0 || e.Tag != dwarf.TagFormalParameter || e.Parent().Tag != dwarf.TagSubprogram {
		return false
	}
	regs := s.unpassed
	if first.Is(dwarfobj.OpRegx) && dwarfobj.SizeOf(e.Type()) > wordSize {
		regs |= regs >> 1 // it goes on in the next register
	}
	return readsAny(first, regs)
}

// keptLocations returns the entries of a list that can still hold.
func (w *unitWriter) keptLocations(e *dwarfobj.Entry, s *scope, list []dwarfobj.Location) []dwarfobj.Location {
	isLost := func(l dwarfobj.Location) bool { return w.isLost(s, l.Expr) }
	if len(list) > 0 && isUnpassed(e, s, list[0].Expr) {
		return nil
	}
	return slices.DeleteFunc(list, isLost)
}

// isMerged reports whether a point stands for instructions of other paths too, where a
// list may have said something else.
func (f *function) isMerged(p *point) bool {
	if p.inCallee {
		return f.Merged[f.Spans[p.span].Origin]
	}
	return f.Merged[p.state]
}
