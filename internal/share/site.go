package share

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// site is one occurrence of a repeat. It takes in a plain return that follows.
type site struct {
	start, end int32
	// jumps says that control does not come back to it.
	jumps bool
}

// siteAt reports whether a run is still there, and could go to a routine.
func (o *outliner) siteAt(start, length int32) (site, bool) {
	s := site{start: start, end: start + length}
	closes := false
	for i := s.start; i < s.end; i++ {
		if o.places[i].token == 0 {
			return s, false
		}
		closes = closes || o.places[i].role == closing
	}
	first, last, link := &o.places[s.start], &o.places[s.end-1], o.abi.Link
	if last.role < call && s.end < first.run.end && o.returnsByLink(&o.places[s.end]) {
		s.end, last = s.end+1, &o.places[s.end]
	}
	// A guard would be needed twice.
	if o.guards && (first.guarded && o.places[s.start-1].guarded || last.guarded && s.end < first.run.end && o.places[s.end].guarded) {
		return s, false
	}
	if s.jumps = last.role >= call && last.inst.EndsBlock(); s.jumps {
		return s, first.role != opening
	}
	if o.OnlyTails || first.role == opening && !o.opensFrame(s) {
		return s, false
	}
	return s, !closes && (last.role == call || !last.live.Has(link) && first.saved.Has(link))
}

func (o *outliner) returnsByLink(p *place) bool {
	return p.role == exit && p.token != 0 && p.inst.Defs()&mir.GeneralRegs == 0 && p.inst.ReadsReg(o.abi.Link)
}

// isRoutine reports whether a site is all of a routine, which others can then use as it is.
func (o *outliner) isRoutine(s site) bool {
	r := o.places[s.start].run
	return r.fn.routine != nil && s.start == r.head+1 && s.end == r.end
}

// bytesOf is what a site takes, with its share of the constants that it loads.
func (o *outliner) bytesOf(s site) int {
	total, predicated := 0, 0
	for i := s.start; i < s.end; i++ {
		p := &o.places[i]
		if total += int(p.size); p.predicated {
			predicated++
		}
		if p.pooled {
			c := p.inst.Find(mir.KindConst).Const()
			total += len(c.Data) / max(1, p.run.fn.literals[c.Key()])
		}
	}
	if predicated > 0 {
		total += o.GuardSize(predicated)
	}
	return total
}

// ownsAnchors reports whether a site has both the load of each position-independent
// constant and the instruction that adds the pc to it, or neither.
func (o *outliner) ownsAnchors(f *Func, insts []*mir.Inst) bool {
	var loaded []*mir.Anchor
	for _, in := range insts {
		if arg := in.Find(mir.KindConst); arg != nil {
			for _, ref := range arg.Const().Refs {
				if ref.Anchor != nil {
					loaded = append(loaded, ref.Anchor)
				}
			}
		}
		if arg := in.Find(mir.KindAnchor); arg != nil {
			i := slices.Index(loaded, arg.Anchor())
			if i < 0 || f.anchored[arg.Anchor()] != 1 {
				return false
			}
			loaded = slices.Delete(loaded, i, i+1)
		}
	}
	return len(loaded) == 0
}

// emptySlots estimates the unfilled delay slots that a change to a site could affect.
func (o *outliner) emptySlots(s site) int {
	if !o.delayed {
		return 0
	}
	const window = 6
	r, start, end := o.places[s.start].run, s.start, s.end
	onward := func(i int32) bool { return o.places[i].inst == nil || o.places[i].inst.Flow == mir.Onward }
	for start > r.head && s.start-start < window && onward(start-1) {
		start--
	}
	for end < r.end && end-s.end < window {
		if end++; !onward(end - 1) {
			break
		}
	}
	o.window = o.insts(o.window[:0], start, end)
	return o.EmptySlots(o.window)
}
