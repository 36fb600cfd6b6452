package pipeline

import (
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/dwarfedit"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/encode"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/lazy"
	"github.com/zrelink/zrelink/internal/lift"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/relink"
	"github.com/zrelink/zrelink/internal/target"
	"github.com/zrelink/zrelink/internal/unwind"
)

// module is the work on one object.
type module struct {
	*run
	file   *object.File
	target *target.Target
	// tight says that a fresh allocation seldom beats the compiler's.
	tight  bool
	banned mir.RegSet
	facts  *debuginfo.Facts
	tables *unwind.Tables
	// dwarf is nil if there is no debug information to keep.
	dwarf *dwarfedit.Info
	// selected holds Select's answers, which it gives only once.
	selected map[debuginfo.Entry]bool
	// stuck is the sections that an earlier try could not put back together.
	stuck   map[*object.Section]*hold.Error
	program *lift.Program
	// plan is the file's new form, as of the jobs' latest choices.
	plan *relink.Plan
	// used is the shared code in that plan.
	used []*routine
	// lastPlaced holds the latest form that a plan has given each candidate's code.
	lastPlaced map[*encode.Code]placedCode
}

// open reads what describes the object's code.
func (o *module) open() (err error) {
	if o.target, err = target.For(o.file); err != nil {
		return err
	}
	o.tight = isTight(o.file, o.target)
	if o.banned, err = fixedRegisters(o.target.Machines[0], o.FixedRegs); err != nil {
		return UsageError{err}
	}
	o.facts, o.tables = &debuginfo.Facts{}, unwind.Parse(o.file)
	o.selected, o.stuck = map[debuginfo.Entry]bool{}, map[*object.Section]*hold.Error{}
	o.readDebugInfo()
	return nil
}

// load lifts the object's code.
func (o *module) load() (err error) {
	o.used, o.lastPlaced = nil, map[*encode.Code]placedCode{}
	input := lift.Input{
		File: o.file, Target: o.target, Facts: o.facts, Parallel: o.parallel, Immovable: o.immovable, Handlers: o.handlers,
		NeverGrows: o.Level != Om1 && o.InsertNops == 0 && o.banned == 0,
		Describes:  func(s *object.Section) bool { return s.IsDebug() || unwind.Owns(s) },
		View:       o.view, Respells: o.Level == O0,
	}
	for _, m := range o.target.Machines {
		input.Machines = append(input.Machines, m)
	}
	o.program, err = lift.Load(input)
	return err
}

// fixedRegisters parses the names of registers that the output must not use.
func fixedRegisters(m target.Machine, names []string) (mir.RegSet, error) {
	abi := m.ABI()
	needed := mir.Regs(abi.Args...) | mir.Regs(abi.Results...) | mir.Regs(abi.SP, abi.Link) | abi.Linkage
	var set mir.RegSet
	for _, name := range names {
		switch r, ok := m.RegByName(name); {
		case !ok || !r.IsGeneral():
			return 0, fmt.Errorf("%q is not a general register of this CPU", name)
		case needed.Has(r):
			return 0, fmt.Errorf("%s cannot be fixed, as the calling convention needs it", m.RegName(r))
		default:
			set |= r.Set() &^ abi.Untouchable
		}
	}
	return set, nil
}

func (o *module) readDebugInfo() {
	load := dwarfobj.Once(o.file)
	o.parallel(2, func(i int) {
		switch {
		case i == 0 && !o.IgnoreDebugInfo:
			o.facts = debuginfo.ReadFrom(load, o.target.DebugABI())
		case i == 1 && !o.StripDebug && hasDebugInfo(o.file):
			o.dwarf = dwarfedit.Parse(o.file, load)
			o.dwarf.IsSaveSlot = o.tables.IsSaveSlot
		}
	})
}

func hasDebugInfo(f *object.File) bool {
	for _, s := range f.Sections {
		if s.IsDebug() && !unwind.Owns(s) {
			return true
		}
	}
	return false
}

func (o *module) immovable(s *lift.Section) *hold.Error {
	if why := firstOf(o.stuck[s.Section], o.stuck[nil]); why != nil {
		return why
	}
	if o.view != nil && o.view.Fixed[s.Section] != "" {
		return hold.Errorf(hold.FixedDistance, "%s", o.view.Fixed[s.Section])
	}
	if o.dwarf != nil && o.dwarf.Obstacle(s.Section) != "" {
		return hold.Errorf(hold.DebugInfo, "%s", o.dwarf.Obstacle(s.Section))
	}
	for _, u := range s.Units {
		if why := o.tables.Describe(s.Section, u.Start, u.Limit).Immovable; why != "" {
			return hold.Errorf(hold.UnwindTables, "%s", why)
		}
	}
	return nil
}

func (o *module) handlers(u *lift.Unit) []lift.Handler {
	var handlers []lift.Handler
	for _, site := range o.tables.Describe(u.Section.Section, u.Start, u.Limit).CallSites {
		if site.HasPad {
			handlers = append(handlers, lift.Handler{Range: listing.Range{Start: site.Start, End: site.End}, Pad: site.Pad})
		}
	}
	return handlers
}

// resetName matches what CMSIS, libopencm3 and vendors call the code that the reset vector leads to.
var resetName = lazy.Regexp(`(?i)^_*reset_?(handler|isr|vector)$`)

func (o *module) newJob(u *lift.Unit) *job {
	j := &job{module: o, unit: u, size: u.End - u.Start, stale: true, machine: o.target.Machines[min(int(u.Mode), len(o.target.Machines)-1)]}
	key := debuginfo.Entry{Section: u.Section.Section, Offset: u.Start}
	names := Names{File: o.file, Section: u.Section.Name, Symbols: []string{u.Name}}
	for _, sym := range u.Symbols() {
		if sym.Name != u.Name {
			names.Symbols = append(names.Symbols, sym.Name)
		}
	}
	if _, asked := o.selected[key]; !asked {
		o.selected[key] = o.Select == nil || o.Select(names)
	}
	j.hot, j.unshared = o.Hot != nil && o.Hot(names), o.NoShare != nil && o.NoShare(names)
	if !o.selected[key] {
		u.Held = &hold.Error{Reason: hold.NotSelected}
	}
	described := o.tables.Describe(u.Section.Section, u.Start, u.Limit)
	if j.unwinds, j.handles = described.Unwinds, described.Handles; described.Obstacle != "" {
		u.Hold(hold.Errorf(hold.UnwindTables, "%s", described.Obstacle))
	}
	if described.KeepFrame {
		j.limit = hold.Errorf(hold.UnwindTables, "they describe an unusual frame")
	}
	if slices.ContainsFunc(names.Symbols, resetName().MatchString) {
		j.limit = hold.Errorf(hold.NoConvention, "it runs at reset, and may set up or wipe the stack")
	}
	if described.HasFramePointer && u.Func != nil {
		u.Func.Reserved |= mir.Reg(described.FramePointer).Set()
	}
	return j
}
