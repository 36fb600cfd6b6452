package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify"
)

// claim is a function that the validator is asked about.
type claim struct {
	*job
	hint        *verify.Function
	pair, index int
	digest      verify.Digest
	failure     *verify.Failure
}

// verdict is the outcome of a check. It is empty if the files may be written.
type verdict struct {
	// failed is the functions that were not proved, and blamed says why some have to change.
	failed map[*job]bool
	blamed map[*job]string
}

func (v verdict) fallBack() {
	for j, why := range v.blamed {
		j.fallBack(why)
	}
}

// prove checks the planned files against the inputs: only some functions, unless that is nil.
func (r *run) prove(only map[*job]bool) (verdict, error) {
	program, claims, err := r.claims()
	if err != nil {
		return verdict{}, checkFailure{fmt.Errorf("the output cannot be checked: %w", err)}
	}
	all := slices.DeleteFunc(slices.Concat(claims...), func(c *claim) bool { return only != nil && !only[c.job] })
	// The largest go first, so that none is left to run alone at the end.
	bySize := slices.SortedStableFunc(slices.Values(all), func(a, b *claim) int { return cmp.Compare(b.hint.End-b.hint.Start, a.hint.End-a.hint.Start) })
	r.parallel(len(bySize), func(i int) {
		c := bySize[i]
		if earlier := r.checked[c.job]; earlier != (verify.Digest{}) {
			if c.digest = program.Digest(c.pair, c.index); c.digest == earlier {
				return
			}
		}
		c.failure = program.Check(c.pair, c.index)
	})
	differences := make([][]verify.Difference, len(r.modules))
	r.parallel(len(r.modules), func(i int) { differences[i] = program.Compare(i) })
	for pair, list := range differences {
		for _, d := range list {
			if d.Function < 0 {
				return verdict{}, checkFailure{fmt.Errorf("the output fails its check: %s", d.Reason)}
			}
			claims[pair][d.Function].failure = &d.Failure
		}
	}
	v, err := r.weigh(all)
	if len(v.blamed) > 0 && only == nil {
		r.remember(program, all)
	}
	return v, err
}

// remember keeps the proofs for the next check.
func (r *run) remember(program *verify.Program, claims []*claim) {
	r.parallel(len(claims), func(i int) {
		if c := claims[i]; c.failure == nil && c.digest == (verify.Digest{}) {
			c.digest = program.Digest(c.pair, c.index)
		}
	})
	for _, c := range claims {
		if c.failure == nil {
			r.checked[c.job] = c.digest
		}
	}
}

// claims reads the old and the new files, and lists the functions of each.
func (r *run) claims() (*verify.Program, [][]*claim, error) {
	pairs, claims := make([]verify.Pair, len(r.modules)), make([][]*claim, len(r.modules))
	r.parallel(len(pairs), func(i int) {
		o := r.modules[i]
		placed := o.placements()
		hints := o.hints(placed)
		pairs[i] = verify.Pair{Files: [2]*object.File{o.file, o.plan.Preview()}, Hints: hints, Facts: o.facts, Pad: o.pads(placed)}
		for index, u := range o.program.Units {
			claims[i] = append(claims[i], &claim{job: r.jobs[u], hint: &hints.Functions[index], pair: i, index: index})
		}
	})
	program, err := verify.NewProgram(pairs, r.view)
	return program, claims, err
}

// weigh finds the functions to blame for the claims that failed.
func (r *run) weigh(claims []*claim) (verdict, error) {
	v := verdict{failed: map[*job]bool{}, blamed: map[*job]string{}}
	r.assumed = map[*job]bool{}
	for _, c := range claims {
		switch c.proved = c.failure == nil && (c.chosen != nil || c.twin != nil) && c.hint.Fate != verify.Removed; {
		case c.failure == nil:
		case c.canFallBack():
			v.failed[c.job], v.blamed[c.job] = true, c.failure.Reason
		case r.blameNeighbours(c, v.blamed):
			v.failed[c.job] = true
		case c.chosen != nil || c.gone || c.failure.Moved:
			return v, checkFailure{fmt.Errorf("the output fails its check: %s: %s", c.unit.Name, c.failure.Reason)}
		default:
			r.assumed[c.job] = true
		}
	}
	return v, nil
}

// leans reports whether the function's code needs that of others.
func (j *job) leans() bool { return j.loan != nil || j.shares }

// canFallBack reports whether the function has a simpler version left.
func (j *job) canFallBack() bool { return j.leans() || j.chosen != nil && !j.gone }

// blameNeighbours deals with a function that has kept its code, and yet fails. Either it counts
// on a callee for more than that now does, or its callers count on it for more than it ever did.
// It reports whether any of them can change.
func (r *run) blameNeighbours(c *claim, blamed map[*job]string) bool {
	why := fmt.Sprintf("%s is not proved with it: %s", c.unit.Name, c.failure.Reason)
	blame := func(units []*lift.Unit) (found bool) {
		for _, u := range units {
			if j := r.jobs[u]; j != nil && j.canFallBack() {
				blamed[j], found = cmp.Or(blamed[j], why), true
			}
		}
		return found
	}
	return blame(c.unit.Callees) ||
		blame(slices.DeleteFunc(slices.Clone(r.units), func(u *lift.Unit) bool { return !slices.Contains(u.Callees, c.unit) }))
}
