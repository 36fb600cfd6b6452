package lift

import (
	"debug/elf"
	"slices"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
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
		s.Units, s.starts = append(s.Units, u), append(s.starts, start)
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
		// One that needed no padding may be well aligned only by chance. The MIPS assembler
		// aligns every .text to 16 bytes.
		if i > 0 && s.Units[i-1].End == u.Start && u.facts != nil && u.facts.AnyAlignment {
			u.Align = min(u.Align, 4)
		}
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
	u.machine, u.abi = p.Machines[u.Mode], p.conventions[u.Mode]
	u.helper = slices.ContainsFunc(u.entries, func(sym *object.Symbol) bool { return isHelper(sym.Name) })
	u.text = listing.Text{Bytes: s.Data, Refs: s.refs, Compiled: p.compiled(s.Section), Target: func(ref *mir.Ref) (uint32, bool) {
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

func (u *Unit) disassemble() {
	if u.machine == nil {
		return
	}
	u.listing, u.distant = u.machine.Disassemble(&u.text), nil
	for i := range u.listing.Lines {
		if line := &u.listing.Lines[i]; line.Inst != nil {
			if arg := line.Inst.Find(mir.KindAddress); arg != nil && !u.Has(uint32(arg.Imm)) {
				u.distant = append(u.distant, line)
			}
		}
	}
	if u.listing.Problem != nil {
		u.Hold(u.listing.Problem)
	}
	u.Irregular, u.switchesStack = u.listing.Irregular, u.listing.SwitchesStack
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
		s.Units, s.starts = slices.Delete(s.Units, i+1, i+2), slices.Delete(s.starts, i+1, i+2)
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
