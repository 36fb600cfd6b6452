package unwind

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/zrelink/zrelink/internal/object"
)

// A frameRecord is one record of .eh_frame or .debug_frame: an FDE, which
// describes a run of code, or else a CIE or a terminator, which never change.
type frameRecord struct {
	start, end uint32
	fde        *fde
	cie        *cie
}

// A cie holds what several FDEs have in common.
type cie struct {
	table        *table
	start        uint32
	codeAlign    uint32
	dataAlign    int64
	returnColumn uint32
	augmented    bool // its FDEs have augmentation data
	hasLSDA      bool
	signalFrame  bool
	// hasPersonality may hold although no symbol names the routine.
	hasPersonality bool
	personality    *object.Symbol
	// initial is the row at the start of each FDE, unless err says why not.
	initial *row
	err     error
}

type fde struct {
	table      *table
	cie        *cie
	start, end uint32
	programAt  uint32
	code       place // no section if a linker discarded the code
	length     uint32
	lsdaAt     place
	handler    *handler // what is at lsdaAt
	// steps is the program's meaning, unless err says why that is unknown.
	steps []step
	err   error

	// newProgram and newLength are valid if changed.
	newProgram []byte
	newLength  uint32
	changed    bool
	gone       bool
}

// Offsets in an FDE.
const (
	fdeCIE    = 1 * wordSize
	fdeCode   = 2 * wordSize
	fdeLength = 3 * wordSize
)

func (t *table) fdes() iter.Seq[*fde] {
	return func(yield func(*fde) bool) {
		for _, record := range t.frames {
			if record.fde != nil && !yield(record.fde) {
				return
			}
		}
	}
}

func (t *table) parseFrames() error {
	cies := map[uint32]*cie{}
	for in := t.reader(0, t.size()); in.more(); {
		record := frameRecord{start: in.pos}
		length := in.word()
		if length == math.MaxUint32 {
			return errors.New("64-bit DWARF")
		}
		in.skip(length)
		record.end = in.pos
		err := in.err
		switch {
		case err != nil, length == 0:
		case t.isCIE(record):
			record.cie, err = t.parseCIE(record)
			cies[record.start] = record.cie
		default:
			record.fde = &fde{table: t, start: record.start, end: record.end}
		}
		if err != nil {
			return fmt.Errorf("record at %#x: %w", record.start, err)
		}
		t.frames = append(t.frames, record)
	}
	// In .debug_frame a CIE may follow its users.
	for f := range t.fdes() {
		if err := f.parse(cies); err != nil {
			return fmt.Errorf("FDE at %#x: %w", f.start, err)
		}
	}
	return nil
}

func (t *table) isCIE(record frameRecord) bool {
	id := t.reader(record.start+wordSize, record.end).word()
	if t.format == ehFrame {
		return id == 0
	}
	return id == math.MaxUint32
}

func (t *table) parseCIE(record frameRecord) (*cie, error) {
	c := &cie{table: t, start: record.start}
	r := t.reader(record.start+2*wordSize, record.end)
	version, augmentation := r.byte(), r.string()
	if version != 1 && version != 3 && version != 4 {
		return nil, fmt.Errorf("CIE of version %d", version)
	}
	if version == 4 && (r.byte() != wordSize || r.byte() != 0) {
		return nil, errors.New("CIE with addresses that are not plain words")
	}
	c.codeAlign, c.dataAlign = r.uleb(), r.sleb()
	if version == 1 {
		c.returnColumn = uint32(r.byte())
	} else {
		c.returnColumn = r.uleb()
	}
	if !c.parseAugmentation(t, r, augmentation) {
		return nil, fmt.Errorf("CIE with augmentation %q, or an unknown pointer encoding", augmentation)
	}
	if r.err != nil {
		return nil, r.err
	}
	c.initial, c.err = c.initialRow(r)
	return c, nil
}

func (c *cie) parseAugmentation(t *table, r *reader, augmentation string) bool {
	augmentation, c.augmented = strings.CutPrefix(augmentation, "z")
	var end int64
	if c.augmented {
		size := r.uleb()
		end = int64(r.pos) + int64(size)
	}
	for _, letter := range augmentation {
		if letter == 'S' {
			c.signalFrame = true
			continue
		}
		if !c.augmented {
			return false
		}
		switch encoding := r.byte(); {
		case letter == 'L' && encoding == peOmit:
		case !isWordPointer(encoding):
			return false
		case letter == 'P':
			c.hasPersonality = true
			if routine := t.refAt(r.pos); routine != nil {
				c.personality = routine.Symbol
			}
			r.word()
		case encoding&peIndirect != 0:
			return false
		case letter == 'L':
			c.hasLSDA = true
		case letter != 'R':
			return false
		}
	}
	if c.augmented {
		r.seek(end)
	}
	return true
}

func (f *fde) parse(cies map[uint32]*cie) error {
	t := f.table
	r := t.reader(f.start+fdeCIE, f.end)
	cieAt := r.word()
	if pointer := t.refAt(f.start + fdeCIE); pointer != nil {
		if t.format == ehFrame || pointer.to.section != t.section {
			return errors.New("its CIE is elsewhere")
		}
		cieAt = pointer.to.offset
	} else if t.format == ehFrame {
		cieAt = f.start + fdeCIE - cieAt
	}
	if f.cie = cies[cieAt]; f.cie == nil {
		return errors.New("it has no CIE")
	}

	r.word()
	f.length = r.word()
	var described bool
	if f.code, described = t.codeAt(f.start + fdeCode); described && !f.code.inCode(f.length) {
		return errors.New("it runs past the end of its code")
	}
	if t.refAt(f.start+fdeLength) != nil {
		return errors.New("its length is relocated")
	}
	if f.cie.augmented {
		size := r.uleb()
		if pointer := t.refAt(r.pos); f.cie.hasLSDA && size >= wordSize && pointer != nil {
			if f.lsdaAt = pointer.to; f.lsdaAt.section == nil {
				f.err = errors.New("the LSDA is in another object")
			}
		}
		r.skip(size)
	}
	if r.err != nil {
		return r.err
	}

	f.programAt = r.pos
	switch {
	case f.err != nil:
	case f.cie.err != nil:
		f.err = f.cie.err
	case len(t.refsIn(f.programAt, f.end)) > 0:
		f.err = errors.New("relocated instructions")
	default:
		f.steps, f.err = f.cie.evaluate(r, f.length)
	}
	return nil //nolint:nilerr // the entry's own fault holds only its function
}

func (t *Tables) claimFrames(tab *table) {
	for f := range tab.fdes() {
		if f.code.section == nil || f.length == 0 {
			continue
		}
		c := claim{length: f.length}
		if err := f.obstacle(); err != nil {
			c.obstacle, c.rigid = fmt.Sprintf("%s: %v", tab.section.Name, err), true
		} else {
			c.entry, c.traits = f, f.traits()
			if tab.plainFDE == nil && f.cie.isPlain() && !c.keepFrame {
				tab.plainFDE = f
			}
		}
		c.unwinds, c.handles = tab.format == ehFrame, f.cie.hasPersonality
		t.addClaim(f.code, c)
		if f.handler != nil {
			t.claimHandler(f.handler, f.code, f.length)
		}
	}
}

func (f *fde) obstacle() error {
	if f.err == nil && f.cie.hasPersonality {
		return checkPersonality(f.cie.personality)
	}
	return f.err
}

// sizeWith returns the size that the FDE would have with another program.
func (f *fde) sizeWith(program []byte) int {
	return wordAligned(int(f.programAt-f.start) + len(program))
}

func (f *fde) build(b *builder) {
	if !f.changed {
		b.copy(f.start, f.end)
		return
	}
	at := b.pos()
	b.copy(f.start, f.programAt)
	b.bytes(f.newProgram)
	b.alignLike(at) // 0 is DW_CFA_nop
	b.setWord(at, b.pos()-at-wordSize)
	b.setWord(at+fdeLength, f.newLength)
}

// abandonedCIEs returns those that lost all their FDEs.
func (t *table) abandonedCIEs() map[*cie]bool {
	abandoned := map[*cie]bool{}
	for f := range t.fdes() {
		if sofar, seen := abandoned[f.cie]; sofar || !seen {
			abandoned[f.cie] = f.gone
		}
	}
	for _, f := range t.newFDEs {
		abandoned[f.pattern.cie] = false
	}
	return abandoned
}

func (t *table) buildFrames(b *builder, l *linker) {
	// A placed FDE has the CIE of an old one.
	type placed struct {
		at   uint32
		like *fde
	}
	var fdes []placed
	abandoned, end := t.abandonedCIEs(), len(t.frames)
	for end > 0 && t.frames[end-1].fde == nil && t.frames[end-1].cie == nil {
		end-- // a terminator stays last
	}
	for _, record := range t.frames[:end] {
		if f := record.fde; f != nil && !f.gone {
			fdes = append(fdes, placed{b.pos(), f})
			f.build(b)
		} else if f == nil && !abandoned[record.cie] {
			b.copy(record.start, record.end)
		}
	}
	for _, f := range t.newFDEs {
		fdes = append(fdes, placed{b.pos(), f.pattern})
		f.build(b, l)
	}
	for _, record := range t.frames[end:] {
		b.copy(record.start, record.end)
	}
	for _, f := range fdes {
		pointer, cie := f.at+fdeCIE, b.newOffset(f.like.cie.start)
		if t.format == ehFrame {
			b.setWord(pointer, pointer-cie)
		} else if t.refAt(f.like.start+fdeCIE) == nil {
			b.setWord(pointer, cie)
		}
	}
}
