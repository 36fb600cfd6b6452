package pipeline

import (
	"github.com/zrelink/zrelink/internal/codemap"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// apply changes the file.
func (o *module) apply() error {
	plan := o.plan
	changes := codemap.Map{}
	var used mir.RegSet
	var later []func()
	for _, l := range plan.Layouts {
		s := &codemap.Section{OldSize: uint32(len(l.Data)), NewSize: l.Size()}
		moved := s.OldSize != s.NewSize
		for _, p := range l.Placed {
			j := o.jobs[p.Unit]
			f := &codemap.Func{OldStart: p.Start, OldEnd: p.Limit, NewStart: p.NewStart, NewEnd: p.NewEnd, Gone: p.Gone}
			if p.Code != nil && (!j.chosen.options.SamePools || p.NewEnd-p.NewStart != p.End-p.Start) {
				f, used = j.describe(j.chosen, p.Code, p.NewStart), used|registersNamed(j.chosen.fn)
				if o.dwarf != nil && j.chosen.recipe != respell {
					later = append(later, func() { f.Values = j.values(p.Code) })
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
	o.parallel(len(later), func(i int) { later[i]() })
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
