package valuemap

import (
	"cmp"
	"math"
	"slices"
	"sort"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// move says that from a time on an input's value is in an output, or with 0 in none.
type move struct {
	time   Time
	input  input
	output output
}

// observe picks an output for each input just before an instruction. Within a block it keeps
// to the last choice while that holds, so that location lists stay short, and otherwise
// prefers what will last.
func (a *analysis) observe(now Time, startsBlock bool) {
	step := &a.steps[now-1]
	if !step.continues {
		a.origin++
	}
	plain, listed := !startsBlock && !step.merged && step.early == 0, false
	classes, inputs, origin := a.classes, a.inputs, a.origin
	for i := len(a.active) - 1; i >= 0; i-- {
		in := a.active[i]
		s := &inputs[in]
		out := s.before
		if plain && classes[out] == s.class && s.written != origin {
			continue // as nearly all are
		}
		switch {
		case s.class == 0 || step.merged || s.written == origin || a.isIn(step.early, in):
			out = 0
		case startsBlock || classes[out] != s.class:
			if !listed {
				a.listHolders(nil)
				listed = true
			}
			if out = a.holder(s.class); out == 0 {
				s.class = 0
			}
		}
		if out != s.before {
			s.before, a.before = out, append(a.before, move{now, in, out})
		}
		if s.active = s.class != 0 || s.during != 0; !s.active {
			last := len(a.active) - 1
			a.active[i] = a.active[last]
			a.active = a.active[:last]
		}
	}
}

func (a *analysis) isIn(regs mir.RegSet, in input) bool {
	r, inReg := a.inputAt[in].Reg()
	return inReg && regs.Has(r)
}

// listHolders notes the last output of each class, out of those that survive a call if
// its writes are given.
func (a *analysis) listHolders(call *mir.RegSet) {
	if n := int(a.last) + 1; n > len(a.holders) {
		a.holders = append(a.holders, make([]output, n-len(a.holders))...)
	}
	if call == nil {
		for out, c := range a.classes {
			a.holders[c] = output(out)
		}
		return
	}
	for _, c := range a.classes {
		a.holders[c] = 0
	}
	for out, c := range a.classes {
		if !a.overwrites(*call, a.outputAt[out]) {
			a.holders[c] = output(out)
		}
	}
}

// holder is what listHolders noted for a class, or 0. The notes on classes that no output
// has are left over from before.
func (a *analysis) holder(c class) output {
	if out := a.holders[c]; a.classes[out] == c {
		return out
	}
	return 0
}

func (a *analysis) overwrites(call mir.RegSet, loc mir.Location) bool {
	if word, ok := loc.Float(); ok {
		return !a.preservedFloats.Has(word)
	}
	r, inReg := loc.Reg()
	return inReg && call.Has(r)
}

// observeCall works out what the frame holds all the while that a call lasts.
func (a *analysis) observeCall(now Time, e effect) {
	if e.kind == enterCall || e.kind == enterLastCall {
		a.listHolders(&a.overwritten[e.from])
	}
	for _, in := range a.active {
		switch s := &a.inputs[in]; {
		case e.kind == enterCall:
			s.kept = a.holder(s.class)
		case e.kind == enterMergedCall,
			e.kind == enterLastCall && s.kept != a.holder(s.class),
			e.kind == endSharedCode && a.classes[s.kept] != s.class:
			s.kept = 0
		case e.kind == leaveCall && s.kept != s.during:
			s.during, a.during = s.kept, append(a.during, move{now, in, s.kept})
		}
	}
}

// history is the moves of a function, in order of location and then of time.
type history struct {
	changes []change
	// last is the change that gave the last answer, which holds up to until.
	last  change
	until Time
}

type change struct {
	input, output mir.Location
	time          Time
}

func (a *analysis) inputsInOrder() []input {
	order := make([]input, len(a.inputAt))
	for i := range order {
		order[i] = input(i)
	}
	slices.SortFunc(order, func(x, y input) int { return cmp.Compare(a.inputAt[x], a.inputAt[y]) })
	return order
}

// history groups moves by input, given the inputs in order of location.
func (a *analysis) history(moves []move, order []input) history {
	next := make([]int32, len(order))
	for _, m := range moves {
		next[m.input]++
	}
	var total int32
	for _, in := range order {
		next[in], total = total, total+next[in]
	}
	changes := make([]change, len(moves))
	for _, m := range moves {
		changes[next[m.input]] = change{a.inputAt[m.input], a.outputAt[m.output], m.time}
		next[m.input]++
	}
	return history{changes: changes}
}

func (h *history) find(t Time, input mir.Location) (mir.Location, bool) {
	if input != h.last.input || t < h.last.time || t >= h.until {
		h.seek(t, input)
	}
	return h.last.output, h.last.output != 0
}

func (h *history) seek(t Time, input mir.Location) {
	later := sort.Search(len(h.changes), func(i int) bool {
		c := &h.changes[i]
		return c.input > input || c.input == input && c.time > t
	})
	h.last, h.until = change{input: input}, math.MaxInt32
	if later > 0 && h.changes[later-1].input == input {
		h.last = h.changes[later-1]
	}
	if later < len(h.changes) && h.changes[later].input == input {
		h.until = h.changes[later].time
	}
}

func (h *history) stays(p Period, input, output mir.Location) bool {
	if p == (Period{}) {
		return true
	}
	found, _ := h.find(p.First, input)
	return found == output && p.Last < h.until
}
