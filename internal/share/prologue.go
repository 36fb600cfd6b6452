package share

import (
	"cmp"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// MIPS saves each register with an instruction of its own. A routine can do that too if
// the return address waits in a temporary, and the delay slot makes the frame:
//
//	addiu sp, sp, -40         move  t8, ra              routine:
//	sw    ra, 36(sp)          jal   routine                 sw   t8, 36(sp)
//	sw    s1, 32(sp)          addiu sp, sp, -40             sw   s1, 32(sp)
//	sw    s0, 28(sp)                                        sw   s0, 28(sp)
//	move  s0, a0                                            jr   ra
//	                                                        move s0, a0
//
// Every prologue is opened into that form, and closed again if it found no routine.

func isOpen(in *mir.Inst) bool {
	return in.Framing != nil && !in.Framing.Epilogue && in.Framing.ReturnIn != 0
}

func inPrologue(in *mir.Inst) bool { return in.Framing != nil && !in.Framing.Epilogue }

func (o *outliner) openPrologue(f *Func) {
	if !o.delayed || o.OnlyTails {
		return
	}
	abi := o.abi
	// What has to come first in a function cannot once a call precedes it.
	for _, b := range f.Blocks {
		if i := slices.IndexFunc(b.Insts, func(in *mir.Inst) bool { return in.Glued && in.Op.Is(mir.Pseudo) }); i >= 0 {
			f.Blocks[0].Insert(0, b.Hoist(i))
		}
	}
	spare := f.MayWrite & mir.GeneralRegs &^ (abi.Linkage | abi.Veneer | abi.Reluctant | abi.Link.Set())
	live := f.Liveness()
	for _, b := range f.Blocks {
		i := slices.IndexFunc(b.Insts, func(in *mir.Inst) bool { return inPrologue(in) && in.Op.Is(mir.Stores) && in.Args[0].Is(abi.Link) })
		if i < 1 || !inPrologue(b.Insts[i-1]) || !b.Insts[i-1].Defs().Has(abi.SP) {
			continue
		}
		free := slices.Collect((spare &^ live.After(b, nil)[i-1]).All())
		if len(free) == 0 {
			continue
		}
		holder, lower := free[len(free)-1], b.Insts[i-1]
		move := lower.Derive(mir.Copy, mir.Def(holder), mir.Use(abi.Link))
		move.Framing, move.Notes, lower.Notes, b.Insts[i].Args[0].Reg = lower.Framing, lower.Notes, nil, holder
		b.Insert(i-1, move)
		setReturnIn(b.Insts[i:], mir.InReg(holder))
	}
}

// setReturnIn says where the return address is in the prologue that a run starts with.
func setReturnIn(insts []*mir.Inst, holder mir.Location) {
	for _, in := range insts {
		if !inPrologue(in) {
			return
		}
		state := *in.Framing
		state.ReturnIn, in.Framing = holder, &state
	}
}

func (o *outliner) closePrologue(f *Func) {
	for _, b := range f.Blocks {
		i := slices.IndexFunc(b.Insts, isOpen)
		switch {
		case i < 0:
		case b.Insts[i+1].Flow == mir.Call:
			setReturnIn(b.Insts[i+2:], 0)
		default:
			b.Insts[i].Notes, b.Insts[i+1].Args[0].Reg = b.Insts[i-1].Notes, o.abi.Link
			b.Insts = slices.Delete(b.Insts, i-1, i)
			setReturnIn(b.Insts[i-1:], 0)
		}
	}
}

// opensFrame reports whether a site starts with the first save and calls nothing.
func (o *outliner) opensFrame(s site) bool {
	before := &o.places[s.start-1]
	return before.inst != nil && before.role == closing && isOpen(before.inst) && o.places[s.end-1].role < closing
}

// describeOpening gives a routine that makes saves their frame. Its caller is described
// as it was before the delay slot, with no frame and the return address in the temporary.
func (o *outliner) describeOpening(d *draft) bool {
	insts := d.Blocks[0].Insts
	holder, depth := insts[0].Args[0].Reg, insts[0].Framing.Depth
	d.Frame = &mir.Frame{Size: depth}
	savedAfter := map[mir.Reg]int{}
	for i, in := range insts[1:] {
		if t, ok := o.Transfer(in); isOpen(in) && ok {
			r := in.Args[t.First].Reg
			d.Frame.Saves, savedAfter[r] = append(d.Frame.Saves, mir.Save{Reg: r, Offset: t.Offset - depth, Size: t.Each}), i+1
		}
	}
	slices.SortFunc(d.Frame.Saves, func(a, b mir.Save) int { return cmp.Compare(a.Offset, b.Offset) })
	for i, in := range insts {
		in.Framing = &mir.Framing{Depth: depth}
		for n, save := range d.Frame.Saves {
			in.Framing.Saved |= bit(savedAfter[save.Reg] < i) << n
		}
	}
	d.opens = true
	return !d.defs.Has(holder)
}
