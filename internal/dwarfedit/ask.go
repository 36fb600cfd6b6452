package dwarfedit

import (
	"github.com/zrelink/zrelink/internal/codemap"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A value stays where it is for many instructions. So a translation notes what it asks of
// the function's Values, and holds at every moment that gives the same answers.

// question is for Values.Locate, or else for Values.FrameBase.
type question struct {
	old       mir.Location
	size      uint32
	frameBase bool
}

type answer struct {
	question
	now    mir.Location
	offset int32
	ok     bool
}

func (t *translator) ask(q question) answer {
	a := answer{question: q}
	if reg, _ := q.old.Reg(); q.frameBase {
		a.offset, a.ok = t.fn.Values.FrameBase(t.when, reg)
	} else {
		a.now, a.ok = t.fn.Values.Locate(t.when, q.old, q.size)
	}
	t.asked = append(t.asked, a)
	return a
}

// holdsAt reports whether the last translation would come out the same at another moment.
func (t *translator) holdsAt(when codemap.Moment) bool {
	for i := range t.asked {
		a := &t.asked[i]
		if reg, _ := a.old.Reg(); a.frameBase {
			if offset, ok := t.fn.Values.FrameBase(when, reg); offset != a.offset || ok != a.ok {
				return false
			}
		} else if now, ok := t.fn.Values.Locate(when, a.old, a.size); now != a.now || ok != a.ok {
			return false
		}
	}
	return true
}
