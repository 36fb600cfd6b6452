// Package cost prices instructions in bytes, for passes that choose among them.
package cost

import mir "github.com/zrelink/zrelink/internal/machineir"

// Sizer knows the size of an instruction.
type Sizer interface {
	// Size is 0 if the instruction has no encoding with those flags live after it.
	Size(in *mir.Inst, live mir.RegSet) int
}

// Speller knows which instructions compute an expression.
type Speller interface {
	Sizer
	Spellings(dst mir.Operand, e mir.Expr) []*mir.Inst
}

// Of is the size of an instruction with its constant, or 0 if it has no encoding.
func Of(m Sizer, in *mir.Inst, live mir.RegSet) int {
	if in.Op == mir.Entry || in.Op == mir.Phi || in.Op == mir.Undef {
		return 0
	}
	size := m.Size(in, live)
	if arg := in.Find(mir.KindConst); arg != nil && size != 0 {
		size += len(arg.Const().Data)
	}
	return size
}

// Least is the size of a copy, which no instruction is below.
func Least(m Sizer) int {
	return m.Size(plainCopy, 0)
}

var plainCopy = &mir.Inst{Op: mir.Copy, Args: []mir.Operand{mir.Def(2), mir.Use(3)}}

// Cheapest returns the smallest instruction that computes an expression without
// overwriting live state, and its cost. It is nil if there is none.
func Cheapest(m Speller, dst mir.Operand, e mir.Expr, live mir.RegSet) (best *mir.Inst, least int) {
	e.A.Home, e.B.Home = 0, 0
	for _, in := range m.Spellings(dst, e) {
		if size := Of(m, in, live); size != 0 && in.Writes&live == 0 && (best == nil || size < least) {
			best, least = in, size
		}
	}
	return best, least
}

// Function estimates the size of a function from its instructions alone. A copy
// between virtual registers is taken to cost nothing.
func Function(m Sizer, fn *mir.Func) int {
	total, live := 0, fn.StateLiveness()
	var after []mir.RegSet
	for _, b := range fn.Blocks {
		after = live.After(b, after)
		for i, in := range b.Insts {
			if in.Op != mir.Copy || !in.Args[0].IsVirtual() || !in.Args[1].IsVirtual() {
				total += Of(m, in, after[i])
			}
		}
	}
	return total
}
