package cpu

import "github.com/zrelink/zrelink/internal/verify/term"

// Builder gathers the steps of instructions. The zero value is ready for use.
type Builder struct {
	steps []Step
	start int
	temp  Loc
	code  *Code
	// refs is how many relocations the instruction has accounted for.
	refs  int
	Needs Features
	// Unknown says that the instruction's meaning is not known.
	Unknown bool
}

// Reset reuses the room of all instructions so far.
func (b *Builder) Reset() { b.steps = b.steps[:0] }

// Begin starts an instruction.
func (b *Builder) Begin(code *Code) {
	const room, mostRoom, mostSteps = 1 << 10, 1 << 15, 160
	if cap(b.steps)-len(b.steps) < mostSteps {
		b.steps = make([]Step, 0, min(max(room, 2*cap(b.steps)), mostRoom))
	}
	b.start, b.temp, b.code, b.refs, b.Needs, b.Unknown = len(b.steps), FirstTemp, code, 0, 0, false
}

// End finishes an instruction, which must have accounted for each of its relocations.
func (b *Builder) End(start uint32, next Position) (Inst, bool) {
	for _, ref := range b.code.RefsIn(start, next.Offset) {
		if ref.Form != Marker && ref.Form != CallHint {
			b.refs--
		}
	}
	return Inst{b.steps[b.start:len(b.steps):len(b.steps)], next, b.Needs}, !b.Unknown && b.refs == 0
}

// Ref returns the relocation that patches a field at an offset, or nil.
func (b *Builder) Ref(offset uint32, field *Field) *Ref {
	ref := b.code.RefAt(offset)
	if ref == nil || ref.Field != field {
		return nil
	}
	b.refs++
	return ref
}

// Require makes the instruction unknown unless something holds.
func (b *Builder) Require(holds bool) { b.Unknown = b.Unknown || !holds }

// Emit adds a step.
func (b *Builder) Emit(s Step) { b.steps = append(b.steps, s) }

// Temp is a new temporary.
func (b *Builder) Temp() Loc {
	if b.temp == Locs {
		b.Unknown, b.temp = true, FirstTemp
	}
	b.temp++
	return b.temp - 1
}

// Set copies a value.
func (b *Builder) Set(dst Loc, x Val) { b.Emit(Step{Kind: Move, Dst: dst, A: x, B: None}) }

// Keep is a copy of a value that later steps cannot change.
func (b *Builder) Keep(x Val) Val {
	if x.Loc >= FirstTemp {
		return x
	}
	dst := b.Temp()
	b.Set(dst, x)
	return In(dst)
}

// To computes into a place.
func (b *Builder) To(dst Loc, op term.Op, x, y Val) Val {
	b.Emit(Step{Kind: Compute, Op: op, Dst: dst, A: x, B: y})
	return In(dst)
}

// Op computes into a new temporary.
func (b *Builder) Op(op term.Op, x, y Val) Val { return b.To(b.Temp(), op, x, y) }

// By is Op with a number.
func (b *Builder) By(op term.Op, x Val, k uint32) Val { return b.Op(op, x, Imm(k)) }

// Offset is x + k.
func (b *Builder) Offset(x Val, k uint32) Val {
	switch {
	case x.Loc == Here || x.Loc == Number:
		return Val{x.Loc, x.K + k}
	case k == 0:
		return x
	}
	return b.By(term.Add, x, k)
}

// Not complements every bit.
func (b *Builder) Not(x Val) Val {
	if x.Loc == Number {
		return Imm(^x.K)
	}
	return b.By(term.Xor, x, ^uint32(0))
}

// Extract is the unsigned field of x that starts at a bit.
func (b *Builder) Extract(x Val, low, width uint32) Val {
	b.Require(low+width <= 32)
	return b.By(term.And, b.By(term.Lshr, x, low), 1<<width-1)
}

// Insert is into with a field replaced by the low bits of x.
func (b *Builder) Insert(into, x Val, low, high uint32) Val {
	b.Require(low <= high)
	mask := (uint32(2)<<high - 1) >> low << low
	return b.Op(term.Or, b.By(term.And, into, ^mask), b.By(term.And, b.By(term.Shl, x, low), mask))
}

// Select is x if a condition is 1, and y if it is 0.
func (b *Builder) Select(condition, x, y Val) Val {
	mask := b.By(term.Extend, condition, 1)
	return b.Op(term.Or, b.Op(term.And, x, mask), b.Op(term.And, y, b.Not(mask)))
}

// MultiplyLong is the two halves of a product. If the sum's halves are given, op adds
// the product to them or subtracts it.
func (b *Builder) MultiplyLong(x, y Val, signed bool, op term.Op, sum ...Val) (low, high Val) {
	upper := term.MulHigh
	if signed {
		upper = term.MulHighSigned
	}
	if low, high = b.Op(term.Mul, x, y), b.Op(upper, x, y); sum == nil {
		return low, high
	}
	out := term.Carry
	if op == term.Sub {
		out = term.Below
	}
	return b.Op(op, sum[0], low), b.Op(op, b.Op(op, sum[1], high), b.Op(out, sum[0], low))
}

// Opaque is the result of the function with an id, of which nothing else is known.
func (b *Builder) Opaque(id uint32, operands ...Val) Val {
	dst, result := b.Temp(), Imm(id)
	if len(operands) == 0 {
		operands = []Val{result}
	}
	for _, x := range operands {
		result = b.To(dst, term.Apply, result, x)
	}
	return result
}

// Results sets several places to different functions of one value.
func (b *Builder) Results(of Val, places ...Loc) {
	for i, dst := range places {
		b.To(dst, term.Apply, of, Imm(uint32(i)))
	}
}

// Arithmetic sets places to the results of a floating-point operation, which depends on
// the mode and may raise exceptions.
func (b *Builder) Arithmetic(id uint32, operands []Val, places ...Loc) {
	result := b.Opaque(id, append(operands, In(FloatMode))...)
	b.To(FloatStatus, term.Apply, In(FloatStatus), result)
	b.Results(result, places...)
}

// Guard ends the instruction unless a condition has a value.
func (b *Builder) Guard(condition Val, want uint32) {
	b.Emit(Step{Kind: Guard, Dst: Nowhere, A: condition, B: Imm(want)})
}

// Load reads memory into a place.
func (b *Builder) Load(dst Loc, address Val, size uint32, attr Attr) Val {
	b.Emit(Step{Kind: Load, Dst: dst, A: address, B: None, Size: uint8(size), Attr: attr})
	return In(dst)
}

// Store writes memory.
func (b *Builder) Store(address, x Val, size uint32, attr Attr) {
	b.Emit(Step{Kind: Store, Dst: Nowhere, A: address, B: x, Size: uint8(size), Attr: attr})
}

// Words loads or stores places at ascending addresses. Marks gives further details of
// each, and may be nil.
func (b *Builder) Words(load bool, address Val, places []Loc, attr Attr, marks func(Loc) Attr) {
	if len(places) > 1 {
		attr |= Grouped
	}
	address = b.Keep(address)
	at := b.Temp()
	for i, place := range places {
		word, details := address, attr
		if i > 0 && address.Loc == Here {
			word = b.Offset(address, 4*uint32(i))
		} else if i > 0 {
			word = b.To(at, term.Add, address, Imm(4*uint32(i)))
		}
		if marks != nil {
			details |= marks(place)
		}
		if attr &^= Aligned8; load {
			b.Load(place, word, 4, details)
		} else {
			b.Store(word, In(place), 4, details)
		}
	}
}

// Jump transfers control.
func (b *Builder) Jump(target Val, attr Attr) {
	b.Emit(Step{Kind: Jump, Dst: Nowhere, A: target, B: None, Attr: attr})
}

// Effect is an observable event, and returns its result.
func (b *Builder) Effect(id uint32, attr Attr, operands ...Val) Val {
	summary, dst := Imm(0), b.Temp()
	if len(operands) > 0 {
		summary = b.Opaque(id, operands...)
	}
	b.Emit(Step{Kind: Effect, Dst: dst, A: summary, B: Imm(id), Attr: attr})
	return In(dst)
}

// Bits is the field of an instruction word from a high bit down to a low one.
func Bits(word uint32, high, low uint) uint32 { return word >> low & (2<<(high-low) - 1) }

// Signed sign-extends a field of some width.
func Signed(field uint32, width uint) uint32 { return term.Extend.Eval(field, uint32(width)) }
