package ssaopt

import (
	"math/bits"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// simplifier rewrites one instruction at a time into an equal one that is no larger,
// counting the definitions that lose their last use.
type simplifier struct {
	bitAnalysis
	mir.Facts
	fn       *mir.Func
	shortest int
}

// Simplify folds constants, drops operations that known bits make needless, merges
// operations into their only user, and decides the branches that it can. With
// propagate it also removes copies, which frees values from the input's registers
// and slots; without, the input's allocation still fits afterwards, or nearly.
func Simplify(m Machine, fn *mir.Func, propagate bool) {
	// One round sees through a chain of definitions. Only what it makes copies of can lead further.
	rounds := 1
	if propagate {
		rounds = 3
	}
	for round := 0; ; round++ {
		if propagate {
			PropagateCopies(fn)
		}
		if RemoveDead(m, fn); round == rounds || !simplifyOnce(m, fn) {
			return
		}
	}
}

func simplifyOnce(m Machine, fn *mir.Func) (changed bool) {
	order := fn.ReversePostorder()
	s := &simplifier{bitAnalysis: analyzeBits(m, fn, order), fn: fn, shortest: cost.Least(m)}
	s.Facts = mir.Facts{
		Values:     fn.Values(),
		Constant:   func(arg *mir.Operand) (int32, bool) { return s.of(arg).constant() },
		Invalidate: func(r mir.Reg) { s.known[r.Index()] = nothingKnown },
		Zeros:      func(arg *mir.Operand) uint32 { return s.of(arg).zeros },
	}
	decided := false
	liveAfterEach(fn, order, func(b *mir.Block, after []mir.RegSet) {
		var setter *mir.Inst
		for i, in := range b.Insts {
			if in.Op == mir.Phi || in.Op == mir.Entry {
				continue
			}
			s.Live = after[i]
			for step := 0; step < 4 && (s.expression(in) || s.storedValue(in) || m.Combine(in, &s.Facts)); step++ {
				changed = true
			}
			changed = s.useZeroRegister(in) || changed
			if in.Writes&mir.Flags != 0 {
				setter = in
			}
		}
		decided = s.decideBranch(b, setter) || decided
	})
	if decided {
		fn.Prune()
	}
	return changed || decided
}

// expression tries the simpler forms of what an instruction computes.
func (s *simplifier) expression(in *mir.Inst) bool {
	e := s.Expr(in)
	if e.Kind == mir.Opaque || in.Writes&s.Live != 0 || !in.Args[0].IsVirtual() || in.Op == mir.Copy && !e.A.IsVirtual() {
		return false
	}
	if value, ok := s.Constant(&in.Args[0]); ok {
		if e.Kind == mir.Move && e.A.Kind == mir.KindImm || in.Op == mir.Copy {
			return in.Op != mir.Copy && cost.Of(s.Machine, in, s.Live) > s.shortest && s.try(in, mir.Expr{Kind: mir.Move, A: mir.Imm(value)}, 1)
		}
		if s.try(in, mir.Expr{Kind: mir.Move, A: mir.Imm(value)}, 0) {
			return true
		}
	}
	if e.Kind == mir.Move {
		return false
	}
	given := e
	s.substitute(&e.A)
	s.substitute(&e.B)
	if e.Kind.Commutes() && e.A.Kind == mir.KindImm {
		e.A, e.B = e.B, e.A
	}
	if e.B.Kind == mir.KindImm && s.withConstant(in, e) {
		return true
	}
	if e.A.Kind != given.A.Kind && e.A.Kind != given.B.Kind || e.B.Kind == mir.KindImm && given.A.Kind != mir.KindImm && given.B.Kind != mir.KindImm {
		if s.try(in, e, 0) {
			return true
		}
	}
	return s.absorbOperand(in, given)
}

// substitute puts a number in place of a register that is known to hold it.
func (s *simplifier) substitute(arg *mir.Operand) {
	if value, ok := s.of(arg).constant(); ok && arg.Kind == mir.KindReg {
		*arg = mir.Imm(value)
	}
}

// inner is the expression that defines a plain operand, if its registers are virtual
// and so still hold their values.
func (s *simplifier) inner(arg *mir.Operand) mir.Expr {
	def := s.DefOf(arg)
	if def == nil || !arg.IsPlain() {
		return mir.Expr{}
	}
	e := s.Expr(def)
	if e.A.Kind == mir.KindReg && !e.A.IsVirtual() || e.B.Kind == mir.KindReg && !e.B.IsVirtual() {
		return mir.Expr{}
	}
	s.substitute(&e.B)
	if e.Kind == mir.Sub && e.B.Kind == mir.KindImm {
		e.Kind, e.B.Imm = mir.Add, -e.B.Imm
	}
	return e
}

// withConstant simplifies an operation whose second operand is a number.
func (s *simplifier) withConstant(in *mir.Inst, e mir.Expr) bool {
	switch e.Kind {
	case mir.Sub:
		e.Kind, e.B.Imm = mir.Add, -e.B.Imm
	case mir.AndNot:
		e.Kind, e.B.Imm = mir.And, ^e.B.Imm
	}
	k, a := e.B.Imm, s.of(&e.A)
	expr := func(kind mir.ExprKind, a mir.Operand, k int32) mir.Expr {
		return mir.Expr{Kind: kind, A: a, B: mir.Imm(k)}
	}
	shifts := e.Kind == mir.Shl || e.Kind == mir.Lshr || e.Kind == mir.Ashr
	switch {
	case shifts && uint32(k) >= 32 || !e.A.IsPlain():
		return false
	case k == 0 && (shifts || e.Kind == mir.Add || e.Kind == mir.Or || e.Kind == mir.Xor),
		k == 1 && e.Kind == mir.Mul,
		e.Kind == mir.And && a.zeros|uint32(k) == ^uint32(0),
		e.Kind == mir.SignExtend && a.signs > 32-k:
		return s.try(in, mir.Expr{Kind: mir.Move, A: e.A}, 0)
	case e.Kind == mir.Mul && bits.OnesCount32(uint32(k)) == 1:
		return s.try(in, expr(mir.Shl, e.A, int32(bits.TrailingZeros32(uint32(k)))), 0)
	}
	inner := s.inner(&e.A)
	if inner.Kind == mir.Move && inner.A.Kind == mir.KindSlot && e.Kind == mir.Add {
		inner.A.Imm += k
		return s.try(in, inner, 0)
	}
	if inner.B.Kind != mir.KindImm || !inner.A.IsPlain() {
		return false
	}
	j, x := inner.B.Imm, s.of(&inner.A)
	var merged mir.Expr
	switch same := inner.Kind == e.Kind; {
	case same && shifts && uint32(j) < 32 && j+k < 32:
		merged = expr(e.Kind, inner.A, j+k)
	case same && e.Kind.Commutes():
		both, _ := e.Kind.Eval(j, k)
		merged = expr(e.Kind, inner.A, both)
	case inner.Kind == mir.Shl && j == k && (e.Kind == mir.Lshr && x.zeros>>(32-k) == 1<<k-1 || e.Kind == mir.Ashr && x.signs > k):
		merged = mir.Expr{Kind: mir.Move, A: inner.A}
	case inner.Kind == mir.Shl && j == k && e.Kind == mir.Lshr:
		merged = expr(mir.And, inner.A, int32(^uint32(0)>>k))
	case inner.Kind == mir.Shl && j == k && e.Kind == mir.Ashr:
		merged = expr(mir.SignExtend, inner.A, 32-k)
	case inner.Kind == mir.Lshr && j == k && e.Kind == mir.Shl:
		merged = expr(mir.And, inner.A, -1<<k)
	case keepsLowBits(inner, demandedBits(e)):
		merged = expr(e.Kind, inner.A, k)
	default:
		return false
	}
	return s.OnlyUse(&e.A) != nil && s.try(in, merged, 0)
}

// demandedBits is how many low bits of its first operand an operation with a number reads.
func demandedBits(e mir.Expr) int32 {
	switch e.Kind {
	case mir.And:
		return int32(bits.Len32(uint32(e.B.Imm)))
	case mir.SignExtend:
		return e.B.Imm
	case mir.Shl:
		return 32 - e.B.Imm
	}
	return 32
}

// keepsLowBits reports whether an extension or a mask leaves so many low bits alone.
func keepsLowBits(e mir.Expr, count int32) bool {
	return e.B.Kind == mir.KindImm && e.A.IsPlain() && count < 32 &&
		(e.Kind == mir.SignExtend && e.B.Imm >= count || e.Kind == mir.And && int32(bits.TrailingZeros32(^uint32(e.B.Imm))) >= count)
}

var shiftOperands = [mir.LessUnsigned + 1]mir.Shift{mir.Shl: mir.ShiftLSL, mir.Lshr: mir.ShiftLSR, mir.Ashr: mir.ShiftASR}

// absorbOperand merges a shift, a complement or a negation into its only user.
func (s *simplifier) absorbOperand(in *mir.Inst, e mir.Expr) bool {
	for _, second := range []bool{true, false} {
		arg, other := e.B, e.A
		if !second {
			arg, other = e.A, e.B
		}
		if s.OnlyUse(&arg) == nil {
			continue
		}
		inner, merged := s.inner(&arg), mir.Expr{Kind: e.Kind, A: other}
		switch shift := shiftOperands[inner.Kind]; {
		case shift != mir.NoShift && inner.A.IsPlain() && inner.B.Kind == mir.KindImm && uint32(inner.B.Imm-1) < 31 && e.Kind != mir.Mul && shiftOperands[e.Kind] == 0:
			merged.B = inner.A
			if merged.B.Shift, merged.B.Imm = shift, inner.B.Imm; !second {
				merged.A, merged.B = merged.B, other
			}
		case inner.Kind == mir.Not && e.Kind == mir.And:
			merged.Kind, merged.B = mir.AndNot, inner.A
		case inner.Kind == mir.Sub && inner.A.IsImm(0) && e.Kind == mir.Add:
			merged.Kind, merged.B = mir.Sub, inner.B
		default:
			continue
		}
		if s.try(in, merged, 0) {
			return true
		}
	}
	return false
}

// try replaces an instruction by one that computes e, if that saves so many bytes.
func (s *simplifier) try(in *mir.Inst, e mir.Expr, saving int) bool {
	next, size := cost.Cheapest(s.Machine, in.Args[0], e, s.Live)
	if next == nil || next.SameAs(in) {
		return false
	}
	if next.Op == mir.Copy && next.Args[1].IsVirtual() {
		size = 0
	}
	if size+saving > cost.Of(s.Machine, in, s.Live)+s.Freed(in, next, s.sizeIfPure) {
		return false
	}
	s.Replace(in, next)
	return true
}

func (s *simplifier) sizeIfPure(def *mir.Inst) int {
	if !s.Pure(def) || def.Op == mir.Copy && def.Args[1].IsVirtual() {
		return 0
	}
	return cost.Of(s.Machine, def, 0)
}

// storedValue makes a narrow store skip an extension of what it stores.
func (s *simplifier) storedValue(in *mir.Inst) bool {
	if !in.Op.Is(mir.Stores) || in.Op.Width == 0 || in.Op.Width > 2 || s.OnlyUse(&in.Args[0]) == nil {
		return false
	}
	inner := s.inner(&in.Args[0])
	if !keepsLowBits(inner, int32(8*in.Op.Width)) {
		return false
	}
	s.Count(in, -1)
	in.Args[0].Reg = inner.A.Reg
	s.Count(in, 1)
	return true
}

// useZeroRegister reads the register that is always 0 in place of one that is 0.
func (s *simplifier) useZeroRegister(in *mir.Inst) (changed bool) {
	zero := s.zero
	for i := 0; s.hasZero && i < len(in.Args) && in.Op != mir.Copy; i++ {
		arg := &in.Args[i]
		if _, fixed := arg.Fixed(); fixed || arg.Def || !arg.IsVirtual() || s.of(arg) != (knownBits{zeros: ^uint32(0), signs: 32}) {
			continue
		}
		was := arg.Reg
		if arg.Reg = zero; s.Size(in, s.Live) == 0 || in.Args[0].Def && i == 3 { // that one is also the result
			arg.Reg = was
		} else {
			s.Uses[was.Index()]--
			changed = true
		}
	}
	return changed
}

// decideBranch removes a block's conditional branch, or the way past it, if it
// compares two numbers.
func (s *simplifier) decideBranch(b *mir.Block, setter *mir.Inst) bool {
	branch := b.Terminator()
	if branch == nil || !branch.Conditional() {
		return false
	}
	cond, left, right, ok := s.Compare(branch, setter)
	x, knowLeft := s.of(&left).constant()
	y, knowRight := s.of(&right).constant()
	if !ok || !knowLeft || !knowRight {
		return false
	}
	if cond.Holds(x, y) {
		b.Next = branch.Find(mir.KindBlock).Block()
	}
	b.Remove(func(in *mir.Inst) bool { return in == branch })
	return true
}
