package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// frameUse is all that a function does with its frame, at offsets from the entry sp.
type frameUse struct {
	*frameTrace
	// keepBases leaves in place each base register other than sp.
	keepBases bool
	// bottom is the lowest that sp goes, and saves the extent of the saves.
	bottom int32
	saves  mir.Extent
	// savedRegs is the general registers that are saved.
	savedRegs mir.RegSet
	fillers   []mir.Extent
	accesses  []access
	escapes   []escape
	stashes   []stash
	// outgoing is the most that any callee may use above sp, and forwarded the
	// most that a tail call may. Either may be UnknownStackArgs.
	outgoing, forwarded int32
	calls, exits        bool
	// readsFiller says that a word is loaded that only a push has visibly written.
	readsFiller bool
	// guarded says that the function checks a stack canary.
	guarded bool
	// bases is the first frame address that each register held.
	bases map[mir.Reg]int32
}

// access is a load or store at a known offset.
type access struct {
	mir.Extent
	inst *mir.Inst
	// byRegister says that it will still go through a base register.
	byRegister bool
	// linkage says that it saves the global pointer.
	linkage bool
}

// escape is a frame address that goes where the trace cannot follow.
type escape struct {
	offset int32
	// stepped says that arithmetic follows, so that the address need not be
	// inside the object that it will reach.
	stepped bool
	// fromBase says that the address is sp or the frame pointer itself.
	fromBase bool
}

// stash is a word of the frame that is given a frame address, or a number that could
// be an offset. If it is a spill, the address that is made from it may be any.
type stash struct {
	mir.Extent
	address bool
}

// couldBeOffset reports whether a compiler might add a number to reach into a frame of
// some size. It has no need to in a small one.
func couldBeOffset(n, frameSize int32) bool {
	const directReach = 124
	return frameSize > directReach && max(n, -n) > 1 && max(n, -n) <= 2*frameSize
}

func widest(a, b int32) int32 {
	if a == mir.UnknownStackArgs || b == mir.UnknownStackArgs {
		return mir.UnknownStackArgs
	}
	return max(a, b)
}

// surveyFrame collects the frame's uses, or says why it cannot be dissolved.
func (t *frameTrace) surveyFrame(keepBases bool) (*frameUse, *hold.Error) {
	if t.irregular != nil {
		return nil, t.irregular
	}
	if t.unusual != nil {
		return nil, t.unusual
	}
	f := &frameUse{frameTrace: t, keepBases: keepBases, bases: map[mir.Reg]int32{}}
	var why *hold.Error
	unusual := func(format string, args ...any) { why = hold.Errorf(hold.UnusualFrame, format, args...) }
	var saveWords []mir.Extent
	callDepth, live := int32(-1<<31), t.Func.Liveness()
	t.replay(func(b *mir.Block, index int, s *machineState) {
		in, sp := b.Insts[index], s.regs[t.abi.SP].n
		f.bottom = min(f.bottom, sp)
		uses := in.Uses() & mir.GeneralRegs &^ (in.Reads & (t.abi.Preserved | t.abi.SP.Set()))
		if in.Callee != nil && in.Callee.ReadsAll {
			uses = in.Uses() & mir.GeneralRegs &^ (t.abi.FramePointers&t.unoptimizedRegs() | t.abi.SP.Set())
		}
		f.exits = f.exits || in.Flow == mir.Return || in.Flow == mir.TailCall
		switch ft, inFrame := t.transferOf(s, in); {
		case inFrame:
			if ft.at < min(sp, sp+ft.Update) || ft.Updates && ft.Base == t.abi.SP && ft.BaseArg >= 0 && ft.Count > 2 {
				unusual("the access at %#x", in.Origin)
			}
			saveWords = append(saveWords, f.noteTransfer(s, in, &ft, unusual)...)
			uses = 0
		case in.Flow == mir.TailCall:
			f.forwarded, uses = widest(f.forwarded, in.Callee.StackArgs), 0
		case in.Flow == mir.Return:
			uses = 0
		case in.Callee != nil:
			f.calls, f.outgoing, callDepth = true, widest(f.outgoing, in.Callee.StackArgs), max(callDepth, sp)
			// An address that survives the call in a scratch register is out of sight after it.
			if kept := s.frameAddresses() & in.Partial; kept != 0 {
				f.noteEscapes(s, kept&live.After(b, nil)[index], true)
			}
			f.guarded = f.guarded || in.Callee.Name == "__stack_chk_fail" || in.Callee.Name == "__stack_chk_fail_local"
		case t.computesAddress(s, in):
			if _, seen := f.bases[in.Args[0].Reg]; !seen {
				f.bases[in.Args[0].Reg] = t.result(s, in).n
			}
			uses = 0
		case in.Defs().Has(t.abi.SP):
			unusual("%#x moves sp and sets flags", in.Origin)
		}
		f.noteEscapes(s, uses, in.Callee == nil && in.Op != mir.Copy && in.Defs()&mir.GeneralRegs != 0 || in.Op.Is(mir.Loads|mir.Stores) && !f.onlyStoresAddress(s, in))
	})
	f.bases[t.abi.SP] = f.bottom
	for _, offset := range t.lostAddresses(live.In) {
		f.escapes = append(f.escapes, escape{offset: offset, stepped: true})
	}
	f.findLinkageWord()
	if f.readsFiller && len(f.escapes) == 0 {
		unusual("a pushed scratch register is read")
	}
	if f.calls && callDepth != f.bottom {
		unusual("sp differs between calls")
	}
	if len(t.floatSaves) > 0 && !f.exits {
		unusual("floating-point saves that nothing restores")
	}
	if !f.placeSaves(saveWords) {
		unusual("the saved registers are not together")
	}
	return f, why
}

// unoptimizedRegs is every register if the function is known to be compiled at
// -O0, where a frame pointer is never anything else, and otherwise none.
func (t *frameTrace) unoptimizedRegs() mir.RegSet {
	if t.facts != nil && t.facts.Unoptimized {
		return mir.GeneralRegs
	}
	return 0
}

// computesAddress reports whether an instruction does nothing but make a frame address.
func (t *frameTrace) computesAddress(s *machineState, in *mir.Inst) bool {
	return in.Writes == 0 && t.result(s, in).kind == frameAddress
}

// onlyStoresAddress reports whether the frame addresses that a memory access uses
// are all data.
func (f *frameUse) onlyStoresAddress(s *machineState, in *mir.Inst) bool {
	tr, ok := f.machine.Transfer(in)
	return ok && s.regs[tr.Base].kind != frameAddress &&
		(tr.Index == nil || tr.Index.Kind != mir.KindReg || s.regs[tr.Index.Reg].kind != frameAddress)
}

func (f *frameUse) noteEscapes(s *machineState, regs mir.RegSet, stepped bool) {
	for r := range regs.All() {
		if v := s.regs[r]; v.kind == frameAddress {
			f.escapes = append(f.escapes, escape{v.n, stepped, (f.abi.FramePointers | f.abi.SP.Set()).Has(r)})
		}
	}
}

// dissolves reports whether a transfer will be replaced by one for each register.
func dissolves(ft *frameTransfer, roles []wordRole, sp mir.Reg) bool {
	return ft.Updates && ft.Base == sp || slices.Contains(roles[:ft.Count], saving)
}

// keepsBase reports whether a transfer that stays will go through a register.
func (f *frameUse) keepsBase(in *mir.Inst, ft *frameTransfer) bool {
	return in.Op.Width == 0 || ft.Updates || f.keepBases && ft.Base != f.abi.SP
}

// noteTransfer records a transfer's accesses, and returns the extents that it saves to.
func (f *frameUse) noteTransfer(s *machineState, in *mir.Inst, ft *frameTransfer, unusual func(string, ...any)) (saves []mir.Extent) {
	roles, stores := f.roles(s, in, ft), in.Op.Is(mir.Stores)
	split := dissolves(ft, roles[:], f.abi.SP)
	for i := range ft.Count {
		r := in.Args[ft.First+i].Reg
		word := mir.Extent{Start: ft.offsetOf(i), End: ft.offsetOf(i + 1)}
		pushed, wasFiller := s.savedIn(word.Start)
		switch {
		case roles[i] == saving && stores:
			if saves = append(saves, word); r.IsGeneral() {
				f.savedRegs |= mir.Reg(s.regs[r].n).Set()
			}
			continue
		case roles[i] == saving:
			continue
		case roles[i] == filler:
			f.fillers = append(f.fillers, word)
			continue
		case stores:
			f.noteEscapes(s, r.Set()&mir.GeneralRegs, false)
			if v := s.of(&in.Args[ft.First+i]); v.kind == frameAddress || v.kind == constant && couldBeOffset(v.n, -s.regs[f.abi.SP].n) {
				f.stashes = append(f.stashes, stash{word, v.kind == frameAddress})
			}
		case wasFiller && !split:
			f.readsFiller = true
		case popsFiller(ft, roles[:]) && f.wantedBack(in, r, wasFiller && pushed == r):
			unusual("%#x reads a pushed scratch register", in.Origin)
		}
		if split && (stores || !popsFiller(ft, roles[:])) {
			f.accesses = append(f.accesses, access{Extent: word, inst: in})
		}
	}
	if !split {
		whole := mir.Extent{Start: ft.at, End: ft.at + ft.Size()}
		f.accesses = append(f.accesses, access{Extent: whole, inst: in, byRegister: f.keepsBase(in, ft)})
	}
	return saves
}

// findLinkageWord marks the store that keeps the global pointer across calls. It is
// one only if the register is never anything else: each write of it must make it from
// symbols and the function's address, or load it from that word.
func (f *frameUse) findLinkageWord() {
	gp := f.abi.Linkage & f.abi.Reluctant
	isStore := func(a access) bool { return a.inst.Op.Is(mir.Stores) && gp.Has(a.inst.Args[0].Reg) }
	first := slices.IndexFunc(f.accesses, isStore)
	if first < 0 || slices.ContainsFunc(f.accesses[first+1:], isStore) {
		return
	}
	reloads := map[*mir.Inst]bool{}
	for _, a := range f.accesses {
		if a.Overlaps(f.accesses[first].Extent) {
			reloads[a.inst] = true
		}
	}
	for _, in := range f.Func.Insts() {
		made := !in.Op.Is(mir.Loads) && in.Uses()&^f.abi.Linkage == 0 && (in.Find(mir.KindRef) != nil || in.Uses() == f.abi.Linkage || in.Uses() == gp && in.Op == mir.Copy)
		if in.Defs()&^in.Writes&gp != 0 && !made && !reloads[in] {
			return
		}
	}
	f.accesses[first].linkage = true
}

// wantedBack reports whether a scratch register that is popped along with saves is
// more than filler, as in inline assembly it is. Intact says that it gets the value
// that it was pushed with on entry.
func (f *frameUse) wantedBack(pop *mir.Inst, r mir.Reg, intact bool) bool {
	if pop.Flow == mir.Return {
		return intact && r == f.abi.Results[0] && f.atExit.Has(r)
	}
	for _, b := range f.Func.Blocks {
		if i := slices.Index(b.Insts, pop); i >= 0 {
			named, passed := f.Func.LivenessBy(liveIgnoringCalls).Out[b.ID], f.Func.Liveness().After(b, nil)[i]
			for _, in := range slices.Backward(b.Insts[i+1:]) {
				named = liveIgnoringCalls(in, named)
			}
			return named.Has(r) || passed.Has(r) && r != f.abi.Args[len(f.abi.Args)-1]
		}
	}
	return true
}

// popsFiller reports whether a load is a pop that restores registers, so that any
// others in it only move sp.
func popsFiller(ft *frameTransfer, roles []wordRole) bool {
	return ft.BaseArg < 0 && slices.Contains(roles[:ft.Count], saving)
}

// placeSaves finds the extent of the saves, and reports whether they have it to
// themselves.
func (f *frameUse) placeSaves(words []mir.Extent) bool {
	if len(words) == 0 {
		return true
	}
	f.saves = words[0]
	for _, word := range words {
		f.saves = mir.Extent{Start: min(f.saves.Start, word.Start), End: max(f.saves.End, word.End)}
	}
	const alignment = 4 // may lie between two kinds of save
	covered := int32(alignment)
	for _, e := range joinExtents(slices.Concat(words, f.fillers)) {
		covered += max(0, min(e.End, f.saves.End)-max(e.Start, f.saves.Start))
	}
	return covered >= f.saves.End-f.saves.Start &&
		!slices.ContainsFunc(f.accesses, func(a access) bool { return a.Overlaps(f.saves) })
}

// joinExtents sorts extents and joins those that overlap.
func joinExtents(extents []mir.Extent) []mir.Extent {
	slices.SortFunc(extents, func(a, b mir.Extent) int { return int(a.Start) - int(b.Start) })
	joined := extents[:0]
	for _, e := range extents {
		if last := len(joined) - 1; last >= 0 && e.Start < joined[last].End {
			joined[last].End = max(joined[last].End, e.End)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}
