package share

import mir "github.com/zrelink/zrelink/internal/machineir"

// summary is what the searches ask of a place most often. They range over all the code, and
// would otherwise spend their time fetching instructions.
type summary struct {
	// writable is the registers that may be overwritten at the point, if they are dead.
	writable generalSet
	// kills is what the instruction overwrites, and named what its encoding names.
	kills, named generalSet
	// mustRead and mustWrite are the registers that it cannot trade for others.
	mustRead, mustWrite generalSet
	// guarded leaves out a jump, which has its own field for a predicate.
	predicated, guarded bool
	// pooled says that it loads a constant, and half that it holds half of an address.
	pooled, half bool
}

// generalSet is a short form of a set of general registers.
type generalSet uint32

func (s generalSet) regs() mir.RegSet { return mir.RegSet(s) }

// sumUp brings a place's summary up to date.
func (o *outliner) sumUp(p *place) {
	f, in := p.run.fn, p.inst
	p.summary = summary{writable: generalSet((f.MayWrite | p.saved&o.abi.Preserved) &^ f.Reserved)}
	if in == nil {
		return
	}
	p.kills, p.mustRead, p.mustWrite = generalSet(in.Kills()), generalSet(in.Reads), generalSet(in.Writes)
	p.predicated, p.guarded = in.Cond != mir.Always, in.Cond != mir.Always && in.Flow != mir.Jump
	for i := range in.Args {
		switch arg := &in.Args[i]; arg.Kind {
		case mir.KindConst:
			p.pooled = true
		case mir.KindRef:
			p.half = p.half || o.Half(arg.Ref()) != 0
		case mir.KindReg:
			reg := generalSet(arg.Reg.Set())
			if !arg.Implicit {
				p.named |= reg
			}
			switch {
			case o.mayRename(p, arg):
			case arg.Def:
				p.mustWrite |= reg
			default:
				p.mustRead |= reg
			}
		}
	}
}
