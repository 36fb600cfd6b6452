package lift

import (
	"iter"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// Needless finds the units that are no longer reached once code has been chosen, which may
// have lost calls to inlining or to constants. Removable picks those that may go if they
// are not, and refs yields what a unit's code refers to.
func (l *Link) Needless(removable func(*Unit) bool, refs func(*Unit) iter.Seq[*mir.Ref]) map[*Unit]bool {
	needless := map[*Unit]bool{}
	var work []*Unit
	for _, u := range l.units {
		if u.exported || u.pinned || !u.regular() || len(u.callers) == 0 || !removable(u) {
			work = append(work, u)
		} else {
			needless[u] = true
		}
	}
	for ; len(work) > 0 && len(needless) > 0; work = work[1:] {
		for ref := range refs(work[0]) {
			if to, _ := work[0].program.Resolve(ref); needless[to] {
				delete(needless, to)
				work = append(work, to)
			}
		}
	}
	return needless
}
