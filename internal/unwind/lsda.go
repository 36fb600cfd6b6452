package unwind

import (
	"errors"
	"math"
)

// An lsda is the language-specific data area of GCC's and Clang's C and C++:
//
//	start     base of the landing pads: omitted, so the function's start
//	          encoding of the types and, if there are any, distance to typeBase
//	          encoding and size of the call sites
//	          call sites
//	actions   chains of action records, which call sites name by offset
//	          padding
//	types     words that actions name by counting back from typeBase
//	typeBase  exception specifications, which actions name by counting on
//	end
//
// Only the call sites depend on the code. The actions and the types are each
// moved in one piece.
type lsda struct {
	table *table
	// base is the old code offset from which the sites count.
	base  uint32
	sites []site

	typeEncoding         byte
	start                uint32
	actions, actionsEnd  uint32
	types, typeBase, end uint32
}

// A site is an entry of the call-site table.
type site struct {
	start, end uint32
	landing
}

// A landing is what happens to an exception.
type landing struct {
	pad    uint32 // 0 for none
	action uint32 // 0 for none, or 1 more than an offset among the actions
}

func (l *lsda) hasTypes() bool { return l.typeEncoding != peOmit }

func parseLSDA(t *table, r *reader) (*lsda, error) {
	l := &lsda{table: t, start: r.pos}
	if r.byte() != peOmit && r.err == nil {
		return nil, unsupported("LSDA with its own base for landing pads (LPStart)")
	}
	if l.typeEncoding = r.byte(); l.hasTypes() {
		if !isWordPointer(l.typeEncoding) {
			return nil, unsupported("LSDA with an unknown encoding of types")
		}
		distance := r.uleb()
		if int64(r.pos)+int64(distance) > int64(len(r.data)) {
			return nil, errTruncated
		}
		l.typeBase = r.pos + distance
	}
	if err := l.parseSites(r); err != nil {
		return nil, err
	}
	if err := l.measure(r); err != nil {
		return nil, err
	}
	if len(t.refsIn(l.start, l.types)) > 0 {
		return nil, unsupported("LSDA with relocated call sites")
	}
	return l, nil
}

func (l *lsda) parseSites(r *reader) error {
	encoding, size := r.byte(), r.uleb()
	in := *r
	r.skip(size)
	if r.err != nil {
		return r.err
	}
	in.data, l.actions = in.data[:r.pos], r.pos

	offset := in.uleb
	if encoding == peUData4 || encoding == peSData4 {
		offset = in.word
	} else if encoding != peULEB {
		return unsupported("LSDA with an unknown encoding of call sites")
	}
	for last := uint32(0); in.more(); {
		start, length := offset(), offset()
		s := site{start, start + length, landing{pad: offset(), action: in.uleb()}}
		if in.err == nil && (s.start < last || s.end < s.start || s.pad == math.MaxUint32) {
			return unsupported("LSDA with call sites out of order")
		}
		if length > 0 {
			l.sites, last = append(l.sites, s), s.end
		}
	}
	return in.err
}

// measure finds where the actions, the types and the specifications end. No
// length is recorded, so it follows every chain that a site can reach.
func (l *lsda) measure(r *reader) error {
	l.actionsEnd, l.end = l.actions, l.typeBase
	seen, lowestFilter := map[uint32]bool{}, int64(0)
	for _, s := range l.sites {
		if s.action == 0 {
			continue
		}
		for r.seek(int64(l.actions) + int64(s.action) - 1); r.err == nil && !seen[r.pos]; {
			if r.pos < l.actions {
				return errors.New("action record out of place")
			}
			seen[r.pos] = true
			lowestFilter = min(lowestFilter, r.sleb())
			link := int64(r.pos)
			next := r.sleb()
			l.actionsEnd = max(l.actionsEnd, r.pos)
			if next == 0 {
				break
			}
			r.seek(link + next)
		}
	}
	if lowestFilter < 0 && l.hasTypes() {
		l.end = max(l.end, l.specificationEnd(r, -lowestFilter-1))
	}
	switch {
	case !l.hasTypes():
		l.types, l.typeBase, l.end = l.actionsEnd, l.actionsEnd, l.actionsEnd
	case l.typeBase < l.actionsEnd:
		r.fail(errors.New("types overlap actions"))
	default:
		l.types = l.actionsEnd + (l.typeBase-l.actionsEnd)%wordSize
	}
	return r.err
}

// specificationEnd returns the end of a zero-terminated list of types. EHABI
// lists relocated words where others list indices.
func (l *lsda) specificationEnd(r *reader, index int64) uint32 {
	if l.table.format != armHandlers {
		for r.seek(int64(l.typeBase) + index); r.uleb() != 0; {
		}
		return r.pos
	}
	for r.seek(int64(l.typeBase) + index*wordSize); r.err == nil; {
		if relocated := l.table.refAt(r.pos) != nil; r.word() == 0 && !relocated {
			break
		}
	}
	return r.pos
}

// header returns all that comes before the actions, and how much padding must
// follow them, for an LSDA with these sites that starts at an offset.
func (l *lsda) header(sites []site, at uint32) (header []byte, padding uint32) {
	var table []byte
	for _, s := range sites {
		for _, n := range [...]uint32{s.start, s.end - s.start, s.pad, s.action} {
			table = appendULEB(table, n)
		}
	}
	table = append(appendULEB([]byte{peULEB}, uint32(len(table))), table...)

	header = []byte{peOmit, l.typeEncoding}
	if !l.hasTypes() {
		return append(header, table...), 0
	}
	// The distance to typeBase takes in the padding, which depends on the width
	// of the distance. A number may be wider than it needs, so try each width.
	unpadded := uint32(len(table)) + l.actionsEnd - l.actions + l.typeBase - l.types
	for width := uint32(1); ; width++ {
		padding = (l.typeBase - (at + uint32(len(header)) + width + unpadded)) % wordSize
		if distance := unpadded + padding; distance>>(7*width) == 0 {
			for ; width > 1; width, distance = width-1, distance>>7 {
				header = append(header, byte(distance)|0x80)
			}
			return append(append(header, byte(distance)), table...), padding
		}
	}
}

// sizeWith returns the size that the LSDA would have, in its old place, with other sites.
func (l *lsda) sizeWith(sites []site) int {
	header, padding := l.header(sites, l.start)
	return len(header) + int(l.actionsEnd-l.actions+padding+l.end-l.types)
}

func (l *lsda) build(b *builder) {
	header, padding := l.header(l.sites, b.pos())
	b.replace(l.start)
	b.bytes(header)
	b.copy(l.actions, l.actionsEnd)
	b.bytes(make([]byte, padding))
	b.copy(l.types, l.end)
}
