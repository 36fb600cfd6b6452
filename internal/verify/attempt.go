package verify

import (
	"cmp"
	"slices"
)

// attempt is how a proof is tried.
type attempt struct {
	// sharesAll takes pointers to reach the parts of the frame that they only perhaps do.
	sharesAll bool
	// careful forgets less, and is slower.
	careful bool
	// literal goes by how values were made wherever it can, and not by what they are.
	literal bool
	// hasty takes shortcuts that keep the work on a long function linear.
	hasty bool
	// apart does not merge the first few states at a join that is suspected of losing what the
	// proof needs: it came just before a failure, or before two conditions that seemed unrelated.
	apart bool
	// tryTwin follows the new code into a function that it only branches to.
	tryTwin bool
}

// rounds lists the ways to try, the cheapest first. Each is sound, and none proves all that the
// others do. A way that keeps paths apart is worth another try once there are more suspects.
var rounds = []attempt{
	{hasty: true}, {tryTwin: true}, {}, {careful: true}, {apart: true}, {careful: true, literal: true},
	{apart: true, careful: true}, {apart: true}, {apart: true, careful: true, literal: true}, {apart: true}, {apart: true, careful: true},
}

// The work allowed for all attempts at a function, by the size of its old code.
const workPerByte, leastWork = 400, 200000

// tryAll returns nil as soon as an attempt succeeds, and else the failure that says most.
func (p *proof) tryAll() (failure *Failure) {
	f := p.function
	p.limit = leastWork + workPerByte*int(f.End-f.Start)
	if failure := caught(p.prepare); failure != nil {
		return failure
	}
	sharing := []bool{false, true}
	if p.exact || f.Frame != nil && !slices.ContainsFunc(f.Frame.Areas, func(a Area) bool { return a.Doubtful }) {
		sharing = sharing[:1]
	}
	// tried holds the ways that would only fail as they did before.
	var tried []attempt
	for _, a := range rounds {
		const longestBranch = 12
		if slices.Contains(tried, a) || a.tryTwin && (f.Fate != Rewritten || f.NewEnd-f.NewStart > longestBranch) {
			continue
		}
		tried = append(tried, a)
		var furthest *Failure
		var suspects []*point
		for _, a.sharesAll = range sharing {
			next := p.try(a)
			if next == nil {
				return nil
			}
			if furthest == nil || next.work > furthest.work {
				for _, join := range p.joins {
					p.suspect(join)
				}
				furthest, suspects = next, p.suspects
			}
			if p.limit -= p.work; p.limit < p.work { // what is left would not take another attempt as far
				return cmp.Or(failure, furthest)
			}
		}
		if failure == nil || a == (attempt{sharesAll: a.sharesAll}) || a.tryTwin && furthest.work > failure.work {
			failure = furthest
		}
		if a.hasty && !p.wasHasty {
			tried = append(tried, attempt{})
		}
		for _, join := range suspects {
			join.suspected, tried = true, slices.DeleteFunc(tried, func(a attempt) bool { return a.apart })
		}
	}
	return failure
}

func (p *proof) try(a attempt) *Failure {
	return caught(func() {
		p.restart(a)
		p.chooseAreas()
		p.explore(p.begin())
		p.checkSaves()
		p.checkPureLoads()
		if p.deepest[New] < p.deepest[Old] && !p.function.MayDeepen {
			p.last = [2]*point{}
			p.differ("its frame is %d bytes deeper", p.deepest[Old]-p.deepest[New])
		}
	})
}

// suspect notes a point at which a merge may have lost something. Only the last few are kept.
func (p *proof) suspect(join *point) {
	const most = 12
	if join != nil && !join.suspected && !slices.Contains(p.suspects, join) {
		p.suspects = append(p.suspects[max(0, len(p.suspects)+1-most):], join)
	}
}

// takesShortcut reports whether the attempt may take one, and notes that it has.
func (p *proof) takesShortcut() bool {
	p.wasHasty = p.wasHasty || p.hasty
	return p.hasty
}

// staysApart reports whether a state is to go on by itself from a join.
func (p *proof) staysApart(join *point) bool {
	const most = 8
	if !p.apart || !join.suspected {
		return false
	}
	join.passedApart++
	return join.passedApart <= most
}
