package pipeline

import (
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/relink"
)

// Functions that lie close together in one section need only one copy of a constant: the
// last one's, as the shortest loads can only look ahead. Distances are measured before
// anything is borrowed, so they still hold if some function then keeps its own after all.

// loan is what a function borrows from later ones' pools.
type loan struct {
	lenders map[mir.ConstKey]*job
	// without is its choice from before.
	without choice
}

// literalMargin is the reach left unused, for padding that comes and goes.
const literalMargin = 32

// shareLiterals reports whether any function now borrows a constant.
func (r *run) shareLiterals() bool {
	if !r.hasShared || r.Disabled[literalsPass] {
		return false
	}
	r.parallel(len(r.modules), func(i int) {
		o := r.modules[i]
		placed := o.placements()
		for _, s := range o.program.Sections {
			if len(s.Units) > 1 {
				o.shareLiteralsIn(s, placed)
			}
		}
	})
	return slices.ContainsFunc(r.units, func(u *lift.Unit) bool { return r.jobs[u].loan != nil })
}

// placements says where the plan puts each unit.
func (o *module) placements() map[*lift.Unit]relink.Placed {
	placed := map[*lift.Unit]relink.Placed{}
	for _, u := range o.program.Units {
		placed[u] = relink.Placed{Unit: u, NewStart: u.Start, NewEnd: u.End}
	}
	for _, l := range o.plan.Layouts {
		for _, p := range l.Placed {
			placed[p.Unit] = p
		}
	}
	return placed
}

// poolOf lists the constants of a unit where it is placed.
func poolOf(p relink.Placed) (pool []encode.Pooled) {
	if p.Code != nil {
		return p.Code.Pool
	}
	for _, run := range p.Raw.Pools {
		for _, c := range run.Consts {
			if c.Align != 0 {
				pool = append(pool, encode.Pooled{Const: c, Offset: c.Origin - p.Start + p.NewStart})
			}
		}
	}
	return pool
}

func (o *module) shareLiteralsIn(s *lift.Section, placed map[*lift.Unit]relink.Placed) {
	type offer struct {
		lender *job
		offset uint32
	}
	offers := map[mir.ConstKey]offer{}
	for _, u := range slices.Backward(s.Units) {
		j, p := o.jobs[u], placed[u]
		if j.base == nil || j.twin != nil {
			continue
		}
		from := j.chosen
		if from == nil {
			from = j.base
		}
		lenders := map[mir.ConstKey]*job{}
		for key, limit := range j.literalLimits(from) {
			if best, ok := offers[key]; ok && int64(best.offset) <= int64(p.NewStart)+limit {
				lenders[key] = best.lender
			}
		}
		if len(lenders) > 0 {
			j.borrow(from, lenders)
		}
		for _, c := range slices.Backward(poolOf(p)) {
			if c.Offset%4 == 0 && (j.loan == nil || lenders[c.Key()] == nil) {
				offers[c.Key()] = offer{j, c.Offset}
			}
		}
	}
}

// literalLimits says, for each constant of a candidate, how far from its start all the
// loads of it can see with no change to their size.
func (j *job) literalLimits(c *candidate) map[mir.ConstKey]int64 {
	limits := map[mir.ConstKey]int64{}
	for _, span := range c.code.Spans {
		if span.Inst == nil || span.Inst.Find(mir.KindConst) == nil {
			continue
		}
		constant := span.Inst.Find(mir.KindConst).Const()
		limit := int64(span.Offset-c.options.Start) + int64(j.machine.Reach(span.Inst).Near) - literalMargin
		limit -= int64(max(0, c.bytes-j.bytesOf(j.chosen))) // it was placed at its present size
		if span.Inst.Op.Width == 0 || constant.Align > 4 && !span.Inst.Op.Is(mir.Effect) {
			limit = -1
		}
		if old, seen := limits[constant.Key()]; !seen || limit < old {
			limits[constant.Key()] = limit
		}
	}
	return limits
}

// borrow takes constants out of the function's pools, if that makes it smaller.
func (j *job) borrow(from *candidate, lenders map[mir.ConstKey]*job) {
	c := *from
	c.options.Borrowed = map[mir.ConstKey]uint32{}
	for key := range lenders {
		c.options.Borrowed[key] = 0
	}
	var err error
	if c.code, err = encode.Encode(j.machine, c.fn, c.options); err != nil || j.judge(&c) != nil || c.bytes >= j.bytesOf(j.chosen) {
		return
	}
	j.loan, j.choice = &loan{lenders, j.choice}, choice{chosen: &c}
}

// repayLoans tells each borrower where the plan has put its constants, and reports whether
// any did not know.
func (o *module) repayLoans() (changed bool) {
	var placed map[*lift.Unit]relink.Placed
	for _, u := range o.program.Units {
		j := o.jobs[u]
		if j.loan == nil {
			continue
		}
		if placed == nil {
			placed = o.placements()
		}
		offsets := map[mir.ConstKey]uint32{}
		for key, lender := range j.loan.lenders {
			for _, c := range slices.Backward(poolOf(placed[lender.unit])) {
				if c.Key() == key {
					offsets[key] = c.Offset
				}
			}
		}
		if !maps.Equal(offsets, j.chosen.options.Borrowed) {
			changed, j.chosen.options.Borrowed = true, offsets
		}
	}
	return changed
}
