package linkdriver

// A rewritten object has to steer the linker as its original did.

import (
	"debug/elf"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// restoreGlobals makes the object select the same archive members as before, in the same order,
// which is that of their constructors. So the global symbols that went with dead code come
// back, all are in their old order, and new references are weak.
func (o *Object) restoreGlobals() {
	present := map[string]*object.Symbol{}
	var symbols []*object.Symbol
	for _, sym := range o.File.Symbols {
		if sym.Bind == elf.STB_LOCAL {
			symbols = append(symbols, sym)
		} else {
			present[sym.Name] = sym
		}
	}
	restored, grave := map[*object.Symbol]bool{}, sync.OnceValue(o.addGrave)
	for _, old := range o.globals {
		sym := present[old.Name]
		switch {
		case sym == nil:
			sym = new(object.Symbol)
			restore(sym, old, grave)
		case restored[sym]:
			continue
		case sym.IsUndefined():
			restore(sym, old, grave)
		}
		symbols, restored[sym] = append(symbols, sym), true
	}
	for _, sym := range o.File.Symbols {
		if sym.Bind != elf.STB_LOCAL && !restored[sym] {
			if symbols = append(symbols, sym); sym.IsUndefined() {
				sym.Bind = elf.STB_WEAK
			}
		}
	}
	o.File.Symbols = symbols
}

// restore makes a symbol what it was. A definition keeps a second one out of the link. It goes
// in a section that linkers discard, so it takes no space and any use of it is an error.
func restore(sym *object.Symbol, old object.Symbol, grave func() *object.Section) {
	if *sym = old; old.Section == nil {
		return
	}
	*sym = object.Symbol{Name: old.Name, Bind: old.Bind, Other: uint8(elf.ST_VISIBILITY(old.Other)), Section: grave()}
	if old.Section.Group != nil {
		sym.Bind = elf.STB_WEAK // other objects have the group too
	}
}

func (o *Object) addGrave() *object.Section {
	grave := &object.Section{Name: ".zrelink.removed", Type: elf.SHT_PROGBITS, Flags: elfext.Exclude, Align: 1}
	o.File.Sections = append(o.File.Sections, grave)
	return grave
}

// showHandlersToFolding gives ARM code a relocation that does nothing, to a checksum of its
// exception table. lld's --icf does not look at those tables, and would fold functions that
// rewriting has left to differ only in what they catch.
func (o *Object) showHandlersToFolding() {
	for _, index := range o.File.Sections {
		if o.File.Machine != elf.EM_ARM || index.Type != elfext.ARMIndex || index.Link == nil {
			continue
		}
		code := index.Link
		i := slices.IndexFunc(index.Relocs, func(r object.Reloc) bool {
			return r.Symbol != nil && r.Symbol.Section != nil && r.Symbol.Section != code && len(r.Symbol.Section.Relocs) > 0
		})
		if i < 0 {
			continue
		}
		mark := &object.Symbol{Name: ".Lzrelink.handlers", Special: elf.SHN_ABS, Value: o.checksum(index.Relocs[i].Symbol.Section)}
		o.File.Symbols = append(o.File.Symbols, mark)
		code.Relocs = slices.Insert(code.Relocs, 0, object.Reloc{Type: uint32(elf.R_ARM_NONE), Symbol: mark})
	}
}

// checksum covers a section's bytes and what it refers to.
func (o *Object) checksum(s *object.Section) uint32 {
	text := slices.Clone(s.Data)
	for _, r := range s.Relocs {
		if sym := r.Symbol; sym != nil && sym.Bind == elf.STB_LOCAL {
			text = fmt.Appendln(text, r.Offset, o.Name, slices.Index(o.File.Symbols, sym))
		} else if sym != nil {
			text = fmt.Appendln(text, r.Offset, sym.Name)
		}
	}
	return crc32.ChecksumIEEE(text)
}
