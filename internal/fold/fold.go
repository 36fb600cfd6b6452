// Package fold moves address computations into the loads and stores that use them.
//
// A computation (an added constant, an index, a shifted index, a copy) is folded
// only if it then disappears: every use must be the address of an access that can
// hold the folded form, the inputs must still hold their values there, and the
// code must not grow. The uses must be in the computation's own block, except
// that in SSA form an added constant, which keeps no more registers alive than
// before, may be folded anywhere. A frame address keeps none alive, so it folds
// into each access that does not grow, whatever its other uses.
package fold

import (
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// Machine is what folding needs to know of an instruction set.
type Machine interface {
	cost.Sizer
	ABI() *mir.ABI
	// Zero is the register that always holds 0, if there is one.
	Zero() (mir.Reg, bool)
	// AddressExpr is what an instruction computes. Unlike an Expr, it may be a
	// register plus a reference that an access could hold as its offset.
	AddressExpr(*mir.Inst) mir.Expr
}

// use is an instruction that reads a computation's result.
type use struct {
	inst  *mir.Inst
	block *mir.Block
}

// Virtual folds in a function in SSA form.
func Virtual(m Machine, fn *mir.Func) {
	order, temp := fn.ReversePostorder(), fn.Temp()
	wanted := addressParts(m, fn, order)
	// Each wanted register has a chain of its uses, which may have gone stale.
	type link struct {
		use
		next *link
	}
	uses, links := scratch.Take[*link](temp, fn.Virtuals), scratch.SlabOf[link](temp)
	note := func(u use) {
		for i := range u.inst.Args {
			if arg := &u.inst.Args[i]; arg.IsVirtual() && !arg.Def && wanted.Has(arg.Reg.Index()) {
				uses[arg.Reg.Index()] = links.New(link{u, uses[arg.Reg.Index()]})
			}
		}
	}
	for b, in := range fn.Insts() {
		note(use{in, b})
	}
	gone, listedFor := fn.TempBits(fn.Virtuals), scratch.NewMap[*mir.Inst, mir.Reg](temp)
	var users []use
	// Going backward meets the last link of a chain first.
	for _, b := range slices.Backward(order) {
		changed := false
		for _, def := range slices.Backward(b.Insts) {
			if !definesOneOf(def, wanted) {
				continue
			}
			dst := def.Args[0].Reg
			users = users[:0]
			for l := uses[dst.Index()]; l != nil; l = l.next {
				if listed := listedFor.At(l.inst); *listed != dst && !definesOneOf(l.inst, gone) && l.inst.ReadsReg(dst) {
					*listed, users = dst, append(users, l.use)
				}
			}
			if foldVirtual(m, b, def, users) {
				gone.Add(dst.Index())
				changed = true
				for _, u := range users {
					note(u)
				}
			}
		}
		if changed {
			b.Remove(func(in *mir.Inst) bool { return definesOneOf(in, gone) })
		}
	}
}

// addressParts is the registers that computations make and that lead to an address.
func addressParts(m Machine, fn *mir.Func, order []*mir.Block) mir.Bits {
	wanted := fn.TempBits(fn.Virtuals)
	for _, in := range fn.Insts() {
		for i := in.Op.Base; in.Op.Width > 0 && i <= in.Op.Base+1; i++ {
			if in.Args[i].IsVirtual() {
				wanted.Add(in.Args[i].Reg.Index())
			}
		}
	}
	for _, b := range slices.Backward(order) {
		for _, def := range slices.Backward(b.Insts) {
			if !definesOneOf(def, wanted) {
				continue
			}
			e, ok := computation(m, def)
			if !ok {
				wanted.Remove(def.Args[0].Reg.Index())
				continue
			}
			for _, input := range []mir.Operand{e.A, e.B} {
				if input.IsVirtual() {
					wanted.Add(input.Reg.Index())
				}
			}
		}
	}
	return wanted
}

func definesOneOf(in *mir.Inst, regs mir.Bits) bool {
	return len(in.Args) > 0 && in.Args[0].Def && in.Args[0].IsVirtual() && regs.Has(in.Args[0].Reg.Index())
}

// foldVirtual folds a computation into the users that it should, and reports whether
// those were all.
func foldVirtual(m Machine, b *mir.Block, def *mir.Inst, users []use) bool {
	e, ok := computation(m, def)
	if !ok || e.A.Kind == mir.KindReg && !e.A.IsVirtual() || e.B.Kind == mir.KindReg && !e.B.IsVirtual() {
		return false
	}
	local := !slices.ContainsFunc(users, func(u use) bool { return u.block != b })
	switch anywhere := e.Kind == mir.Add && e.B.Kind != mir.KindReg || e.A.Kind == mir.KindSlot; {
	case def.Op == mir.Copy && e.A.IsVirtual() && def.Args[0].Home != 0 && inFrame(def):
		// It stands for a load or a store, which the allocator may want back.
	case (local || anywhere) && foldAll(m, def, e, users):
		return true
	case e.A.Kind == mir.KindSlot:
		for _, u := range users {
			if next := folded(u.inst, def.Args[0].Reg, e); next != nil && next.Args[next.Op.Base+1].Kind == mir.KindImm && growth(m, u.inst, next) <= 0 {
				u.inst.Become(next)
			}
		}
	}
	return false
}

func inFrame(in *mir.Inst) bool {
	_, to := in.Args[0].Home.Frame()
	_, from := in.Args[1].Home.Frame()
	return to || from
}

// Physical folds in a function that has its registers.
func Physical(m Machine, fn *mir.Func) {
	live, global := fn.Liveness(), m.ABI().Untouchable&^m.ABI().SP.Set()
	if zero, ok := m.Zero(); ok {
		global &^= zero.Set()
	}
	for _, b := range fn.Blocks {
		for i, def := range slices.Backward(b.Insts) {
			e, ok := computation(m, def)
			if !ok || fn.Reserved.Has(def.Args[0].Reg) || def.Framing != nil {
				continue
			}
			// What a symbol's offset is added to is the linker's base, which never changes.
			fleeting := def.Uses()&global != 0 && e.B.Kind != mir.KindRef
			if users, ok := localUses(b, i, live.Out[b.ID], fleeting); ok && foldAll(m, def, e, users) {
				b.Remove(func(in *mir.Inst) bool { return in == def })
			}
		}
	}
}

// localUses returns the uses of what an instruction defines, if they are all in its
// block and come before any of its inputs is overwritten. fleeting says that one is a global
// variable, which a callee or a handler may change.
func localUses(b *mir.Block, index int, liveOut mir.RegSet, fleeting bool) (users []use, ok bool) {
	def := b.Insts[index]
	dst, inputs, intact := def.Args[0].Reg, def.Uses(), true
	for _, in := range b.Insts[index+1:] {
		if in.Uses().Has(dst) {
			if !intact || in.Reads.Has(dst) || in.Op.Width == 0 {
				return nil, false
			}
			users = append(users, use{in, b})
		}
		if in.Defs().Has(dst) {
			return users, in.Kills().Has(dst)
		}
		intact = intact && in.Defs()&inputs == 0 && (!fleeting || !in.RunsOtherCode() && !in.Op.Is(mir.Effect))
	}
	return users, !liveOut.Has(dst)
}

// computation returns what an instruction computes, if that could be part of an address.
func computation(m Machine, in *mir.Inst) (mir.Expr, bool) {
	if in.Writes != 0 || in.Flow != mir.Onward || in.Op.Is(mir.Stores) {
		return mir.Expr{}, false
	}
	e := m.AddressExpr(in)
	switch {
	case e.Kind == mir.Sub && e.B.Kind == mir.KindImm:
		e.Kind, e.B.Imm = mir.Add, -e.B.Imm
	case e.Kind == mir.Sub && e.B.Kind == mir.KindReg:
		e.Kind, e.B.Negated = mir.Add, true
	}
	switch e.Kind {
	case mir.Move:
		return e, e.A.IsPlain() || e.A.Kind == mir.KindSlot
	case mir.Add:
		return e, e.A.IsPlain()
	}
	return e, e.Kind == mir.Shl && e.A.IsPlain() && e.B.Kind == mir.KindImm
}

// foldAll folds a computation into all its users, if it can and the code does not grow.
func foldAll(m Machine, def *mir.Inst, e mir.Expr, users []use) bool {
	if len(users) == 0 || slices.ContainsFunc(users, func(u use) bool { return u.inst.Op.Width == 0 }) {
		return false
	}
	nexts, total := make([]*mir.Inst, len(users)), -m.Size(def, 0)
	if e.Kind == mir.Move && e.A.IsVirtual() {
		total = 0 // the allocator would have removed it
	}
	for i, u := range users {
		if nexts[i] = folded(u.inst, def.Args[0].Reg, e); nexts[i] == nil {
			return false
		}
		// A frame address with an index takes a register and an instruction all the same.
		if next := nexts[i]; e.A.Kind == mir.KindSlot && next.Args[next.Op.Base+1].Kind != mir.KindImm {
			return false
		}
		total += growth(m, u.inst, nexts[i])
	}
	if total > 0 {
		return false
	}
	for i, u := range users {
		u.inst.Become(nexts[i])
	}
	return true
}

// growth is by how much an access grows, which is a lot if it has no encoding.
func growth(m Machine, access, next *mir.Inst) int {
	const impossible = 1 << 16
	size := m.Size(next, 0)
	if size == 0 {
		return impossible
	}
	return size - m.Size(access, 0)
}

// folded returns an access with e in place of register r, or nil if r is anything
// in it but a part of the address that e can stand for.
func folded(access *mir.Inst, r mir.Reg, e mir.Expr) *mir.Inst {
	if access.Op.Width == 0 || access.Indexing != mir.NotIndexed || access.Flow != mir.Onward {
		return nil
	}
	if slices.ContainsFunc(access.Args[:access.Op.Base], func(data mir.Operand) bool { return data.IsUse() && data.Reg == r }) {
		return nil
	}
	next := access.Clone()
	base, offset := &next.Args[next.Op.Base], &next.Args[next.Op.Base+1]
	if offset.Is(r) && e.Kind != mir.Shl || base.Is(r) && e.Kind == mir.Shl {
		if !base.IsPlain() || !offset.IsPlain() {
			return nil
		}
		*base, *offset = *offset, *base
	}
	if r == base.Reg && r == offset.Reg && base.Kind == offset.Kind {
		return nil
	}
	switch {
	case e.Kind == mir.Shl && offset.Is(r):
		*offset = e.A
		offset.Shift, offset.Imm = mir.ShiftLSL, e.B.Imm
		return next
	case !base.Is(r) || e.Kind == mir.Shl:
		return nil
	case e.A.Kind == mir.KindSlot && offset.Kind == mir.KindImm:
		e.A.Imm, offset.Imm = e.A.Imm+offset.Imm, 0
	case e.Kind == mir.Move:
	case offset.Kind == mir.KindImm && e.B.Kind == mir.KindImm:
		offset.Imm += e.B.Imm
	case offset.IsImm(0):
		*offset = e.B
	default:
		return nil
	}
	*base = e.A
	return next
}
