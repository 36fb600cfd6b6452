package stack

import (
	"fmt"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/report/program"
)

// A walk follows every path of one function, knowing of each register whether it holds
// a constant, a place in the frame or a return address.
//
// Calls and jumps are told apart by values, not by instructions. Control that reaches
// the start of another function makes an edge of the call graph, at the depth that sp
// then has, and goes on at the address in the link register, if that is ours. Control
// that reaches any other code, such as a shared routine, is followed there. So a routine
// may make or release its user's frame, and a bl may be a jump.
type walk struct {
	*code
	piece *program.Piece
	cpu   *cpu

	findings

	states      map[node]*state
	queue       []node
	queued      map[node]bool
	resumes     []resumption
	resumeIndex map[resumption]int32
	// unsure is edges that may never be taken. They wait until all others are done.
	unsure []edge
	// seen marks the lines of the function that have been reached, and stray is the
	// state for the rest, if something is known to lead there.
	seen  []bool
	stray *state
	steps int
}

// findings is what a walk learns of its function.
type findings struct {
	frame int64
	calls []call
	// externals is the depth at which each function that the file lacks is called.
	externals map[string]int64
	// indirectDepth is the greatest at which an unknown function is.
	indirectDepth int64
	unknown       []Unknown
	// handler says that the function returns from an exception.
	handler bool
}

// call is an edge of the call graph.
type call struct {
	to    *program.Piece
	depth int64
}

// node is a place where paths meet.
type node struct {
	address uint32
	// context is 0, or 1 more than the number of the routine call that leads here.
	context int32
	holds   mir.Cond
}

type edge struct {
	address uint32
	context int32
	state   state
}

// resumption is where a call returns to.
type resumption struct {
	address uint32
	context int32
	nesting int
}

// Limits on the work for one function.
const (
	maxNesting   = 6
	stepsPerLine = 200
	spareSteps   = 1 << 20
)

func (c *code) walk(piece *program.Piece) findings {
	clear(c.decoded)
	b := c.body(piece)
	w := &walk{code: c, piece: piece, cpu: b.cpu, states: map[node]*state{}, queued: map[node]bool{}, seen: make([]bool, len(b.lines))}
	w.externals, w.resumeIndex = map[string]int64{}, map[resumption]int32{}
	var start state
	start.regs[w.cpu.SP], start.regs[w.cpu.Link] = value{kind: frame}, value{kind: exit}
	if w.cpu.hasGP {
		start.regs[w.cpu.gp] = w.cpu.global
	}
	w.reach(piece.Address(), 0, &start, false)
	for orphan := 0; ; {
		switch {
		case w.steps > spareSteps+stepsPerLine*len(b.lines):
			w.doubt(TooComplex, b, &b.lines[0], "")
			return w.findings
		case len(w.queue) > 0:
			n := w.queue[0]
			w.queue, w.queued[n] = w.queue[1:], false
			w.run(n)
		case len(w.unsure) > 0:
			e := w.unsure[len(w.unsure)-1]
			w.unsure = w.unsure[:len(w.unsure)-1]
			w.reach(e.address, e.context, &e.state, true)
		case w.stray != nil && orphan < len(b.lines):
			if l := &b.lines[orphan]; !w.seen[orphan] && l.Inst != nil && !l.run.Machine.IsNop(l.Inst) {
				w.reach(b.Section.Address+l.Start, 0, w.stray, true)
			}
			orphan++
		default:
			return w.findings
		}
	}
}

// At is the piece at an address. Code in an overlay can mean only that overlay.
func (w *walk) At(address uint32) *program.Piece {
	if own := w.piece.Section.At(address); own != nil {
		return own
	}
	return w.code.At(address)
}

// reach brings a state to an address. If the edge is unsure, another sp than other
// paths have there shows that it is never taken.
func (w *walk) reach(address uint32, context int32, s *state, unsure bool) {
	n := node{address, context, s.holds}
	old, sp := w.states[n], w.cpu.SP
	switch {
	case old == nil:
		copied := *s
		w.states[n] = &copied
	case old.regs[sp] == s.regs[sp]:
		if !old.merge(s) {
			return
		}
	case old.guessed && !s.guessed:
		*old = *s
	default:
		if !s.guessed && (!unsure || w.shareFrame(old, s)) {
			w.doubtAt(DynamicFrame, address, "")
		}
		return
	}
	if !w.queued[n] {
		w.queue, w.queued[n] = append(w.queue, n), true
	}
}

// shareFrame reports whether two states have one frame pointer, so that each may have
// its own sp, as after an alloca on one path.
func (w *walk) shareFrame(a, b *state) bool {
	for r := range w.cpu.FramePointers.All() {
		if a.regs[r].kind == frame && a.regs[r] == b.regs[r] {
			return true
		}
	}
	return false
}

// run follows straight code from a node.
func (w *walk) run(n node) {
	piece, s := w.At(n.address), *w.states[n]
	b := w.body(piece)
	i, ok := b.find(n.address - b.Section.Address)
	if !ok {
		// A compiler puts the label of a case that cannot happen anywhere, also on a pool.
		if piece != w.piece || len(b.lines) == 0 || !b.lines[0].run.Text.Compiled {
			w.doubtAt(Undecoded, n.address, "a jump to data")
		}
		return
	}
	for ; ; i++ {
		l := &b.lines[i]
		if w.steps++; piece == w.piece {
			w.seen[i] = true
		}
		switch in := l.Inst; {
		case in == nil:
			w.skipUndecoded(&s, b, l)
		case in.Cond != mir.Always && s.holds == in.Cond.Not():
		case in.Flow != mir.Onward || in.Op.Is(mir.System):
			w.control(&s, b, i, n.context)
			return
		case in.Cond == mir.Always || s.holds == in.Cond:
			w.execute(&s, b, l)
		case in.Defs().Has(w.cpu.SP):
			// What follows under the same predicate completes the epilogue.
			skipped := s
			skipped.holds, s.holds = in.Cond.Not(), in.Cond
			w.onward(&skipped, b, i, n.context)
			w.execute(&s, b, l)
		default:
			skipped := s
			w.execute(&s, b, l)
			s.merge(&skipped)
		}
		if i+1 == len(b.lines) || b.lines[i+1].labelled || b.lines[i+1].Start != l.End {
			if l.Inst != nil {
				w.onward(&s, b, i, n.context)
			}
			return
		}
	}
}

func (w *walk) skipUndecoded(s *state, b *body, l *line) {
	detail := ""
	if l.run.Machine == nil {
		detail = b.Section.Object.Foreign()
	}
	w.doubt(Undecoded, b, l, detail)
	for r, v := range s.regs {
		if v.kind == constant {
			s.regs[r] = value{}
		}
	}
}

// onward goes to whatever follows a line, which may be the next function.
func (w *walk) onward(s *state, b *body, i int, context int32) {
	if address, ok := w.after(b, i); ok {
		w.jump(s, address, context)
	}
}

// after is the address of the instruction that follows a line, past any padding.
func (w *walk) after(b *body, i int) (uint32, bool) {
	end := b.lines[i].End
	if i+1 < len(b.lines) || end != b.End {
		return b.Section.Address + end, i+1 < len(b.lines) && b.lines[i+1].Start == end
	}
	next := w.At(b.Section.Address + end)
	if next != nil && next.Kind == program.Padding {
		next = w.At(next.Section.Address + next.End)
	}
	if next == nil || next.Section != b.Section || next.Kind != program.Code {
		return 0, false
	}
	return next.Address(), true
}

// allowStrays notes that code which no edge is seen to reach may run in this frame.
func (w *walk) allowStrays(s *state) {
	if sp := w.cpu.SP; w.stray != nil && w.stray.regs[sp].n <= s.regs[sp].n {
		return
	}
	w.stray = &state{guessed: true, slots: s.slots}
	w.stray.forgetPointers()
	for r, v := range s.regs {
		if v.kind == frame || v.kind == exit || w.cpu.hasGP && mir.Reg(r) == w.cpu.gp {
			w.stray.regs[r] = v
		}
	}
}

func (w *walk) doubt(reason Reason, b *body, l *line, detail string) {
	w.doubtAt(reason, b.Section.Address+l.Start, detail)
}

// doubtAt records a reason, once for each function and detail.
func (w *walk) doubtAt(reason Reason, address uint32, detail string) {
	if slices.ContainsFunc(w.unknown, func(u Unknown) bool { return u.Reason == reason && u.Detail == detail }) {
		return
	}
	u := Unknown{Reason: reason, Detail: detail}
	if piece := w.At(address); piece != nil {
		u.At = fmt.Sprintf("%s+%#x", program.Demangle(piece.Name()), address-piece.Address())
	}
	w.unknown = append(w.unknown, u)
}

func (w *walk) doubts(reason Reason) bool {
	return slices.ContainsFunc(w.unknown, func(u Unknown) bool { return u.Reason == reason })
}
