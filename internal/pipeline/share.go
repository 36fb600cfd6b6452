package pipeline

import (
	"debug/elf"
	"maps"
	"regexp"
	"slices"
	"strings"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/share"
	"github.com/zrelink/zrelink/internal/unwind"
)

// Sharing comes last, once every function has code that its callers have been fitted to. It
// changes nothing that a caller relies on, so any one function can go back to its own code
// without another having to.

// sharing is the state of the work on code that functions have in common.
type sharing struct {
	hasShared bool
	routines  map[*share.Routine]*routine
	// replaced holds what each call or jump to a routine stands for, by its Callee.
	replaced map[*mir.Callee][]*mir.Inst
	// wrapped is the names that a link's --wrap diverts.
	wrapped map[string]bool
	// vectored is the functions that a vector table names.
	vectored map[*job]bool
}

// class is equal for functions that may share code: design and placement both allow it.
type class struct {
	output string
	// section is set if they have to be in that one.
	section *object.Section
	family  uint64
}

// pool is the functions of a class.
type pool struct {
	*run
	funcs []*share.Func
	jobs  map[*share.Func]*job
}

// share merges identical functions and outlines repeated code.
func (r *run) share() {
	if !r.Level.mergesCode() || r.InsertNops > 0 {
		return
	}
	r.sharing = sharing{
		hasShared: true,
		routines:  map[*share.Routine]*routine{}, replaced: map[*mir.Callee][]*mir.Inst{},
		wrapped: r.wrappedNames(), vectored: r.vectoredFunctions(),
	}
	pools := r.pools()
	results := make([]share.Result, len(pools))
	r.parallel(len(pools), func(i int) { results[i] = pools[i].share() })
	for i, p := range pools {
		maps.Copy(r.replaced, results[i].Replaced)
		p.adopt(results[i].Routines)
	}
	for i, p := range pools {
		p.dropIfLarger(results[i].Routines)
	}
}

// pools sorts the functions that may share code into their classes.
func (r *run) pools() []*pool {
	funcs := make([]*share.Func, len(r.units))
	r.parallel(len(r.units), func(i int) {
		j := r.jobs[r.units[i]]
		if j.base = j.sharingBase(r.allowed[j.unit]); j.base == nil {
			return
		}
		if fn := j.base.takeOrdered(); fn != nil {
			funcs[i] = &share.Func{
				Func: fn, Section: j.unit.Section.Section, Offset: j.unit.Start, MayWrite: r.allowed[j.unit] &^ j.avoided(),
			}
		}
	})
	var pools []*pool
	byClass := map[class]*pool{}
	for i, f := range funcs {
		if f == nil {
			continue
		}
		j := r.jobs[r.units[i]]
		c := j.class()
		if byClass[c] == nil {
			byClass[c] = &pool{run: r, jobs: map[*share.Func]*job{}}
			pools = append(pools, byClass[c])
		}
		byClass[c].funcs, byClass[c].jobs[f] = append(byClass[c].funcs, f), j
	}
	return pools
}

// sharingBase is the version of the function that sharing starts from, or nil if it takes
// no part. One that kept its own bytes takes part with a version that was no smaller.
func (j *job) sharingBase(allowed mir.RegSet) *candidate {
	u := j.unit
	if j.gone || j.apart[j] || u.Held != nil || u.Irregular != nil || u.ReturnsTwice || !j.mergesCode() || j.unshared {
		return nil
	}
	abi := j.machine.ABI()
	try := func(r recipe) *candidate {
		c, err := j.try(r)
		if c.keep(); err != nil || registersWritten(c.fn)&abi.Clobbered&mir.GeneralRegs&^allowed&^abi.Link.Set() != 0 {
			return nil
		}
		return c
	}
	if j.unproved != "" || j.chosen != nil && j.chosen.has(newFrame) {
		return j.chosen
	}
	// Where each save is an instruction, a new frame makes up for its size by having the
	// same prologue as others.
	if j.Level == Oz && j.limit == nil && j.machine.Delayed(j.machine.Return()) {
		const saveBytes = 4
		if c := try(refine); c != nil && c.bytes-saveBytes*(len(c.fn.Frame.Saves)-2) < j.bytesOf(j.chosen) && len(c.fn.Frame.Saves) > 2 {
			return c
		}
	}
	if j.chosen != nil {
		return j.chosen
	}
	return try(layout)
}

func registersWritten(fn *mir.Func) (set mir.RegSet) {
	for _, in := range fn.Insts() {
		set |= in.Defs()
	}
	return set
}

// class keeps code in RAM, a TCM or a bootloader apart from the rest. An object on its own
// shows where a section goes only if it has the name that a compiler gives by default.
func (j *job) class() class {
	s, c := j.unit.Section.Section, class{family: j.machine.Family()}
	if j.view != nil {
		c.output = j.view.Output[s]
		return c
	}
	name, isText := strings.CutPrefix(s.Name, ".text")
	ordinary := name == "" || slices.ContainsFunc(j.unit.Symbols(), func(sym *object.Symbol) bool { return name == "."+sym.Name })
	if !isText || !ordinary || s.Group != nil {
		c.section = s
	}
	return c
}

// handlerName matches the names that CMSIS, libopencm3 and most others give interrupt handlers.
var handlerName = regexp.MustCompile(`(IRQHandler|_Handler|_[iI][sS][rR])$|^[iI][sS][rR]_`)

// vectorTableName leaves out the sections of functions and constants that have the word in
// their own names, as those of std::vector do.
var vectorTableName = regexp.MustCompile(`(?i)^\.?[^.]*vector`)

func (r *run) vectoredFunctions() map[*job]bool {
	handlers := map[*job]bool{}
	for _, o := range r.modules {
		for s, refs := range o.program.Refs {
			if !vectorTableName.MatchString(s.Name) {
				continue
			}
			for i := range refs {
				if u, _ := o.program.Resolve(&refs[i].Ref); u != nil {
					handlers[r.jobs[u]] = true
				}
			}
		}
	}
	return handlers
}

func (p *pool) options() share.Options {
	return share.Options{
		Linked: p.view != nil, Static: p.view != nil && p.view.Static, OnlyTails: p.Level != Oz || p.Disabled[slotsPass],
		Definition: func(sym *object.Symbol) *object.Symbol {
			if p.view != nil && p.view.Bound[sym] != nil {
				return p.view.Bound[sym]
			}
			return sym
		},
		TableCost: func(model *share.Func, alone bool, frame *mir.Frame) int {
			j := p.jobs[model]
			return j.tables.RoutineCost(model.Section, model.Offset, unwind.RoutineShape{NewSection: alone, Frame: j.describeFrame(frame)})
		},
	}
}

func (p *pool) share() share.Result {
	machine, funcs := p.jobs[p.funcs[0]].machine, p.funcs
	if !p.Disabled[twinsPass] {
		for _, group := range share.Twins(machine, p.funcs, p.options()) {
			p.mergeTwins(group)
		}
	}
	if p.Disabled[outlinePass] {
		return share.Result{}
	}
	funcs = slices.DeleteFunc(slices.Clone(funcs), func(f *share.Func) bool {
		j := p.jobs[f]
		return j.twin != nil || p.vectored[j] || handlerName.MatchString(j.unit.Name)
	})
	return share.Outline(machine, funcs, p.options())
}

// useShared gives the function code that leans on other code, if that is smaller.
func (j *job) useShared(fn *mir.Func, r recipe) bool {
	a := &attempt{job: j, recipe: r}
	c, err := a.assemble(fn)
	if err != nil || c.bytes >= j.bytesOf(j.chosen) {
		return false
	}
	j.own, j.choice, j.shares = j.choice, choice{chosen: c}, true
	return true
}

// unshare gives the function its own code back.
func (j *job) unshare() {
	j.choice, j.shares, j.routines = j.own, false, nil
	if j.twin != nil {
		j.gone, j.twin = false, nil
	}
}

// dropIfLarger undoes the outlining if, with all the padding and pools, it gained nothing.
func (p *pool) dropIfLarger(routines []*share.Routine) {
	growth, used := 0, map[*routine]bool{}
	for _, f := range p.funcs {
		if j := p.jobs[f]; j.routines != nil {
			growth += j.chosen.bytes - j.bytesOf(j.own.chosen)
			markUsed(used, j.routines)
		}
	}
	for _, made := range routines {
		if r := p.routines[made]; used[r] {
			growth += r.bytes
		}
	}
	for _, j := range p.jobs {
		if growth >= 0 && j.routines != nil {
			j.unshare()
		}
	}
}

// wrappedNames finds the names whose undefined references lead elsewhere.
func (r *run) wrappedNames() map[string]bool {
	names := map[string]bool{}
	for _, o := range r.modules {
		for _, sym := range o.file.Symbols {
			if name, ok := strings.CutPrefix(sym.Name, "__wrap_"); ok && sym.Bind != elf.STB_LOCAL {
				names[name] = true
			}
		}
	}
	return names
}
