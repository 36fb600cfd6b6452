package verify

import (
	"fmt"

	"github.com/zrelink/zrelink/internal/verify/cpu"
	"github.com/zrelink/zrelink/internal/verify/term"
)

func (p *proof) spend(work int) {
	if p.work += work; p.work > p.limit {
		p.giveUp("the proof takes too long")
	}
}

// differ ends an attempt at a point where the two sides part.
func (p *proof) differ(format string, args ...any) { p.fail(true, fmt.Sprintf(format, args...)) }

// giveUp ends one that cannot go on.
func (p *proof) giveUp(reason string) { p.fail(false, reason) }

func (p *proof) fail(differs bool, reason string) {
	failure := &Failure{Reason: reason, Differs: differs, work: p.work}
	for side, pt := range p.last {
		if pt != nil {
			failure.At[side] = Location{pt.section.Section, pt.Offset}
		}
	}
	panic(failure)
}

// describe spells a value for a message.
func (p *proof) describe(v value) string {
	if v <= undefined {
		return "unknown"
	}
	return p.spell(p.expose(p.force(v)))
}

func (p *proof) spell(x term.Term) string {
	const depth = 3
	return p.Format(x, depth, func(x term.Term) string {
		switch a := p.meaning(x); {
		case a.function != nil:
			return a.function.Name
		case a.section != nil:
			return a.section.Name
		case a.name != "":
			return a.name
		case x == p.stack[Old] || x == p.stack[New]:
			return [...]string{"oldsp", "sp"}[x-p.stack[Old]]
		}
		for r, v := range p.entry[New] {
			if v > undefined && p.values[v].term == x {
				return p.unit.Name(cpu.Loc(r))
			}
		}
		return fmt.Sprintf("v%d", x)
	})
}
