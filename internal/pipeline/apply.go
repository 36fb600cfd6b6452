package pipeline

import (
	"slices"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/encode"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// valuedFunc is a function whose variables have to be found again.
type valuedFunc struct {
	*codemap.Func
	job  *job
	code *encode.Code
}

// apply changes the file.
func (o *module) apply() error {
	plan := o.plan
	changes := codemap.Map{}
	var used mir.RegSet
	var valued []valuedFunc
	for _, l := range plan.Layouts {
		s := &codemap.Section{OldSize: uint32(len(l.Data)), NewSize: l.Size()}
		moved := s.OldSize != s.NewSize
		for _, p := range l.Placed {
			j := o.jobs[p.Unit]
			f := &codemap.Func{OldStart: p.Start, OldEnd: p.Limit, NewStart: p.NewStart, NewEnd: p.NewEnd, Gone: p.Gone}
			if p.Code != nil && (!j.chosen.options.SamePools || p.NewEnd-p.NewStart != p.End-p.Start) {
				f, used = j.describe(j.chosen, p.Code, p.NewStart), used|registersNamed(j.chosen.fn)
				if o.dwarf != nil && j.chosen.recipe != respell {
					valued = append(valued, valuedFunc{f, j, p.Code})
				}
			}
			if !f.Gone && (o.view != nil || j.mergesCode()) {
				fitted, unpassed := p.Departure()
				f.Fitted, f.Unpassed = fitted, uint32(unpassed)
			}
			moved = moved || f.Fitted || f.Unpassed != 0 || f.Gone || f.Spans != nil || p.NewStart != p.Start
			s.Funcs, j.size = append(s.Funcs, f), p.NewEnd-p.NewStart
		}
		if moved || l.Routines != nil {
			changes[l.Section.Section] = s
		}
	}
	for _, r := range o.used {
		s := changes[r.Symbol.Section]
		s.Routines, used = append(s.Routines, r.describe()), used|registersNamed(r.fn)
	}
	// The largest go first, so that the working space need not grow.
	slices.SortFunc(valued, func(a, b valuedFunc) int { return len(b.code.Spans) - len(a.code.Spans) })
	o.parallel(len(valued), func(i int) { valued[i].Values = valued[i].job.values(valued[i].code) })
	plan.Apply()
	if len(changes) > 0 {
		if err := o.tables.Rewrite(changes, uint32(used)); err != nil {
			return err
		}
		if o.dwarf != nil {
			if err := o.dwarf.Rewrite(changes); err != nil {
				return err
			}
		}
	}
	plan.MoveSymbols()
	if o.EmitProof {
		o.emitProof()
	}
	return nil
}
