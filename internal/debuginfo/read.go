package debuginfo

import (
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
)

// Read collects the facts that an object's DWARF gives. The result is never
// nil; it is empty if the DWARF is missing, damaged or not understood.
func Read(f *object.File, abi ABI) *Facts { return ReadFrom(dwarfobj.Once(f), abi) }

// ReadFrom is Read for DWARF that has other readers too.
func ReadFrom(load dwarfobj.Loader, abi ABI) *Facts {
	facts := &Facts{Defined: map[Entry]*Function{}, Declared: map[string]*Signature{}}
	data, err := load()
	if err != nil {
		return facts
	}
	r := &reader{
		abi:     abi,
		facts:   facts,
		units:   map[*dwarfobj.Unit]*unit{},
		shapes:  shapes{known: map[*dwarfobj.Entry]shape{}},
		symbols: map[Entry][]*object.Symbol{},
		globals: map[string]bool{},
	}
	r.indexSymbols(data)
	for _, u := range data.Units {
		r.units[u] = describeUnit(u)
	}
	for _, u := range data.Units {
		if r.reserved = r.reservedIn(u); r.reserved != nil {
			facts.Reserved = append(facts.Reserved, r.reserved)
		}
		if r.units[u] == nil {
			continue
		}
		for e := range u.Entries() {
			switch {
			case e.Tag != dwarf.TagSubprogram:
			case e.Flag(dwarf.AttrDeclaration):
				r.declare(e)
			default:
				r.define(e)
			}
			if r.work > data.Allowance() {
				return &Facts{}
			}
		}
	}
	r.placeFolded()
	dropContested(facts.Defined)
	dropContested(facts.Declared)
	return facts
}

// reader fills in Facts. Until it is done, a nil in either map marks a function
// with descriptions that disagree.
type reader struct {
	abi     ABI
	facts   *Facts
	units   map[*dwarfobj.Unit]*unit // nil for those that are not trusted
	shapes  shapes
	symbols map[Entry][]*object.Symbol
	globals map[string]bool
	// unplaced is the definitions that have no address.
	unplaced []*dwarfobj.Entry
	decoder  dwarfobj.Decoder
	// reserved is that of the unit in hand.
	reserved *Reserved
	// work counts the items read from what many entries may share.
	work int
}

func dropContested[K comparable, V any](m map[K]*V) {
	for key, value := range m {
		if value == nil {
			delete(m, key)
		}
	}
}

func (r *reader) indexSymbols(data *dwarfobj.Data) {
	for _, s := range data.File.Symbols {
		if s.Bind != elf.STB_LOCAL {
			r.globals[s.Name] = true
		}
		if s.Type == elf.STT_FUNC && s.Section != nil {
			entry := Entry{s.Section, s.Value &^ 1}
			r.symbols[entry] = append(r.symbols[entry], s)
		}
	}
}

// subprogram is the entries that together describe a function, nearest first.
type subprogram []*dwarfobj.Entry

// subprogram returns nil unless the whole description is there and trusted.
func (r *reader) subprogram(e *dwarfobj.Entry) subprogram {
	lineage := e.Lineage()
	if slices.ContainsFunc(lineage, func(e *dwarfobj.Entry) bool { return r.units[e.Unit] == nil }) {
		return nil
	}
	return lineage
}

// holder returns the nearest entry that has an attribute, or nil.
func (s subprogram) holder(name dwarf.Attr) *dwarfobj.Entry {
	for _, e := range s {
		if e.Attr(name) != nil {
			return e
		}
	}
	return nil
}

func (s subprogram) flag(name dwarf.Attr) bool {
	e := s.holder(name)
	return e != nil && e.Flag(name)
}

func (s subprogram) text(name dwarf.Attr) string {
	if e := s.holder(name); e != nil {
		return e.Text(name)
	}
	return ""
}

// symbolName returns the name that the linker knows the function by, or "".
func (s subprogram) symbolName() string {
	for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, dwarfobj.AttrMIPSLinkageName} {
		if name := s.text(attr); name != "" {
			return name
		}
	}
	if scope := s[len(s)-1].Parent(); scope != nil && isRecord(scope) {
		return "" // a member's plain name is no symbol
	}
	return s.text(dwarf.AttrName)
}

func (r *reader) declare(e *dwarfobj.Entry) {
	s := r.subprogram(e)
	if s == nil || !s.flag(dwarf.AttrExternal) {
		return
	}
	name := s.symbolName()
	if !r.globals[name] || isRuntimeHelper(name) || isPlaceholder(s) {
		return
	}
	signature := r.signature(s, name)
	if earlier, ok := r.facts.Declared[name]; ok && (earlier == nil || signature == nil || *earlier != *signature) {
		signature = nil
	}
	r.facts.Declared[name] = signature
}

// isRuntimeHelper reports whether the compiler may call a function on terms of
// its own, which no prototype in the source can state.
func isRuntimeHelper(name string) bool {
	return strings.HasPrefix(name, "__aeabi_") || strings.HasPrefix(name, "__gnu_")
}

// isPlaceholder reports whether a declaration may be one that GCC makes only to
// give a call site something to name. Those look like void f().
func isPlaceholder(s subprogram) bool {
	return strings.HasPrefix(s.text(dwarf.AttrName), "__builtin_") ||
		s[0].Child() == nil && s.holder(dwarf.AttrType) == nil && !s.flag(dwarf.AttrPrototyped)
}

func (r *reader) define(e *dwarfobj.Entry) {
	ranges, err := e.Ranges()
	r.work += len(ranges)
	if err != nil || len(ranges) == 0 || ranges[0].Section == nil || ranges[0].Begin == ranges[0].End {
		r.unplaced = append(r.unplaced, e)
		return
	}
	// Where GCC moves cold code away, it lists the part with the entry first.
	entry := Entry{ranges[0].Section, ranges[0].Begin &^ 1}
	s := r.subprogram(e)
	if _, taken := r.facts.Defined[entry]; taken || s == nil {
		r.facts.Defined[entry] = nil
		return
	}
	fn := &Function{AddressableParams: r.hasAddressableParams(s), Reserved: r.reserved}
	fn.Variables, fn.Unoptimized = r.frameOf(e)
	fn.AnyAlignment = r.units[e.Unit].showsAlignment && s.holder(dwarf.AttrAlignment) == nil
	if name := s.symbolName(); r.followsPrototype(s, name, entry) {
		fn.Signature = r.signature(s, name)
	}
	r.facts.Defined[entry] = fn
}

// followsPrototype reports whether the code at entry is the source's function
// itself, and not something that the compiler derived from it.
func (r *reader) followsPrototype(s subprogram, name string, entry Entry) bool {
	if s[len(s)-1].Flag(dwarf.AttrArtificial) && len(s) == 1 {
		return false // a thunk or an outlined region, whose parameters are not listed
	}
	return slices.ContainsFunc(r.symbols[entry], func(symbol *object.Symbol) bool {
		// Clang changes the convention of local functions without renaming them.
		return symbol.Name == name && (symbol.Bind != elf.STB_LOCAL || !r.units[s[0].Unit].clang)
	})
}
