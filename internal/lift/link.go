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
	// inheriting says that some function takes the global pointer from its callers.
	inheriting bool
	// reserved is the registers that some object's DWARF says are not the compiler's to use.
	reserved mir.RegSet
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
	if p.View != nil {
		if isAssembly, known := p.View.Assembly[s]; known {
			return !isAssembly
		}
	}
	return p.Target.Compiled()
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
