package share

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// A value can move from register a to register b if whatever b holds meanwhile moves to
// a, and so on: a Kempe chain. The chain is the connected set of points at which either
// is in use. It fails if it meets an operand that must stay, or would make code larger.

// renamer is the scratch state of the search for a chain.
type renamer struct {
	// visited holds, for each place, the number of the last search that took it in.
	visited []int32
	search  int32
	chain   []int32
	trial   mir.Inst
}

// longestChain bounds the work of one search.
const longestChain = 1500

// exchange is two registers that trade places.
type exchange struct{ a, b mir.Reg }

func (x exchange) both() mir.RegSet { return x.a.Set() | x.b.Set() }

func (x exchange) reg(r mir.Reg) mir.Reg {
	switch r {
	case x.a:
		return x.b
	case x.b:
		return x.a
	}
	return r
}

func (x exchange) set(s mir.RegSet) mir.RegSet {
	if s.Has(x.a) != s.Has(x.b) {
		return s ^ x.both()
	}
	return s
}

// operands exchanges the registers that an instruction writes, or those that it reads.
func (x exchange) operands(args []mir.Operand, written bool) {
	for i := range args {
		if arg := &args[i]; arg.Kind == mir.KindReg && arg.Def == written {
			arg.Reg = x.reg(arg.Reg)
		}
	}
}

// swap makes two registers trade places around a point, and reports whether it could.
func (o *outliner) swap(at int32, x exchange) bool {
	f := o.places[at].run.fn
	if f.routine != nil || x.both()&^o.renameable(f) != 0 || !o.findChain(at, x) {
		return false
	}
	o.changes, o.chains = append(o.changes, change{swap: x, count: int32(len(o.chain))}), append(o.chains, o.chain...)
	o.exchangeAlong(o.chain, x)
	return true
}

// exchangeAlong is its own inverse.
func (o *outliner) exchangeAlong(chain []int32, x exchange) {
	rename := func(r mir.Reg) (mir.Reg, bool) { return x.reg(r), true }
	both := generalSet(x.both())
	for _, i := range chain {
		p := &o.places[i]
		if p.live = x.set(p.live); (p.named|p.kills)&both != 0 || p.role == call {
			x.operands(p.inst.Args, true)
			o.sumUp(p)
		}
		if i+1 == p.run.end {
			p.run.Notes = renameNotes(p.run.Notes, rename)
		} else if next := &o.places[i+1]; next.inst != nil {
			if next.inst.Notes = renameNotes(next.inst.Notes, rename); next.named&both != 0 || next.role == call {
				x.operands(next.inst.Args, false)
				o.sumUp(next)
			}
		}
	}
}

func (o *outliner) join(i int32) {
	if o.visited[i] != o.search {
		o.visited[i], o.chain = o.search, append(o.chain, i)
	}
}

func (o *outliner) findChain(at int32, x exchange) bool {
	if len(o.visited) < len(o.places) {
		o.visited = make([]int32, len(o.places))
	}
	o.search, o.chain = o.search+1, o.chain[:0]
	o.join(at)
	for spread, checked := 0, 0; checked < len(o.chain); checked++ {
		for ; spread < len(o.chain); spread++ {
			if spread > longestChain || !o.spread(o.chain[spread], x) {
				return false
			}
		}
		i := o.chain[checked]
		if !o.staysSmall(i, x) || i+1 < o.places[i].run.end && o.visited[i+1] != o.search && !o.staysSmall(i+1, x) {
			return false
		}
	}
	return true
}

// spread takes in the points next to one that either register lives on to, and reports
// whether the point allows the exchange.
func (o *outliner) spread(i int32, x exchange) bool {
	p, both := &o.places[i], x.both()
	r := p.run
	if generalSet(both)&(^p.writable|p.mustWrite) != 0 {
		return false
	}
	switch {
	case i > r.head:
		if p.passes(both) {
			o.join(i - 1)
		}
	case p.live&both == 0:
	case r.ID == 0:
		return false
	default:
		for _, from := range r.Preds {
			o.join(r.fn.runs[from.ID].end - 1)
		}
	}
	if i+1 == r.end {
		for _, to := range r.Succs {
			if head := r.fn.runs[to.ID].head; o.places[head].live&both != 0 {
				o.join(head)
			}
		}
		return true
	}
	next := &o.places[i+1]
	if next.passes(both) {
		o.join(i + 1)
	}
	return next.mustRead.regs()&both == 0
}

// passes reports whether a value in some registers outlives a place's instruction.
func (p *place) passes(regs mir.RegSet) bool { return p.live&regs&^p.kills.regs() != 0 }

// staysSmall checks an instruction at the edge of the chain or in it. If it would grow
// because the chain takes in only one side of it, the other side joins.
func (o *outliner) staysSmall(i int32, x exchange) bool {
	p := &o.places[i]
	if p.named.regs()&x.both() == 0 {
		return true
	}
	args := append(o.trial.Args[:0], p.inst.Args...)
	o.trial = *p.inst
	o.trial.Args = args
	before, after := o.visited[i-1] == o.search, o.visited[i] == o.search
	if before {
		x.operands(args, false)
	}
	if after {
		x.operands(args, true)
	}
	if size := o.Size(&o.trial, p.live); size != 0 && size <= int(p.size) {
		return true
	}
	if before == after || p.inst.Uses()&p.inst.Defs()&x.both() == 0 {
		return false
	}
	o.join(i - 1)
	o.join(i)
	x.operands(args, before)
	size := o.Size(&o.trial, p.live)
	return size != 0 && size <= int(p.size)
}
