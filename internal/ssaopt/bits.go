package ssaopt

import (
	"math/bits"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// knownBits is what is known of a value: which bits are 0 and which 1, and how many
// at the top are all the same.
type knownBits struct {
	zeros, ones uint32
	signs       int32
}

var (
	nothingKnown = knownBits{signs: 1}
	// unreached is what holds of a value that has not been computed yet.
	unreached = knownBits{^uint32(0), ^uint32(0), 32}
)

func exactly(value int32) knownBits { return knownBits{^uint32(value), uint32(value), 0}.settled() }

// settled counts the top bits that are known as sign bits.
func (k knownBits) settled() knownBits {
	k.signs = min(32, max(k.signs, 1, int32(bits.LeadingZeros32(^k.zeros)), int32(bits.LeadingZeros32(^k.ones))))
	return k
}

func (k knownBits) meet(other knownBits) knownBits {
	return knownBits{k.zeros & other.zeros, k.ones & other.ones, min(k.signs, other.signs)}
}

func (k knownBits) constant() (int32, bool) { return int32(k.ones), k.zeros^k.ones == ^uint32(0) }

// analyzeBits finds what is known of each virtual register, assuming the best of
// loops until shown otherwise.
func analyzeBits(m Machine, fn *mir.Func, order []*mir.Block) bitAnalysis {
	a := bitAnalysis{Machine: m, known: scratch.Take[knownBits](fn.Temp(), fn.Virtuals)}
	a.zero, a.hasZero = m.Zero()
	for i := range a.known {
		a.known[i] = unreached
	}
	// A counter would lose one bit a round, so later rounds give up on what still changes.
	const patientRounds = 2
	// Only a phi reads a later value, so another round starts from those, and looks
	// again only at what reads a value that the round has changed.
	changedIn := scratch.Take[int32](fn.Temp(), fn.Virtuals)
	for round, changed, cyclic := int32(0), true, false; changed && (round == 0 || cyclic); round++ {
		changed = false
		for _, b := range order {
			for _, in := range b.Insts {
				if round > 0 && !changed && in.Op != mir.Phi {
					break
				}
				for i := 1; round == 0 && in.Op == mir.Phi && i < len(in.Args); i++ {
					cyclic = cyclic || a.of(&in.Args[i]) == unreached
				}
				stale := round == 0 || in.Op == mir.Phi
				for i := 0; !stale && i < len(in.Args); i++ {
					stale = in.Args[i].IsVirtual() && changedIn[in.Args[i].Reg.Index()] == round
				}
				for i := 0; stale && i < len(in.Args); i++ {
					arg := &in.Args[i]
					if !arg.Def || !arg.IsVirtual() {
						continue
					}
					now, was := nothingKnown, a.known[arg.Reg.Index()]
					if i == 0 {
						now = a.result(in).settled().meet(was)
					}
					if now != was && round >= patientRounds && in.Op == mir.Phi {
						now = nothingKnown
					}
					if now != was {
						a.known[arg.Reg.Index()], changedIn[arg.Reg.Index()], changed = now, round, true
					}
				}
			}
		}
	}
	return a
}

type bitAnalysis struct {
	Machine
	known   []knownBits
	zero    mir.Reg
	hasZero bool
}

var shiftKinds = [mir.ShiftRRX + 1]mir.ExprKind{mir.ShiftLSL: mir.Shl, mir.ShiftLSR: mir.Lshr, mir.ShiftASR: mir.Ashr}

func (a *bitAnalysis) of(arg *mir.Operand) knownBits {
	k := nothingKnown
	switch {
	case arg.Kind == mir.KindImm || arg.Kind == mir.KindNone:
		return exactly(arg.Imm)
	case a.hasZero && arg.Is(a.zero):
		return exactly(0)
	case arg.IsVirtual() && arg.Reg.Index() < len(a.known):
		k = a.known[arg.Reg.Index()]
	}
	switch {
	case arg.Kind != mir.KindReg || arg.IsPlain():
		return k
	case arg.Negated || arg.Imm == 0 || arg.Imm == 32:
		return nothingKnown
	}
	return combine(shiftKinds[arg.Shift], k, exactly(arg.Imm)).settled()
}

func (a *bitAnalysis) result(in *mir.Inst) knownBits {
	if in.Op == mir.Phi {
		k := unreached
		for i := 1; i < len(in.Args); i++ {
			k = k.meet(a.of(&in.Args[i]))
		}
		return k
	}
	if width := in.Op.Width; width == 1 || width == 2 {
		if in.Op.Is(mir.SignExtends) {
			return knownBits{signs: int32(33 - 8*width)}
		}
		return knownBits{zeros: ^uint32(0) << (8 * width)}
	}
	if width, ok := a.FieldWidth(in); ok {
		return knownBits{zeros: ^uint32(0) << width}
	}
	e := a.Expr(in)
	if e.Kind == mir.Opaque {
		return nothingKnown
	}
	return combine(e.Kind, a.of(&e.A), a.of(&e.B))
}

// combine is what is known of an operation's result.
func combine(kind mir.ExprKind, a, b knownBits) knownBits {
	x, knowA := a.constant()
	y, knowB := b.constant()
	if value, ok := kind.Eval(x, y); ok && knowA && knowB {
		return exactly(value)
	}
	high := func(n int) uint32 { return ^(^uint32(0) >> max(n, 0)) }
	low := func(n int) uint32 { return ^(^uint32(0) << n) }
	leading := func(k knownBits) int { return bits.LeadingZeros32(^k.zeros) }
	trailing := func(k knownBits) int { return bits.TrailingZeros32(^k.zeros) }
	signs, byConstant := min(a.signs, b.signs), knowB && uint32(y) < 32
	switch {
	case kind == mir.Move:
		return a
	case kind == mir.Not:
		return knownBits{a.ones, a.zeros, a.signs}
	case kind == mir.And:
		return knownBits{a.zeros | b.zeros, a.ones & b.ones, signs}
	case kind == mir.AndNot:
		return knownBits{a.zeros | b.ones, a.ones & b.zeros, signs}
	case kind == mir.Or:
		return knownBits{a.zeros & b.zeros, a.ones | b.ones, signs}
	case kind == mir.Xor:
		return knownBits{a.zeros&b.zeros | a.ones&b.ones, a.zeros&b.ones | a.ones&b.zeros, signs}
	case kind == mir.Add:
		return knownBits{zeros: high(min(leading(a), leading(b))-1) | low(min(trailing(a), trailing(b))), signs: signs - 1}
	case kind == mir.Sub:
		return knownBits{zeros: low(min(trailing(a), trailing(b))), signs: signs - 1}
	case kind == mir.Mul:
		return knownBits{zeros: high(leading(a)+leading(b)-32) | low(trailing(a)+trailing(b))}
	case kind == mir.Shl && byConstant:
		return knownBits{a.zeros<<y | low(int(y)), a.ones << y, a.signs - y}
	case kind == mir.Lshr && byConstant:
		return knownBits{zeros: a.zeros>>y | high(int(y)), ones: a.ones >> y}
	case kind == mir.Lshr:
		return knownBits{zeros: high(leading(a))}
	case kind == mir.Ashr && byConstant:
		return knownBits{uint32(int32(a.zeros) >> y), uint32(int32(a.ones) >> y), a.signs + y}
	case kind == mir.SignExtend:
		zeros, _ := kind.Eval(int32(a.zeros), y)
		ones, _ := kind.Eval(int32(a.ones), y)
		return knownBits{uint32(zeros), uint32(ones), 33 - y}
	case kind == mir.Less || kind == mir.LessUnsigned:
		return knownBits{zeros: ^uint32(1)}
	}
	return nothingKnown
}
