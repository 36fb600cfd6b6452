package lift

import (
	"cmp"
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
	// sources holds, in unoptimised code, the addresses that each was made from by adding a number.
	sources map[int32][]int32
	stashes []stash
	// outgoing is the most that any callee may use above sp, and forwarded the
	// most that a tail call may. Either may be UnknownStackArgs.
	outgoing, forwarded int32
	calls, exits        bool
	// readsFiller says that a word is loaded that only a push has visibly written.
	readsFiller bool
	// guarded says that the function checks a stack canary.
	guarded bool
	// foreignGP says that the global pointer's register is given some other value, and
	// not from the frame.
	foreignGP bool
	// bases is the first frame address that each register held.
	bases    [mir.FirstState]int32
	hasBases mir.RegSet
	// saveWords is where registers are saved, and callDepth the highest sp at a call.
	saveWords []mir.Extent
	callDepth int32
	// linkStores is the saves of the return address that are no part of a push, and
	// linkRestored takes in the offsets from which it is restored.
	linkStores   []linkStore
	linkRestored []int32
	// live is the liveness of the registers, and named that which leaves out what calls and
	// returns only might read.
	live  *liveRegs
	named *mir.Liveness
	// odd says why the frame cannot be dissolved, if it cannot.
	odd *hold.Error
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
func (t *frameTrace) surveyFrame(keepBases bool, live *liveRegs) (*frameUse, *hold.Error) {
	f := &frameUse{frameTrace: t, keepBases: keepBases, callDepth: -1 << 31, live: live}
	t.replayChecked(f.visit, f.leave)
	if why := cmp.Or(t.irregular, t.unusual); why != nil {
		return nil, why
	}
	f.bases[t.abi.SP], f.hasBases = f.bottom, f.hasBases|t.abi.SP.Set()
	f.findLinkageWord()
	if f.readsFiller && len(f.escapes) == 0 {
		f.refuse("a pushed scratch register is read")
	}
	if f.calls && f.callDepth != f.bottom {
		f.refuse("sp differs between calls")
	}
	if len(t.floatSaves) > 0 && !f.exits {
		f.refuse("floating-point saves that nothing restores")
	}
	if f.storesLinkAsData() {
		f.refuse("the return address is stored as data")
	}
	if !f.placeSaves() {
		f.refuse("the saved registers are not together")
	}
	return f, f.odd
}

func (f *frameUse) refuse(format string, args ...any) {
	f.odd = hold.Errorf(hold.UnusualFrame, format, args...)
}

func (f *frameUse) visit(m *moment) {
	in, abi := m.in, f.abi
	sp := m.n[abi.SP]
	f.bottom, f.exits = min(f.bottom, sp), f.exits || isExit(in)
	if m.made&^in.Writes&abi.globalPointer != 0 && (!m.inFrame || m.ft.saving != 0) && !f.makesGlobalPointer(in) {
		f.foreignGP = true
	}
	uses := (m.named | in.Reads) &^ (in.Reads & (abi.Preserved | abi.SP.Set()))
	switch ft := &m.ft; {
	case m.inFrame:
		if ft.at < min(sp, sp+ft.Update) || ft.Updates && ft.Base == abi.SP && ft.BaseArg >= 0 && ft.Count > 2 {
			f.refuse("the access at %#x", in.Origin)
		}
		f.noteTransfer(m)
		return
	case in.Flow == mir.TailCall:
		f.forwarded = widest(f.forwarded, in.Callee.StackArgs)
		return
	case in.Flow == mir.Return:
		return
	case in.Callee != nil:
		f.calls, f.outgoing, f.callDepth = true, widest(f.outgoing, in.Callee.StackArgs), max(f.callDepth, sp)
		// An address that survives the call in a scratch register is out of sight after it.
		if kept := m.addresses & in.Partial; kept != 0 {
			f.noteEscapes(&m.machineState, kept&f.live.after(m.block)[m.index], true)
		}
		f.guarded = f.guarded || in.Callee.Name == "__stack_chk_fail" || in.Callee.Name == "__stack_chk_fail_local"
		if in.Callee.ReadsAll {
			uses = (m.named | in.Reads) &^ (abi.FramePointers&f.unoptimizedRegs() | abi.SP.Set())
		}
	case m.computesAddress():
		if dst := in.Args[0].Reg; !f.hasBases.Has(dst) {
			f.bases[dst], f.hasBases = m.result.n, f.hasBases|dst.Set()
		}
		for r := range (m.named & m.addresses &^ abi.bases & f.unoptimizedRegs()).All() {
			if f.sources == nil {
				f.sources = map[int32][]int32{}
			}
			if from, to := m.n[r], m.result.n; from != to && !slices.Contains(f.sources[to], from) {
				f.sources[to] = append(f.sources[to], from)
			}
		}
		return
	case (m.made | in.Writes).Has(abi.SP):
		f.refuse("%#x moves sp and sets flags", in.Origin)
	}
	if uses&m.addresses != 0 {
		computes := in.Callee == nil && in.Op != mir.Copy && in.Defs()&mir.GeneralRegs != 0
		f.noteEscapes(&m.machineState, uses, computes || in.Op.Is(mir.Loads|mir.Stores) && !f.onlyStoresAddress(m))
		f.noteDisplacement(m)
	}
}

// noteDisplacement is for an instruction that stays as it is and adds a number to a frame
// address, as an exclusive or unaligned access does. What lies there is in reach, and must
// stay as far from that address.
func (f *frameUse) noteDisplacement(m *moment) {
	if m.result.kind == frameAddress && m.in.Op != mir.Copy {
		f.escapes = append(f.escapes, escape{offset: m.result.n, stepped: true})
	}
	if _, plain := f.machine.Transfer(m.in); plain || !m.in.Op.Is(mir.Loads|mir.Stores) {
		return
	}
	for i, args := 0, m.in.Args; i < len(args); i++ {
		if place := m.of(&args[i]); args[i].IsUse() && place.kind == frameAddress {
			if i+1 < len(args) && !args[i+1].Def && m.of(&args[i+1]).kind == constant {
				place = sum(place, m.of(&args[i+1]))
			}
			f.escapes = append(f.escapes, escape{offset: place.n, stepped: true})
		}
	}
}

// leave notes the addresses that are still of use where they meet other values.
func (f *frameUse) leave(b *mir.Block, end *machineState) {
	for _, to := range b.Succs {
		for r := range (f.lostAddresses(end, to) & f.live.In[to.ID]).All() {
			f.escapes = append(f.escapes, escape{offset: end.n[r], stepped: true})
		}
	}
}

// unoptimizedRegs is every register if the function is known to be compiled at
// -O0, where a frame pointer is never anything else, and otherwise none.
func (t *frameTrace) unoptimizedRegs() mir.RegSet {
	if t.facts != nil && t.facts.Unoptimized {
		return mir.GeneralRegs
	}
	return 0
}

// onlyStoresAddress reports whether the frame addresses that a memory access uses
// are all data.
func (f *frameUse) onlyStoresAddress(m *moment) bool {
	tr, ok := f.machine.Transfer(m.in)
	return ok && !m.addresses.Has(tr.Base) && (tr.Index == nil || tr.Index.Kind != mir.KindReg || !m.addresses.Has(tr.Index.Reg))
}

func (f *frameUse) noteEscapes(s *machineState, regs mir.RegSet, stepped bool) {
	for r := range (regs & s.addresses).All() {
		f.escapes = append(f.escapes, escape{s.n[r], stepped, f.abi.bases.Has(r)})
	}
}

// keepsBase reports whether a transfer that stays will go through a register.
func (f *frameUse) keepsBase(in *mir.Inst, ft *frameTransfer) bool {
	return in.Op.Width == 0 || ft.Updates || f.keepBases && ft.Base != f.abi.SP
}

// noteTransfer records a transfer's accesses and saves.
func (f *frameUse) noteTransfer(m *moment) {
	in, ft := m.in, &m.ft
	stores, split := in.Op.Is(mir.Stores), ft.dissolves(f.abi.SP)
	for i := range ft.Count {
		data := &in.Args[ft.First+i]
		word := mir.Extent{Start: ft.offsetOf(i), End: ft.offsetOf(i + 1)}
		switch {
		case ft.saves(i) && stores:
			f.noteSave(m, data.Reg, word)
			continue
		case ft.saves(i):
			if data.Reg == f.abi.Link || in.Flow == mir.Return || ft.Updates {
				f.linkRestored = append(f.linkRestored, word.Start)
			}
			continue
		case ft.fills(i):
			f.fillers = append(f.fillers, word)
			continue
		case stores:
			f.noteEscapes(&m.machineState, data.Reg.Set(), false)
			if v := m.of(data); v.kind == frameAddress || v.kind == constant && couldBeOffset(v.n, -m.n[f.abi.SP]) {
				f.stashes = append(f.stashes, stash{word, v.kind == frameAddress})
			}
		default:
			if pushed, wasFiller := m.savedIn(word.Start); wasFiller && !split {
				f.readsFiller = true
			} else if ft.popsFiller() && f.wantedBack(m, data.Reg, wasFiller && pushed == data.Reg) {
				f.refuse("%#x reads a pushed scratch register", in.Origin)
			}
		}
		if split && (stores || !ft.popsFiller()) {
			f.accesses = append(f.accesses, access{Extent: word, inst: in})
		}
	}
	if !split {
		f.accesses = append(f.accesses, access{Extent: ft.extent(), inst: in, byRegister: f.keepsBase(in, ft)})
	}
}
