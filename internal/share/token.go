package share

import (
	"encoding/binary"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Two runs are the same but for their registers if their tokens are equal and each
// register that they read was last named equally far back. That is Baker's encoding for
// parameterised matching, here on values rather than names: a write starts afresh.

// tokenizer numbers the kinds of instruction.
type tokenizer struct {
	tokens map[string]int32
	names  map[any]uint32
	// symbols numbers the definition of each symbol, as names does.
	symbols map[*object.Symbol]uint32
	key     []byte
}

// source is the operand that last named a register: so many places back, and at an index.
type source struct{ back, operand uint8 }

// mostSources is enough for any instruction but a register list, whose registers are in
// its token.
const mostSources = 5

func (t *tokenizer) put(numbers ...uint64) {
	for _, n := range numbers {
		t.key = binary.AppendUvarint(t.key, n)
	}
}

func (t *tokenizer) name(thing any) uint32 {
	number := t.names[thing]
	if number == 0 {
		number = uint32(len(t.names)) + 1
		t.names[thing] = number
	}
	return number
}

func (t *tokenizer) putName(thing any) { t.put(uint64(t.name(thing))) }

// putOp needs a name only for the IR's own operations, which have no ID.
func (t *tokenizer) putOp(op *mir.Op) {
	if t.put(uint64(op.ID)); op.ID == 0 {
		t.putName(op)
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func (o *outliner) tokenOf(p *place) int32 {
	in := p.inst
	o.key = append(o.key[:0], byte(p.role), byte(in.Cond), byte(in.Indexing))
	if p.role != call { // a call and a tail call can share a routine
		o.putOp(in.Op)
	}
	if p.role == opening {
		o.put(uint64(in.Framing.Depth))
	}
	if in.Flow == mir.Onward {
		// The flags that pass an instruction decide which encodings it may have.
		o.put(uint64(in.Reads), uint64(in.Writes), uint64(p.live&mir.Flags&^in.Writes))
	}
	for i := range in.Args {
		if arg := &in.Args[i]; !arg.Implicit || arg.Kind == mir.KindRef || arg.Kind == mir.KindAnchor {
			o.putOperand(arg, arg.Kind != mir.KindReg || !o.mayRename(p, arg), p.role != call || arg.Implicit)
		}
	}
	token := o.tokens[string(o.key)]
	if token == 0 {
		token = int32(len(o.tokens)) + 1
		o.tokens[string(o.key)] = token
	}
	return token
}

func (o *outliner) putOperand(arg *mir.Operand, withReg, withType bool) {
	o.put(uint64(arg.Kind)|bit(arg.Def)<<4|bit(arg.Negated)<<5|uint64(arg.Shift)<<6, uint64(uint32(arg.Imm)))
	switch arg.Kind {
	case mir.KindReg:
		o.put(bit(withReg) * (uint64(arg.Reg) + 1))
	case mir.KindRef:
		o.putRef(arg.Ref(), withType)
	case mir.KindConst:
		c := arg.Const()
		o.put(uint64(len(c.Data)), uint64(len(c.Refs)))
		if len(c.Refs) != 1 || len(c.Data) != 4 {
			o.key = append(o.key, c.Data...)
		}
		for i := range c.Refs {
			o.put(uint64(c.Refs[i].Offset))
			o.putRef(&c.Refs[i].Ref, true)
		}
	}
}

func (o *outliner) putRef(ref *mir.Ref, withType bool) {
	if withType {
		o.put(uint64(ref.Type))
	}
	o.put(uint64(uint32(ref.Addend)), bit(ref.Resolved), bit(ref.Anchor != nil))
	switch {
	case ref.New:
		o.putName(ref.Symbol.Name)
	case ref.Symbol == nil || ref.Resolved || o.PerObject(ref):
		o.putName(ref.Symbol)
	default:
		number := o.symbols[ref.Symbol]
		if number == 0 {
			number = o.name(o.Definition(ref.Symbol))
			o.symbols[ref.Symbol] = number
		}
		o.put(uint64(number))
	}
}

// renameable is the registers that have no role of their own in a function.
func (o *outliner) renameable(f *Func) mir.RegSet {
	return mir.GeneralRegs &^ (o.abi.Untouchable | o.abi.Link.Set() | o.abi.Linkage | f.Reserved)
}

// mayRename reports whether an operand could be another register, encodings allowing.
func (o *outliner) mayRename(p *place, arg *mir.Operand) bool {
	in := p.inst
	if _, fixed := arg.Fixed(); fixed || !o.renameable(p.run.fn).Has(arg.Reg) {
		return false
	}
	if arg.Implicit { // only a call of a routine that is being fitted has these
		return true
	}
	isList := in.Op.Is(mir.Loads|mir.Stores) && in.Op.Width == 0
	return (p.role == plain || p.role == call) && in.Flow != mir.Switch && in.Flow != mir.Halt && !isList && !in.Glued &&
		!in.Op.Is(mir.System|mir.Privileged)
}

// isRead reports whether an operand's old value matters, as under a predicate it does.
func isRead(in *mir.Inst, arg *mir.Operand) bool {
	return isGeneral(arg) && (!arg.Def || in.Cond != mir.Always)
}

func isGeneral(arg *mir.Operand) bool { return arg.Kind == mir.KindReg && arg.Reg.IsGeneral() }

// findSources fills in the sources of a run's places.
func (o *outliner) findSources(r *run) {
	type mention struct {
		place   int32
		operand uint8
	}
	var last [mir.FirstState]mention
	for i := r.head + 1; i < r.end; i++ {
		p, count := &o.places[i], 0
		read := func(reg mir.Reg, operand int) {
			if back := i - last[reg].place; count < mostSources && last[reg].place != 0 && back < longest {
				p.sources[count] = source{uint8(back), last[reg].operand + 1}
			}
			count, last[reg] = count+1, mention{i, uint8(operand)}
		}
		for j := range p.inst.Args {
			if arg := &p.inst.Args[j]; isRead(p.inst, arg) {
				read(arg.Reg, j)
			}
		}
		for _, reg := range o.abi.Args {
			if p.role == call && p.inst.Reads.Has(reg) {
				read(reg, len(p.inst.Args))
			} else {
				count++
			}
		}
		for j := range p.inst.Args {
			if arg := &p.inst.Args[j]; arg.Def && isGeneral(arg) {
				last[arg.Reg] = mention{i, uint8(j)}
			}
		}
	}
}

// signature tells apart the places that follow so many equal ones in a run. It is a
// hash, and what is built on it is checked again.
func (p *place) signature(before int32) uint64 {
	const prime = 0x9e3779b97f4a7c15
	hash := uint64(p.token)
	for _, s := range p.sources {
		if hash *= prime; int32(s.back) <= before {
			hash ^= uint64(s.back)<<8 | uint64(s.operand)
		}
	}
	return hash
}
