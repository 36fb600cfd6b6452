package pipeline

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/share"
	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
)

// mergeTwins keeps one of several functions with the same code. Another goes if nothing
// could tell, and else becomes a branch, which keeps its address its own.
func (p *pool) mergeTwins(group []*share.Func) {
	group = slices.DeleteFunc(group, func(f *share.Func) bool { return p.jobs[f].handles })
	if len(group) < 2 {
		return
	}
	keeper := group[max(0, slices.IndexFunc(group, func(f *share.Func) bool { return !p.jobs[f].unit.IsAnonymous() }))]
	to := p.jobs[keeper]
	// If it keeps its input, that has to need no more of callers than what was compared.
	if contract := to.unit.Contract(); to.chosen == nil && (len(contract.Constants) > 0 || contract.Reads&^keeper.Liveness().In[0] != 0) {
		return
	}
	for _, f := range group {
		j := p.jobs[f]
		if j == to || j.unwinds != to.unwinds || to.chosen == nil && keeper.MayWrite&^f.MayWrite != 0 {
			continue
		}
		if j.mayBecome(to) {
			j.own, j.chosen, j.shares, j.provedOwn, j.proved, j.gone = j.chosen, nil, true, j.proved, false, true
		} else if ref := j.refTo(to); ref == nil {
			continue
		} else if fn := share.BranchTo(j.machine, f, ref, p.options().Static); fn == nil || !j.useShared(fn, layout) {
			continue
		}
		j.twin, keeper.MayWrite = to, keeper.MayWrite&f.MayWrite
	}
}

// mayBecome reports whether all that names the function could name another instead.
func (j *job) mayBecome(to *job) bool {
	u, section := j.unit, j.unit.Section
	if j.module != to.module || !u.IsAnonymous() || section.Group != to.unit.Section.Group {
		return false
	}
	// Calls within a section have no relocation, and so cannot leave it.
	if section == to.unit.Section {
		return uint32(len(section.Data)) < j.machine.BranchReach()
	}
	return len(section.Units) == 1
}

// refTo is a reference from the function to another's start, or nil if none is sure.
func (j *job) refTo(to *job) *mir.Ref {
	from, u := j.unit, to.unit
	if from.Section == u.Section && max(from.Start, u.Start)-min(from.Start, u.Start) < j.machine.BranchReach() {
		return &mir.Ref{Symbol: u.Section.Symbol, Addend: int32(u.Start), Resolved: true}
	}
	switch sym := u.SymbolFor(from); {
	case sym == nil:
		return nil
	case j.module == to.module:
		return &mir.Ref{Symbol: sym}
	case j.wrapped[sym.Name]:
		return nil
	default:
		return &mir.Ref{Symbol: &object.Symbol{Name: sym.Name, Bind: elf.STB_GLOBAL}, New: true}
	}
}
