package stack

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// value is what is known of a register or a word of the frame.
type value struct {
	kind kind
	n    int32
	// bias is what has been added to an entry.
	bias int32
}

type kind uint8

const (
	unknown  kind = iota
	constant      // n
	frame         // the sp at the function's entry, plus n
	inFrame       // that sp plus something unknown
	element       // n plus something unknown
	entry         // a word loaded from the table at n
	exit          // the function's return address
	resume        // the return address of the routine call that has number n
)

func number(n uint32) value { return value{kind: constant, n: int32(n)} }

// add is a plus b.
func add(a, b value) value {
	if a.kind == constant && b.kind != constant && b.kind != unknown {
		a, b = b, a
	}
	switch {
	case b.kind == constant && (a.kind == constant || a.kind == frame || a.kind == element):
		a.n += b.n
		return a
	case b.kind == constant && a.kind == entry:
		a.bias += b.n
		return a
	case a.kind == frame || a.kind == inFrame || b.kind == frame || b.kind == inFrame:
		return value{kind: inFrame}
	case a.kind == constant && b.kind == unknown:
		return value{kind: element, n: a.n}
	case a.kind == unknown && b.kind == constant:
		return value{kind: element, n: b.n}
	case a.kind == element && b.kind == unknown:
		return a
	}
	return value{}
}

// compute evaluates an expression on values.
func compute(op mir.ExprKind, a, b value) value {
	if a.kind == constant && b.kind == constant {
		if n, ok := op.Eval(a.n, b.n); ok {
			return value{kind: constant, n: n}
		}
	}
	if op == mir.AndNot {
		op, b.n = mir.And, ^b.n
	}
	switch align := -b.n; {
	case op == mir.Move:
		return a
	case op == mir.Add:
		return add(a, b)
	case op == mir.Sub && b.kind == constant:
		return add(a, value{kind: constant, n: -b.n})
	case op == mir.And && a.kind == frame && b.kind == constant && align > 0 && align&(align-1) == 0:
		// At worst, a stack that is aligned to a word loses this much.
		return value{kind: frame, n: a.n - max(align-4, 0)}
	case a.kind == frame && b.kind != frame || a.kind == inFrame:
		return value{kind: inFrame}
	}
	return value{}
}

// slot is a word of the frame that holds an address worth following.
type slot struct {
	offset int32
	value  value
}

// state is what is known at one point of one path.
type state struct {
	regs [mir.FirstState]value
	// slots is shared between states, so it is never changed in place.
	slots []slot
	// holds, unless it is Always, is a predicate known to be true.
	holds mir.Cond
	// guessed says that no edge was seen to lead here, so that sp may be wrong.
	guessed bool
}

func (s *state) load(address value) value {
	if i := slices.IndexFunc(s.slots, func(held slot) bool { return held.offset == address.n }); i >= 0 && address.kind == frame {
		return s.slots[i].value
	}
	return value{}
}

func (s *state) forget(doomed func(slot) bool) {
	if slices.ContainsFunc(s.slots, doomed) {
		s.slots = slices.DeleteFunc(slices.Clone(s.slots), doomed)
	}
}

// forgetPointers drops the function pointers in the frame, which other code may change.
func (s *state) forgetPointers() {
	s.forget(func(held slot) bool { return held.value.kind == constant })
}

// merge keeps in s what other agrees with, and reports whether that changed it.
func (s *state) merge(other *state) (changed bool) {
	for r, v := range s.regs {
		if met := meet(v, other.regs[r]); met != v {
			s.regs[r], changed = met, true
		}
	}
	before := len(s.slots)
	s.forget(func(held slot) bool { return !slices.Contains(other.slots, held) })
	if s.guessed && !other.guessed {
		s.guessed, changed = false, true
	}
	return changed || len(s.slots) != before
}

func meet(a, b value) value {
	switch {
	case a == b:
		return a
	case (a.kind == frame || a.kind == inFrame) && (b.kind == frame || b.kind == inFrame):
		return value{kind: inFrame}
	}
	return value{}
}
