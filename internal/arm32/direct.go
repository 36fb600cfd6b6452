package arm32

import (
	"debug/elf"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// SharesGlobalPointer is false: each function finds the GOT for itself.
func (*Target) SharesGlobalPointer() bool { return false }

// LoadsAddress is neither: no call through a register says whom it calls.
func (*Machine) LoadsAddress(*mir.Inst) (whole, upper bool) { return false, false }

// CallAbsolutely is false: calls are direct already.
func (*Machine) CallAbsolutely(*mir.Inst) bool { return false }

// Position-independent code reaches a symbol in one of three ways, each of which becomes
// one literal at a fixed address:
//
//	ldr r0, =x-pc;         add r0, pc                  R_ARM_REL32
//	ldr r0, =GOT(x)-pc;    add r0, pc;  ldr r0, [r0]   R_ARM_GOT_PREL, R_ARM_TLS_IE32
//	ldr r0, =GOT(x)-GOT;   ldr r0, [base, r0]          R_ARM_GOT_BREL

// literals says which load of a relocated word each register's value started from.
type literals [pc + 1]literalValue

type literalValue struct {
	load *mir.Inst
	// anchored says that the pc has been added to it.
	anchored bool
}

// relocatedWord is the reference in the word that an instruction loads from a pool, or nil.
func relocatedWord(in *mir.Inst) *mir.Ref {
	if in == nil || in.Op != opLDR || in.Args[1].Kind != mir.KindConst {
		return nil
	}
	if c := in.Args[1].Const(); len(c.Data) == 4 && len(c.Refs) == 1 {
		return &c.Refs[0].Ref
	}
	return nil
}

func (l *literals) step(in *mir.Inst) {
	var made literalValue
	switch {
	case in.Flow != mir.Onward:
	case relocatedWord(in) != nil:
		made.load = in
	case in.Op == mir.Copy && in.Args[1].Reg.IsGeneral():
		made = l[in.Args[1].Reg]
	case in.Op == opADD && in.Find(mir.KindAnchor) != nil:
		made = literalValue{l[anchoredReg(in)].load, true}
	}
	for r := range (in.Defs() & mir.GeneralRegs).All() {
		l[r] = made
	}
}

// anchoredReg is the register that an instruction adds the pc to.
func anchoredReg(in *mir.Inst) mir.Reg { return (in.Uses() & mir.GeneralRegs &^ pc.Set()).First() }

// traceLiterals calls visit on each instruction, with what holds before it.
func traceLiterals(fn *mir.Func, visit func(*mir.Inst, *literals)) {
	exits := make([]*literals, len(fn.Blocks))
	through := func(b *mir.Block, visit func(*mir.Inst, *literals)) *literals {
		var state *literals
		for _, pred := range b.Preds {
			if exit := exits[pred.ID]; exit != nil && state == nil {
				state = new(*exit)
			} else if exit != nil {
				for r := range state {
					if state[r] != exit[r] {
						state[r] = literalValue{}
					}
				}
			}
		}
		if state == nil {
			state = &literals{}
		}
		for _, in := range b.Insts {
			visit(in, state)
			state.step(in)
		}
		return state
	}
	fn.Solve(false, func(b *mir.Block) bool {
		before := exits[b.ID]
		exits[b.ID] = through(b, func(*mir.Inst, *literals) {})
		return before == nil || *before != *exits[b.ID]
	})
	for _, b := range fn.Blocks {
		through(b, visit)
	}
}

// MakeAbsolute turns a position-independent function into one for a fixed address.
func (m *Machine) MakeAbsolute(fn *mir.Func, absolute func(mir.Ref) (mir.Ref, bool)) {
	word := func(ref *mir.Ref, typ elf.R_ARM) (mir.Operand, bool) {
		next, ok := absolute(*ref)
		next.Type = uint32(typ)
		return mir.ConstAt(&mir.Const{Data: make([]byte, 4), Align: 4, Refs: []mir.PlacedRef{{Ref: next}}}, 0), ok
	}
	// The changes wait, as the trace goes by the instructions as they were.
	var changes []func()
	anchors := map[*mir.Anchor]bool{}
	traceLiterals(fn, func(in *mir.Inst, state *literals) {
		if ref, typ := gotEntry(in, state); ref != nil && ref.Addend == 0 {
			if literal, ok := word(ref, typ); ok {
				changes = append(changes, func() { in.Args = []mir.Operand{in.Args[0], literal, mir.Imm(0)} })
			}
		}
	})
	for _, change := range changes {
		change()
	}
	// A distance is only ever added to its anchor, so its word can hold the sum.
	sums := map[*mir.Const]mir.Operand{}
	loads := map[*mir.Anchor][]*mir.Inst{}
	for _, in := range fn.Insts() {
		if ref := relocatedWord(in); ref != nil && ref.Anchor != nil {
			literal, ok := word(ref, elf.R_ARM_ABS32)
			sums[in.Args[1].Const()] = literal
			anchors[ref.Anchor] = ok && elf.R_ARM(ref.Type) == elf.R_ARM_REL32 && (anchors[ref.Anchor] || loads[ref.Anchor] == nil)
			loads[ref.Anchor] = append(loads[ref.Anchor], in)
		}
	}
	for _, in := range fn.Insts() {
		arg := in.Find(mir.KindAnchor)
		if arg == nil || !anchors[arg.Anchor()] || in.Flow != mir.Onward {
			continue
		}
		for _, load := range loads[arg.Anchor()] {
			load.Args[1] = sums[load.Args[1].Const()]
		}
		address := mir.Use(anchoredReg(in))
		if address.Home = mir.InReg(address.Reg); in.Op == opLDR {
			in.Args = []mir.Operand{in.Args[0], address, mir.Imm(0)}
		} else {
			in.Op, in.Args = mir.Copy, []mir.Operand{in.Args[0], address}
		}
	}
	m.dropIdleAnchors(fn, loads)
}

// gotEntry returns the reference whose GOT entry an instruction loads, and the relocation
// that gives what the entry holds.
func gotEntry(in *mir.Inst, state *literals) (*mir.Ref, elf.R_ARM) {
	if in.Op != opLDR || in.Flow != mir.Onward || in.Indexing != mir.NotIndexed || !in.Args[1].IsPlain() {
		return nil, 0
	}
	base, index := state[in.Args[1].Reg], &in.Args[2]
	if in.Find(mir.KindAnchor) != nil {
		base = literalValue{state[anchoredReg(in)].load, true}
	} else if index.IsPlain() {
		for _, offset := range []literalValue{base, state[index.Reg]} {
			if ref := relocatedWord(offset.load); ref != nil && !offset.anchored && elf.R_ARM(ref.Type) == relocGOTBaseRel {
				return ref, elf.R_ARM_ABS32
			}
		}
		return nil, 0
	} else if !index.IsImm(0) {
		return nil, 0
	}
	switch ref := relocatedWord(base.load); {
	case ref == nil || !base.anchored:
	case elf.R_ARM(ref.Type) == elf.R_ARM_GOT_PREL:
		return ref, elf.R_ARM_ABS32
	case elf.R_ARM(ref.Type) == elf.R_ARM_TLS_IE32:
		return ref, elf.R_ARM_TLS_LE32
	}
	return nil, 0
}

// dropIdleAnchors removes each anchor whose result nothing reads any more. A word that
// has lost its anchor cannot be encoded, so its loads, which are as idle, load a 0.
func (m *Machine) dropIdleAnchors(fn *mir.Func, loads map[*mir.Anchor][]*mir.Inst) {
	live, stays := fn.Liveness(), map[*mir.Anchor]bool{}
	for _, b := range fn.Blocks {
		after, index := live.After(b, nil), -1
		b.Remove(func(in *mir.Inst) bool {
			index++
			arg := in.Find(mir.KindAnchor)
			if arg == nil {
				return false
			}
			stays[arg.Anchor()] = in.Op != opADD || in.Flow != mir.Onward || in.Defs()&after[index] != 0
			return !stays[arg.Anchor()]
		})
	}
	for anchor, idle := range loads {
		for _, load := range idle {
			if !stays[anchor] && relocatedWord(load).Anchor != nil {
				load.Become(m.literal(load.Args[0], 0))
			}
		}
	}
}
