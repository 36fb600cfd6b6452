package share

import (
	"cmp"
	"math"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// longest is the most instructions that one round puts in a routine. It bounds the
// search, which is a suffix trie built breadth first, and only where a run repeats.
const longest = 64

// repeat is a run of instructions, by the places at which it starts, in ascending order.
type repeat struct {
	starts []int32
	length int32
	// gain is what outlining it would save at most, or did save when last tried.
	gain int
	// priority orders the repeats.
	priority float64
	trials   int
}

// keyed is a start, with the signature of the place that would lengthen its run.
type keyed struct {
	signature uint64
	start     int32
}

// repeatSpace serves one round after another.
type repeatSpace struct {
	keyed  []keyed
	starts []int32
}

// findRepeats lists the runs that may be worth a routine.
func (o *outliner) findRepeats() []*repeat {
	var found []*repeat
	o.keyed, o.starts = scratch.Grow(o.keyed[:0], len(o.places)), scratch.Grow(o.starts[:0], len(o.places))
	next, all := o.keyed, repeat{starts: o.starts}
	for i := range o.places {
		if o.places[i].token != 0 {
			all.starts = append(all.starts, int32(i))
		}
	}
	for work := []repeat{all}; len(work) > 0; {
		shorter := work[len(work)-1]
		work, next = work[:len(work)-1], next[:0]
		for _, start := range shorter.starts {
			if at := start + shorter.length; at < o.places[start].run.end && o.places[at].token != 0 {
				next = append(next, keyed{o.places[at].signature(shorter.length), start})
			}
		}
		slices.SortFunc(next, func(a, b keyed) int {
			if a.signature != b.signature {
				return cmp.Compare(a.signature, b.signature)
			}
			return int(a.start - b.start)
		})
		for rest := next; len(rest) > 1; {
			n := 1
			for n < len(rest) && rest[n].signature == rest[0].signature {
				n++
			}
			group := rest[:n]
			// What has not changed since the last round was tried then.
			if rest = rest[n:]; n == 1 || !slices.ContainsFunc(group, func(k keyed) bool { return o.places[k.start].run.fresh }) {
				continue
			}
			r := repeat{starts: shorter.starts, length: shorter.length + 1}
			if n < len(r.starts) {
				r.starts = make([]int32, n)
				for i := range n {
					r.starts[i] = group[i].start
				}
			}
			if r.length < longest && o.places[r.starts[0]+r.length-1].role < call {
				work = append(work, r)
			}
			if o.isWhole(r.starts[0], r.length) && o.estimate(&r) > 0 {
				kept := r
				found = append(found, &kept)
			}
		}
	}
	return found
}

// isWhole reports whether a run leaves the frame as a routine may, and parts no two
// halves of an address.
func (o *outliner) isWhole(start, length int32) bool {
	run := o.places[start : start+length]
	last := &run[length-1]
	halves := make([]*mir.Ref, 0, 8)
	for i := range run {
		p := &run[i]
		if p.role == closing && (last.role < call || !last.inst.EndsBlock()) || p.role == opening && run[0].role != opening {
			return false
		}
		if p.half {
			halves = append(halves, p.inst.Find(mir.KindRef).Ref())
		}
	}
	for _, ref := range halves {
		if !slices.ContainsFunc(halves, func(other *mir.Ref) bool {
			return other.Symbol == ref.Symbol && other.Addend == ref.Addend && o.Half(other) == -o.Half(ref)
		}) {
			return false
		}
	}
	return true
}

// callBytes is the size of a call or a far jump, in every instruction set.
const callBytes = 4

// estimate drops the starts that are gone, and sets the repeat's gain to what it would
// be if all the others fitted as they are.
func (o *outliner) estimate(r *repeat) int {
	total, smallest, count, end := 0, 0, 0, int32(0)
	reused, dropped := false, false
	for _, start := range r.starts {
		s, ok := o.siteAt(start, r.length)
		if dropped = dropped || !ok; !ok || start < end {
			continue
		}
		bytes := o.bytesOf(s)
		if end = s.end; o.isRoutine(s) && !reused {
			reused = true
			continue
		}
		if count++; smallest == 0 || bytes < smallest {
			smallest = bytes
		}
		total += bytes - callBytes
	}
	if dropped {
		r.starts = slices.DeleteFunc(slices.Clone(r.starts), func(start int32) bool {
			_, ok := o.siteAt(start, r.length)
			return !ok
		})
	}
	if !reused && count > 0 {
		if total -= smallest; o.places[r.starts[0]+r.length-1].role < call {
			total -= o.returnBytes
		}
	}
	r.rate(total, count)
	return total
}

// rate favours a long repeat over a frequent one that gains as much: a part of the long one
// can still be shared afterwards, but not the other way round.
func (r *repeat) rate(gain, sites int) {
	r.gain, r.priority = gain, float64(gain)/math.Sqrt(float64(max(sites, 1)))
}
