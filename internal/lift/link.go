package lift

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/linkage"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Link is programs that are analysed as one: those of a whole link, or just one.
type Link struct {
	programs []*Program
	view     *linkage.View
	// units is those that are not dead, in order.
	units []*Unit
	// owners holds the program of every section.
	owners map[*object.Section]*Program
	data   map[*object.Section]*dataSection
	// absolute says that addresses are fixed, and that no code relies on a global
	// pointer that its caller has made.
	absolute bool
	// direct says that new code makes use of that.
	direct bool
}

// Analysis says what Link.Analyze may assume.
type Analysis struct {
	// Prune looks for code and data that nothing can reach. It needs a View.
	Prune bool
	// Keep picks functions that stay, whatever refers to them. It may be nil.
	Keep func(*Unit) bool
	// Fit picks the functions whose convention may be fitted to their callers. It may be nil.
	Fit func(*Unit) bool
}

// Join makes a link of programs that were loaded with the same View. Without one,
// there must be just one program.
func Join(programs ...*Program) *Link {
	l := &Link{programs: programs, owners: map[*object.Section]*Program{}}
	for _, p := range programs {
		p.link, l.view, l.units = l, p.View, append(l.units, p.Units...)
		for _, s := range p.File.Sections {
			l.owners[s] = p
		}
	}
	l.absolute = l.view != nil && l.view.Static && slices.ContainsFunc(programs, (*Program).startsProcess) &&
		!slices.ContainsFunc(programs, func(p *Program) bool { return len(p.Units) > 0 && p.Target.SharesGlobalPointer() })
	return l
}

// startsProcess reports whether the object has a C library's start-up code for Linux.
// Firmware that is position-independent may be so in order to run at any address,
// however it was linked; a static process never does.
func (p *Program) startsProcess() bool {
	return slices.ContainsFunc(p.File.Symbols, func(sym *object.Symbol) bool {
		return sym.Section != nil && (sym.Name == "__libc_start_main" || sym.Name == "__uClibc_main")
	})
}

// Analyze is Link.Analyze for an object on its own.
func (p *Program) Analyze() { Join(p).Analyze(Analysis{}) }

// inLink reports whether the linker keeps a section.
func (p *Program) inLink(s *object.Section) bool {
	if p.View == nil || s.Flags&elf.SHF_ALLOC == 0 {
		return true
	}
	_, ok := p.View.Output[s]
	return ok
}

// compiled reports whether a compiler made a section.
func (p *Program) compiled(s *object.Section) bool {
	return p.Target.Compiled() && (p.View == nil || !p.View.Assembly[s])
}

// definition is the symbol that a reference through another reaches, as far as is known.
func (p *Program) definition(sym *object.Symbol) *object.Symbol {
	if p.link != nil && p.View != nil && p.View.Bound[sym] != nil {
		return p.View.Bound[sym]
	}
	return sym
}

// Resolve is Locate across a link: it follows a reference to the definition that the
// link binds it to.
func (p *Program) Resolve(ref *mir.Ref) (*Unit, uint32) {
	def := p.definition(ref.Symbol)
	if def == ref.Symbol {
		return p.Locate(ref)
	}
	if owner := p.link.owners[def.Section]; owner != nil {
		return owner.Locate(&mir.Ref{Symbol: def, Addend: ref.Addend})
	}
	return nil, 0
}

// each works on the live units in parallel.
func (l *Link) each(do func(*Unit)) {
	if len(l.units) > 0 {
		eachUnit(l.programs[0].Parallel, l.units, do)
	}
}

// findExported marks the units that may be called from where no call is seen, given
// that reach has marked those that data or the outside names.
func (l *Link) findExported() {
	leaked := make([][]*Unit, len(l.units))
	for i, u := range l.units {
		u.index = i
	}
	l.each(func(u *Unit) { leaked[u.index] = u.leaked() })
	for _, to := range slices.Concat(leaked...) {
		to.exported = true
	}
}

// leaked returns the units that this one refers to other than by a call that is understood.
func (u *Unit) leaked() (units []*Unit) {
	p := u.program
	add := func(ref *mir.Ref) {
		if ref.Symbol == nil {
			return
		}
		if !p.NamesPlace(ref) {
			ref = &mir.Ref{Symbol: ref.Symbol}
		}
		if to, _ := p.Resolve(ref); to != nil {
			units = append(units, to)
		}
	}
	if !u.regular() {
		for i := range u.Fixups {
			add(&u.Fixups[i].Ref)
		}
		return slices.Concat(units, u.takes, u.branchesTo)
	}
	for _, s := range u.sites {
		if arg := s.inst.Find(mir.KindRef); arg != nil && !s.trusted {
			add(arg.Ref())
		}
	}
	for _, b := range u.Func.Blocks {
		for i, in := range b.Insts {
			if arg := in.Find(mir.KindConst); arg != nil {
				for k := range arg.Const().Refs {
					add(&arg.Const().Refs[k].Ref)
				}
			}
			arg := in.Find(mir.KindRef)
			if arg == nil || in.Flow == mir.Call || in.Flow == mir.TailCall || p.Target.IsMarker(arg.Ref().Type) {
				continue
			}
			whole, upper := u.machine.LoadsAddress(in)
			if to, _ := p.Resolve(arg.Ref()); to != nil && !upper && (!whole || !u.onlyCalls(place{b, i + 1}, in.Args[0].Reg, to)) {
				units = append(units, to)
			}
		}
	}
	return units
}

// onlyCalls reports whether the address of a unit, which a register holds at a place,
// goes nowhere but into calls that say whom they call.
func (u *Unit) onlyCalls(from place, holder mir.Reg, to *Unit) bool {
	abi := u.machine.ABI()
	type visit struct {
		place
		holders mir.RegSet
	}
	seen := map[*mir.Block]mir.RegSet{}
	for work := []visit{{from, holder.Set()}}; len(work) > 0; {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		for _, in := range v.block.Insts[v.index:] {
			named, passed := in.Uses()&^in.Reads&v.holders != 0, mir.RegSet(0)
			v.holders &^= in.Kills() &^ in.Writes
			switch arg := in.Find(mir.KindRef); {
			case in.Flow == mir.Return:
				passed = mir.Regs(abi.Results...)
			case in.Flow == mir.Call || in.Flow == mir.TailCall || in.Op.Is(mir.System):
				if passed = mir.Regs(abi.Args...); arg != nil {
					called, _ := u.program.Resolve(arg.Ref())
					named = named && called != to
				}
			case named && in.Op == mir.Copy:
				named, v.holders = false, v.holders|in.Defs()
			}
			if named || v.holders&passed != 0 {
				return false
			}
			if v.holders == 0 {
				break
			}
		}
		for _, next := range v.block.Succs {
			if more := v.holders &^ seen[next]; more != 0 {
				seen[next], work = seen[next]|more, append(work, visit{place{next, 0}, more})
			}
		}
	}
	return true
}
