package lift

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Needed finds the units that are still reached once code has been chosen, which may have
// lost calls to inlining or to constants. Removable picks those that may go if they are
// not, and refs gives what a unit's code refers to.
func (l *Link) Needed(removable func(*Unit) bool, refs func(*Unit) []mir.PlacedRef) map[*Unit]bool {
	needed := map[*Unit]bool{}
	var work []*Unit
	need := func(u *Unit) {
		if u != nil && !needed[u] {
			needed[u], work = true, append(work, u)
		}
	}
	for _, u := range l.units {
		if u.exported || u.pinned || !u.regular() || len(u.callers) == 0 || !removable(u) {
			need(u)
		}
	}
	for ; len(work) > 0; work = work[1:] {
		for _, ref := range refs(work[0]) {
			to, _ := work[0].program.Resolve(&ref.Ref)
			need(to)
		}
	}
	return needed
}
