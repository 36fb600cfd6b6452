package pipeline

import (
	"io"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// outcome is the function's line in the report.
func (j *job) outcome() Function {
	u := j.unit
	f := Function{Name: u.Name, Section: u.Section.Name, Before: u.End - u.Start, After: j.size, Tier: "unchanged"}
	f.Proved, f.Unproved = j.proved, j.unproved
	why := j.limit
	switch c := j.chosen; {
	case j.gone && j.size == 0:
		f.Tier, why = "removed", nil
	case u.Held != nil:
		f.Tier, why = "held", u.Held
	case c == nil:
	case !c.has(newRegisters):
		f.Tier = "layout"
	case !c.has(newFrame) || slices.ContainsFunc(c.fn.Frame.Slots, isPinned):
		f.Tier = "pinned-frame"
	default:
		f.Tier, why = "full", nil
	}
	if j.MeasurePasses && j.chosen != nil && j.chosen.recipe != respell {
		// What no other pass accounts for came of new registers and frames, or of
		// shorter encodings and filled delay slots.
		f.Saved = map[string]int{}
		maps.Copy(f.Saved, j.saved)
		j.countSharing(f.Saved)
		rest, name := int(f.Before)-int(f.After), "encode"
		for _, bytes := range f.Saved {
			rest -= bytes
		}
		if j.chosen.has(newRegisters) {
			name = "regalloc"
		}
		f.Saved[name] = rest
		maps.DeleteFunc(f.Saved, func(_ string, bytes int) bool { return bytes == 0 })
	}
	if why != nil {
		f.Reason, f.Detail = string(why.Reason), why.Detail
	}
	return f
}

// countSharing adds what the function saved by leaning on others.
func (j *job) countSharing(saved map[string]int) {
	shared := j.chosen
	if j.loan != nil {
		shared = j.loan.without.chosen
		saved[literalsPass] = j.bytesOf(shared) - j.chosen.bytes
	}
	if j.twin != nil {
		saved[twinsPass] = j.bytesOf(j.own.chosen) - shared.bytes
	} else if j.shares {
		saved[outlinePass] = j.bytesOf(j.own.chosen) - shared.bytes
	}
}

func isPinned(s *mir.Slot) bool {
	return s.Placement == mir.Pinned || s.Placement == mir.PinnedOutgoing || s.Placement == mir.Local && !s.Private
}

func (r *run) results() ([]Result, error) {
	results := make([]Result, len(r.modules))
	for i, o := range r.modules {
		result := &results[i]
		for _, u := range o.program.Units {
			j := r.jobs[u]
			result.Functions, result.Warnings = append(result.Functions, j.outcome()), append(result.Warnings, j.warnings...)
			if j.dump.Len() > 0 && r.Dump != nil {
				if _, err := io.WriteString(r.Dump, j.dump.String()); err != nil {
					return nil, &FileError{o.file, err}
				}
			}
		}
		for _, shared := range o.used {
			sym := shared.Symbol
			result.Functions = append(result.Functions, Function{Name: sym.Name, Section: sym.Section.Name, After: sym.Size, Tier: "shared"})
		}
	}
	return results, nil
}

// untouched is the results of a run that leaves every file as it is.
func (r *run) untouched(why checkFailure) []Result {
	results := make([]Result, len(r.modules))
	results[0].Warnings = []string{"not optimised: " + why.Error()}
	for i, o := range r.modules {
		for _, u := range o.program.Units {
			results[i].Functions = append(results[i].Functions, Function{
				Name: u.Name, Section: u.Section.Name, Before: u.End - u.Start, After: u.End - u.Start,
				Tier: "held", Reason: string(hold.NotProved),
			})
		}
	}
	return results
}
