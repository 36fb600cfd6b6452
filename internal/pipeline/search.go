package pipeline

import (
	"fmt"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/target"
)

// search tries the recipes that the level and the function allow.
func (j *job) search(mustChange bool) {
	u, plain := j.unit, layout
	if j.Level == O0 {
		plain = respell
	}
	if j.limit = firstOf(u.Irregular, j.limit); j.limit == nil && u.ReturnsTwice {
		j.limit = &hold.Error{Reason: hold.ReturnsTwice}
	}
	switch {
	case j.limit != nil, j.Level < O2 && !mustChange:
		j.consider(plain)
	case j.KeepFramePointer && u.HasFramePointer():
		j.limit = &hold.Error{Reason: hold.FramePointer}
		j.consider(recolor)
		j.consider(plain)
	case j.Level == Om1:
		_ = j.consider(inMemory) || j.consider(recolor) || j.consider(plain)
	default:
		j.searchFully(plain)
	}
	if j.chosen != nil && j.chosen.has(newFrame) {
		j.limit = nil
	}
}

// searchFully improves on the input's allocation, and starts afresh where there are signs
// that the input is far from good. Levels that are asked for the least size do both,
// unless the input is tight and has registers enough.
func (j *job) searchFully(plain recipe) {
	size := int(j.unit.End - j.unit.Start)
	saves := func(percent int) bool { return j.chosen != nil && j.chosen.bytes*100 < size*(100-percent) }
	const unoptimized = 25
	hurried := j.isHurried()
	careless := 8
	if j.tight {
		careless = 15
	}
	j.keepsStart = j.unit.LivesInFrame()
	defer func() {
		j.keepsStart = false
		j.dropStart()
	}()
	rebuildFirst := j.keepsStart || j.mergesCode() && (!j.tight || j.hasFewRegisters())
	framed := rebuildFirst && j.consider(rebuild)
	if !saves(unoptimized) {
		refined := j.consider(refine)
		if hurried && refined && !rebuildFirst {
			return
		}
		if framed = framed || refined; !rebuildFirst && (!refined || saves(careless)) {
			framed = j.consider(rebuild) || framed
		}
	}
	if saves(unoptimized) {
		j.consider(rebuildCSE)
		return
	}
	if framed {
		j.limit = nil
	}
	if hurried && framed {
		return
	}
	lost := func() bool { return j.chosen == nil || j.chosen.bytes > size }
	if lost() || j.unit.IsShrinkWrapped() {
		j.consider(recolor)
	}
	if lost() {
		j.consider(plain)
	}
}

// isHurried reports whether to do without what seldom saves anything in tight code, as -O2 is
// meant to be quick.
func (j *job) isHurried() bool { return j.tight && !j.mergesCode() && !j.hasFewRegisters() }

// isTight reports whether an object's allocation is hard to beat. Clang's never is.
func isTight(f *object.File, t *target.Target) bool {
	return t.AllocatedForSize() && !f.CommentHas("clang")
}

// hasFewRegisters is true of Thumb-1.
func (j *job) hasFewRegisters() bool { return j.machine.BaseRegs().Len() <= 8 }

// consider tries a recipe, keeps its result if it is the smallest yet, and reports
// whether there was one. After a fault it tries nothing more.
func (j *job) consider(r recipe) bool {
	if j.unit.Held != nil {
		return false
	}
	if j.refused[r.features] {
		return false
	}
	c, err := j.try(r)
	if err == nil {
		if j.chosen == nil || c.bytes < j.chosen.bytes {
			j.chosen, c = c, j.chosen
		}
		c.drop()
		return true
	}
	if j.PrintAfter != "" {
		fmt.Fprintf(&j.dump, "; %q (%s) failed: %v\n\n", j.unit.Name, r.name, err)
	}
	if j.failure = reasonFor(err); j.failure.Reason == hold.InternalError {
		j.chosen.drop()
		j.chosen, j.unit.Held = nil, j.failure
	} else if r.has(newFrame) {
		j.limit = j.failure
	}
	return false
}
