package object

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
)

// connectSections resolves whatever a section says about sections and symbols.
func (p *parser) connectSections() error {
	for i, raw := range p.raw.Sections {
		var err error
		switch s := p.sections[i]; {
		case raw.Type == elf.SHT_REL || raw.Type == elf.SHT_RELA:
			err = p.readRelocs(raw)
		case s == nil:
		case raw.Type == elf.SHT_GROUP:
			err = p.readGroup(s, raw)
		default:
			err = p.readLinks(s, raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) readRelocs(raw *elf.Section) error {
	target := p.section(raw.Info)
	switch {
	case target == nil || target.Type == elf.SHT_GROUP:
		return damaged("section %q relocates section %d, which cannot be relocated", raw.Name, raw.Info)
	case target.Relocs != nil:
		return damaged("section %q has two relocation tables", target.Name)
	}
	size := elfext.RelSize
	if target.ExplicitAddends = raw.Type == elf.SHT_RELA; target.ExplicitAddends {
		size = elfext.RelaSize
	}
	data, err := p.table(raw, size)
	if err != nil {
		return err
	}
	target.Relocs = slices.Grow(target.Relocs, len(data)/size)
	for order := p.file.Order; len(data) > 0; data = data[size:] {
		info := order.Uint32(data[4:])
		r := Reloc{Offset: order.Uint32(data), Type: elf.R_TYPE32(info)}
		if target.ExplicitAddends {
			r.Addend = int32(order.Uint32(data[8:]))
		}
		if r.Symbol, err = p.symbol(uint64(elf.R_SYM32(info)), raw.Name); err != nil {
			return err
		}
		if end := uint32(len(target.Data)); r.Offset > end || r.Offset == end && r.Type != 0 {
			return damaged("a relocation at %#x is outside section %q", r.Offset, target.Name)
		}
		target.Relocs = append(target.Relocs, r)
	}
	return nil
}

func (p *parser) readGroup(group *Section, raw *elf.Section) error {
	words, err := p.words(raw)
	if err != nil {
		return err
	}
	if group.Signature, err = p.symbol(uint64(raw.Info), raw.Name); err != nil {
		return err
	}
	if len(words) == 0 || group.Signature == nil {
		return damaged("group %q lacks its flags or its signature", raw.Name)
	}
	group.GroupFlags, group.Data = words[0], nil
	for _, index := range words[1:] {
		switch member := p.section(index); {
		case uint64(index) >= uint64(len(p.sections)):
			return damaged("group %q lists section %d, which does not exist", group.Signature.Name, index)
		case member == nil: // a relocation table, which follows its section
		case member.Group != nil || member.Type == elf.SHT_GROUP:
			return damaged("section %q cannot be in group %q", member.Name, group.Signature.Name)
		default:
			member.Group = group
		}
	}
	return nil
}

func (p *parser) readLinks(s *Section, raw *elf.Section) error {
	s.Info = raw.Info
	if raw.Info != 0 && (s.Flags&elf.SHF_INFO_LINK != 0 || p.file.Machine == elf.EM_MIPS && s.Type == elfext.MIPSGPTable) {
		if s.Info, s.InfoLink = 0, p.section(raw.Info); s.InfoLink == nil {
			return damaged("section %q describes section %d, which is missing", s.Name, raw.Info)
		}
	}
	switch raw.Link {
	case 0:
	case p.symtabIndex:
		s.LinksSymbols = true
		return p.readListed(s)
	default:
		if s.Link = p.section(raw.Link); s.Link == nil {
			return damaged("section %q is linked to section %d, which is missing", s.Name, raw.Link)
		}
	}
	return nil
}

func (p *parser) readListed(s *Section) error {
	var indices []uint64
	switch s.Type {
	case elfext.AddressSignificance:
		for data := s.Data; len(data) > 0; {
			index, size := binary.Uvarint(data)
			if size <= 0 {
				return damaged("section %q ends inside an entry", s.Name)
			}
			indices, data = append(indices, index), data[size:]
		}
	case elfext.OldCallGraphProfile:
		if len(s.Data)%elfext.CallGraphEdgeSize != 0 {
			return damaged("section %q ends inside an entry", s.Name)
		}
		for edge := s.Data; len(edge) > 0; edge = edge[elfext.CallGraphEdgeSize:] {
			indices = append(indices, uint64(p.file.Order.Uint32(edge)), uint64(p.file.Order.Uint32(edge[4:])))
		}
	}
	for _, index := range indices {
		sym, err := p.symbol(index, s.Name)
		if err != nil {
			return err
		}
		s.Listed = append(s.Listed, sym)
	}
	return nil
}
