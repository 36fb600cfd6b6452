package mips32

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A position-independent function makes the global pointer from its own address, and
// any call may overwrite it:
//
//	gp_disp $gp              lui and addiu
//	addu    $gp, $gp, $t9    the set-up
//	sw      $gp, 16($sp)     the save
//	jalr    $t9
//	lw      $gp, 16($sp)     a reload
//
// Clang makes it in any register, and copies it to $gp for each call.

// gpTrace follows the global pointer through a function.
type gpTrace struct {
	fn                *mir.Func
	disp, setup, save *mir.Inst
	// holders has the registers that hold it before each branch, and before each instruction
	// that names $gp. $sp stands for the save.
	holders mir.InstTable[mir.RegSet]
}

// traceGP returns nil if a function does not start by making a global pointer.
func traceGP(fn *mir.Func) *gpTrace {
	t := &gpTrace{fn: fn}
	if t.findSetup(); t.setup == nil {
		return nil
	}
	saves := 0
	for _, in := range fn.Insts() {
		if in.Op == opSW && in.Args[0].Is(gp) && (in.Args[1].Is(sp) || in.Args[1].Is(fp)) {
			t.save, saves = in, saves+1
		}
	}
	if saves != 1 || slices.ContainsFunc(fn.Blocks, t.usesGPOtherwise) {
		t.save = nil
	}
	t.solve()
	return t
}

func (t *gpTrace) findSetup() {
	for b := t.fn.Blocks[0]; b != nil && len(b.Preds) <= 1; b = b.Next {
		for _, in := range b.Insts {
			switch {
			case in.Op == opGPDisp:
				t.disp = in
			case t.disp != nil && in.Op == opADDU && in.Uses() == t.disp.Defs()|t9.Set():
				t.setup = in
				return
			case in.Flow != mir.Onward || in.Defs()&mir.Regs(t9, gp) != 0 || t.disp != nil && (in.Defs()|in.Uses())&t.disp.Defs() != 0:
				return
			}
		}
	}
}

// usesGPOtherwise reports whether a block gives $gp a value that may be another, so that
// what looks like the save could be any spill.
func (t *gpTrace) usesGPOtherwise(b *mir.Block) bool {
	return slices.ContainsFunc(b.Insts, func(in *mir.Inst) bool {
		return (in.Defs() &^ in.Writes).Has(gp) && in != t.disp && in != t.setup && !t.reloads(in)
	})
}

func (t *gpTrace) reloads(in *mir.Inst) bool {
	return t.save != nil && in.Op == opLW && in.Args[0].Is(gp) && (in.Args[1].Is(sp) || in.Args[1].Is(fp)) && in.Args[2].SameAs(&t.save.Args[2])
}

func (t *gpTrace) step(in *mir.Inst, holders mir.RegSet) mir.RegSet {
	switch {
	case in == t.save && holders.Has(gp):
		return holders | sp.Set()
	case in == t.setup, t.reloads(in) && holders.Has(sp), in.Op == mir.Copy && !in.Args[1].Is(sp) && holders.Has(in.Args[1].Reg):
		return holders | in.Defs()&^sp.Set()
	}
	return holders &^ (in.Defs() &^ sp.Set())
}

func (t *gpTrace) solve() {
	lost := make([]mir.RegSet, len(t.fn.Blocks)) // at the end of each block
	t.fn.Solve(false, func(b *mir.Block) bool {
		holders := ^mir.RegSet(0)
		if len(b.Preds) == 0 {
			holders = 0
		}
		for _, pred := range b.Preds {
			holders &^= lost[pred.ID]
		}
		for _, in := range b.Insts {
			if in.Flow != mir.Onward || in.ReadsReg(gp) {
				*t.holders.At(in) = holders
			}
			holders = t.step(in, holders)
		}
		before := lost[b.ID]
		lost[b.ID] = ^holders
		return lost[b.ID] != before
	})
}

// TraceGlobalPointer returns the calls and exits before which $gp holds the global pointer.
func (*Machine) TraceGlobalPointer(fn *mir.Func) map[*mir.Inst]bool {
	set := map[*mir.Inst]bool{}
	if t := traceGP(fn); t != nil {
		for _, in := range fn.Insts() {
			if in.Flow != mir.Onward && in.Flow != mir.Jump && in.Flow != mir.Test && t.holders.At(in).Has(gp) {
				set[in] = true
			}
		}
	}
	return set
}

// InheritGlobalPointer makes a function take the global pointer from its caller, and
// returns what changes it back. That is nil if the function makes none.
func (*Machine) InheritGlobalPointer(fn *mir.Func) (undo func()) {
	t := traceGP(fn)
	if t == nil {
		return nil
	}
	setup := t.setup.Clone()
	t.setup.Become(&mir.Inst{Op: mir.Copy, Args: []mir.Operand{setup.Args[0], mir.Use(gp)}})
	for _, b := range fn.Blocks {
		b.Remove(func(in *mir.Inst) bool { return in == t.disp })
	}
	return func() {
		t.setup.Become(setup)
		fn.Blocks[0].Insert(0, t.disp)
	}
}

// hasFixedFrame reports whether $sp only ever moves by constants.
func hasFixedFrame(fn *mir.Func) bool {
	for _, in := range fn.Insts() {
		if in.Op != opADDIU && in.Defs().Has(sp) {
			return false
		}
	}
	return true
}

// ReloadGlobalPointer adds the reloads after calls that the compiler had no use for. It
// returns what removes again each reload that is still of none.
func (*Machine) ReloadGlobalPointer(fn *mir.Func) (tidy func()) {
	t := traceGP(fn)
	if t == nil || t.save == nil {
		return func() {}
	}
	model := t.modelReload()
	if model == nil {
		return func() {}
	}
	for _, b := range fn.Blocks {
		if !slices.ContainsFunc(b.Insts, func(in *mir.Inst) bool { return in.Flow == mir.Call }) {
			continue
		}
		last := b.Last()
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			if emit(in); in.Flow == mir.Call && t.holders.At(in).Has(sp) && (in != last || b.Next != nil && b.Pad == nil) {
				emit(in.Derive(opLW, mir.Def(gp), model.Args[1], model.Args[2]))
			}
		})
	}
	return func() { t.dropIdleReloads() }
}

// modelReload returns an access of the save whose address is right after any call, or nil.
func (t *gpTrace) modelReload() *mir.Inst {
	if t.save.Args[1].Is(sp) && hasFixedFrame(t.fn) {
		return t.save
	}
	for _, in := range t.fn.Insts() {
		if t.reloads(in) && in.Args[1].Is(fp) {
			return in
		}
	}
	return nil
}

// dropIdleReloads removes the reloads that nothing reads, which no later pass would in a
// frame that is kept. It reports whether that was all of them.
func (t *gpTrace) dropIdleReloads() (all bool) {
	live := t.fn.Liveness()
	all = true
	var after []mir.RegSet
	for _, b := range t.fn.Blocks {
		index := -1
		after = live.After(b, after)
		b.Remove(func(in *mir.Inst) bool {
			index++
			if t.reloads(in) && after[index].Has(gp) {
				all = false
				return false
			}
			return t.reloads(in)
		})
	}
	return all
}
