package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify"
)

// prover is the state of the check of new code against old.
type prover struct {
	// checked holds, for each function, the digest of all that its last proof rested on.
	checked map[*job]verify.Digest
	// assumed holds the unchanged functions among unchanged neighbours that were not proved.
	assumed map[*job]bool
}

// claim is a function that the validator is asked about.
type claim struct {
	*job
	hint        *verify.Function
	pair, index int
	digest      verify.Digest
	failure     *verify.Failure
}

// prove checks the planned files against the inputs, and reports whether any function
// had to fall back.
func (r *run) prove() (again bool) {
	program, claims := r.claims()
	differences := make([][]verify.Difference, len(r.modules))
	r.parallel(len(r.modules), func(i int) { differences[i] = program.Compare(i) })
	all := slices.Concat(claims...)
	// The largest go first, so that none is left to run alone at the end.
	slices.SortStableFunc(all, func(a, b *claim) int { return cmp.Compare(b.hint.End-b.hint.Start, a.hint.End-a.hint.Start) })
	r.parallel(len(all), func(i int) {
		c := all[i]
		if c.digest = program.Digest(c.pair, c.index); c.digest != r.checked[c.job] || c.digest == (verify.Digest{}) {
			c.failure = program.Check(c.pair, c.index)
		}
	})
	for pair, list := range differences {
		for _, d := range list {
			if d.Function < 0 {
				panic(fmt.Errorf("the output fails its check: %s", d.Reason))
			}
			claims[pair][d.Function].failure = &d.Failure
		}
	}

	r.checked, r.assumed = map[*job]verify.Digest{}, map[*job]bool{}
	blamed := map[*job]string{}
	for _, c := range slices.Concat(claims...) {
		switch c.proved = c.failure == nil && (c.chosen != nil || c.twin != nil) && c.hint.Fate != verify.Removed; {
		case c.failure == nil:
			r.checked[c.job] = c.digest
		case c.canFallBack():
			blamed[c.job] = c.failure.Reason
		default:
			r.blameNeighbours(c, blamed)
		}
	}
	for j, why := range blamed {
		j.proved = false
		j.fallBack(why)
	}
	return len(blamed) > 0
}

// claims reads the old and the new files, and lists the functions of each.
func (r *run) claims() (*verify.Program, [][]*claim) {
	pairs, claims := make([]verify.Pair, len(r.modules)), make([][]*claim, len(r.modules))
	allowed := r.allowances()
	r.parallel(len(pairs), func(i int) {
		o := r.modules[i]
		placed := o.placedUnits()
		hints := o.hints(placed, allowed)
		pairs[i] = verify.Pair{Files: [2]*object.File{o.file, o.plan.Preview()}, Hints: hints, Facts: o.facts, Pad: o.pads(placed)}
		for index, p := range placed {
			claims[i] = append(claims[i], &claim{job: r.jobs[p.Unit], hint: &hints.Functions[index], pair: i, index: index})
		}
	})
	program, err := verify.NewProgram(pairs, r.view)
	if err != nil {
		panic(fmt.Errorf("the output cannot be checked: %w", err))
	}
	return program, claims
}

// canFallBack reports whether the function has a simpler version left. Once code is
// shared, callers can no longer be fitted anew, so only the sharing can be given up.
func (j *job) canFallBack() bool {
	return j.loan != nil || j.shares || j.chosen != nil && !j.gone && !j.hasShared()
}

func (r *run) hasShared() bool { return r.routines != nil }

// blameNeighbours deals with a function that has kept its code, and yet fails. Either it counts
// on a callee for more than that now does, or its callers count on it for more than it ever did.
func (r *run) blameNeighbours(c *claim, blamed map[*job]string) {
	why := fmt.Sprintf("%s is not proved with it: %s", c.unit.Name, c.failure.Reason)
	blame := func(units []*lift.Unit) (found bool) {
		for _, u := range units {
			if j := r.jobs[u]; j != nil && j.canFallBack() {
				blamed[j], found = cmp.Or(blamed[j], why), true
			}
		}
		return found
	}
	callers := slices.DeleteFunc(slices.Clone(r.units), func(u *lift.Unit) bool { return !slices.Contains(u.Callees, c.unit) })
	if blame(c.unit.Callees) || blame(callers) {
		return
	}
	if r.assumed[c.job] = true; c.chosen != nil || c.gone || c.failure.Moved {
		panic(fmt.Errorf("the output fails its check: %s: %s", c.unit.Name, c.failure.Reason))
	}
}
