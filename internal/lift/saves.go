package lift

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// linkStore is a store of the return address at an offset.
type linkStore struct {
	block *mir.Block
	at    int32
}

func (f *frameUse) noteSave(m *moment, r mir.Reg, word mir.Extent) {
	if f.saveWords = append(f.saveWords, word); !r.IsGeneral() {
		return
	}
	saved := mir.Reg(m.get(r).n)
	if f.savedRegs |= saved.Set(); saved == f.abi.Link && !m.ft.Updates {
		f.linkStores = append(f.linkStores, linkStore{m.block, word.Start})
	}
}

// storesLinkAsData reports whether what looks like a save of the return address is never
// restored, though the function goes on to leave. It is then part of some variable.
func (f *frameUse) storesLinkAsData() bool {
	var work []*mir.Block
	for _, store := range f.linkStores {
		if !slices.Contains(f.linkRestored, store.at) {
			work = append(work, store.block)
		}
	}
	if work == nil {
		return false
	}
	for seen := mir.NewBits(len(f.Func.Blocks)); len(work) > 0; work = work[1:] {
		if b := work[0]; isExit(b.Last()) {
			return true
		} else if !seen.Has(b.ID) {
			seen.Add(b.ID)
			work = append(work, b.Succs...)
		}
	}
	return false
}

// placeSaves finds the extent of the saves, and reports whether they have it to
// themselves.
func (f *frameUse) placeSaves() bool {
	words := f.saveWords
	if len(words) == 0 {
		return true
	}
	f.saves = words[0]
	for _, word := range words {
		f.saves = mir.Extent{Start: min(f.saves.Start, word.Start), End: max(f.saves.End, word.End)}
	}
	const alignment = 4 // may lie between two kinds of save
	covered := int32(alignment)
	for _, e := range join(slices.Concat(words, f.fillers)) {
		covered += max(0, min(e.End, f.saves.End)-max(e.Start, f.saves.Start))
	}
	return covered >= f.saves.End-f.saves.Start &&
		!slices.ContainsFunc(f.accesses, func(a access) bool { return a.Overlaps(f.saves) })
}

// wantedBack reports whether a scratch register that is popped along with saves is
// more than filler, as in inline assembly it is. Intact says that it gets the value
// that it was pushed with on entry.
func (f *frameUse) wantedBack(m *moment, r mir.Reg, intact bool) bool {
	if m.in.Flow == mir.Return {
		return intact && r == f.abi.Results[0] && f.atExit.Has(r)
	}
	if f.named == nil {
		f.named = new(f.Func.LivenessBy(liveIgnoringCalls))
	}
	named := f.named.Out[m.block.ID]
	for _, in := range slices.Backward(m.block.Insts[m.index+1:]) {
		named = liveIgnoringCalls(in, named)
	}
	return named.Has(r) || f.live.after(m.block)[m.index].Has(r) && r != f.abi.Args[len(f.abi.Args)-1]
}

// findLinkageWord marks the store that keeps the global pointer across calls. It is
// one only if the register is never anything else: each write of it must make it from
// symbols and the function's address, or load it from that word.
func (f *frameUse) findLinkageWord() {
	gp := f.abi.globalPointer
	isStore := func(a access) bool { return a.inst.Op.Is(mir.Stores) && gp.Has(a.inst.Args[0].Reg) }
	first := slices.IndexFunc(f.accesses, isStore)
	if first < 0 || slices.ContainsFunc(f.accesses[first+1:], isStore) {
		return
	}
	if !f.foreignGP && !slices.ContainsFunc(f.accesses, func(a access) bool {
		return a.inst.Op.Is(mir.Loads) && gp.Has(a.inst.Args[0].Reg) && !a.Overlaps(f.accesses[first].Extent)
	}) {
		f.accesses[first].linkage = true
	}
}

// makesGlobalPointer reports whether an instruction works only from symbols and the
// function's address.
func (f *frameUse) makesGlobalPointer(in *mir.Inst) bool {
	uses, linkage := in.Uses(), f.abi.Linkage
	return !in.Op.Is(mir.Loads) && uses&^linkage == 0 &&
		(in.Find(mir.KindRef) != nil || uses == linkage || uses == f.abi.globalPointer && in.Op == mir.Copy)
}
