package lift

import (
	"debug/elf"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/machineir"
	"github.com/zrelink/zrelink/object"
)

// cut divides a section into units at its function symbols. A symbol inside
// another's extent is a second entry of that unit.
func (p *Program) cut(s *Section) {
	size := uint32(len(s.Data))
	var u *Unit
	open := func(start uint32) {
		if u != nil {
			u.Limit = start
		}
		u = &Unit{Name: s.Name, Section: s, Range: listing.Range{Start: start, End: start}, Limit: size, program: p}
		u.Align = max(s.Align, 1)
		if start != 0 {
			u.Align = min(u.Align, start&-start)
		}
		s.Units = append(s.Units, u)
	}
	open(0)
	for _, sym := range s.symbols {
		offset := p.SymbolOffset(sym)
		if !isFunction(sym) || offset >= size {
			continue
		}
		if offset > u.Start && offset >= u.End {
			open(offset)
		}
		if len(u.entries) == 0 || offset == u.Start && sym.Bind == elf.STB_GLOBAL && u.entries[0].Bind != elf.STB_GLOBAL {
			u.Name = sym.Name
		}
		u.entries = append(u.entries, sym)
		u.End = max(u.End, offset+min(sym.Size, size-offset))
	}
	for i, u := range s.Units {
		next := max(s.Align, 1)
		if i+1 < len(s.Units) {
			next = s.Units[i+1].Align
		}
		u.prepare(next)
	}
}

// prepare finds the unit's instruction set, its data and its true end. Only what
// the next unit's alignment explains is padding.
func (u *Unit) prepare(nextAlign uint32) {
	p, s := u.program, u.Section
	if len(u.entries) == 0 {
		u.Hold(&hold.Error{Reason: hold.NoSymbol})
		u.Mode = s.ModeAt(u.Start)
	} else {
		u.Mode, _ = p.Target.Mode(u.entries[0])
	}
	if int(u.Mode) >= len(p.Machines) {
		u.Hold(hold.Errorf(hold.Instruction, "%s", p.Target.Foreign()))
		u.End = u.Limit
		return
	}
	u.machine = p.Machines[u.Mode]
	u.text = listing.Text{Bytes: s.Data, Refs: s.refs, Compiled: p.Target.Compiled(), Target: func(ref *mir.Ref) (uint32, bool) {
		if ref.Symbol == nil || ref.Symbol.Section != s.Section {
			return 0, false
		}
		return p.Target.CodeOffset(ref.Symbol.Value + uint32(ref.Addend)), true
	}}
	if gap := s.Data[u.End:u.Limit]; u.End == u.Start || uint32(len(gap)) >= nextAlign ||
		!u.machine.IsPadding(gap) || len(u.text.RefsIn(u.End, u.Limit)) > 0 {
		u.End = u.Limit
	}
	u.text.Range = u.Range
	u.text.Refs = u.text.RefsIn(u.Start, u.End)
	for offset := u.Start; offset < u.End; {
		end := u.End
		if i := s.markAfter(offset); i < len(s.marks) {
			end = min(end, s.marks[i].offset)
		}
		switch mode, last := s.ModeAt(offset), len(u.text.Data)-1; {
		case mode == listing.Data && last >= 0 && u.text.Data[last].End == offset:
			u.text.Data[last].End = end
		case mode == listing.Data:
			u.text.Data = append(u.text.Data, listing.Range{Start: offset, End: end})
		case mode != u.Mode && len(s.marks) > 0:
			u.Hold(hold.Errorf(hold.Instruction, "changes instruction set at %#x", offset))
			u.machine = nil
		}
		offset = end
	}
	u.facts = p.Facts.Defined[debuginfo.Entry{Section: s.Section, Offset: u.Start}]
}

func (s *Section) markAfter(offset uint32) int {
	return sort.Search(len(s.marks), func(i int) bool { return s.marks[i].offset > offset })
}

// ModeAt is what the mapping symbols say about the byte at an offset.
func (s *Section) ModeAt(offset uint32) listing.Mode {
	if i := s.markAfter(offset); i > 0 {
		return s.marks[i-1].mode
	}
	return listing.Primary
}

func (u *Unit) disassemble() {
	if u.machine == nil {
		return
	}
	u.listing = u.machine.Disassemble(&u.text)
	if u.listing.Problem != nil {
		u.Hold(u.listing.Problem)
	}
	u.Irregular = u.listing.Irregular
	if !u.text.Compiled {
		u.demote(&hold.Error{Reason: hold.Assembly})
	}
}

// joinFallThroughs merges each unit that runs off its end with the next one.
func (s *Section) joinFallThroughs() {
	for i := len(s.Units) - 2; i >= 0; i-- {
		u, next := s.Units[i], s.Units[i+1]
		if u.listing == nil || !u.runsOffEnd() {
			continue
		}
		if u.Held != nil || next.Held != nil || next.Mode != u.Mode {
			s.glue(u, next, hold.Errorf(hold.FixedDistance, "%s falls into %s", u.Name, next.Name))
			continue
		}
		u.End, u.Limit, u.entries = next.End, next.Limit, append(u.entries, next.entries...)
		s.Units = slices.Delete(s.Units, i+1, i+2)
		u.prepare(u.Limit - u.End + 1)
		u.disassemble()
	}
}

// runsOffEnd reports whether control can pass the unit's last instruction. A call or
// a trap in a compiler's last block does not return.
func (u *Unit) runsOffEnd() bool {
	lines := u.listing.Lines
	if len(lines) == 0 || lines[len(lines)-1].End != u.End {
		return false
	}
	passed := false
	for i, line := range slices.Backward(lines) {
		in := line.Inst
		if i > 0 && lines[i-1].Delayed || in != nil && u.machine.IsNop(in) {
			continue
		}
		if in == nil {
			return true
		}
		if u.text.Compiled && (in.Flow == mir.Call || in.Op.Is(mir.System)) {
			return false
		}
		if !u.text.Compiled || in.EndsBlock() {
			return !in.EndsBlock() || in.Conditional() || passed
		}
		passed = true
	}
	return !u.text.Compiled || passed
}

// findLabels tells each unit which of its inner offsets are referred to.
func (p *Program) findLabels() {
	for _, s := range p.File.Sections {
		code := p.bySection[s]
		for i := range p.Refs[s] {
			ref := &p.Refs[s][i]
			switch {
			case code == nil:
				p.noteDataRef(s, ref)
			case !p.Target.IsPCRelative(ref.Type) || p.Target.IsBranch(ref.Type):
				// A pc-relative constant names its target only together with its anchor.
				p.noteCodeRef(code.UnitAt(ref.Offset), ref)
			}
		}
	}
	for _, s := range p.Sections {
		for _, sym := range s.symbols {
			if sym.Bind != elf.STB_LOCAL || sym.Type != elf.STT_NOTYPE {
				offset := p.SymbolOffset(sym)
				s.UnitAt(offset).label(offset, fromAfar)
			}
		}
		for _, u := range s.Units {
			u.findDistances()
		}
	}
}

func (p *Program) noteDataRef(from *object.Section, ref *mir.PlacedRef) {
	u, offset := p.Locate(&ref.Ref)
	switch {
	case u == nil:
	case !p.Target.Known(ref.Type):
		u.Section.Freeze(hold.Errorf(hold.Relocation, "type %d in %s", ref.Type, from.Name))
	case offset == u.Start:
		u.addressTaken = true
	case from.Flags&elf.SHF_ALLOC == 0:
		u.label(offset, fromAfar)
	default:
		u.label(offset, fromData)
		u.tables = append(u.tables, tableEntry{from, ref.Offset, offset})
	}
}

func (p *Program) noteCodeRef(from *Unit, ref *mir.PlacedRef) {
	u, offset := p.Locate(&ref.Ref)
	switch {
	case u == nil || p.Target.IsMarker(ref.Type):
	case !p.Target.Known(ref.Type):
		u.Section.Freeze(hold.Errorf(hold.Relocation, "type %d in %s", ref.Type, from.Name))
	case u == from && from.absorbs(ref.Offset):
	case p.Target.IsBranch(ref.Type):
		from.refers(u, offset, true)
	default:
		from.refers(u, offset, false)
	}
}

// refers records that the unit branches to, or takes the address of, an offset.
func (u *Unit) refers(to *Unit, offset uint32, branch bool) {
	switch {
	case offset == to.Start && branch:
		u.branchesTo = append(u.branchesTo, to)
	case offset == to.Start:
		to.addressTaken, u.takes = true, append(u.takes, to)
	case branch:
		to.label(offset, fromAfar)
	default:
		to.label(offset, fromCode)
	}
}

func (u *Unit) label(offset uint32, use labelUse) {
	switch {
	case offset == u.Start || offset == u.End || offset == u.Limit:
	case offset > u.End:
		u.Section.Freeze(hold.Errorf(hold.FixedDistance, "a reference into the padding at %#x", offset))
	case u.labels == nil:
		u.labels = map[uint32]labelUse{offset: use}
	default:
		u.labels[offset] |= use
	}
}

// lineAt returns the last line that starts at or before an offset, or nil.
func (u *Unit) lineAt(offset uint32) *listing.Line {
	if u.listing == nil {
		return nil
	}
	lines := u.listing.Lines
	if i := sort.Search(len(lines), func(i int) bool { return lines[i].Start > offset }); i > 0 {
		return &lines[i-1]
	}
	return nil
}

func (u *Unit) inTable(offset uint32) bool {
	line := u.lineAt(offset)
	return line != nil && line.Table != nil && line.Table.Has(offset)
}

// absorbs reports whether the relocation at an offset has become an edge.
func (u *Unit) absorbs(offset uint32) bool {
	line := u.lineAt(offset)
	return u.inTable(offset) || line != nil && line.Has(offset) && line.Inst != nil && line.Inst.Flow == mir.Jump
}

// findDistances collects the unit's references, with the branches to other units
// that the assembler resolved. Any other distance that leaves the unit is kept.
func (u *Unit) findDistances() {
	s := u.Section
	all := listing.Text{Refs: s.refs}
	u.Fixups = slices.Clone(all.RefsIn(u.Start, u.Limit))
	if u.listing == nil {
		return
	}
	for _, line := range u.listing.Lines {
		if line.Inst == nil {
			continue
		}
		arg := line.Inst.Find(mir.KindAddress)
		if arg == nil || u.Has(uint32(arg.Imm)) {
			continue
		}
		offset := uint32(arg.Imm)
		to := s.UnitAt(offset)
		if line.Branch == 0 || offset >= to.End {
			s.glue(u, to, hold.Errorf(hold.FixedDistance, "%s reaches %#x", u.Name, offset))
			continue
		}
		ref := mir.Ref{Type: line.Branch, Symbol: s.Symbol, Addend: arg.Imm, Resolved: true}
		u.Fixups = append(u.Fixups, mir.PlacedRef{Offset: line.Inst.Origin, Ref: ref})
		*arg = mir.RefTo(&ref)
		u.refers(to, offset, true)
	}
}

// settle holds what must be held once every unit has been tried.
func (p *Program) settle() {
	for _, u := range p.Units {
		for i := range u.Fixups {
			if ref := &u.Fixups[i]; !p.Target.IsBranch(ref.Type) && p.Target.IsPCRelative(ref.Type) {
				p.settleDistance(u, ref)
			}
		}
	}
	for _, s := range p.Sections {
		if why := p.Immovable(s); why != nil {
			s.Freeze(why)
		}
		for _, u := range s.Units {
			if u.Raw == nil || !u.text.Compiled && u.computesWithLink() {
				u.keepUnknownDistances()
			}
		}
	}
}

// settleDistance deals with a pc-relative word that may name code.
func (p *Program) settleDistance(u *Unit, ref *mir.PlacedRef) {
	if ref.Symbol == nil || p.bySection[ref.Symbol.Section] == nil {
		return
	}
	to, offset := p.Locate(&ref.Ref)
	switch {
	case ref.Anchor == nil && isFunction(ref.Symbol):
		to, _ = p.Locate(&mir.Ref{Symbol: ref.Symbol})
		u.refers(to, to.Start, false)
	case ref.Anchor == nil || to == nil:
		p.bySection[ref.Symbol.Section].Freeze(hold.Errorf(hold.FixedDistance, "%s holds a distance to it", u.Name))
	case offset == to.Start:
		u.refers(to, offset, false)
	default:
		to.Hold(hold.Errorf(hold.IndirectJump, "%s takes the address %#x", u.Name, offset))
		to.demote(to.Held)
	}
}

// keepUnknownDistances protects what a unit that was not understood may rely on.
// Assembly may rely on anything. A compiler leaves no distance unrecorded but
// for branches, which are known, and constants that are added to the pc.
func (u *Unit) keepUnknownDistances() {
	s, why := u.Section, hold.Errorf(hold.FixedDistance, "in a section with %s", u.Name)
	if u.listing == nil || !u.text.Compiled || len(u.entries) == 0 || u.Held.Reason == hold.ReadsPC {
		s.Freeze(why)
		return
	}
	for i, line := range u.listing.Lines {
		if line.PCBias == 0 {
			continue
		}
		if u.addsNumberToPC(i) {
			s.Freeze(why)
			for _, other := range s.Units {
				u.refers(other, other.Start, false)
			}
			return
		}
		for _, run := range u.text.Data {
			for at := (run.Start + 3) &^ 3; at+4 <= run.End; at += 4 {
				offset := u.program.Target.CodeOffset(line.Inst.Origin + line.PCBias + u.program.File.Order.Uint32(s.Data[at:]))
				to := s.UnitAt(offset)
				if target := to.lineAt(offset); target == nil || target.Start != offset || to == u || len(u.text.RefsIn(at, at+4)) > 0 {
					continue
				}
				s.glue(u, to, why)
				if u.refers(to, offset, false); offset != to.Start {
					to.demote(hold.Errorf(hold.SideEntry, "at %#x", offset))
				}
			}
		}
	}
}

// addsNumberToPC reports whether what a line adds to the pc was made from immediates,
// as Clang's -fropi makes it, and not loaded.
func (u *Unit) addsNumberToPC(index int) bool {
	lines := u.listing.Lines
	operand := lines[index].Inst.Uses() & mir.GeneralRegs &^ u.machine.ABI().Untouchable
	for _, line := range slices.Backward(lines[:index]) {
		if in := line.Inst; in != nil && in.Defs()&operand != 0 {
			return !in.Op.Is(mir.Loads) && in.Find(mir.KindImm) != nil
		}
	}
	return false
}

// computesWithLink reports whether code reads data at its return address or
// returns somewhere else, so that its callers' layout matters to it.
func (u *Unit) computesWithLink() bool {
	link := u.machine.ABI().Link
	for _, line := range u.listing.Lines {
		in := line.Inst
		if t, ok := u.machine.Transfer(in); ok && t.Base == link {
			return true
		}
		if e := u.machine.Expr(in); e.Kind == mir.Add && e.A.Is(link) && in.Args[0].Is(link) {
			return true
		}
		if in.Defs().Has(link) && in.Flow != mir.Call {
			break // from here on it is a register like any other
		}
	}
	return false
}
