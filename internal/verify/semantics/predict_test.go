package semantics

import (
	"math/rand/v2"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

// anyValue favours the edges of integers, of their lanes and of floating-point numbers.
func anyValue(r *rand.Rand) uint32 {
	lane := func() uint32 { return [...]uint32{0, 1, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff}[r.IntN(8)] }
	switch r.IntN(8) {
	case 0:
		return r.Uint32N(35)
	case 1:
		return 1<<r.UintN(33) - r.Uint32N(2)
	case 2:
		return [...]uint32{0, 0, 1 << 31, 1<<31 - 1, 1<<32 - 1, 0x3f800000, 0x7f800000, 0x7ff00000}[r.IntN(8)]
	case 3:
		return lane()<<16 | lane()
	}
	return r.Uint32()
}

// addressValue is a pointer into the data, or an index.
func addressValue(r *rand.Rand) uint32 {
	x := r.Uint32N(256) &^ [...]uint32{0, 3, 7, 7}[r.IntN(4)]
	if r.IntN(3) > 0 {
		x += (dataStart + memoryEnd) / 2
	}
	return x
}

// mayPointAtHarness reports whether QEMU could have the test program or its stack near an address.
func mayPointAtHarness(x uint32) bool {
	return x >= 0x1000 && x < 0x01000000 || x>>24 >= 0x3f && x>>24 <= 0x40 || x>>24 == 0x7f || x>>16 == 0xffff
}

// trial is an instruction, a state, and what the validator expects of them.
type trial struct {
	encoding
	class  string
	before state
	// after has a term for each place that is written, or spoilt.
	after  map[cpu.Loc]term.Term
	stores map[uint32]byte
	next   cpu.Position
	// effect stands for all that the instruction does besides, if there is any such thing.
	effect        term.Term
	skipped, open bool
}

const spoilt term.Term = -1

// predictor follows the steps of instructions. Every input is a variable, which gets its
// number only when a result is asked for, so the normaliser's rules are at work too.
type predictor struct {
	*machine
	term.Table
	builder cpu.Builder
	memory  []byte
	numbers term.Substitution

	*trial
	code   *cpu.Code
	values [cpu.Locs]term.Term
	// inputs gives the places their values in the order in which they are read.
	inputs  func() uint32
	wasRead cpu.Set
	wild    bool
}

func (p *predictor) variable(x, most uint32) term.Term {
	v := p.Var(term.Known{Zeros: ^most}, 0)
	p.Replace(&p.numbers, v, p.Const(x))
	return v
}

func (p *predictor) read(x cpu.Val) term.Term {
	switch x.Loc {
	case cpu.Number:
		return p.Const(x.K)
	case cpu.Here:
		return p.Const(codeStart + x.K)
	case cpu.Linked:
		return p.Const(codeStart&0xf0000000 | p.code.RefAt(x.K).Addend&0x0fffffff)
	}
	if p.values[x.Loc] == 0 {
		f, value := p.fields[x.Loc], p.inputs()
		if f.mask != ^uint32(0) {
			value = value * 0x9e3779b1 >> 7
		}
		f.set(&p.before, value)
		p.wasRead = p.wasRead.Or(cpu.Of(x.Loc))
		p.wild = p.wild || x.Loc < cpu.FirstStatus && mayPointAtHarness(value)
		p.values[x.Loc] = p.variable(f.get(&p.before), f.most())
	}
	return p.values[x.Loc]
}

func (p *predictor) number(x cpu.Val) uint32 {
	k, ok := p.Value(p.Substitute(&p.numbers, p.read(x)))
	if !ok {
		panic("an address, a condition or stored data is uninterpreted")
	}
	return k
}

func (p *predictor) write(l cpu.Loc, x term.Term) {
	if p.values[l] = x; l < cpu.FirstTemp {
		p.after[l] = x
	}
}

// predict returns nil if the instruction cannot be tried on the inputs of that seed. What it
// does not read comes from rest.
func (p *predictor) predict(e encoding, seed uint64, rest *rand.Rand) *trial {
	code, inst, ok := p.decode(&p.builder, e)
	// A trap may do anything to the registers, so there is nothing to compare.
	if !ok || slices.ContainsFunc(inst.Steps, func(s cpu.Step) bool { return s.Attr&cpu.Trap != 0 }) {
		return nil
	}
	r, draw := rand.New(rand.NewPCG(seed, 0)), anyValue
	if seed%3 == 0 {
		draw = addressValue
	}
	p.trial = &trial{encoding: e, after: map[cpu.Loc]term.Term{}, stores: map[uint32]byte{}, next: inst.Next}
	p.code, p.values, p.wild, p.inputs = code, [cpu.Locs]term.Term{}, false, func() uint32 { return draw(r) }
	p.wasRead = cpu.Set{}
	p.numbers.Clear()
	copy(p.memory[codeStart-memoryStart:], code.Bytes)
	for i := 0; i < len(inst.Steps) && !p.skipped; i++ {
		if !p.step(&inst.Steps[i]) {
			return nil
		}
	}
	for l := range p.places.All() {
		if !p.wasRead.Has(l) {
			p.fields[l].set(&p.before, rest.Uint32())
		}
		if x := p.after[l]; x > 0 {
			p.after[l] = p.Substitute(&p.numbers, x)
		}
	}
	for i := range 4 {
		p.before[codeWords+i] = p.Order.Uint32(code.Bytes[4*i:])
	}
	p.before[pcWord] = codeStart + e.at.Offset
	p.before[statusWord] |= executionBits(e.at)
	return p.trial
}

func (p *predictor) step(s *cpu.Step) bool {
	switch s.Kind {
	case cpu.Move:
		p.write(s.Dst, p.read(s.A))
	case cpu.Compute:
		p.open = p.open || s.Op == term.Apply
		p.write(s.Dst, p.Do(s.Op, p.read(s.A), p.read(s.B)))
	case cpu.Spoil:
		p.write(s.Dst, spoilt)
	case cpu.Guard:
		p.skipped = p.number(s.A) != s.B.K
	case cpu.Load, cpu.Store:
		return p.access(s)
	case cpu.Jump:
		return p.jump(p.number(s.A), s.Attr)
	case cpu.Effect:
		x := p.Do(term.Apply, p.Do(term.Apply, p.Const(0xeffec7), p.read(s.B)), p.read(s.A))
		for l := range p.compared.All() {
			x = p.Do(term.Apply, x, p.read(cpu.In(l)))
		}
		p.write(s.Dst, x)
		p.effect, p.open = p.Substitute(&p.numbers, x), true
		return !p.wild
	}
	return true
}

func (p *predictor) access(s *cpu.Step) bool {
	address, size := p.number(s.A), uint32(s.Size)
	if address < memoryStart || address > memoryEnd-size || s.Kind == cpu.Store && address < dataStart ||
		s.Attr&cpu.Aligned != 0 && address%size != 0 || s.Attr&cpu.Aligned8 != 0 && address%8 != 0 {
		return false
	}
	var loaded uint32
	for i := range size {
		shift := 8 * i
		if p.BigEndian() {
			shift = 8 * (size - 1 - i)
		}
		if loaded |= uint32(p.memory[address+i-memoryStart]) << shift; s.Kind == cpu.Store {
			p.stores[address+i] = byte(p.number(s.B) >> shift)
		}
	}
	if s.Kind == cpu.Load {
		p.write(s.Dst, p.variable(loaded, 1<<(8*size)-1))
	}
	return true
}

// jump accepts the targets at which nothing can run, so that QEMU stops there.
func (p *predictor) jump(target uint32, attr cpu.Attr) bool {
	mode := p.at.Mode
	if attr&cpu.Exchange != 0 {
		mode = uint8(target & 1)
	}
	target &^= uint32(mode)
	p.next = cpu.Position{Offset: target - codeStart, Mode: mode}
	return target>>28 == memoryStart>>28 && (target < memoryStart-2 || target >= dataStart) && (mode == 1 || target%4 == 0)
}
