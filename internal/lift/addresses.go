package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// stackArgs is how much of its caller's frame the function can reach.
func (t *frameTrace) stackArgs() int32 {
	reach, bounded := int32(0), t.unusual == nil
	t.replay(func(b *mir.Block, index int, s *machineState) {
		in := b.Insts[index]
		uses := in.Uses() &^ in.Reads & mir.GeneralRegs
		if ft, ok := t.transferOf(s, in); ok {
			reach, uses = max(reach, ft.at+ft.Size()), 0
			for _, arg := range in.Args[ft.First : ft.First+ft.Count] {
				if arg.IsUse() && ft.BaseArg >= 0 {
					uses |= arg.Reg.Set() & mir.GeneralRegs
				}
			}
		} else if t.result(s, in).kind == frameAddress && (t.abi.FramePointers | t.abi.SP.Set()).Has(in.Args[0].Reg) {
			uses = 0
		}
		for r := range uses.All() {
			bounded = bounded && s.regs[r].kind != frameAddress
		}
		bounded = bounded && in.Flow != mir.TailCall && !in.Op.Is(mir.System)
	})
	if !bounded || len(t.lostAddresses(nil)) > 0 {
		return mir.UnknownStackArgs
	}
	return reach
}

// lostAddresses returns the frame addresses that meet other values in a register,
// which is live unless live is nil.
func (t *frameTrace) lostAddresses(live []mir.RegSet) []int32 {
	var lost []int32
	for _, b := range t.Func.Blocks {
		s := t.entry[b.ID]
		for _, in := range b.Insts {
			t.step(&s, in)
		}
		for _, to := range b.Succs {
			for r, v := range s.regs {
				if v.kind == frameAddress && v != t.entry[to.ID].regs[r] && (live == nil || live[to.ID].Has(mir.Reg(r))) {
					lost = append(lost, v.n)
				}
			}
		}
	}
	return lost
}

// FrameAddresses returns, by input offset, the registers that hold a known
// offset from the entry sp just before each instruction.
func (u *Unit) FrameAddresses() map[uint32]map[mir.Reg]int32 {
	known := map[uint32]map[mir.Reg]int32{}
	var last map[mir.Reg]int32
	u.frameTrace().replay(func(b *mir.Block, index int, s *machineState) {
		count, same := 0, true
		for r, v := range s.regs {
			if v.kind == frameAddress {
				n, ok := last[mir.Reg(r)]
				count, same = count+1, same && ok && n == v.n
			}
		}
		if !same || count != len(last) {
			last = map[mir.Reg]int32{}
			for r, v := range s.regs {
				if v.kind == frameAddress {
					last[mir.Reg(r)] = v.n
				}
			}
		}
		known[b.Insts[index].Origin] = last
	})
	return known
}
