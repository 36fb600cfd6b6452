package frame

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// word is a load or store of one general register that nothing outside the function can
// see the order of: a spill, a private word, or an outgoing argument.
type word struct {
	inst *mir.Inst
	data mir.Operand
	// spilled is its spilled value, if it has one, and offset is from the frame's base.
	spilled *mir.Operand
	offset  int32
}

func wordOf(frame *mir.Frame, in *mir.Inst) (w word, ok bool) {
	arg, size, stores := frameOperand(in)
	if size != 4 || in.Cond != mir.Always {
		return w, false
	}
	slot := arg.Slot()
	w = word{inst: in, data: in.Args[0], offset: slot.Offset + arg.Imm - frame.BaseOffset}
	switch {
	case in.Op != mir.Copy:
		// Arguments that share their slot with locals may be volatile locals themselves.
		ok = len(in.Args) == 3 && (arg.IsPrivate(4) || stores && slot.OnlyArguments)
	case stores:
		w.data, w.spilled, ok = in.Args[1], arg, true
	default:
		w.spilled, ok = arg, true
	}
	return w, ok && w.data.Reg.IsGeneral() && w.offset%4 == 0
}

// MergeAccesses makes one instruction of accesses to neighbouring words of a frame that has
// been laid out, where that is shorter.
func MergeAccesses(m Machine, fn *mir.Func) {
	if !slices.ContainsFunc(fn.Frame.Slots, func(s *mir.Slot) bool { return s.Placed && s.Placement != mir.Incoming }) {
		return
	}
	for _, b := range fn.Blocks {
		for i := 0; i < len(b.Insts); {
			if first, ok := wordOf(fn.Frame, b.Insts[i]); !ok || !mergeWith(m, fn.Frame, b, i, first) {
				i++
			}
		}
	}
}

// partners lists a word and the later ones that could be brought together with it: loads by
// coming up to it, and stores by its going down to them. They are in order of address.
func partners(frame *mir.Frame, later []*mir.Inst, first word) []word {
	const window = 8
	words := []word{first}
	// busy is the registers that a load cannot be hoisted into, and held those that are stored.
	busy, held := first.data.Reg.Set(), first.data.Reg.Set()
	for _, in := range later[:min(len(later), window)] {
		w, ok := wordOf(frame, in)
		switch {
		case !ok && (in.Flow != mir.Onward || in.Framing != nil || in.Op.Is(mir.Loads|mir.Stores|mir.Effect) || in.Find(mir.KindSpill) != nil),
			ok && (w.data.Def != first.data.Def || slices.ContainsFunc(words, func(other word) bool { return other.offset == w.offset })),
			!first.data.Def && in.Defs()&held != 0:
			return byAddress(words)
		case ok && (!w.data.Def || !busy.Has(w.data.Reg)) && (w.spilled == nil) == (first.spilled == nil):
			words, held = append(words, w), held|w.data.Reg.Set()
		}
		busy |= in.Uses() | in.Defs()
	}
	return byAddress(words)
}

func byAddress(words []word) []word {
	slices.SortFunc(words, func(a, b word) int { return int(a.offset - b.offset) })
	return words
}

// mergeWith merges the access at an index with the neighbours that save the most, and
// reports whether any did.
func mergeWith(m Machine, frame *mir.Frame, b *mir.Block, index int, first word) bool {
	words := partners(frame, b.Insts[index+1:], first)
	own := slices.IndexFunc(words, func(w word) bool { return w.inst == first.inst })
	var best []word
	var merged *mir.Inst
	most := 0
	for low := range own + 1 {
		for end := max(own+1, low+2); end <= len(words) && words[end-1].offset-words[low].offset == int32(4*(end-1-low)); end++ {
			if in, saving := merge(m, frame, words[low:end]); saving > most {
				best, merged, most = words[low:end], in, saving
			}
		}
	}
	if merged != nil {
		replace(b, index, best, merged)
	}
	return merged != nil
}

// merge returns the instruction for a run of words, and the bytes that it saves.
func merge(m Machine, frame *mir.Frame, run []word) (merged *mir.Inst, saving int) {
	var data []mir.Operand
	for _, w := range run {
		data = append(data, w.data)
	}
	if merged = m.MergeAccesses(data, frame.Base, run[0].offset, frame.Align == 8 && run[0].offset%8 == 0); merged == nil {
		return nil, 0
	}
	for _, w := range run {
		alone := m.Access(w.data, mir.Use(frame.Base), 4)
		alone.Args[2].Imm = w.offset
		saving += m.Size(alone, 0)
	}
	return merged, saving - m.Size(merged, 0)
}

// replace puts a merged load where the first of its parts was, and a store where the last.
func replace(b *mir.Block, index int, run []word, merged *mir.Inst) {
	isPart := func(in *mir.Inst) bool { return slices.ContainsFunc(run, func(w word) bool { return w.inst == in }) }
	var places []int
	for i := index; len(places) < len(run); i++ {
		if isPart(b.Insts[i]) {
			places = append(places, i)
		}
	}
	loads, kept := run[0].data.Def, b.Insts[places[len(places)-1]]
	if loads {
		kept = b.Insts[index]
	}
	// The parts that move leave notes, so variables change where they did.
	for _, w := range run {
		if w.spilled != nil {
			spilled := *w.spilled
			if spilled.Def, spilled.Implicit = !loads, true; w.inst != kept {
				spilled.Home = 0
			}
			merged.Args = append(merged.Args, spilled)
		}
		for i := range merged.Explicit() {
			if arg := &merged.Args[i]; loads && w.inst != kept && arg.Def && arg.Reg == w.data.Reg {
				arg.Home = 0
			}
		}
	}
	for _, at := range slices.Backward(places) {
		switch in := b.Insts[at]; {
		case in == kept:
			in.Become(merged)
		case loads:
			b.Hoist(at)
		default:
			b.Insts = slices.Delete(b.Insts, at, at+1)
			b.NoteAt(at, in.Disown())
		}
	}
}
