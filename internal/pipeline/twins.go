package pipeline

import (
	"debug/elf"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/share"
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
			j.own, j.choice, j.shares, j.gone = j.choice, choice{}, true, true
		} else if !slices.ContainsFunc(j.refsTo(to), func(ref *mir.Ref) bool {
			fn := share.BranchTo(j.machine, f, ref, p.options().Static)
			return fn != nil && j.useShared(fn, layout)
		}) {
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

// refsTo lists the references from the function that are sure to reach another's start.
func (j *job) refsTo(to *job) (refs []*mir.Ref) {
	from, u := j.unit, to.unit
	if from.Section == u.Section && max(from.Start, u.Start)-min(from.Start, u.Start) < j.machine.BranchReach() {
		refs = append(refs, &mir.Ref{Symbol: u.Section.Symbol, Addend: int32(u.Start), Resolved: true})
	}
	switch sym := u.SymbolFor(from); {
	case sym == nil:
	case j.module == to.module:
		refs = append(refs, &mir.Ref{Symbol: sym})
	case !j.wrapped[sym.Name]:
		refs = append(refs, &mir.Ref{Symbol: &object.Symbol{Name: sym.Name, Bind: elf.STB_GLOBAL}, New: true})
	}
	return refs
}
