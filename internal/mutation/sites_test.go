package mutation

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify"
)

// site is an instruction, a literal or an entry of a jump table, in the rewritten object.
type site struct {
	section      *object.Section
	offset, size uint32
	// function is an index into the hints, or -1 in shared routines and in data.
	function int
	// encoding is nil if it is no instruction.
	*encoding
	fields []field
}

func (s site) bytes() []byte { return s.section.Data[s.offset:][:s.size] }

// covers reports whether a relocation applies to the site.
func (s site) covers(r object.Reloc) bool { return r.Offset-s.offset < s.size }

// sites is all that may be mutated. Functions that kept their bytes are left out, since
// comparing bytes would reject any change to them.
type sites struct {
	code, literals, entries, relocated []site
}

func findSites(f *object.File, hints *verify.Hints) (all sites) {
	ordinal := 0
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			all.addCode(f, s, func(offset uint32) (int, bool) {
				i := slices.IndexFunc(hints.Functions, func(h verify.Function) bool {
					return h.Section == ordinal && h.Fate < verify.Merged && h.NewStart <= offset && offset < h.NewEnd
				})
				return i, i >= 0 && hints.Functions[i].Fate == verify.Rewritten || i < 0 && inRoutine(f, s, offset)
			})
			ordinal++
		} else if strings.HasPrefix(s.Name, ".rodata") || strings.HasPrefix(s.Name, ".data") {
			for _, r := range s.Relocs {
				if to := r.Symbol.Section; to != nil && to.Flags&elf.SHF_EXECINSTR != 0 {
					all.entries = append(all.entries, site{section: s, offset: r.Offset, size: 4, function: -1})
				}
			}
		}
	}
	for _, s := range slices.Concat(all.code, all.literals) {
		if slices.ContainsFunc(s.section.Relocs, s.covers) {
			all.relocated = append(all.relocated, s)
		}
	}
	return all
}

func inRoutine(f *object.File, s *object.Section, offset uint32) bool {
	return slices.ContainsFunc(f.Symbols, func(sym *object.Symbol) bool {
		return sym.Section == s && strings.HasPrefix(sym.Name, "__zrelink_") && offset-sym.Value&^1 < sym.Size
	})
}

func (all *sites) addCode(f *object.File, s *object.Section, owner func(offset uint32) (function int, mutable bool)) {
	marks := slices.DeleteFunc(slices.Clone(f.Symbols), func(sym *object.Symbol) bool {
		return f.Machine != elf.EM_ARM || sym.Section != s || !strings.HasPrefix(sym.Name, "$")
	})
	slices.SortStableFunc(marks, func(a, b *object.Symbol) int { return cmp.Compare(a.Value, b.Value) })
	current, entrySize := mips, uint32(0)
	for offset := uint32(0); offset < s.Size(); {
		for ; len(marks) > 0 && marks[0].Value <= offset; marks = marks[1:] {
			current = map[byte]*encoding{'a': a32, 't': thumb}[marks[0].Name[1]]
		}
		at, list := site{section: s, offset: offset, encoding: current}, &all.code
		switch {
		case current != nil:
			at.size = current.sizeOf(f.Order, s.Data[offset:])
			word := current.read(f.Order, at.bytes())
			at.fields = current.fieldsOf(word, at.size)
			if word != current.nop && word != 0xbf00 { // which may pad a table
				entrySize = tableAfter(at, word)
			}
		case entrySize != 0:
			at.size, list = entrySize, &all.entries
		default:
			at.size, list = 4, &all.literals
		}
		if at.encoding == nil && (offset%at.size != 0 || offset+at.size > s.Size()) {
			offset++ // padding
			continue
		}
		var mutable bool
		if at.function, mutable = owner(offset); mutable {
			*list = append(*list, at)
		}
		offset += at.size
	}
}

// tableAfter is the size of the entries if data after an instruction is a jump table, or 0.
func tableAfter(s site, word uint32) uint32 {
	if i := slices.IndexFunc(s.section.Relocs, s.covers); i >= 0 {
		if width, ok := strings.CutPrefix(s.section.Relocs[i].Symbol.Name, "__gnu_thumb1_case_"); ok {
			return map[string]uint32{"uqi": 1, "sqi": 1, "uhi": 2, "shi": 2, "si": 4}[width]
		}
	}
	switch {
	case s.encoding == thumb && word&^0x1f == 0xe8dff000: // tbb and tbh
		return 1 + word>>4&1
	case s.encoding == thumb && word&0xfff0fff0 == 0xf850f020, // ldr pc, [rn, rm, lsl #2]
		s.encoding == a32 && word&0x0e00f000 == 0x0600f000,
		s.encoding == a32 && word&0x0fe0f000 == 0x0080f000: // add pc, rn, rm
		return 4
	}
	return 0
}
