package share

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Compilers interleave independent work in whatever order suits the moment, which hides
// repeats. Here each computation sinks to just before its first user. Of those that feed
// one user, the one that most often does so goes last, so that what varies between the
// calls of a function stays outside the part that they can share.

// longestRegion is the most instructions that are ordered together.
const longestRegion = 32

// feed is a kind of instruction that makes a value, in a register if that is fixed, for
// a kind that uses it.
type feed struct {
	maker, user int32
	reg         mir.RegSet
}

func (o *outliner) schedule(funcs []*Func) {
	if o.OnlyTails {
		return
	}
	o.flatten(funcs)
	users, counts := make([]int32, len(o.places)), map[feed]int{}
	for i := range o.places {
		if o.maySink(int32(i)) {
			users[i] = o.firstUser(int32(i))
			counts[o.feedOf(int32(i), users[i])]++
		}
	}
	for _, r := range o.runs {
		for end := r.end; end > r.head+1; {
			start := end
			for start > r.head+1 && end-start < longestRegion && o.mayPass(start-1) {
				start--
			}
			o.orderRegion(start, end, users, counts)
			end = min(start, end-1)
		}
		r.changed = true // none has been tried yet
	}
}

// mayPass reports whether another instruction may change places with this one.
func (o *outliner) mayPass(i int32) bool {
	p := &o.places[i]
	return p.token != 0 && p.role == plain && p.inst.Cond == mir.Always && (p.live|p.inst.Uses()|p.inst.Writes)&mir.Flags == 0
}

func (o *outliner) maySink(i int32) bool {
	in := o.places[i].inst
	return in != nil && o.mayPass(i) && !in.Op.Is(mir.Effect) && (!in.Op.Is(mir.Loads|mir.Stores) || o.Pure(in)) && !in.Merged &&
		!slices.ContainsFunc(in.Args, func(arg mir.Operand) bool { return arg.Kind == mir.KindReg && arg.Reg >= mir.FirstFloat })
}

// firstUser is the first place in the same run that reads what one makes, or 0.
func (o *outliner) firstUser(i int32) int32 {
	made := o.places[i].inst.Defs()
	for j := i + 1; j < min(o.places[i].run.end, i+longestRegion); j++ {
		if o.places[j].inst.Uses()&made != 0 {
			return j
		}
	}
	return 0
}

func (o *outliner) feedOf(maker, user int32) feed {
	f := feed{maker: o.places[maker].token, user: o.places[user].token}
	if user != 0 {
		f.reg = o.places[maker].inst.Defs() & o.places[user].inst.Reads
	}
	return f
}

// orderRegion fills a range of places from its end. The places keep the old order, and
// only the block's instructions move.
func (o *outliner) orderRegion(start, end int32, users []int32, counts map[feed]int) {
	if end-start < 2 {
		return
	}
	r := o.places[start].run
	left := make([]int32, 0, longestRegion)
	for i := start; i < end; i++ {
		left = append(left, i)
	}
	var newPlace [longestRegion]int32
	var effects [longestRegion]struct {
		uses, defs mir.RegSet
		maySink    bool
	}
	for _, i := range left {
		e, in := &effects[i-start], o.places[i].inst
		e.uses, e.defs, e.maySink = in.Uses(), in.Defs(), users[i] != 0 && users[i] <= end
	}
	// distance is how far on an instruction's first user now is.
	distance := func(i int32) int32 {
		switch user := users[i]; {
		case user == 0:
			return 1 << 30
		case user < end:
			return newPlace[user-start]
		default:
			return user
		}
	}
	before := func(a, b int32) bool {
		if distance(a) != distance(b) {
			return distance(a) > distance(b)
		}
		fa, fb := o.feedOf(a, users[a]), o.feedOf(b, users[b])
		return counts[fa] < counts[fb] || counts[fa] == counts[fb] && fa.reg > fb.reg
	}
	for n := len(left) - 1; n >= 0; n-- {
		var uses, defs mir.RegSet
		best := -1
		for k, i := range slices.Backward(left) {
			e := &effects[i-start]
			if e.maySink && e.defs&(uses|defs)|e.uses&defs == 0 && (best < 0 || before(left[best], i)) {
				best = k
			}
			uses, defs = uses|e.uses, defs|e.defs
		}
		if best < 0 {
			best = n
		}
		if first := int(start - r.head - 1); best != n {
			// It takes on the place in the source of what it now comes before.
			r.touch()
			r.Sink(first+best, first+n)
			r.Insts[first+n].Origin = r.Insts[first+n+1].Origin
		}
		newPlace[left[best]-start] = start + int32(n)
		left = slices.Delete(left, best, best+1)
	}
}
