// Package stack finds, from machine code, the frame of each function and the deepest
// path of calls from it. Whatever cannot be bounded is said, never taken as nothing.
package stack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/report/budget"
	"github.com/zrelink/zrelink/internal/report/program"
	"github.com/zrelink/zrelink/internal/report/render"
)

// Reason is why a depth is only a lower bound.
type Reason string

// The reasons. Scripts match on them, so their text never changes.
const (
	Recursion      Reason = "recursion"
	IndirectCall   Reason = "indirect call"
	DynamicFrame   Reason = "dynamic frame"
	Undefined      Reason = "undefined function"
	SwitchesStacks Reason = "switches stacks"
	Unbalanced     Reason = "returns with a lower sp"
	Undecoded      Reason = "instruction not decoded"
	TooComplex     Reason = "too many paths"
)

// Unknown is one cause of doubt.
type Unknown struct {
	Reason Reason `json:"reason"`
	// Function is left out in the function's own entry.
	Function string `json:"function,omitempty"`
	At       string `json:"at,omitempty"`
	Detail   string `json:"detail,omitempty"`
}

// Function is what is known of one function.
type Function struct {
	Name   string `json:"name"`
	Symbol string `json:"symbol"`
	Where  string `json:"where,omitempty"`
	Frame  int64  `json:"frame"`
	// Depth is the most that it and its callees use, or if not Bounded the most that is known.
	Depth   int64 `json:"depth"`
	Bounded bool  `json:"bounded"`
	// Unknown is the causes of doubt in the function itself.
	Unknown []Unknown `json:"unknown,omitempty"`

	piece   *program.Piece
	handler bool
	callees []callee
	// deepest is the callee on the worst path, if one is.
	deepest *callee
	search
}

type callee struct {
	*Function
	// from is how much of the caller's frame is in use at the call.
	from int64
}

// Options says where paths start, and what the user knows that the code does not show.
// Its patterns are those of Program.Functions.
type Options struct {
	// Roots, if any, are in place of those that would be found.
	Roots []string
	// Calls has pairs of a function and what its indirect calls may reach.
	Calls [][2]string
	// Assumed has the depths of functions, which are then not examined.
	Assumed []Assumption
	// MaxStack is broken by a root that is not bounded, unless AllowUnknown is set.
	MaxStack     budget.Limit
	AllowUnknown bool
}

// Assumption is the depth of the functions that a pattern names.
type Assumption struct {
	Pattern string
	Depth   int64
}

// Report is the stack usage of a program.
type Report struct {
	FormatVersion int            `json:"format_version"`
	File          string         `json:"file"`
	Budgets       budget.Results `json:"budgets,omitempty"`
	Roots         []Root         `json:"roots"`
	Functions     []*Function    `json:"functions"`
}

// graph is the functions of a program, and the calls among them.
type graph struct {
	*program.Program
	functions []*Function
	byPiece   map[*program.Piece]*Function
}

// Analyze examines every function of a program.
func Analyze(p *program.Program, opts *Options) (*Report, error) {
	g := &graph{Program: p, byPiece: map[*program.Piece]*Function{}}
	for piece := range p.Pieces {
		if piece.IsFunction() && !isRoutine(piece) {
			f := &Function{Name: program.Demangle(piece.Name()), Symbol: piece.Name(), Where: piece.Where(), piece: piece}
			g.functions, g.byPiece[piece] = append(g.functions, f), f
		}
	}
	if len(g.functions) == 0 && p.Linked {
		return nil, fmt.Errorf("%s: has no function symbols; give the image before it is stripped", p.Name)
	}
	if err := g.connect(opts); err != nil {
		return nil, err
	}
	g.measure()
	roots, err := g.roots(opts.Roots)
	if err != nil {
		return nil, err
	}
	r := &Report{FormatVersion: render.FormatVersion, File: p.Name, Roots: roots, Functions: append([]*Function{}, g.functions...)}
	slices.SortStableFunc(r.Functions, func(a, b *Function) int {
		return cmp.Or(cmp.Compare(b.Frame, a.Frame), cmp.Compare(b.Depth, a.Depth), cmp.Compare(a.Name, b.Name))
	})
	var deepest int64
	unbounded := false
	for _, root := range roots {
		deepest, unbounded = max(deepest, root.Depth), unbounded || !root.Bounded
	}
	if r.Budgets.Check("stack", &opts.MaxStack, deepest, 0); len(r.Budgets) > 0 && unbounded {
		r.Budgets[0].Unknown, r.Budgets[0].Met = true, r.Budgets[0].Met && opts.AllowUnknown
	}
	return r, nil
}

// find is the functions that a pattern names, of which there must be one.
func (g *graph) find(pattern string) (found []*Function, err error) {
	for _, piece := range g.Functions(pattern) {
		if f := g.byPiece[piece]; f != nil {
			found = append(found, f)
		}
	}
	if found == nil {
		return nil, g.NoSuchFunction(pattern)
	}
	return found, nil
}

// connect walks each function, and gives it its frame and its callees.
func (g *graph) connect(opts *Options) error {
	targets := map[*Function][]*Function{}
	for _, pair := range opts.Calls {
		callers, err := g.find(pair[0])
		if err != nil {
			return err
		}
		callees, err := g.find(pair[1])
		if err != nil {
			return err
		}
		for _, caller := range callers {
			targets[caller] = append(targets[caller], callees...)
		}
	}
	assumed, used := map[*Function]int64{}, make([]bool, len(opts.Assumed))
	for i, a := range opts.Assumed {
		found, _ := g.find(a.Pattern) // it may name an undefined function
		for _, f := range found {
			assumed[f], used[i] = a.Depth, true
		}
	}
	external := func(name string) (f *Function) {
		for i, a := range opts.Assumed {
			if program.Matches(a.Pattern, name) {
				f, used[i] = &Function{Name: program.Demangle(name), Symbol: name, Frame: a.Depth}, true
			}
		}
		return f
	}
	c := &code{Program: g.Program, decoded: map[*program.Piece]*body{}, cpus: map[*program.Object]*cpu{}}
	for _, f := range g.functions {
		if depth, ok := assumed[f]; ok {
			f.Frame = depth
		} else {
			g.record(f, c.walk(f.piece), targets[f], external)
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return g.NoSuchFunction(opts.Assumed[i].Pattern)
	}
	return nil
}

func (g *graph) record(f *Function, found findings, targets []*Function, external func(string) *Function) {
	f.Frame, f.Unknown, f.handler = found.frame, found.unknown, found.handler
	index := map[*Function]int{}
	add := func(to *Function, depth int64) {
		if i, seen := index[to]; seen {
			f.callees[i].from = max(f.callees[i].from, depth)
		} else {
			index[to], f.callees = len(f.callees), append(f.callees, callee{to, max(depth, 0)})
		}
	}
	for _, c := range found.calls {
		add(g.byPiece[c.to], c.depth)
	}
	for _, to := range targets {
		add(to, found.indirectDepth)
	}
	if len(targets) > 0 {
		f.Unknown = slices.DeleteFunc(f.Unknown, func(u Unknown) bool { return u.Reason == IndirectCall })
	}
	for _, name := range slices.Sorted(maps.Keys(found.externals)) {
		if to := external(name); to != nil {
			add(to, found.externals[name])
		} else {
			f.Unknown = append(f.Unknown, Unknown{Reason: Undefined, Detail: program.Demangle(name)})
		}
	}
}
