package verify

import (
	"cmp"
	"math"
	"slices"

	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// sortGraph puts the points in a weak topological order, as Bourdoncle does: each loop is
// one run of numbers, with its head first.
func (p *proof) sortGraph(entry *point) {
	o := ordering{next: 2*int32(len(p.graph)) + 1, stack: make([]*point, 0, len(p.graph)), sorted: p.graph[:0]}
	o.visit(entry)
	p.graph = o.sorted
}

type ordering struct {
	next, count int32
	// sorted has the last point first. straight holds the runs without a branch that are being visited.
	stack, sorted, straight []*point
}

func (o *ordering) place(pt *point) {
	pt.order, o.next, o.sorted = o.next, o.next-1, append(o.sorted, pt)
}

// visit returns the least depth that a point leads to. It calls itself only at branches, as a
// long function would otherwise need a very deep stack.
func (o *ordering) visit(pt *point) int32 {
	outer := len(o.straight)
	for o.enter(pt); len(pt.successors) == 1 && pt.successors[0].depth == 0; o.enter(pt) {
		o.straight, pt = append(o.straight, pt), pt.successors[0]
	}
	low := int32(math.MaxInt32)
	for _, to := range pt.successors {
		if to.depth == 0 {
			low = min(low, o.visit(to))
		} else {
			low = min(low, to.depth)
		}
	}
	for low = o.leave(pt, low); len(o.straight) > outer; low = o.leave(pt, low) {
		pt, o.straight = o.straight[len(o.straight)-1], o.straight[:len(o.straight)-1]
	}
	return low
}

func (o *ordering) enter(pt *point) {
	o.count++
	o.stack, pt.depth = append(o.stack, pt), o.count
}

// leave places a point and its loop, unless its successors lead to a depth above it.
func (o *ordering) leave(pt *point, low int32) int32 {
	head, loops := min(low, pt.depth), low <= pt.depth
	if head != pt.depth {
		return head
	}
	for pt.depth = math.MaxInt32; ; {
		top := o.stack[len(o.stack)-1]
		if o.stack = o.stack[:len(o.stack)-1]; top == pt {
			break
		}
		top.depth = 0
	}
	if loops {
		pt.end, o.next = o.next, o.next-1
		for _, to := range pt.successors {
			if to.depth == 0 {
				o.visit(to)
			}
		}
	}
	o.place(pt)
	return head
}

// liveBefore is the registers and the temporaries that are live before a step.
func liveBefore(pt *point, first int, out cpu.Set) (live cpu.Set, temps uint32) {
	live = out
	use := func(x cpu.Val) {
		if x.Loc < cpu.FirstTemp {
			live = live.Or(cpu.Of(x.Loc))
		} else if x.Loc < cpu.Locs {
			temps |= 1 << (x.Loc - cpu.FirstTemp)
		}
	}
	for i := len(pt.Steps) - 1; i >= first; i-- {
		step := &pt.Steps[i]
		needed := step.Kind > cpu.Spoil
		if step.Dst < cpu.FirstTemp {
			needed, live = needed || live.Has(step.Dst), live.Less(cpu.Of(step.Dst))
		} else if bit := uint32(1) << (step.Dst - cpu.FirstTemp); step.Dst < cpu.Locs {
			needed, temps = needed || temps&bit != 0, temps&^bit
		}
		switch step.Kind {
		case cpu.Guard:
			live = live.Or(out)
		case cpu.Jump, cpu.Effect:
			if pt.flow != nil {
				live = live.Less(pt.kills).Or(pt.reads)
			}
		}
		if needed {
			use(step.A)
			use(step.B)
		}
	}
	return live, temps
}

// findLiveness works out which registers and words of the frame each point needs.
func (p *proof) findLiveness() {
	p.words, p.reloaded, p.stored = p.words[:0], p.reloaded[:0], p.stored[:0]
	for _, pt := range p.graph {
		for _, a := range pt.accesses {
			for word := a.offset &^ 3; !a.byCallee && word < a.offset+a.size; word += 4 {
				if p.words = append(p.words, word); a.store {
					p.stored = append(p.stored, word)
				} else {
					p.reloaded = append(p.reloaded, word)
				}
			}
		}
	}
	slices.Sort(p.words)
	slices.Sort(p.reloaded)
	slices.Sort(p.stored)
	p.words, p.stored = slices.Compact(p.words), slices.Compact(p.stored)
	always := cpu.Of(p.unit.SP)
	draft := make(wordSet, 0, 8)
	for round, again := 0, true; again; round++ {
		again = false
		for _, pt := range p.graph {
			out := pt.out.Or(always)
			for _, to := range pt.successors {
				out = out.Or(to.in)
			}
			var changed bool
			if len(pt.successors) == 1 && len(pt.accesses) == 0 {
				changed, pt.words = !slices.Equal(pt.successors[0].words, pt.words), pt.successors[0].words
			} else if draft = p.wordsBefore(pt, draft[:0]); !slices.Equal(draft, pt.words) {
				changed, pt.words = true, append(p.wordRoom.Empty(len(draft)), draft...)
			}
			if p.spend(len(pt.words) / 32); out != pt.out || round == 0 {
				in, _ := liveBefore(pt, 0, out)
				changed, pt.in, pt.out = changed || in != pt.in, in, out
			}
			again = again || changed && pt.end != 0
		}
	}
	p.liveOnEntry = p.graph[len(p.graph)-1].words
}

// wordSet is a set of indices in the proof's stored words. It has only the stretches with a
// member, in order, as a long function has many words of which few are live at once.
type wordSet []wordStretch

type wordStretch struct{ number, members uint32 }

func (s wordSet) find(number uint32) (int, bool) {
	if len(s) > 0 && s[0].number == number { // most have no other
		return 0, true
	}
	return slices.BinarySearchFunc(s, number, func(at wordStretch, number uint32) int { return cmp.Compare(at.number, number) })
}

// members adds a stretch if need be.
func (s *wordSet) members(number uint32) *uint32 {
	i, found := s.find(number)
	if !found {
		*s = slices.Insert(*s, i, wordStretch{number: number})
	}
	return &(*s)[i].members
}

// wordsBefore fills an empty set with the words that are live before a point.
func (p *proof) wordsBefore(pt *point, words wordSet) wordSet {
	for _, to := range pt.successors {
		if len(words) == 0 {
			words = append(words, to.words...)
			continue
		}
		for _, stretch := range to.words {
			*words.members(stretch.number) |= stretch.members
		}
	}
	for _, a := range slices.Backward(pt.accesses) {
		kills := a.store && a.size == 4 && a.offset%4 == 0 && !isConditional(pt)
		i, _ := slices.BinarySearch(p.stored, a.offset&^3)
		for ; i < len(p.stored) && p.stored[i] < a.offset+a.size; i++ {
			if kills {
				*words.members(uint32(i / 32)) &^= 1 << (i % 32)
			} else if !a.store {
				*words.members(uint32(i / 32)) |= 1 << (i % 32)
			}
		}
	}
	return slices.DeleteFunc(words, func(s wordStretch) bool { return s.members == 0 })
}

// isConditional reports whether a point's store follows a condition.
func isConditional(pt *point) bool {
	for i := range pt.Steps {
		if kind := pt.Steps[i].Kind; kind == cpu.Guard || kind == cpu.Store {
			return kind == cpu.Guard
		}
	}
	return false
}

// isLive reports whether the word at an offset is among some, or is not tracked.
func (p *proof) isLive(words wordSet, offset int32) bool {
	i, tracked := slices.BinarySearch(p.stored, offset&^3)
	if !tracked || p.careful {
		return true
	}
	at, found := words.find(uint32(i / 32))
	return found && words[at].members>>(i%32)&1 != 0
}

// isDroppable reports whether the old code's cell at an offset can be forgotten while it
// is dead, because no path reads that word before writing it.
func (p *proof) isDroppable(offset int32) bool {
	return !p.surveying && offset < 0 && !p.isLive(p.liveOnEntry, offset)
}
