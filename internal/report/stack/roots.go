package stack

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/report/program"
)

// Origin is why a function is a root.
type Origin string

// The origins.
const (
	Entry    Origin = "entry"
	Main     Origin = "main"
	Handler  Origin = "handler"
	Uncalled Origin = "uncalled"
	Named    Origin = "named"
)

// Root is the worst path from a function that runs on an empty stack.
type Root struct {
	Name    string `json:"name"`
	Origin  Origin `json:"origin"`
	Depth   int64  `json:"depth"`
	Bounded bool   `json:"bounded"`
	Path    []Step `json:"path"`
	// Unknown is the nearest causes of doubt in all that it may call.
	Unknown []Unknown `json:"unknown,omitempty"`
}

// Step is a function on a path.
type Step struct {
	Name string `json:"name"`
	// Bytes is how much of its frame is in use while the next one runs.
	Bytes int64 `json:"bytes"`
}

// roots is the deepest first.
func (g *graph) roots(patterns []string) ([]Root, error) {
	roots, seen := []Root{}, map[*Function]bool{nil: true}
	add := func(f *Function, origin Origin) {
		if !seen[f] {
			roots, seen[f] = append(roots, newRoot(f, origin)), true
		}
	}
	for _, pattern := range patterns {
		found, err := g.find(pattern)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			add(f, Named)
		}
	}
	if len(patterns) == 0 {
		g.findRoots(add)
	}
	slices.SortStableFunc(roots, func(a, b Root) int { return cmp.Compare(b.Depth, a.Depth) })
	return roots, nil
}

func (g *graph) startingAt(address uint32) *Function {
	if piece := g.At(address &^ 1); piece != nil && piece.Address() == address&^1 {
		return g.byPiece[piece]
	}
	return nil
}

func (g *graph) findRoots(add func(*Function, Origin)) {
	entry := g.startingAt(g.Entry)
	add(entry, Entry)
	for piece := range g.Pieces {
		for _, f := range g.vectors(piece) {
			add(f, Handler)
		}
	}
	called := map[int]bool{}
	for _, f := range g.functions {
		for _, c := range f.callees {
			called[c.cycle] = called[c.cycle] || c.cycle != f.cycle
		}
	}
	for _, f := range g.functions {
		switch {
		case called[f.cycle]:
		case f.handler || isVectorSection(f.piece.Section):
			add(f, Handler)
		case f.Symbol == "main" && g.Linked: // a hosted library calls it through a pointer
			add(f, Main)
		case !g.Linked || entry == nil:
			add(f, Uncalled)
		}
	}
}

func isVectorSection(s *program.Section) bool {
	name := strings.ToLower(s.OutputName())
	return strings.Contains(name, "vector") || strings.Contains(name, "intvec")
}

// vectors is the handlers that a piece lists, if it is a Cortex-M vector table: the
// initial sp, the entry point, and then Thumb addresses.
func (g *graph) vectors(piece *program.Piece) (handlers []*Function) {
	s := piece.Section
	if s.Object.File.Machine != elf.EM_ARM || piece.Kind == program.Code {
		return nil
	}
	top, _ := s.Word(piece.Start)
	reset, _ := s.Word(piece.Start + 4)
	const tableAlign = 128
	if !isVectorSection(s) && (!g.Linked || reset != g.Entry|1 || top%4 != 0 || piece.Address()%tableAlign != 0) {
		return nil
	}
	for offset := piece.Start; offset+4 <= piece.End; offset += 4 {
		if word, _ := s.Word(offset); word&1 != 0 || !g.Linked {
			handlers = append(handlers, g.startingAt(word))
		}
	}
	return handlers
}

// maxCauses bounds the causes of doubt that a root lists. Every function lists its own.
const maxCauses = 20

func newRoot(f *Function, origin Origin) Root {
	root := Root{Name: f.Name, Origin: origin, Depth: f.Depth, Bounded: f.Bounded}
	last := f
	for ; last.deepest != nil; last = last.deepest.Function {
		root.Path = append(root.Path, Step{last.Name, last.deepest.from})
	}
	root.Path = append(root.Path, Step{last.Name, last.Frame})

	seen := map[*Function]bool{f: true}
	for queue := []*Function{f}; len(queue) > 0 && len(root.Unknown) < maxCauses; queue = queue[1:] {
		for _, u := range queue[0].Unknown {
			same := func(other Unknown) bool {
				return u.Detail != "" && other.Reason == u.Reason && other.Detail == u.Detail
			}
			if u.Function = queue[0].Name; !slices.ContainsFunc(root.Unknown, same) {
				root.Unknown = append(root.Unknown, u)
			}
		}
		for _, c := range queue[0].callees {
			if !c.Bounded && !seen[c.Function] {
				queue, seen[c.Function] = append(queue, c.Function), true
			}
		}
	}
	root.Unknown = root.Unknown[:min(len(root.Unknown), maxCauses)]
	return root
}
