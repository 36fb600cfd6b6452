package image

// A script that puts something at an address of its own leaves only a gap ahead of it.
// So a gap that alignment does not explain pins what follows. So does a round address,
// where the gap may have closed by chance.

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/lazy"
	"github.com/zrelink/zrelink/internal/listing"
)

const (
	// roundAddress is the alignment from which an address looks chosen.
	roundAddress = 1024
	// scriptGap is the size below which a gap passes for a script's ALIGN, if that fits.
	scriptGap = 32
	// longFill is the length from which a run of like bytes is a gap wherever it ends.
	longFill = 256
	// aliasDistance divides the distance between two views of one memory.
	aliasDistance = 1 << 16
)

// These name what follows the code in every script, so that a round address is chance.
var (
	conventionalSection = lazy.Regexp(`^\.(s?(ro)?data|ARM(\.ex(idx|tab))?|(pre)?(init|fini)(_array)?|[cd]tors|eh_frame(_hdr)?|gcc_except_table|got|tdata)$`)
	conventionalSymbol  = lazy.Regexp(`(?i)(init|fini)_array|exidx|extab|eh_frame|[cd]tor|(copy|zero)_table|^_+(etext|sidata|[se]data|data_?(load|lma|source|start|end))`)
)

func (im *image) readGaps() {
	for i, s := range im.loaded {
		head := s.pieces[0]
		head.detached = i == 0
		if i > 0 {
			before := im.loaded[i-1]
			modulus, explained := explainGap(s.load-before.load-before.Size(), s.load, s.Align)
			head.detached, head.modulus = !explained, max(head.modulus, modulus)
			if shift := s.load - s.Addr; explained && shift != 0 && shift == before.load-before.Addr {
				s.run = before.run
			}
		}
		if shift := s.load - s.Addr; s.run == nil && shift != 0 {
			// It is copied to RAM or runs from another view of the flash. If it could be
			// either, neither address may change.
			s.run, head.pinned = s, shift%aliasDistance == 0
		}
		head.pinned = head.pinned || head.detached
	}
	for _, s := range im.loaded {
		if !conventionalSection().MatchString(s.Name) && lowestBit(s.Addr) >= roundAddress {
			im.keepAddress(s, s.Addr, fmt.Sprintf("%q starts at %#x, which looks like a fixed address", s.Name, s.Addr))
		}
		if !conventionalSection().MatchString(s.Name) && lowestBit(s.load) >= roundAddress {
			im.keepLoadAddress(s, s.Addr, fmt.Sprintf("%q is loaded at %#x, which looks like a fixed address", s.Name, s.load))
		}
		if !conventionalSection().MatchString(s.Name) && s.run == nil {
			s.pieces[0].keepAlignment(s.Addr)
		}
		if im.startsThreadBlock(s) {
			im.keepAddress(s, s.Addr, fmt.Sprintf("%q must stay next to the thread-local zeroes", s.Name))
		}
		im.readFill(s)
	}
}

// startsThreadBlock reports whether a section is .tdata, and .tbss, which never moves, goes with it.
func (im *image) startsThreadBlock(s *section) bool {
	return s.Flags&elf.SHF_TLS != 0 && slices.ContainsFunc(im.sections, func(other *section) bool {
		return other.Flags&elf.SHF_TLS != 0 && other.Type == elf.SHT_NOBITS && other.Size() > 0
	})
}

// keepAlignment is for an address that a script may have aligned, though it left no gap to show it.
func (p *piece) keepAlignment(addr uint32) {
	p.modulus = max(p.modulus, alignmentOf(addr))
}

// alignmentOf is the most that a script's ALIGN is taken to have asked of an address.
func alignmentOf(addr uint32) uint32 { return min(lowestBit(addr), roundAddress) }

// explainGap returns the alignment that would leave a gap ahead of an address.
func explainGap(gap, addr, known uint32) (modulus uint32, explained bool) {
	switch {
	case gap < max(known, leastGap):
		return 1, true
	case gap < scriptGap && gap < lowestBit(addr):
		return alignmentOf(addr), true
	}
	return 1, false
}

// readFill looks for gaps inside a section, which the linker has filled.
func (im *image) readFill(s *section) {
	for _, r := range im.bareRuns(s) {
		p, bytes := s.pieceAt(r.End-1), s.bytes(r.Start, r.End)
		if p.kind != data && p.kind != assembly || r.End > p.end() {
			continue
		}
		doubt := ""
		if !r.scripted {
			doubt = fmt.Sprintf("the like bytes before %#x may be data or a gap that the script left", r.End)
		}
		if hasPatternedGap(bytes, r.Start == p.addr && p.kind == data && p.addr != s.Addr) {
			im.keepAddress(s, r.End-1, doubt)
		}
		if !isFillByte(bytes[len(bytes)-1]) && len(bytes) < longFill {
			continue
		}
		gap := uint32(fillLength(bytes))
		modulus, explained := explainGap(gap, r.End, s.Align)
		afterCode := r.End-gap == p.addr && p.kind == data && p.addr != s.Addr
		if p.modulus = max(p.modulus, modulus); !explained && (gap < lowestBit(r.End) || gap >= longFill || afterCode && gap >= scriptGap) {
			im.keepAddress(s, r.End, doubt)
		}
	}
}

// hasPatternedGap finds the gaps that do not simply end in like bytes: those that FILL has
// given a word to repeat, and those that a few words of the script's own follow.
func hasPatternedGap(bytes []byte, afterCode bool) bool {
	const mostWords = 4
	for end := len(bytes); end > wordSize && len(bytes)-end <= mostWords*wordSize; end -= wordSize {
		start := end - repeatLength(bytes[:end], wordSize)
		if end == len(bytes) && fillLength(bytes) >= end-start {
			return false
		}
		if end-start >= longFill || afterCode && start == 0 && end >= scriptGap {
			return true
		}
	}
	return false
}

// bareRun is bytes that no symbol's size covers, up to the next symbol or named address.
type bareRun struct {
	listing.Range
	// scripted says that nothing shows them to be from an input section.
	scripted bool
}

func (im *image) bareRuns(s *section) (runs []bareRun) {
	starts := slices.Concat([]uint32{s.Addr, s.end()}, im.targetsIn(s, listing.Range{Start: s.Addr, End: s.end()}))
	fromInput, labelled, coveredTo := map[uint32]bool{}, map[uint32]bool{}, map[uint32]uint32{}
	for _, addr := range starts[2:] {
		fromInput[addr] = true
	}
	for _, sym := range slices.Concat(s.symbols, s.marks) {
		at := im.address(sym)
		end := at + min(sym.Size, s.end()-at)
		starts, coveredTo[at] = append(starts, at, end), max(coveredTo[at], end)
		if im.isScriptLike(sym) {
			labelled[at] = true
		} else {
			fromInput[at] = true
		}
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	covered := s.Addr
	for i, at := range starts[:len(starts)-1] {
		if covered = max(covered, coveredTo[at]); covered <= at {
			runs = append(runs, bareRun{listing.Range{Start: at, End: starts[i+1]}, labelled[at] || !fromInput[at]})
		}
	}
	return runs
}

// keepAddress sees to it that what runs at an address stays there. A reason makes it a
// warning, if code could otherwise have moved it.
func (im *image) keepAddress(s *section, addr uint32, reason string) {
	if s.run == nil || s.run.pieces[0].pinned {
		im.keepLoadAddress(s, addr, reason)
		return
	}
	p, _ := s.labelAt(addr)
	im.keepDistance(s.run.pieces[0], p, reason)
}

// keepLoadAddress sees to it that what runs at an address is loaded where it was.
func (im *image) keepLoadAddress(s *section, addr uint32, reason string) {
	p, fixed := s.labelAt(addr)
	if !fixed {
		p.freeze("an address inside it must stay")
	}
	movable := false
	for other := range im.pieces() {
		if movable = movable && !other.pinned; other == p {
			break
		}
		movable = movable || other.kind == compiled && !other.rigid
	}
	if p.pinned = true; movable && reason != "" {
		im.warn("%s, so that part of %q stays in place; `zrelink link` can move it", reason, s.Name)
	}
}

// keepDistance freezes all from one piece to another that is loaded no lower.
func (im *image) keepDistance(first, last *piece, reason string) {
	inside, lost := false, false
	for p := range im.pieces() {
		if inside = inside || p == first; inside {
			lost = lost || p.kind == compiled && !p.rigid
			p.freeze("a distance across it must stay")
			if p.separate = false; p != first {
				p.detached = false
			}
		}
		if p == last {
			break
		}
	}
	if lost && reason != "" {
		im.warn("%s, so code in %q keeps its size; `zrelink link` can shrink it", reason, first.section.Name)
	}
}
