package pipeline

import (
	"debug/elf"
	"slices"
	"sort"
	"sync"

	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/lift"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/relink"
	"github.com/zrelink/zrelink/internal/unwind"
	"github.com/zrelink/zrelink/internal/verify"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// hints tells the validator what has become of each unit.
func (o *module) hints(placed map[*lift.Unit]relink.Placed) *verify.Hints {
	h := &verify.Hints{Preemptible: o.target.Preemptible(), NoDebugInfo: o.IgnoreDebugInfo}
	sections, units := map[*object.Section]int{}, map[*lift.Unit]int{}
	for _, s := range o.file.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			sections[s] = len(sections)
		}
	}
	for i, u := range o.program.Units {
		units[u] = i
	}
	h.Functions = make([]verify.Function, 0, len(units))
	for _, u := range o.program.Units {
		j, p := o.jobs[u], placed[u]
		f := verify.Function{
			Name: p.Name, Section: sections[p.Section.Section], Start: p.Start, End: p.End, NewStart: p.NewStart, NewEnd: p.NewEnd,
			MayDeepen: j.waived,
		}
		j.hintContract(&f, o.allowed[u])
		switch {
		case p.Gone && p.Twin != nil:
			f.Fate, f.Twin = verify.Merged, units[p.Twin]
		case p.Gone:
			f.Fate = verify.Removed
		case p.Code != nil && !j.chosen.options.SamePools:
			f.Fate, f.Labels = verify.Rewritten, p.Code.Labels
		}
		switch {
		case j.twin != nil:
			f.Frame = hintFrame(j.base.fn.Frame)
		case f.Fate == verify.Rewritten:
			f.Frame = hintFrame(j.chosen.fn.Frame)
		}
		h.Functions = append(h.Functions, f)
	}
	return h
}

func (j *job) hintContract(f *verify.Function, allowed mir.RegSet) {
	u := j.unit
	if u.Func == nil {
		return
	}
	c := u.Contract()
	globalPointer := j.machine.ABI().Linkage &^ j.machine.ABI().Veneer
	if c.InheritsGP { // given back, it is the global pointer and no result
		c.AtExit &^= globalPointer &^ c.Clobbers
	}
	if abi := j.machine.ABI(); u.Irregular == nil && abi.HomeBytes > 0 {
		// On MIPS these only seem to be read, by system calls and by returns that leave them alone.
		c.Reads, c.AtExit = c.Reads&^abi.Scratch.Set(), c.AtExit&^abi.Scratch.Set()
		if j.view != nil || c.Supplied&abi.Veneer != 0 {
			c.AtExit &^= abi.Veneer
		}
	}
	reads, results, passes := u.FloatContract()
	tracked := uint64(1)<<trackedState(j.file) - 1
	f.Contract = &verify.Contract{
		Exact:    u.Irregular != nil,
		Reads:    cpu.Set{Regs: uint64(c.Reads&^c.Supplied) & tracked, Floats: uint64(reads)},
		Results:  cpu.Set{Regs: uint64(c.AtExit) & tracked, Floats: uint64(results)},
		Clobbers: cpu.Set{Regs: uint64(c.Clobbers|allowed&^globalPointer) | ^tracked, Floats: ^uint64(0)},
		Passes:   uint64(passes), NeedsGP: c.InheritsGP, NeverReturns: u.NeverExits(), StackBytes: max(c.StackArgs, -1),
	}
	for r, k := range c.Constants {
		if f.Contract.Constants == nil {
			f.Contract.Constants = map[cpu.Loc]uint32{}
		}
		f.Contract.Constants[cpu.Loc(r)] = uint32(k)
	}
	for _, call := range c.Inlined {
		f.Inlined = append(f.Inlined, call.Origin)
	}
	f.Entries = u.Raw.SideEntries
}

// trackedState is where the registers end that the optimiser follows. The validator has the
// floating-point conditions after them.
func trackedState(f *object.File) mir.Reg {
	if f.Machine == elf.EM_MIPS {
		return mir.FirstState + 2
	}
	return mir.FirstState + 6
}

func hintFrame(frame *mir.Frame) *verify.Frame {
	if frame == nil {
		return nil
	}
	hint := &verify.Frame{}
	var late []verify.Area
	for _, s := range frame.Slots {
		outgoing := s.Placement == mir.Outgoing || s.Placement == mir.PinnedOutgoing
		if s.Private || !s.FromInput || !s.Placed && s.Placement != mir.Incoming {
			continue
		}
		area := verify.Area{
			Extent: verify.Extent{Start: s.Origin, End: s.Origin + s.Size}, Shift: s.Offset - s.Origin,
			Doubtful: s.Placement == mir.Outgoing && len(s.Scalars) == 0,
		}
		if !s.Placed {
			area.Start = 0
		}
		size := s.Size
		for _, e := range s.Scalars {
			area.Private, size = append(area.Private, verify.Extent{Start: s.Origin + e.Start, End: s.Origin + e.End}), min(size, e.Start)
		}
		if outgoing {
			hint.Outgoing = size
		}
		if area.Doubtful || s.Placement == mir.Incoming {
			late = slices.Insert(late, 0, area)
		} else {
			hint.Areas = append(hint.Areas, area)
		}
	}
	hint.Areas = append(hint.Areas, late...)
	return hint
}

// pads finds landing pads before the tables have been rewritten. A new call will have that
// of the old one that it came from.
func (o *module) pads(placed map[*lift.Unit]relink.Placed) func(verify.Side, int, uint32) (uint32, bool) {
	sites := make([]func() []unwind.CallSite, len(placed))
	for i, u := range o.program.Units {
		sites[i] = sync.OnceValue(func() []unwind.CallSite { return o.tables.Describe(u.Section.Section, u.Start, u.Limit).CallSites })
	}
	return func(side verify.Side, function int, offset uint32) (uint32, bool) {
		sites := sites[function]()
		if side == verify.Old || len(sites) == 0 {
			return verify.FindPad(sites, offset)
		}
		p := placed[o.program.Units[function]]
		if p.Code == nil {
			pad, ok := verify.FindPad(sites, offset-p.NewStart+p.Start)
			return pad - p.Start + p.NewStart, ok
		}
		pad, ok := verify.FindPad(sites, o.jobs[p.Unit].originOfCall(p.Code, offset))
		return p.Code.Labels[pad], ok
	}
}

// originOfCall is the old offset of the call that ends, with its delay slot, just after a new one.
func (j *job) originOfCall(code *encode.Code, offset uint32) uint32 {
	last := sort.Search(len(code.Spans), func(i int) bool { return code.Spans[i].Offset > offset }) - 1
	for _, span := range slices.Backward(code.Spans[max(0, last-1) : last+1]) {
		if span.Inst != nil && span.Inst.Flow == mir.Call && j.realCall(span.Inst) != nil {
			return j.realCall(span.Inst).Origin
		}
	}
	return ^uint32(0)
}

// emitProof adds what the check needs to the finished file.
func (o *module) emitProof() {
	hints := o.hints(o.placements())
	for i, u := range o.program.Units {
		hints.Functions[i].Assumed = o.assumed[o.jobs[u]]
	}
	if err := hints.Attach(o.file); err != nil {
		panic(err)
	}
}
