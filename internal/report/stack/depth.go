package stack

import (
	"slices"
	"strings"
)

// search is a function's state in Tarjan's search for cycles.
type search struct {
	// number is 0 until the function is visited.
	number, low int
	onStack     bool
	// cycle is equal for functions that can call each other.
	cycle    int
	measured bool
}

// measure finds the depth of every function, callees first.
func (g *graph) measure() {
	var stack []*Function
	var visit func(f *Function)
	count := 0
	visit = func(f *Function) {
		count++
		f.number, f.low, f.onStack = count, count, true
		first := len(stack)
		stack = append(stack, f)
		for _, c := range f.callees {
			if c.number == 0 {
				visit(c.Function)
			}
			if c.onStack {
				f.low = min(f.low, c.low)
			}
		}
		if f.low == f.number {
			for _, member := range stack[first:] {
				member.onStack, member.cycle = false, f.number
			}
			measureCycle(stack[first:])
			stack = stack[:first]
		}
	}
	for _, f := range g.functions {
		if f.number == 0 {
			visit(f)
		}
	}
}

// measureCycle measures functions that can all reach each other, or a single one.
// A cycle of tail calls takes no stack. Any other has no bound, and gets the depth of
// a path that repeats nothing.
func measureCycle(members []*Function) {
	recursive, bounded := false, true
	for _, f := range members {
		f.Depth, bounded = f.Frame, bounded && len(f.Unknown) == 0
		for _, c := range f.callees {
			if c.cycle == f.cycle {
				recursive = recursive || c.from > 0
			} else {
				bounded = bounded && c.Bounded
			}
		}
	}
	for changed := true; changed; changed = changed && !recursive {
		changed = false
		for _, f := range slices.Backward(members) {
			for i, c := range f.callees {
				if c.measured && c.from+c.Depth > f.Depth {
					f.Depth, f.deepest, changed = c.from+c.Depth, &f.callees[i], true
				}
			}
			changed, f.measured = changed || !f.measured && len(members) > 1, true
		}
	}
	var cause Unknown
	if recursive {
		cause = Unknown{Reason: Recursion, Detail: describeCycle(members)}
	}
	for _, f := range members {
		if f.Bounded = bounded && !recursive; recursive {
			f.Unknown = append(f.Unknown, cause)
		}
	}
}

// describeCycle spells a shortest way from the first member back to itself.
func describeCycle(members []*Function) string {
	start := members[0]
	from := map[*Function]*Function{}
	for queue := []*Function{start}; from[start] == nil; queue = queue[1:] {
		for _, c := range queue[0].callees {
			if c.cycle == start.cycle && from[c.Function] == nil {
				from[c.Function], queue = queue[0], append(queue, c.Function)
			}
		}
	}
	names := []string{start.Name}
	for f := from[start]; f != start; f = from[f] {
		names = append(names, f.Name)
	}
	names = append(names, start.Name)
	slices.Reverse(names)
	return strings.Join(names, " → ")
}
