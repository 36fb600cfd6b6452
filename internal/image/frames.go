package image

// The linker merges the inputs' .eh_frame sections, and may add .eh_frame_hdr, a table
// of their records by address that has no relocations.

import (
	"cmp"
	"slices"
)

const (
	frameIndexName = ".eh_frame_hdr"
	// Its header is version 1, then the encodings of a pointer, a count and pairs of offsets.
	usualFrameIndex, emptyFrameIndex = "\x01\x1b\x03\x3b", "\x01\x1b\xff\xff"
)

// frameStarts returns the offset of each FDE in the bytes of an .eh_frame.
func (im *image) frameStarts(data []byte) (offsets []uint32) {
	for at := uint64(0); at+3*wordSize <= uint64(len(data)); at += wordSize + uint64(im.linked.Order.Uint32(data[at:])) {
		if im.linked.Order.Uint32(data[at:]) != 0 && im.linked.Order.Uint32(data[at+wordSize:]) != 0 {
			offsets = append(offsets, uint32(at))
		}
	}
	return offsets
}

// frameCodeAt is where an FDE says which code it describes.
const frameCodeAt = 2 * wordSize

// checkFrames refuses an .eh_frame that the linker has changed without saying so.
func (im *image) checkFrames(s *section) error {
	at := map[uint32]*ref{}
	for _, r := range s.refs {
		at[r.at] = r
	}
	for _, offset := range im.frameStarts(s.Data) {
		field := s.Addr + offset + frameCodeAt
		if r := at[field]; im.word(s, field) != 0 && (r == nil || r.symbol.Section == nil || !im.of[r.symbol.Section].bounds(r.to)) {
			return refuse("the record at %#x of .eh_frame has no relocation that fits it", s.Addr+offset)
		}
	}
	return nil
}

// writeFrameIndex makes the table in .eh_frame_hdr anew, from the output's .eh_frame.
func (im *image) writeFrameIndex(s *section) error {
	const countAt, tableAt = 2 * wordSize, 3 * wordSize
	described := im.loadedNamed(".eh_frame")
	data, order := s.out.Data, im.linked.Order
	hasTable := len(data) >= tableAt && string(data[:wordSize]) == usualFrameIndex
	if described == nil || !hasTable && (len(data) < countAt || string(data[:wordSize]) != emptyFrameIndex) {
		return refuse("%s is of an unknown kind", s.Name)
	}
	frames := described.out
	if order.PutUint32(data[wordSize:], frames.Addr-s.out.Addr-wordSize); !hasTable {
		return nil
	}
	types := map[uint32]formula{}
	for _, r := range frames.Relocs {
		types[r.Offset] = im.formula(r.Type)
	}
	var pairs [][2]uint32
	for _, offset := range im.frameStarts(frames.Data) {
		field, code := frames.Addr+offset+frameCodeAt, order.Uint32(frames.Data[offset+frameCodeAt:])
		if types[field] == relative {
			code += field
		}
		if types[field] > marker {
			pairs = append(pairs, [2]uint32{code, frames.Addr + offset})
		}
	}
	if tableAt+indexEntrySize*len(pairs) > len(data) {
		return refuse("%s has no room for more records", s.Name)
	}
	slices.SortStableFunc(pairs, func(a, b [2]uint32) int { return cmp.Compare(a[0], b[0]) })
	clear(data[tableAt:])
	order.PutUint32(data[countAt:], uint32(len(pairs)))
	for i, pair := range pairs {
		order.PutUint32(data[tableAt+i*indexEntrySize:], pair[0]-s.out.Addr)
		order.PutUint32(data[tableAt+i*indexEntrySize+wordSize:], pair[1]-s.out.Addr)
	}
	return nil
}

// isFrameStart reports whether the word at an address is where an FDE's code starts: the
// word before it leads back to a CIE.
func (im *image) isFrameStart(s *section, at uint32) bool {
	if !s.has(at - 2*wordSize) {
		return false
	}
	cie := at - wordSize - im.word(s, at-wordSize)
	const versionAt = 2 * wordSize
	if !s.has(cie) || cie >= at-3*wordSize || im.word(s, cie+wordSize) != 0 || im.word(s, cie) > at-cie {
		return false
	}
	version, augmentation := s.Data[cie+versionAt-s.Addr], s.Data[cie+versionAt+1-s.Addr]
	return (version == 1 || version == 3) && (augmentation == 'z' || augmentation == 0)
}
