package elfout

import (
	"debug/elf"
	"encoding/binary"
	"fmt"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// addSymbolTable adds the table, its names, and its extended section indices
// if any symbol needs one.
func (w *writer) addSymbolTable() error {
	symbols, firstGlobal := localsFirst(w.file.Symbols)
	names := make([]string, len(symbols))
	for i, sym := range symbols {
		names[i] = sym.Name
	}
	table := newStringTable(names)

	data := make([]byte, elf.Sym32Size, (1+len(symbols))*elf.Sym32Size)
	var extended []uint32
	for i, sym := range symbols {
		w.symbolIndex[sym] = uint32(i + 1)
		index, err := w.indexOfSection(sym.Section)
		switch {
		case err != nil:
			return fmt.Errorf("symbol %q: %w", sym.Name, err)
		case sym.Section == nil:
			index = uint32(sym.Special)
		case index >= uint32(elf.SHN_LORESERVE):
			if extended == nil {
				extended = make([]uint32, 1+len(symbols))
			}
			extended[i+1], index = index, uint32(elf.SHN_XINDEX)
		}
		data = append(w.appendWords(data, table.offsets[sym.Name], sym.Value, sym.Size), elf.ST_INFO(sym.Bind, sym.Type), sym.Other, 0, 0)
		w.file.Order.PutUint16(data[len(data)-2:], uint16(index))
	}

	symtab := &section{name: ".symtab", data: data, Section32: elf.Section32{
		Type: uint32(elf.SHT_SYMTAB), Info: firstGlobal, Addralign: 4, Entsize: elf.Sym32Size,
	}}
	w.symtabIndex = w.add(symtab)
	if extended != nil {
		w.add(&section{name: ".symtab_shndx", data: w.appendWords(nil, extended...), Section32: elf.Section32{
			Type: uint32(elf.SHT_SYMTAB_SHNDX), Link: w.symtabIndex, Addralign: 4, Entsize: 4,
		}})
	}
	symtab.Link = w.add(&section{name: ".strtab", data: table.data, Section32: elf.Section32{
		Type: uint32(elf.SHT_STRTAB), Addralign: 1,
	}})
	return nil
}

// localsFirst also returns the index that the first other symbol gets.
func localsFirst(symbols []*object.Symbol) ([]*object.Symbol, uint32) {
	var locals, others []*object.Symbol
	for _, sym := range symbols {
		if sym.Bind == elf.STB_LOCAL {
			locals = append(locals, sym)
		} else {
			others = append(others, sym)
		}
	}
	return append(locals, others...), uint32(1 + len(locals))
}

// indexOfSymbol returns 0 for nil.
func (w *writer) indexOfSymbol(sym *object.Symbol) (uint32, error) {
	index, ok := w.symbolIndex[sym]
	if !ok && sym != nil {
		return 0, fmt.Errorf("needs symbol %q, which is not in the file", sym.Name)
	}
	return index, nil
}

// encodeListed returns the contents of a section that is linked to the symbol
// table. Its entries are only hints, so those for removed symbols are dropped.
func (w *writer) encodeListed(s *object.Section) []byte {
	var data []byte
	switch s.Type {
	case elfext.AddressSignificance:
		for _, sym := range s.Listed {
			if index, ok := w.symbolIndex[sym]; ok {
				data = binary.AppendUvarint(data, uint64(index))
			}
		}
	case elfext.OldCallGraphProfile:
		for i := range min(len(s.Listed)/2, len(s.Data)/elfext.CallGraphEdgeSize) {
			caller, callee := w.symbolIndex[s.Listed[2*i]], w.symbolIndex[s.Listed[2*i+1]]
			if caller != 0 && callee != 0 {
				weight := s.Data[i*elfext.CallGraphEdgeSize:][8:elfext.CallGraphEdgeSize]
				data = append(w.appendWords(data, caller, callee), weight...)
			}
		}
	default:
		data = s.Data
	}
	return data
}
