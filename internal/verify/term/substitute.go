package term

import (
	"fmt"
	"strings"

	"github.com/zrelink/zrelink/internal/scratch"
)

// Substitution replaces some terms by others wherever they occur. The zero value
// replaces nothing.
type Substitution struct {
	// Rebuilt counts the terms that it has gone into, for the caller to charge for and reset.
	Rebuilt int
	rules   []rule
	// done holds the results so far, which are those stamped with the epoch.
	done  []stamped
	epoch int32
}

type rule struct {
	from, to Term
	// A term that the rule affects has all of these variables, and is younger than floor.
	variables uint32
	floor     Term
}

type stamped struct {
	result Term
	epoch  int32
}

// Clear makes the substitution replace nothing.
func (s *Substitution) Clear() { s.rules, s.epoch = s.rules[:0], s.epoch+1 }

// Replace adds a rule to a substitution.
func (t *Table) Replace(s *Substitution, from, to Term) {
	n := &t.nodes[from]
	r := rule{from: from, to: to, variables: n.variables, floor: from}
	// A rule about a sum or some bits also affects what differs in its number or its mask.
	switch n.op {
	case sum:
		r.floor = n.b
	case shuffle:
		r.floor = n.a
	}
	s.rules, s.epoch = append(s.rules, r), s.epoch+1
}

// Substitute applies a substitution.
func (t *Table) Substitute(s *Substitution, x Term) Term {
	n := &t.nodes[x]
	if len(s.rules) == 0 || n.op == constant {
		return x
	}
	if int(x) >= len(s.done) {
		s.done = append(scratch.Grow(s.done, len(t.nodes)-len(s.done)), make([]stamped, len(t.nodes)-len(s.done))...)
	}
	if s.done[x].epoch == s.epoch {
		return s.done[x].result
	}
	affected, lacks := false, ^n.variables
	for _, r := range s.rules {
		if r.variables&lacks != 0 {
			continue
		}
		if x == r.from {
			return r.to
		}
		affected = affected || x > r.floor
	}
	result := x
	if affected && n.op != variable {
		s.Rebuilt++
		result = t.rebuild(s, x)
	}
	// Normalising may bring out more to replace. The first entry ends any cycle in that.
	if s.done[x] = (stamped{result, s.epoch}); result != x {
		result = t.Substitute(s, result)
		s.done[x].result = result
	}
	return result
}

func (t *Table) rebuild(s *Substitution, x Term) Term {
	n := t.nodes[x]
	if n.op == sum {
		return t.rebuildSum(s, x)
	}
	for _, r := range s.rules {
		if n.op != shuffle || r.floor != n.a {
			continue
		}
		known := &t.nodes[r.from]
		if k, ok := t.Value(r.to); ok && known.op == shuffle && known.a == n.a &&
			rotateRight(n.k, -n.rot&31)&^rotateRight(known.k, -known.rot&31) == 0 {
			return t.Const(rotateRight((k^known.flip)&known.k, (n.rot-known.rot)&31)&n.k ^ n.flip)
		}
	}
	a, b := t.Substitute(s, n.a), n.b
	if b != 0 {
		b = t.Substitute(s, b)
	}
	switch {
	case a == n.a && b == n.b:
		return x
	case n.op == shuffle:
		return t.shuffle(a, n.rot, n.k, n.flip)
	case n.op == signed:
		return t.extend(a, int(n.k))
	case n.op == equals:
		return t.is(a, n.k)
	}
	return t.Do(n.op, a, b)
}

func (t *Table) rebuildSum(s *Substitution, x Term) Term {
	head := t.nodes[x].shape
	for _, r := range s.rules {
		if n := &t.nodes[r.from]; r.floor == head.b && n.op == sum && n.a == head.a && n.b == head.b && n.k == head.k {
			return t.Offset(r.to, head.flip-n.flip)
		}
	}
	changed := false
	for list := x; list != 0 && !changed; list = t.nodes[list].a {
		changed = t.Substitute(s, t.nodes[list].b) != t.nodes[list].b
	}
	if !changed {
		return x
	}
	total := t.adder(32)
	total.number = head.flip
	for list := x; list != 0; list = t.nodes[list].a {
		total.add(t.nodes[list].k, t.Substitute(s, t.nodes[list].b))
	}
	return total.total()
}

var opNames = [...]string{
	Mul: "mul", MulHigh: "umulh", MulHighSigned: "smulh", And: "and", Or: "or", Xor: "xor", Shl: "shl", Lshr: "lshr",
	Ashr: "ashr", Ror: "ror", Clz: "clz", Less: "less", Below: "below", Apply: "f",
}

// Format spells a term down to some depth, with a function that names its variables.
func (t *Table) Format(x Term, depth int, name func(Term) string) string {
	n := t.nodes[x]
	part := func(x Term) string { return t.Format(x, depth-1, name) }
	switch {
	case n.op == variable:
		return name(x)
	case n.op == constant:
		return fmt.Sprintf("%#x", int32(n.k))
	case depth == 0:
		return "..."
	case n.op == signed:
		return fmt.Sprintf("sext%d(%s)", n.k, part(n.a))
	case n.op == equals:
		return fmt.Sprintf("(%s == %#x)", part(n.a), int32(n.k))
	case n.op == shuffle:
		text := strings.TrimSuffix(fmt.Sprintf("%s ror %d", part(n.a), n.rot), " ror 0")
		return "(" + strings.TrimSuffix(fmt.Sprintf("%s & %#x ^ %#x", text, n.k, n.flip), " ^ 0x0") + ")"
	case n.op != sum:
		return fmt.Sprintf("%s(%s, %s)", opNames[n.op], part(n.a), part(n.b))
	}
	var parts []string
	for list := x; list != 0; list = t.nodes[list].a {
		parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%d*%s", int32(t.nodes[list].k), part(t.nodes[list].b)), "1*"))
	}
	if n.flip != 0 {
		parts = append(parts, fmt.Sprintf("%#x", int32(n.flip)))
	}
	return "(" + strings.ReplaceAll(strings.Join(parts, " + "), "+ -", "- ") + ")"
}
