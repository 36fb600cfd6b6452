package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// Raw is what is kept of a unit as the input spelled it. Its instructions go on to
// become the unit's Func, unless there is a use for both.
type Raw struct {
	// Pools is where it had its data.
	Pools []mir.Pool
	// Registers is the general registers that its operands name.
	Registers mir.RegSet
	// SideEntries is the offsets at which control may arrive from anywhere.
	SideEntries []uint32
	// Graph is nil unless Input.Respells is set or the unit has an exclusive access.
	Graph *mir.Func

	exclusive bool
	// readsLink says that it copies the link register before anything overwrites it.
	readsLink bool
	slots     []slotWrite
}

// slotWrite is the registers that the delay slot of the branch at an offset writes.
type slotWrite struct {
	branch uint32
	regs   mir.RegSet
}

func (b *builder) summarize() *Raw {
	raw := &Raw{Pools: b.fn.Pools, Graph: b.fn}
	link := b.abi.Link.Set()
	for _, block := range b.fn.Blocks {
		if block.Exposed {
			raw.SideEntries = append(raw.SideEntries, block.Origin)
		}
		for _, in := range block.Insts {
			named, made := operandRegs(in)
			raw.Registers |= (named | made) & mir.GeneralRegs
			if raw.exclusive = raw.exclusive || in.Op.Is(mir.Exclusive); in.Flow == mir.Onward {
				raw.readsLink = raw.readsLink || named&link != 0 && !in.Op.Is(mir.Stores)
				link &^= made | in.Writes
			}
		}
	}
	for i, lines := 0, b.listing.Lines; b.delays && i+1 < len(lines); i++ {
		if !lines[i].Delayed {
			continue
		}
		if regs := lines[i+1].Inst.Defs(); regs != 0 {
			raw.slots = append(raw.slots, slotWrite{lines[i].Start, regs})
		}
	}
	return raw
}

// takeGraph returns the graph for the caller to change.
func (r *Raw) takeGraph(respells bool) *mir.Func {
	fn := r.Graph
	if respells || r.exclusive {
		return fn.Clone()
	}
	r.Graph = nil
	return fn
}

// SlotWrites returns, by the input offset of each branch, the registers that its
// delay slot wrote. In the IR they are written before the branch.
func (u *Unit) SlotWrites() map[uint32]mir.RegSet {
	writes := make(map[uint32]mir.RegSet, len(u.Raw.slots))
	for _, slot := range u.Raw.slots {
		writes[slot.branch] = slot.regs
	}
	return writes
}

// Spelled returns a copy of the unit's raw graph, and needs Input.Respells. Nothing is
// known there of what calls and exits read, so they read all that the encoder might
// otherwise overwrite.
func (u *Unit) Spelled() *mir.Func {
	fn := u.Raw.Graph.Clone()
	for _, in := range fn.Insts() {
		switch in.Flow {
		case mir.Call, mir.Return, mir.Halt:
			in.Reads |= mir.StateRegs
		case mir.TailCall:
			in.Reads |= mir.StateRegs | u.abi.Link.Set()
		}
	}
	return fn
}
