package interproc

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/linkage"
	"github.com/zrelink/zrelink/internal/object"
)

// The names of removed code and data stay defined, so that the linker takes no other
// archive member for them, but in sections that it discards. So it complains if anything
// that it keeps still refers to one.
const removedData = ".zrelink.removed.data"

// Forget drops an object's harmless mentions of what has been removed from the link.
func Forget(f *object.File, view *linkage.View) {
	isRemoved := func(sym *object.Symbol) bool {
		if def := view.Bound[sym]; def != nil {
			sym = def
		}
		return sym != nil && sym.Section != nil && sym.Section.Flags&elfext.Exclude != 0 && (sym.Bind != elf.STB_LOCAL || sym.Section.Name == removedData)
	}
	present, warnings := map[*object.Symbol]bool{nil: true}, map[string]bool{}
	for _, sym := range f.Symbols {
		// GNU ld takes a definition that it discards for a use.
		if present[sym] = true; isRemoved(sym) {
			warnings[".gnu.warning."+sym.Name] = true
			withdrawIfOverridden(sym, view)
		}
	}
	for _, s := range f.Sections {
		// An address in debug information becomes 0, as when the linker collects garbage.
		stale := func(r object.Reloc) bool { return isRemoved(r.Symbol) }
		if _, linked := view.Output[s]; s.Flags&elf.SHF_ALLOC != 0 && linked {
			continue
		} else if s.Flags&elf.SHF_ALLOC != 0 {
			stale = func(r object.Reloc) bool { return !present[r.Symbol] }
		}
		if slices.ContainsFunc(s.Relocs, stale) {
			s.Relocs = slices.DeleteFunc(slices.Clone(s.Relocs), stale)
		}
	}
	if len(warnings) > 0 {
		f.RemoveSections(func(s *object.Section) bool { return warnings[s.Name] })
	}
}

// withdrawIfOverridden undefines a weak or common symbol that lost to a removed definition.
// GNU ld ignores one that it discards, and would choose the loser.
func withdrawIfOverridden(sym *object.Symbol, view *linkage.View) {
	if winner := view.Bound[sym]; winner != nil && winner != sym && (sym.Section == nil || sym.Section.Group == nil) {
		*sym = object.Symbol{Name: sym.Name, Bind: sym.Bind, Other: uint8(elf.ST_VISIBILITY(sym.Other))}
	}
}
