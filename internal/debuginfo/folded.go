package debuginfo

import (
	"debug/dwarf"

	"github.com/zrelink/zrelink/internal/dwarfobj"
)

// Where GCC finds two functions to be the same, it may still give each a body, but describes
// the second with no address and no locations.

// placeFolded finds such functions by name, if they have a volatile variable to protect.
func (r *reader) placeFolded() {
	undescribed := map[string][]Entry{}
	for entry, symbols := range r.symbols {
		if _, described := r.facts.Defined[entry]; !described {
			for _, sym := range symbols {
				undescribed[sym.Name] = append(undescribed[sym.Name], entry)
			}
		}
	}
	if len(undescribed) == 0 {
		return
	}
	for _, e := range r.unplaced {
		s := r.subprogram(e)
		if s == nil {
			continue
		}
		if entries := undescribed[s.symbolName()]; len(entries) > 0 && r.hasVolatile(e) {
			for _, entry := range entries {
				r.facts.Defined[entry] = &Function{AddressableParams: true, Variables: []Variable{strayVolatile}}
			}
		}
	}
}

func (r *reader) hasVolatile(scope *dwarfobj.Entry) bool {
	for e := scope.Child(); e != nil; e = e.Next() {
		isVariable := e.Tag == dwarf.TagVariable || e.Tag == dwarf.TagFormalParameter
		if isVariable && r.shapes.of(e).volatile || e.Tag != dwarf.TagSubprogram && r.hasVolatile(e) {
			return true
		}
	}
	return false
}
