package lift

import (
	"cmp"
	"debug/elf"
	"sort"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Allowances returns, for each regular unit, the scratch registers that it could overwrite
// with no caller the wiser. It holds once every unit has committed to its code.
func (l *Link) Allowances() map[*Unit]mir.RegSet {
	allowed := map[*Unit]mir.RegSet{}
	for _, u := range l.units {
		if u.regular() {
			allowed[u] = u.abi.Clobbered & (u.finalClobbers | ^u.atExit)
		}
	}
	for _, u := range l.units {
		for _, s := range u.sites {
			if _, known := allowed[s.unit]; known && s.inst.Callee != nil {
				allowed[s.unit] &= s.inst.Callee.Clobbers | s.unit.finalClobbers
			}
		}
	}
	return allowed
}

// Symbols is the unit's function symbols.
func (u *Unit) Symbols() []*object.Symbol { return u.entries }

// IsAnonymous reports whether all that happens to the unit's address is that known calls
// go to it, so that it need not differ from another's.
func (u *Unit) IsAnonymous() bool {
	return !u.exported && len(u.labels) == 0
}

// SymbolFor returns a symbol by which a branch from another unit is sure to reach this
// one's start, or nil.
func (u *Unit) SymbolFor(from *Unit) *object.Symbol {
	p := u.program
	for _, sym := range u.entries {
		bound := p.View != nil && p.View.Bound[sym] == sym
		if sym.Type == elf.STT_FUNC && p.SymbolOffset(sym) == u.Start && (bound || p == from.program && p.binds(sym, from)) {
			return sym
		}
	}
	return nil
}

// CalleeLooksBack reports whether the callee at an input offset may use its return
// address for more than returning.
func (u *Unit) CalleeLooksBack(origin uint32) bool {
	i, found := sort.Find(len(u.sites), func(i int) int { return cmp.Compare(origin, u.sites[i].inst.Origin) })
	if !found || u.sites[i].unit == nil {
		return false
	}
	raw := u.sites[i].unit.Raw
	return raw == nil || raw.readsLink
}

// mayLeaveBy reports whether a call goes to shared code, which may return to the unit's
// own caller. Thumb-1 has no other way to jump there.
func (u *Unit) mayLeaveBy(in *mir.Inst) bool {
	arg := in.Find(mir.KindRef)
	if in.Flow != mir.Call || arg == nil || arg.Ref().Symbol == nil {
		return false
	}
	to, _ := u.program.Locate(arg.Ref())
	return hasOwnConvention(arg.Ref().Symbol.Name) || to != nil && hasOwnConvention(to.Name)
}
