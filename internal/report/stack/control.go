package stack

import (
	"fmt"
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/report/program"
)

// control follows an instruction that may leave straight code, and its delay slot.
func (w *walk) control(s *state, b *body, i int, context int32) {
	l, last := &b.lines[i], i
	in, cpu := l.Inst, b.cpu
	if l.Delayed && i+1 < len(b.lines) {
		if last++; b.Piece == w.piece {
			w.seen[last] = true
		}
	}
	slot := func(s *state) {
		if last != i && b.lines[last].Inst == nil {
			w.skipUndecoded(s, b, &b.lines[last])
		} else if last != i {
			w.execute(s, b, &b.lines[last])
		}
	}
	if in.Conditional() && (in.Cond == mir.Always || s.holds != in.Cond) {
		skipped := *s
		if !in.Hint.Likely {
			slot(&skipped)
		}
		if skipped.holds = mir.Always; l.Table != nil && in.Cond != mir.Always {
			w.jump(&skipped, b.Section.Address+l.Table.Default, context)
		} else {
			w.onward(&skipped, b, last, context)
		}
	}
	if in.Op.Is(mir.Privileged) {
		w.handler = true
		return
	}
	target, next := w.target(s, b, l), b.Section.Address+b.lines[last].End
	// Before blx, a call was a move of the pc to the link register and then a jump.
	links := in.Writes.Has(cpu.Link) || s.regs[cpu.Link] == number(next) && cpu.hasPC
	if pc := w.execute(s, b, l); cpu.hasPC && in.Defs().Has(cpu.pc) {
		target = pc
	}
	farJump := in.Flow == mir.Jump && l.run.Problem == nil
	if s.holds = mir.Always; links && !farJump {
		s.regs[cpu.Link] = w.returnTo(next, context)
	}
	slot(s)

	switch {
	case in.Op.Is(mir.System):
		for _, r := range cpu.Results {
			s.regs[r] = value{}
		}
		w.comeBack(s, next, context)
	case l.Table != nil:
		for _, to := range l.Table.Targets {
			w.jump(s, b.Section.Address+to, context)
		}
	case target.kind == constant && links && !farJump:
		w.call(s, uint32(target.n)&^1, b, l)
	case target.kind == constant:
		w.jump(s, uint32(target.n)&^1, context)
	case target.kind == resume:
		w.jump(s, w.resumes[target.n].address, w.resumes[target.n].context)
	case target.kind == exit || !links && (in.Flow == mir.Return || loadsFromFrame(s, l)):
		w.leave(s, b, l, target, context)
	default:
		w.indirect(s, b, l, target, links, context)
	}
}

// target is where a branch leads, unless it computes that.
func (w *walk) target(s *state, b *body, l *line) value {
	if address, ok := b.Section.Place(l.Inst); ok {
		return number(address)
	}
	// A position-independent call may name its callee in a relocation that is only a hint.
	if hint := l.Inst.Find(mir.KindRef); hint != nil && hint.Ref().Symbol != nil && !b.cpu.hasPC {
		if address := w.Resolve(hint.Ref()); w.isCode(address) || w.Undefined(address) != "" {
			return number(address)
		}
	}
	if arg := l.Inst.Find(mir.KindReg); arg != nil && arg.IsUse() {
		if b.cpu.hasPC && arg.Reg == b.cpu.pc { // a veneer changes to A32
			return number(b.Section.Address + l.Start&^3 + 4)
		}
		return w.operand(s, arg)
	}
	return value{}
}

func loadsFromFrame(s *state, l *line) bool {
	t, ok := l.run.Machine.Transfer(l.Inst)
	return ok && (t.Count > 1 || t.Updates) && s.regs[t.Base].kind == frame
}

// returnTo makes the return address of a call.
func (w *walk) returnTo(address uint32, context int32) value {
	r := resumption{address: address, context: context, nesting: 1}
	if context != 0 {
		r.nesting += w.resumes[context-1].nesting
	}
	i, ok := w.resumeIndex[r]
	if !ok {
		i, w.resumes = int32(len(w.resumes)), append(w.resumes, r)
		w.resumeIndex[r] = i
	}
	return value{kind: resume, n: i}
}

// call follows a branch that has set the link register.
func (w *walk) call(s *state, address uint32, b *body, l *line) {
	link := s.regs[w.cpu.Link]
	switch {
	case link.kind != resume: // the delay slot has put another return address there
		w.jump(s, address, 0)
	case w.resumes[link.n].nesting > maxNesting:
		w.doubt(TooComplex, b, l, "")
	case address == w.piece.Address() && isRoutine(w.piece):
		w.doubt(Recursion, b, l, "")
	default:
		w.jump(s, address, link.n+1)
	}
}

// jump takes control to an address.
func (w *walk) jump(s *state, address uint32, context int32) {
	piece, depth := w.At(address), -int64(s.regs[w.cpu.SP].n)
	switch name := w.Undefined(address); {
	case w.IsOverlaid(address) && piece.Section != w.piece.Section:
		w.indirectDepth = max(w.indirectDepth, depth)
		w.doubtAt(IndirectCall, w.piece.Address(), "into an overlay")
		w.returned(s, "")
	case piece != nil && piece.Kind == program.Code:
		loops := piece == w.piece && depth == 0 && s.regs[w.cpu.Link].kind != resume
		if !piece.IsFunction() || address != piece.Address() || isRoutine(piece) || loops {
			w.reach(address, context, s, false)
			return
		}
		w.calls, name = append(w.calls, call{piece, depth}), piece.Name()
		w.returned(s, name)
	case name != "":
		w.outside(name, depth)
		w.returned(s, name)
	case address == 0: // an undefined weak function, which is tested for first
		w.returned(s, "")
	default:
		w.outside(fmt.Sprintf("%#x", address), depth)
		w.returned(s, "")
	}
}

func (w *walk) outside(name string, depth int64) {
	w.externals[name] = max(w.externals[name], depth)
}

// returned goes on after another function has run, if it returns to this one.
func (w *walk) returned(s *state, callee string) {
	link := s.regs[w.cpu.Link]
	if link.kind == constant && w.At(uint32(link.n)) == w.piece { // assembly has set it by hand
		link = w.returnTo(uint32(link.n)&^1, 0)
	}
	if link.kind != resume {
		return
	}
	after := *s
	after.holds = mir.Always
	after.forgetPointers()
	// Code that reads any other register after a call knows that the callee keeps it.
	for r := range (mir.Regs(w.cpu.Results...) | w.cpu.Veneer | w.cpu.Link.Set()).All() {
		after.regs[r] = value{}
	}
	// These return to where the table after the call says.
	isSwitch := strings.HasPrefix(callee, "__gnu_thumb1_case_")
	if w.cpu.catches || isSwitch {
		w.allowStrays(&after)
	}
	if !isSwitch {
		w.comeBack(&after, w.resumes[link.n].address, w.resumes[link.n].context)
	}
}

// comeBack continues after a call or a trap, which may never return. Then what follows
// is data, another function, or code that other paths reach with their own sp.
func (w *walk) comeBack(s *state, address uint32, context int32) {
	piece := w.At(address - 1)
	if piece == nil || piece.Kind != program.Code {
		return
	}
	b := w.body(piece)
	i, follows := b.find(address - 1 - b.Section.Address)
	if !follows {
		w.jump(s, address, context)
		return
	}
	isNop := func(l *line) bool { return l.Inst != nil && l.run.Machine.IsNop(l.Inst) && !l.labelled }
	for i+1 < len(b.lines) && b.lines[i+1].Start == b.lines[i].End && isNop(&b.lines[i+1]) {
		i++
	}
	next, ok := w.after(b, i)
	switch {
	case !ok:
	case i+1 < len(b.lines) && !b.lines[i+1].labelled && w.stray == nil:
		w.reach(next, context, s, true)
	case i+1 < len(b.lines):
		w.unsure = append(w.unsure, edge{next, context, *s})
	case isRoutine(w.At(next)) || !w.At(next).IsFunction():
		guess := *s
		guess.guessed = true
		w.unsure = append(w.unsure, edge{next, context, guess})
	}
}

// leave follows a return.
func (w *walk) leave(s *state, b *body, l *line, target value, context int32) {
	switch {
	case target.kind != exit && context != 0 && isRoutine(b.Piece):
		w.jump(s, w.resumes[context-1].address, w.resumes[context-1].context)
	case s.regs[w.cpu.SP].n < 0 && !s.guessed && len(w.unknown) == 0:
		w.doubt(Unbalanced, b, l, "")
	}
}

// indirect follows a call or a jump whose target is not one known address.
func (w *walk) indirect(s *state, b *body, l *line, target value, links bool, context int32) {
	depth := -int64(s.regs[w.cpu.SP].n)
	if !links && target.kind == entry && w.table(s, b, target, context) {
		return
	}
	// A tail call would have released the frame, so this is a switch of another form.
	if inRoutine := s.regs[w.cpu.Link].kind == resume; !links && !inRoutine {
		if w.allowStrays(s); depth > 0 && l.Inst.Flow == mir.Switch {
			return
		}
	}
	w.indirectDepth = max(w.indirectDepth, depth)
	w.doubt(IndirectCall, b, l, "")
	w.returned(s, "")
}

// table follows a jump table in memory, and reports whether it is one. Nothing marks
// its end, so its entries are unsure, and the first are taken first.
func (w *walk) table(s *state, b *body, target value, context int32) bool {
	var edges []edge
	seen := map[uint32]bool{}
	for at := uint32(target.n); ; at += 4 {
		word, ok := w.constantAt(at)
		address := (word + uint32(target.bias)) &^ 1
		if _, isLine := b.find(address - b.Section.Address); !ok || !isLine || address == b.Address() {
			break
		}
		if w.steps++; !seen[address] {
			edges, seen[address] = append(edges, edge{address, context, *s}), true
		}
	}
	slices.Reverse(edges)
	if w.unsure = append(w.unsure, edges...); len(edges) > 0 {
		w.allowStrays(s) // cases that lie elsewhere may have cut the table short
	}
	return len(edges) > 0
}
