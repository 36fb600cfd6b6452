package lift

import (
	"cmp"
	"debug/elf"
	"slices"
	"sync"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Input is an object and what is known about it.
type Input struct {
	File   *object.File
	Target Target
	// Machines is indexed by listing.Mode.
	Machines []Machine
	Facts    *debuginfo.Facts
	// Describes reports whether a section only describes code, as debug and
	// unwind data do, so that its references say nothing about control flow.
	Describes func(*object.Section) bool
	// Immovable says why a section's code must stay as it is, if it must.
	Immovable func(*Section) *hold.Error
	// Handlers returns the ranges of a unit that have a landing pad.
	Handlers func(*Unit) []Handler
	// View is what the link shows, or nil for an object on its own.
	View *linkage.View
	// NeverGrows says that no distance in a section will get longer.
	NeverGrows bool
	// Respells says that units will be asked for as the input Spelled them.
	Respells bool
	// Parallel runs do(i) for every i below n.
	Parallel func(n int, do func(i int))
}

// Handler is a range of code whose exceptions land at Pad.
type Handler struct {
	listing.Range
	Pad uint32
}

// Program is the code of an object, and who refers to what in it.
type Program struct {
	Input
	Sections []*Section
	// Units is all the sections' units, in file order.
	Units []*Unit
	// Refs holds the references of each section that is not left to Describes.
	Refs      map[*object.Section][]mir.PlacedRef
	bySection map[*object.Section]*Section
	link      *Link
	// conventions is indexed as Machines is.
	conventions []*convention
	// variables holds the ranges of each section that belong to symbols, in order.
	variables func() map[*object.Section][]listing.Range
	// saved is the callee-saved registers that some function uses.
	saved mir.RegSet
	// globals is those that some function uses as a global variable.
	globals mir.RegSet
	// usesFloats says that some regular function has a floating-point instruction.
	usesFloats bool
}

// Unit is a function, or several that overlap or fall into one another.
type Unit struct {
	Name    string
	Section *Section
	// Range is the code and its data. Limit is where the next unit starts.
	listing.Range
	Limit uint32
	// Align is the alignment that the unit may have asked for.
	Align uint32
	Mode  listing.Mode
	// Held, if set, says why the unit's bytes must stay as they are.
	Held *hold.Error
	// Glued says that the unit must keep its distance from the one before.
	Glued bool
	// Fixups is the unit's references for when its bytes are kept: its
	// relocations, and the distances to other units that have none.
	Fixups []mir.PlacedRef
	// Raw is nil unless the unit could be made a graph.
	Raw *Raw
	// Func is that graph in the form that passes work on: unpredicated, with no padding
	// and no plain jumps.
	Func *mir.Func
	// Irregular, if set, says why only the unit's layout may change.
	Irregular *hold.Error
	// ReturnsTwice says that it calls setjmp or the like, so that its registers and
	// frame have to stay.
	ReturnsTwice bool
	// Dead says that nothing can reach it. It then has no Func.
	Dead bool
	// Callees is the units that it calls and knows the body of.
	Callees []*Unit

	program *Program
	// reached says that something reaches it, and waiting that iterate has it in its queue.
	reached, waiting bool
	machine          Machine
	abi              *convention
	text             listing.Text
	// listing lasts until the unit is loaded, and distant holds its lines with an address
	// outside the unit.
	listing *listing.Listing
	distant []*listing.Line
	entries []*object.Symbol // the function symbols
	// helper says that one of them names a routine of the compiler's runtime.
	helper bool
	facts  *debuginfo.Function
	// labels is the offsets inside the unit that something else refers to.
	labels map[uint32]labelUse
	// tables is the references from data into the unit, in order of place.
	tables    []tableEntry
	trace     *frameTrace
	addresses FrameAddresses
	// knownToSwitch says that its listing has been found to have an indirect jump.
	knownToSwitch bool
	// unsureOf is the sections in which it refers to a place that is not known for certain.
	unsureOf []*object.Section
	// neverExits says that the unit has no return and no tail call.
	neverExits bool
	own        census
	summary
	fitting
}

// labelUse is a set of the ways in which a label is referred to.
type labelUse uint8

const (
	fromData labelUse = 1 << iota // perhaps a jump table's entry
	fromCode                      // its address is taken
	fromAfar                      // a branch or a symbol leads there
)

// Load lifts an object as far as it can be lifted.
func Load(input Input) (*Program, error) {
	p := &Program{Input: input, Refs: map[*object.Section][]mir.PlacedRef{}, bySection: map[*object.Section]*Section{}}
	p.variables = sync.OnceValue(p.findVariables)
	for _, m := range p.Machines {
		p.conventions = append(p.conventions, newConvention(m.ABI()))
	}
	for _, s := range p.File.Sections {
		if !p.inLink(s) {
			continue
		}
		if len(s.Relocs) > 0 && !p.Describes(s) {
			refs, err := p.Target.ReadRefs(s)
			if err != nil {
				return nil, err
			}
			p.Refs[s] = refs
		}
		if s.Type == elf.SHT_PROGBITS && s.Flags&elf.SHF_EXECINSTR != 0 && len(s.Data) > 0 {
			code := &Section{Section: s, Symbol: &object.Symbol{Type: elf.STT_SECTION, Section: s}}
			p.Sections, p.bySection[s] = append(p.Sections, code), code
		}
	}
	p.sortSymbols()
	for _, s := range p.Sections {
		p.cut(s)
		p.Units = append(p.Units, s.Units...)
	}
	p.each(func(u *Unit) { u.disassemble() })
	p.Units = p.Units[:0]
	for _, s := range p.Sections {
		s.joinFallThroughs()
		s.keepPlacedAssembly()
		p.Units = append(p.Units, s.Units...)
	}
	p.findLabels()
	p.each(func(u *Unit) {
		u.build()
		u.matchHalves()
	})
	p.settle()
	p.each(func(u *Unit) {
		u.canonicalize()
		u.listing, u.distant, u.takes = nil, nil, distinct(u.takes)
	})
	p.spreadAsyncExceptions()
	return p, nil
}

func (p *Program) each(do func(*Unit)) { eachUnit(p.Parallel, p.Units, do) }

// eachUnit works on units in parallel. A panic holds the unit and its neighbours,
// as nothing is then known about the distances that it relies on.
func eachUnit(parallel func(int, func(int)), units []*Unit, do func(*Unit)) {
	failed := make([]*hold.Error, len(units))
	parallel(len(units), func(i int) {
		defer func() {
			if cause := recover(); cause != nil {
				failed[i] = hold.Errorf(hold.InternalError, "lift: %v", cause)
			}
		}()
		do(units[i])
	})
	for i, why := range failed {
		if u := units[i]; why != nil {
			u.Held, u.Func = why, nil
			u.Section.Freeze(hold.Errorf(hold.FixedDistance, "in a section with %s", u.Name))
		}
	}
}

func (p *Program) sortSymbols() {
	for _, sym := range p.File.Symbols {
		s := p.bySection[sym.Section]
		if s == nil || sym.Type == elf.STT_SECTION {
			continue
		}
		if mode, mapping := p.Target.Mode(sym); mapping {
			s.marks = append(s.marks, modeMark{sym.Value, mode})
		} else {
			s.symbols, s.hasVariables = append(s.symbols, sym), s.hasVariables || sym.Type == elf.STT_OBJECT
		}
	}
	for _, s := range p.Sections {
		slices.SortStableFunc(s.marks, func(a, b modeMark) int { return cmp.Compare(a.offset, b.offset) })
		slices.SortStableFunc(s.symbols, func(a, b *object.Symbol) int { return cmp.Compare(p.SymbolOffset(a), p.SymbolOffset(b)) })
		s.refs = byOffset(p.Refs[s.Section])
	}
}

// byOffset returns references in order of place, and leaves the given ones as they are.
func byOffset(refs []mir.PlacedRef) []mir.PlacedRef {
	compare := func(a, b mir.PlacedRef) int { return cmp.Compare(a.Offset, b.Offset) }
	if !slices.IsSortedFunc(refs, compare) {
		refs = slices.Clone(refs)
		slices.SortStableFunc(refs, compare)
	}
	return refs
}

// isFunction also takes in the resolvers of indirect functions.
func isFunction(sym *object.Symbol) bool {
	return sym.Type == elf.STT_FUNC || sym.Type == elf.STT_GNU_IFUNC
}

// SymbolOffset is a code symbol's place in its section.
func (p *Program) SymbolOffset(sym *object.Symbol) uint32 {
	if isFunction(sym) {
		return p.Target.CodeOffset(sym.Value)
	}
	return sym.Value
}

// Locate returns the code that a reference names: the unit, and the offset in
// its section without the mode bit. The unit is nil if that is no code of ours.
func (p *Program) Locate(ref *mir.Ref) (*Unit, uint32) {
	if ref.Symbol == nil {
		return nil, 0
	}
	s := p.bySection[ref.Symbol.Section]
	offset := ref.Symbol.Value + uint32(ref.Addend)
	if s == nil || offset > uint32(len(s.Data)) {
		return nil, 0
	}
	u := s.UnitAt(offset)
	if _, data := u.text.DataAt(offset); !data {
		offset = p.Target.CodeOffset(offset)
	}
	return u, offset
}

// NamesPlace reports whether a reference from code is to its symbol plus its addend.
// The addend of a pc-relative word whose anchor is not known holds a distance too.
func (p *Program) NamesPlace(ref *mir.Ref) bool {
	return ref.Anchor != nil || !isFunction(ref.Symbol) || !p.Target.IsPCRelative(ref.Type) || p.Target.IsBranch(ref.Type)
}

// IsCode reports whether a section is one of the program's.
func (p *Program) IsCode(s *object.Section) bool { return p.bySection[s] != nil }

// HasData reports whether the unit may have data in it that needs its alignment.
func (u *Unit) HasData() bool { return len(u.text.Data) > 0 || u.Raw == nil }

// Hold keeps the unit's bytes as they are, unless they are kept already.
func (u *Unit) Hold(why *hold.Error) {
	if u.Held == nil {
		u.Held = why
	}
}

func (u *Unit) demote(why *hold.Error) {
	if u.Irregular == nil {
		u.Irregular = why
	}
}
