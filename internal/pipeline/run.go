package pipeline

import (
	"errors"
	"fmt"

	"github.com/zrelink/zrelink/encode"
	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/dwarfedit"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/relink"
	"github.com/zrelink/zrelink/internal/target"
	"github.com/zrelink/zrelink/internal/unwind"
	"github.com/zrelink/zrelink/lift"
	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
)

// run is the work on one object.
type run struct {
	Config
	file   *object.File
	target *target.Target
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
	jobs    map[*lift.Unit]*job
}

// Run rewrites the code of an object, and all that refers to it or describes it.
func Run(f *object.File, cfg Config) (Result, error) {
	t, err := target.For(f)
	if err != nil {
		return Result{}, err
	}
	r := &run{
		Config: cfg, file: f, target: t, facts: &debuginfo.Facts{}, tables: unwind.Parse(f),
		selected: map[debuginfo.Entry]bool{}, stuck: map[*object.Section]*hold.Error{},
	}
	if r.banned, err = fixedRegisters(t.Machines[0], cfg.FixedRegs); err != nil {
		return Result{}, UsageError{err}
	}
	r.readDebugInfo()
	// Callers rely on their callees' new code, so a section that must be held after all
	// means starting again.
	for {
		plan, err := r.plan()
		failure, ok := errors.AsType[*relink.SectionError](err)
		switch {
		case err == nil:
			return r.apply(plan)
		case !ok || r.stuck[failure.Section] != nil || r.stuck[nil] != nil:
			return Result{}, err
		case r.program.IsCode(failure.Section):
			r.stuck[failure.Section] = hold.Errorf(hold.CannotEncode, "%v", failure.Err)
		default:
			r.stuck[nil] = hold.Errorf(hold.CannotEncode, "%v", failure)
		}
	}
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

func (r *run) readDebugInfo() {
	r.parallel(2, func(i int) {
		switch {
		case i == 0 && !r.IgnoreDebugInfo:
			r.facts = debuginfo.Read(r.file, r.target.DebugABI())
		case i == 1 && !r.StripDebug && hasDebugInfo(r.file):
			r.dwarf = dwarfedit.Parse(r.file)
			r.dwarf.IsSaveSlot = r.tables.IsSaveSlot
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

// plan lifts and optimises every function, and works out the new file.
func (r *run) plan() (*relink.Plan, error) {
	input := lift.Input{
		File: r.file, Target: r.target, Facts: r.facts, Parallel: r.parallel, Immovable: r.immovable, Handlers: r.handlers,
		NeverGrows: r.Level != Om1 && r.InsertNops == 0 && r.banned == 0,
		Describes:  func(s *object.Section) bool { return s.IsDebug() || unwind.Owns(s) },
	}
	for _, m := range r.target.Machines {
		input.Machines = append(input.Machines, m)
	}
	var err error
	if r.program, err = lift.Load(input); err != nil {
		return nil, err
	}
	r.program.Analyze()
	r.jobs = map[*lift.Unit]*job{}
	for _, u := range r.program.Units {
		r.jobs[u] = r.newJob(u)
	}
	r.calleesFirst(func(u *lift.Unit) { r.jobs[u].work() })
	return relink.Prepare(r.program, r.target, r, relink.Options{KeepPadding: r.Level == O0})
}

func (r *run) immovable(s *lift.Section) *hold.Error {
	if why := firstOf(r.stuck[s.Section], r.stuck[nil]); why != nil {
		return why
	}
	if r.dwarf != nil && r.dwarf.Obstacle(s.Section) != "" {
		return hold.Errorf(hold.DebugInfo, "%s", r.dwarf.Obstacle(s.Section))
	}
	for _, u := range s.Units {
		if why := r.tables.Describe(s.Section, u.Start, u.Limit).Immovable; why != "" {
			return hold.Errorf(hold.UnwindTables, "%s", why)
		}
	}
	return nil
}

func (r *run) handlers(u *lift.Unit) []lift.Handler {
	var handlers []lift.Handler
	for _, site := range r.tables.Describe(u.Section.Section, u.Start, u.Limit).CallSites {
		if site.HasPad {
			handlers = append(handlers, lift.Handler{Range: listing.Range{Start: site.Start, End: site.End}, Pad: site.Pad})
		}
	}
	return handlers
}

func (r *run) newJob(u *lift.Unit) *job {
	j := &job{run: r, unit: u, machine: r.target.Machines[min(int(u.Mode), len(r.target.Machines)-1)]}
	key := debuginfo.Entry{Section: u.Section.Section, Offset: u.Start}
	if _, asked := r.selected[key]; !asked {
		r.selected[key] = r.Select == nil || r.Select(u.Name, u.Section.Name)
	}
	if !r.selected[key] {
		u.Held = &hold.Error{Reason: hold.NotSelected}
	}
	described := r.tables.Describe(u.Section.Section, u.Start, u.Limit)
	if j.unwinds = described.Unwinds; described.Obstacle != "" {
		u.Hold(hold.Errorf(hold.UnwindTables, "%s", described.Obstacle))
	}
	if described.KeepFrame {
		j.limit = hold.Errorf(hold.UnwindTables, "they describe an unusual frame")
	}
	if described.HasFramePointer && u.Func != nil {
		u.Func.Reserved |= mir.Reg(described.FramePointer).Set()
	}
	return j
}

// Encode returns a unit's new code for an offset, or nil if it has none.
func (r *run) Encode(u *lift.Unit, start uint32, farCalls bool) (*encode.Code, error) {
	j := r.jobs[u]
	if j.chosen == nil {
		return nil, nil
	}
	options := j.chosen.options
	if options.Start == start && !farCalls {
		return j.chosen.code, nil
	}
	options.Start, options.FarCalls = start, farCalls
	return encode.Encode(j.machine, j.chosen.fn, options)
}

// Fill pads the code after a unit.
func (r *run) Fill(u *lift.Unit, gap []byte) { r.jobs[u].machine.Fill(gap) }

// apply changes the file.
func (r *run) apply(plan *relink.Plan) (Result, error) {
	changes, sizes := codemap.Map{}, map[*lift.Unit]uint32{}
	var used mir.RegSet
	var later []func()
	for _, l := range plan.Layouts {
		s := &codemap.Section{OldSize: uint32(len(l.Data)), NewSize: l.Size()}
		moved := s.OldSize != s.NewSize
		for _, p := range l.Placed {
			j := r.jobs[p.Unit]
			f := &codemap.Func{OldStart: p.Start, OldEnd: p.Limit, NewStart: p.NewStart, NewEnd: p.NewEnd}
			if p.Code != nil && (!j.chosen.options.SamePools || p.NewEnd-p.NewStart != p.End-p.Start) {
				f, used = j.describe(j.chosen, p.Code, p.NewStart), used|registersNamed(j.chosen.fn)
				if r.dwarf != nil && j.chosen.recipe != respell {
					later = append(later, func() { f.Values = j.values(p.Code) })
				}
			}
			moved = moved || f.Spans != nil || p.NewStart != p.Start
			s.Funcs, sizes[p.Unit] = append(s.Funcs, f), p.NewEnd-p.NewStart
		}
		if moved {
			changes[l.Section.Section] = s
		}
	}
	r.parallel(len(later), func(i int) { later[i]() })
	plan.Apply()
	if len(changes) > 0 {
		if err := r.tables.Rewrite(changes, uint32(used)); err != nil {
			return Result{}, err
		}
		if r.dwarf != nil {
			if err := r.dwarf.Rewrite(changes); err != nil {
				return Result{}, err
			}
		}
	}
	plan.MoveSymbols()
	return r.result(sizes)
}
