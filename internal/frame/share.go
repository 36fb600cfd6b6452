package frame

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// sharer follows the words of the private slots that may go anywhere.
type sharer struct {
	fn *mir.Func
	// first is the number of each slot's first word, by slot ID, or -1 if it is not followed.
	first []int
	count int
	// apart holds, for each word, those that it cannot share a place with.
	apart [][]int
}

// Share puts private slots whose values are never live together in one place. Debug
// information then follows their words as it does spilled values.
func Share(fn *mir.Func) {
	s := &sharer{fn: fn}
	slots := s.candidates()
	if len(slots) < 2 || !slices.ContainsFunc(slots, func(slot *mir.Slot) bool { return slot.FromInput }) {
		return // the allocator has already shared the spills
	}
	s.interfere()
	// The slots that keep a place lie in a row of words, and the others are laid over them.
	slices.SortStableFunc(slots, func(a, b *mir.Slot) int { return int(b.Size - a.Size) })
	var row []mir.Operand
	at := slices.Repeat([]int{-1}, s.count)
	homes := map[*mir.Slot]mir.Operand{}
	for _, slot := range slots {
		start := s.fit(slot, row, at)
		if start < len(row) {
			homes[slot], homes[row[start].Slot()] = row[start], mir.SlotAt(row[start].Slot(), 0)
		}
		for word := range int(slot.Size / 4) {
			if at[s.first[slot.ID]+word] = start + word; start+word == len(row) {
				row = append(row, mir.SlotAt(slot, int32(4*word)))
			}
		}
	}
	for _, slot := range slots {
		for offset := int32(0); slot.FromInput && homes[slot].Kind != 0 && offset < slot.Size; offset += 4 {
			fn.Frame.Promote(slot, offset, 4)
		}
	}
	for _, in := range fn.Insts() {
		redirect(in, homes)
	}
}

// frameOperand is the place in the frame that an instruction names, and how many bytes it
// moves there, which is 0 if that cannot be told.
func frameOperand(in *mir.Inst) (arg *mir.Operand, size int32, stores bool) {
	if arg = in.Find(mir.KindSpill); arg != nil {
		return arg, 4, arg == &in.Args[0]
	}
	if arg = in.Find(mir.KindSlot); arg != nil && in.Op.Width > 0 && in.Args[in.Op.Base+1].IsImm(0) {
		return arg, int32(in.Op.Width), in.Op.Is(mir.Stores)
	}
	return arg, 0, false
}

func (s *sharer) candidates() (slots []*mir.Slot) {
	all := s.fn.Frame.Slots
	used, opaque := mir.NewBits(len(all)), mir.NewBits(len(all))
	for _, in := range s.fn.Insts() {
		if arg, size, _ := frameOperand(in); arg != nil {
			if used.Add(arg.Slot().ID); size == 0 || arg.Imm < 0 || arg.Imm+size > arg.Slot().Size {
				opaque.Add(arg.Slot().ID)
			}
		}
	}
	s.first = slices.Repeat([]int{-1}, len(all))
	for _, slot := range all {
		if slot.Private && slot.Placement == mir.Local && used.Has(slot.ID) && !opaque.Has(slot.ID) && (slot.Size|slot.Origin)%4 == 0 {
			slots, s.first[slot.ID], s.count = append(slots, slot), s.count, s.count+int(slot.Size/4)
		}
	}
	return slots
}

// eachWord visits the words that an instruction touches. One that it replaces only in part
// counts as read as well.
func (s *sharer) eachWord(in *mir.Inst, read, write func(int)) {
	arg, size, stores := frameOperand(in)
	if arg == nil || s.first[arg.Slot().ID] < 0 {
		return
	}
	for offset := arg.Imm &^ 3; offset < arg.Imm+size; offset += 4 {
		word := s.first[arg.Slot().ID] + int(offset/4)
		if stores {
			write(word)
		}
		if !stores || in.Cond != mir.Always || offset < arg.Imm || offset+4 > arg.Imm+size {
			read(word)
		}
	}
}

func (s *sharer) interfere() {
	live := s.fn.LivenessOf(s.count, func(b *mir.Block, read, write func(int)) {
		for _, in := range b.Insts {
			s.eachWord(in, read, func(int) {})
			s.eachWord(in, func(int) {}, write)
		}
	})
	s.apart = make([][]int, s.count)
	var words []int
	for _, b := range s.fn.Blocks {
		words = words[:0]
		for _, r := range live.Out[b.ID] {
			words = append(words, r.Index())
		}
		for _, in := range slices.Backward(b.Insts) {
			s.eachWord(in, func(word int) {
				if !slices.Contains(words, word) {
					words = append(words, word)
				}
			}, func(word int) {
				words = slices.DeleteFunc(words, func(other int) bool { return other == word })
				for _, other := range words {
					s.apart[word], s.apart[other] = append(s.apart[word], other), append(s.apart[other], word)
				}
			})
		}
	}
}

// fit returns the first place in the row that a slot can be laid over, or the row's end.
func (s *sharer) fit(slot *mir.Slot, row []mir.Operand, at []int) int {
	taken := mir.NewBits(len(row))
	for word := range int(slot.Size / 4) {
		for _, other := range s.apart[s.first[slot.ID]+word] {
			if at[other] >= word {
				taken.Add(at[other] - word)
			}
		}
	}
	for start, address := range row {
		host := address.Slot()
		aligned := host.Align >= slot.Align && (host.Origin+address.Imm-slot.Origin)%slot.Align == 0
		if !taken.Has(start) && aligned && address.Imm+slot.Size <= host.Size {
			return start
		}
	}
	return len(row)
}

// redirect sends an access to its slot's new home. A store also says which words of the
// input it writes.
func redirect(in *mir.Inst, homes map[*mir.Slot]mir.Operand) {
	arg, size, stores := frameOperand(in)
	if arg == nil || homes[arg.Slot()].Kind == 0 {
		return
	}
	old, home := *arg, homes[arg.Slot()]
	if old.Kind == mir.KindSpill {
		*arg = mir.Spilled(home.Slot(), home.Imm+old.Imm)
		arg.Home = old.Home
		return
	}
	*arg = mir.SlotAt(home.Slot(), home.Imm+old.Imm)
	for offset := old.Imm &^ 3; stores && offset < old.Imm+size; offset += 4 {
		word := mir.Spilled(home.Slot(), home.Imm+offset)
		word.Def, word.Implicit, word.Home = true, true, mir.InFrame(old.Slot().Origin+offset)
		in.Args = append(in.Args, word)
	}
}
