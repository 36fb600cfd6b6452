package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// globalPointerMachine is a Machine whose position-independent functions each make a
// global pointer from their own address.
type globalPointerMachine interface {
	// TraceGlobalPointer returns the calls and exits before which the global pointer is set.
	TraceGlobalPointer(*mir.Func) map[*mir.Inst]bool
	// ReloadGlobalPointer sets it again after each call, where it can, and returns what
	// removes the reloads that have found no use.
	ReloadGlobalPointer(*mir.Func) (tidy func())
	// InheritGlobalPointer makes a function take it from its caller, and returns what
	// changes that back, or nil if it cannot.
	InheritGlobalPointer(*mir.Func) (undo func())
}

// spreadGlobalPointer has the global pointer set at as many of the unit's calls and exits
// as it can be, and notes which those are.
func (u *Unit) spreadGlobalPointer(m globalPointerMachine) {
	wasSet := m.TraceGlobalPointer(u.Func)
	isSet := wasSet
	if u.Held == nil {
		u.tidy, isSet = m.ReloadGlobalPointer(u.Func), m.TraceGlobalPointer(u.Func)
	}
	for i := range u.sites {
		if s := &u.sites[i]; s.trusted && s.unit.program == u.program {
			s.hadGlobalPointer, s.hasGlobalPointer = wasSet[s.inst], isSet[s.inst]
		}
	}
	u.couldKeep = !slices.ContainsFunc(u.Func.Blocks, func(b *mir.Block) bool {
		exit := b.Terminator()
		return isExit(exit) && !isSet[exit]
	})
}

// inheritGlobalPointer spares a unit the making of a global pointer that all its callers have.
func (u *Unit) inheritGlobalPointer(calls []call) {
	m, ok := u.machine.(globalPointerMachine)
	if !ok || !u.needsAddress || slices.ContainsFunc(calls, func(c call) bool { return !c.hasGlobalPointer }) {
		return
	}
	if u.disinherit = m.InheritGlobalPointer(u.Func); u.disinherit == nil {
		return
	}
	for _, c := range calls {
		if !c.hadGlobalPointer {
			u.lenders = append(u.lenders, c.from)
		}
	}
	// Giving it back may take one load, and spares each caller one.
	u.inherits, u.keeps = true, u.couldKeep && len(calls) > 1
}

// keepGlobalPointer has the exits of a unit that gives the global pointer back read it.
func (u *Unit) keepGlobalPointer() {
	for _, b := range u.Func.Blocks {
		if in := b.Terminator(); in != nil && in.Flow == mir.Return {
			in.Reads |= u.abi.globalPointer
		}
	}
}

// settleKeeping finds the units that lose the global pointer in a tail call.
func (l *Link) settleKeeping() {
	if !slices.ContainsFunc(l.units, func(u *Unit) bool { return u.keeps }) {
		return
	}
	l.iterate(func(u *Unit, _ func(*Unit)) bool {
		loses := u.keeps && slices.ContainsFunc(u.sites, func(s site) bool {
			return s.inst.Flow == mir.TailCall && (!s.trusted || !s.unit.keeps)
		})
		u.keeps = u.keeps && !loses
		return loses
	})
}

// observeConstants notes the arguments that are numbers in each call of a private unit.
func (u *Unit) observeConstants() {
	t, sites := u.solveFrame(nil), u.sites
	defer t.release()
	t.replay(func(m *moment) {
		if m.in.Flow != mir.Call && m.in.Flow != mir.TailCall {
			return
		}
		for sites[0].inst != m.in {
			sites = sites[1:]
		}
		if s, regs := &sites[0], m.constants&m.in.Reads&u.abi.args; regs != 0 && s.unit != nil && s.unit.isPrivate() {
			s.constants = map[mir.Reg]int32{}
			for r := range regs.All() {
				s.constants[r] = m.n[r]
			}
		}
	}, nil)
}

// takeConstants has a unit make for itself each argument that all calls agree on.
func (u *Unit) takeConstants(calls []call) {
	if calls[0].constants == nil {
		return
	}
	// A register that callers keep across the call must hold whatever they put there, and
	// one that is pushed is told from filler by having its entry value.
	entry, excluded := u.Func.Blocks[0], u.atExit&^u.spoils|^u.reads
	for _, in := range u.Func.Insts() {
		if t, ok := u.machine.Transfer(in); ok && t.BaseArg < 0 && in.Op.Is(mir.Stores) {
			excluded |= in.Uses()
		}
	}
	for _, r := range u.abi.Args {
		value, ok := calls[0].constants[r]
		if !ok || excluded.Has(r) || slices.ContainsFunc(calls, func(c call) bool {
			other, ok := c.constants[r]
			return !ok || other != value || !c.trusted
		}) {
			continue
		}
		dst := mir.Def(r)
		dst.Home = mir.InReg(r)
		in, _ := cost.Cheapest(u.machine, dst, mir.Expr{Kind: mir.Move, A: mir.Imm(value)}, u.atExit|u.reads)
		if in == nil {
			continue
		}
		if u.constants == nil {
			u.constants = map[mir.Reg]int32{}
		}
		in.Origin, u.constants[r], u.supplied = u.Start, value, u.supplied|r.Set()
		entry.Insts = append(entry.Insts, in)
	}
}

func instructionAlign(mode listing.Mode) uint32 {
	if mode == listing.Compact {
		return 2
	}
	return 4
}
