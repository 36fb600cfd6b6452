package image

// The optimiser trusts compiled code to follow rules that assembly need not. An object
// says which it is; an image has both, and only two things tell them apart. DWARF
// does. So does the file symbol ahead of a function's mapping symbol, if GNU ld made
// the image: lld lists those of a nameless assembly file under the file before.

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
)

// place is an address in a section, which may share its addresses with others.
type place struct {
	load, addr uint32 // load is the section's
}

func (s *section) place(addr uint32) place { return place{s.load, addr} }

type sources struct {
	// fileOf is the file symbol ahead of each local symbol.
	fileOf map[*object.Symbol]*object.Symbol
	// namesAllFiles says that every input has a file symbol.
	namesAllFiles bool
	// described is each section's code by unit of DWARF, in order.
	described map[*section][]unitRange
	// sequences holds the addresses at which line tables start anew, as they do for
	// each input section.
	sequences map[place]bool
	// alignments is what GCC's DWARF says each function asked for.
	alignments map[place]uint32
}

type unitRange struct {
	listing.Range
	unit     *dwarfobj.Unit
	compiled bool
}

const (
	thumbMode = listing.Compact
	dataMode  = listing.Data
)

var sourceExtensions = strings.Fields(".c .cc .cpp .cxx .c++ .C .i .ii .adb .ads .d .f90 .rs")

func isSourceName(name string) bool {
	// These two are GCC's LTO and a unit of rustc's.
	return name == "<artificial>" || strings.Contains(name, "-cgu.") || slices.Contains(sourceExtensions, path.Ext(name))
}

func (im *image) findSources() {
	im.fileOf = map[*object.Symbol]*object.Symbol{}
	var file *object.Symbol
	for i, sym := range im.linked.Symbols {
		if sym.Type == elf.STT_FILE {
			file = sym
		}
		if sym.Bind == elf.STB_LOCAL {
			im.fileOf[sym] = file
		}
		im.namesAllFiles = im.namesAllFiles || i == 0 && sym.Type == elf.STT_SECTION // as GNU ld orders them
	}
	im.described, im.sequences, im.alignments = map[*section][]unitRange{}, map[place]bool{}, map[place]uint32{}
	starts := im.sequenceStarts()
	for _, s := range im.sections {
		im.readDebugRefs(s, starts)
	}
	view, refs := im.debugView()
	data, err := dwarfobj.Load(view)
	if err != nil {
		return
	}
	for _, u := range data.Units {
		im.readUnit(u, refs)
	}
	for _, ranges := range im.described {
		slices.SortStableFunc(ranges, func(a, b unitRange) int { return cmp.Compare(a.Start, b.Start) })
	}
}

// sequenceStarts returns the first address of each sequence of the line tables, as far as
// they can be read.
func (im *image) sequenceStarts() map[uint32]bool {
	starts := map[uint32]bool{}
	data, err := im.raw.DWARF()
	if err != nil {
		return starts
	}
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return starts
		}
		lines, _ := data.LineReader(unit)
		for row := (dwarf.LineEntry{EndSequence: true}); lines != nil; {
			first := row.EndSequence
			if lines.Next(&row) != nil {
				break
			}
			if first {
				starts[im.target.CodeOffset(uint32(row.Address))] = true
			}
		}
	}
}

// readDebugRefs finds where line tables start, and the ends of ranges in lists. The end
// of one function is the start of the next, and has to go with the first.
func (im *image) readDebugRefs(s *section, starts map[uint32]bool) {
	for i, r := range s.refs {
		to := im.of[r.symbol.Section]
		if to == nil || !to.allocated() || r.discarded {
			continue
		}
		switch s.Name {
		case ".debug_line":
			if addr := im.target.CodeOffset(r.to); starts[addr] {
				im.sequences[to.place(addr)] = true
			}
		case ".debug_ranges", ".debug_rnglists", ".debug_loc", ".debug_loclists":
			if begin := s.refs[max(i-1, 0)]; begin.at+wordSize == r.at && (s.Name != ".debug_ranges" || r.at%(2*wordSize) != 0) {
				r.ends = begin.to < r.to
			}
		}
	}
}

// debugView is the image as an object whose addends are whole addresses. The Addend of
// each relocation, which REL leaves unused, is its index in refs.
func (im *image) debugView() (f *object.File, refs []*ref) {
	f = &object.File{Type: elf.ET_REL, Machine: im.linked.Machine, Order: im.linked.Order}
	origins := map[*object.Section]*object.Symbol{nil: {Section: &object.Section{}}}
	for _, s := range im.sections {
		origins[s.Section] = &object.Symbol{Section: s.Section}
		if s.IsDebug() {
			origins[s.Section].Section = &object.Section{Name: s.Name, Type: s.Type, Data: s.Data}
			f.Sections = append(f.Sections, origins[s.Section].Section)
		}
	}
	for _, s := range im.sections {
		for i := 0; s.IsDebug() && i < len(s.refs); i++ {
			r, view := s.refs[i], origins[s.Section].Section
			origin := origins[r.symbol.Section]
			if r.discarded {
				origin = origins[nil]
			}
			view.Relocs = append(view.Relocs, object.Reloc{Offset: r.at - s.Addr, Type: r.typ, Symbol: origin, Addend: int32(len(refs))})
			refs = append(refs, r)
		}
	}
	return f, refs
}

func (im *image) readUnit(u *dwarfobj.Unit, refs []*ref) {
	const assembler = 0x8001 // DW_LANG_Mips_Assembler, on any CPU
	language, _ := u.Root().Constant(dwarf.AttrLanguage)
	compiled := language != assembler && language != 0
	ranges, _ := u.Root().Ranges()
	for _, r := range ranges {
		if s := im.of[r.Section]; s != nil && r.Begin < r.End && s.has(r.Begin) {
			code := listing.Range{Start: im.target.CodeOffset(r.Begin), End: min(r.End, s.end())}
			im.described[s] = append(im.described[s], unitRange{code, u, compiled})
		}
	}
	fromGCC := u.FromGCC()
	for e := range u.Entries() {
		attrs := e.Attrs()
		for i := range attrs {
			a := &attrs[i]
			returns := a.Name == dwarf.AttrCallReturnPC || a.Name == dwarf.AttrLowpc && e.Tag == dwarfobj.TagGNUCallSite
			if !a.Form.IsAddress() || !returns && a.Name != dwarf.AttrHighpc {
				continue
			}
			low, _ := e.Place(dwarf.AttrLowpc)
			if w, err := u.Address(a); err == nil && w.Reloc != nil && (returns || low.Offset < w.Value) {
				refs[w.Reloc.Addend].ends = true
			}
		}
		if e.Tag != dwarf.TagSubprogram || !fromGCC {
			continue
		}
		if start, ok := e.Place(dwarf.AttrLowpc); ok && im.of[start.Section] != nil {
			alignment := uint64(1)
			for _, origin := range e.Lineage() {
				asked, _ := origin.Constant(dwarf.AttrAlignment)
				alignment = max(alignment, asked)
			}
			im.alignments[im.of[start.Section].place(start.Offset)] = uint32(alignment)
		}
	}
}

// unitAt returns the range of DWARF that holds an address, or nil.
func (im *image) unitAt(s *section, addr uint32) *unitRange {
	ranges := im.described[s]
	if i := sort.Search(len(ranges), func(i int) bool { return ranges[i].Start > addr }); i > 0 && ranges[i-1].Has(addr) {
		return &ranges[i-1]
	}
	return nil
}

// markAt returns the mapping symbol that holds at an address, or nil.
func (s *section) markAt(addr uint32) *object.Symbol {
	if i := sort.Search(len(s.marks), func(i int) bool { return s.marks[i].Value > addr }); i > 0 {
		return s.marks[i-1]
	}
	return nil
}

func (im *image) modeAt(s *section, addr uint32) listing.Mode {
	mark := s.markAt(addr)
	if mark == nil {
		return listing.Primary
	}
	mode, _ := im.target.Mode(mark)
	return mode
}

// fileAt returns the file symbol of the input that an address seems to be from, or nil.
// Where two differ, the inputs surely do.
func (im *image) fileAt(s *section, addr uint32) *object.Symbol { return im.fileOf[s.markAt(addr)] }

// origin says whether a compiler made a function, and whether that is known.
func (im *image) origin(s *section, function *object.Symbol) (compiled, known bool) {
	addr := im.address(function)
	if unit := im.unitAt(s, addr); unit != nil {
		return unit.compiled, true
	}
	file := cmp.Or(im.fileAt(s, addr), im.fileOf[function])
	if !im.namesAllFiles || file == nil {
		return false, false
	}
	return isSourceName(file.Name), true
}

// symbolsIn returns those of some symbols in order of address that lie in a range.
func (im *image) symbolsIn(symbols []*object.Symbol, start, end uint32) []*object.Symbol {
	from := func(addr uint32) int {
		return sort.Search(len(symbols), func(i int) bool { return im.address(symbols[i]) >= addr })
	}
	return symbols[from(start):from(max(start, end))]
}
