package image

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/elfout"
)

const programHeaderSize = 32

// encode returns the ELF file: its headers, what is loaded, and then all the rest as
// package elfout writes it for an object.
func (o *output) encode() ([]byte, error) {
	data, offsets := o.encodeLoaded()
	sizes := map[*section]uint32{}
	for _, s := range o.loaded {
		sizes[s], s.out.Data = s.out.Size(), nil
	}
	rest, err := elfout.Object(o.file)
	if err != nil {
		return nil, err
	}
	order := o.linked.Order
	var header elf.Header32
	if _, err := binary.Decode(rest, order, &header); err != nil {
		return nil, err
	}
	headers := make([]elf.Section32, header.Shnum)
	if _, err := binary.Decode(rest[header.Shoff:], order, headers); err != nil {
		return nil, err
	}
	const restAlignment = 16
	shift := alignUp(uint32(len(data)), restAlignment)
	data = append(append(data, make([]byte, int(shift)-len(data))...), rest[:header.Shoff]...)
	clear(data[shift:][:elfext.HeaderSize])
	for i := 1; i < len(headers); i++ {
		headers[i].Off += shift
	}
	index := 1
	for _, s := range o.sections {
		if s.out == nil {
			continue
		}
		if s.allocated() {
			headers[index].Off = cmp.Or(offsets[s], shift)
		}
		if size, loaded := sizes[s]; loaded {
			headers[index].Size = size
		}
		index += 1 + min(len(s.out.Relocs), 1) // each table of relocations follows its section
	}
	// LLVM's tools want even a segment with no bytes to start inside the file.
	segments := o.programHeaders(offsets, sizes)
	for _, h := range segments {
		if missing := alignUp(h.Off, wordSize) - uint32(len(data)); h.Filesz == 0 && missing <= h.Align {
			data = append(data, make([]byte, missing)...)
		}
	}
	header.Entry, header.Shoff = o.newEntry(), uint32(len(data))
	header.Phoff, header.Phentsize, header.Phnum = elfext.HeaderSize, programHeaderSize, uint16(len(o.segments))
	if data, err = binary.Append(data, order, headers); err != nil {
		return nil, err
	}
	if _, err = binary.Encode(data, order, header); err != nil {
		return nil, err
	}
	_, err = binary.Encode(data[header.Phoff:], order, segments)
	return data, err
}

// lead is how far a segment starts ahead of its first section, as one does that holds
// the ELF header.
func (seg *segment) lead() uint32 { return seg.sections[0].Addr - uint32(seg.Vaddr) }

// encodeLoaded lays out the loadable segments after room for the headers.
func (o *output) encodeLoaded() (data []byte, offsets map[*section]uint32) {
	data, offsets = make([]byte, elfext.HeaderSize+programHeaderSize*len(o.segments)), map[*section]uint32{}
	put := func(s *section, offset uint32) {
		if offsets[s] = offset; s.isLoaded() {
			data = append(append(data, make([]byte, int(offset)-len(data))...), s.out.Data...)
		}
	}
	loads := slices.DeleteFunc(slices.Clone(o.segments), func(seg segment) bool { return seg.Type != elf.PT_LOAD || len(seg.sections) == 0 })
	slices.SortStableFunc(loads, func(a, b segment) int { return cmp.Compare(a.Off, b.Off) })
	for _, seg := range loads {
		first, free := seg.sections[0], uint32(len(data))
		start := free + seg.lead()
		start += (first.out.Addr - start) & (max(uint32(seg.Align), 1) - 1)
		if seg.Off == 0 && seg.lead() >= free {
			start = seg.lead()
		}
		for _, s := range seg.sections {
			if _, placed := offsets[s]; !placed {
				put(s, start+s.out.Addr-first.out.Addr)
			}
		}
	}
	for _, s := range o.loaded {
		if _, placed := offsets[s]; !placed {
			put(s, alignUp(uint32(len(data)), wordSize))
		}
	}
	return data, offsets
}

func (o *output) programHeaders(offsets, sizes map[*section]uint32) (headers []elf.Prog32) {
	for _, seg := range o.segments {
		h := elf.Prog32{
			Type: uint32(seg.Type), Off: uint32(seg.Off), Vaddr: uint32(seg.Vaddr), Paddr: uint32(seg.Paddr),
			Filesz: uint32(seg.Filesz), Memsz: uint32(seg.Memsz), Flags: uint32(seg.Flags), Align: uint32(seg.Align),
		}
		if len(seg.sections) == 0 {
			if h.Paddr, h.Vaddr = o.movedLoad(h.Paddr), o.movedLoad(h.Vaddr); seg.Off >= uint64(elfext.HeaderSize+programHeaderSize*len(o.segments)) {
				h.Off, h.Filesz = h.Vaddr&(max(h.Align, 1)-1), 0
			}
			headers = append(headers, h)
			continue
		}
		first, last := seg.sections[0], seg.sections[len(seg.sections)-1]
		h.Off, h.Vaddr = offsets[first]-seg.lead(), first.out.Addr-seg.lead()
		if first.isLoaded() {
			h.Paddr += first.pieces[0].newLoad - first.load
		} else if h.Paddr != h.Vaddr {
			h.Paddr = o.movedLoad(h.Paddr)
		}
		h.Filesz = 0
		for _, s := range seg.sections {
			if s.isLoaded() {
				h.Filesz = s.out.Addr + sizes[s] - h.Vaddr
			}
		}
		if h.Memsz = h.Filesz; !last.isLoaded() {
			h.Memsz = uint32(seg.Vaddr+seg.Memsz) - h.Vaddr
		}
		headers = append(headers, h)
	}
	return headers
}

// movedLoad is for the load address of a segment with no bytes, which tools expect to lie
// at the end of the section before.
func (o *output) movedLoad(load uint32) uint32 {
	for _, s := range o.loaded {
		if load-s.load-s.Size() < scriptGap {
			return load + anchor{s.pieces[len(s.pieces)-1], true}.shift()
		}
	}
	return load
}
