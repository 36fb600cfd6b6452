package verify

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

// All but the rewritten functions must be as it was, except that addresses follow the code.

// Difference is a change to a file that no proof of a function accounts for.
type Difference struct {
	Failure
	// Function is the index of the function that it is about, or -1.
	Function int
}

// Compare checks all of a pair but the code of its functions: sections, data and symbols.
func (p *Program) Compare(pair int) (found []Difference) {
	if failure := caught(func() { found = p.compareRest(pair) }); failure != nil {
		return []Difference{{*failure, -1}}
	}
	return found
}

func (p *Program) compareRest(pair int) (found []Difference) {
	work, u := p.borrow(), p.units[pair]
	defer proofs.Put(work)
	work.subject = subject{unit: u}
	work.reset(0)
	report := func(about *function, at [2]Location, format string, args ...any) {
		d := Difference{Failure{Reason: fmt.Sprintf(format, args...), Differs: true, At: at}, -1}
		if about != nil && about.unit == u {
			d.Function = about.index
		}
		found = append(found, d)
	}
	for _, raw := range u.Files[Old].Sections {
		if s := p.sections[raw]; isCompared(raw) && (p.view == nil || p.view.Output[raw] != "") {
			work.compareSection(s, report)
		}
	}
	for _, raw := range u.Files[New].Sections {
		if s := p.sections[raw]; isCompared(raw) && s.other == nil && !s.isCode && raw.Flags&excluded == 0 {
			report(nil, [2]Location{}, "section %s is new", raw.Name)
		}
	}
	for _, sym := range u.Files[Old].Symbols {
		if sym.Bind != elf.STB_LOCAL && (sym.Section != nil || sym.Special != elf.SHN_UNDEF) {
			work.compareSymbol(sym, u.globals[New][sym.Name], report)
		}
	}
	for _, sym := range u.Files[New].Symbols {
		if before := u.globals[Old][sym.Name]; p.view == nil && sym.Bind != elf.STB_LOCAL && sym.Section != nil && (before == nil || before.Section == nil) {
			report(nil, [2]Location{}, "symbol %s is newly defined", sym.Name)
		} else if before != nil && sym.Bind != elf.STB_LOCAL && before.Section == nil && before.Bind != sym.Bind && p.view == nil {
			report(nil, [2]Location{}, "symbol %s has another binding", sym.Name)
		}
	}
	return found
}

type reporter func(about *function, at [2]Location, format string, args ...any)

func (p *proof) compareSection(s *section, report reporter) {
	next := s.other
	switch {
	case next == nil:
		report(nil, [2]Location{}, "section %s is missing", s.Name)
	case next.Type != s.Type || next.Flags != s.Flags || next.EntSize != s.EntSize || (next.Group == nil) != (s.Group == nil):
		report(nil, [2]Location{}, "section %s is of another kind", s.Name)
	case next.Align < s.Align && (!s.isCode || p.view == nil && slices.ContainsFunc(s.functions, func(f *function) bool { return f.exported && f.Start == 0 })):
		report(nil, [2]Location{}, "section %s is less aligned", s.Name)
	case s.isCode:
	case next.Size() != s.Size():
		report(nil, [2]Location{}, "section %s has another size", s.Name)
	default:
		p.compareData(s, report)
	}
}

func (p *proof) compareData(s *section, report reporter) {
	size := uint32(len(s.Bytes))
	for at := uint32(0); at < size; {
		if at += p.sameBytes(place{s, at}, place{s.other, at}, size-at); at == size {
			return
		}
		var about *function
		if ref := s.RefAt(at); ref != nil && ref.Symbol != nil {
			if def, _ := p.define(s.unit, Old, ref.Symbol); def != nil {
				about = p.sections[def.Section].functionAt((def.Value + ref.Addend) &^ 1)
			}
		}
		// What names a removed function is dead too. A jump table is checked where it is read.
		if about == nil || about.Fate != Removed && (about.Fate == Kept || !slices.Contains(about.entries, place{s, at}) || len(about.Entries) > 0) {
			report(about, [2]Location{{s.Section, at}, {s.other.Section, at}}, "section %s differs at %#x", s.Name, at)
			return
		}
		at += 4
	}
}

func (p *proof) compareSymbol(old, sym *object.Symbol, report reporter) {
	var about *function
	if old.Section != nil {
		about = p.sections[old.Section].functionAt(old.Value &^ 1)
	}
	switch {
	case about != nil && about.Fate == Removed && p.view != nil && !p.view.Open[old]:
	case sym == nil || (sym.Section == nil) != (old.Section == nil):
		report(about, [2]Location{}, "symbol %s is no longer defined", old.Name)
	case sym.Bind != old.Bind || sym.Type != old.Type || sym.Other != old.Other:
		report(about, [2]Location{}, "symbol %s is of another kind", old.Name)
	case old.Section == nil && (sym.Special != old.Special || sym.Value != old.Value || sym.Size != old.Size):
		report(about, [2]Location{}, "symbol %s has another value", old.Name)
	case old.Section == nil, about == nil && p.sections[old.Section].isCode && old.Value != old.Section.Size():
	case !p.sameAddress(p.addressOf(place{p.sections[old.Section], old.Value}), p.addressOf(place{p.sections[sym.Section], sym.Value})):
		report(about, [2]Location{}, "symbol %s has moved to something else", old.Name)
	}
}

// compareKept checks that a function that is said to have kept its bytes has. A branch that
// has no relocation must lead to the same place as before.
func (p *Program) compareKept(f *function) *Failure {
	work := p.borrow()
	defer proofs.Put(work)
	work.subject = subject{unit: f.unit, function: f, uppers: newKeptUppers(f)}
	work.reset(0)
	if failure := work.compareBytes(f); failure != nil || !work.uppers.contested {
		return failure
	}
	failure := p.prove(f)
	if failure != nil {
		failure.Moved = true
	}
	return failure
}

func (p *proof) compareBytes(f *function) *Failure {
	from, to, size := f.at[Old], f.at[New], f.End-f.Start
	alone := len(from.functions) == 1 && len(from.Bytes) == len(to.Bytes)
	if alone && p.sameBytes(from, to, size) == size {
		return nil
	}
	at := cpu.Position{Offset: from.offset}
	for at.Offset < f.End {
		shift := to.offset - from.offset
		end, same := p.compareInstruction(f, at, shift)
		if end.Offset = min(end.Offset, f.End); !same {
			same = p.sameBytes(place{from.section, at.Offset}, place{to.section, at.Offset + shift}, end.Offset-at.Offset) == end.Offset-at.Offset &&
				!p.leavesFunction
		}
		// Data may hold the distance to another function, which only a proof can follow.
		if !same && (from.kindAt(at.Offset) != 'd' || !p.movesDistance(f, at.Offset, end.Offset)) {
			return &Failure{Reason: "it was to keep its bytes, but differs", Differs: true, Moved: true, At: [2]Location{{from.Section, at.Offset}, {to.Section, at.Offset + shift}}}
		}
		at = end
	}
	return nil
}

// compareInstruction returns the position after an instruction or some data, and whether it
// refers to what lies outside the function and does so as before.
func (p *proof) compareInstruction(f *function, at cpu.Position, shift uint32) (next cpu.Position, same bool) {
	from, to := f.at[Old].section, f.at[New].section
	p.leavesFunction = false
	switch from.kindAt(at.Offset) {
	case 'd':
		return cpu.Position{Offset: max(from.dataEnd(at.Offset), at.Offset+1)}, false
	case 't':
		at.Mode = 1
	default:
		at.Mode = 0
	}
	p.builder.Reset()
	old, known := p.unit.Decode(&p.builder, &from.Code, at)
	outside := func(x cpu.Val) bool { return x.Loc == cpu.Here && (x.K < f.Start || x.K >= f.End) }
	p.leavesFunction = known && slices.ContainsFunc(old.Steps, func(s cpu.Step) bool { return (s.Kind == cpu.Jump || s.Kind == cpu.Load) && outside(s.A) })
	if !p.leavesFunction {
		return old.Next, false
	}
	at.Offset += shift
	inst, known := p.unit.Decode(&p.builder, &to.Code, at)
	sameOperand := func(a, b cpu.Val) bool {
		switch {
		case a.Loc != b.Loc:
			return false
		case a.Loc == cpu.Linked:
			return p.sameRefs(place{from, a.K}, place{to, b.K}, from.RefAt(a.K), to.RefAt(b.K))
		case a.Loc == cpu.Here && from.functionAt(a.K&^1) == nil: // data that reads as a branch may lead anywhere
			return b.K == a.K+shift || p.addressOf(place{from, a.K}) == p.addressOf(place{to, b.K})
		case a.Loc == cpu.Here:
			return p.sameAddress(p.addressOf(place{from, a.K}), p.addressOf(place{to, b.K}))
		}
		return a == b
	}
	return old.Next, known && slices.EqualFunc(old.Steps, inst.Steps, func(a, b cpu.Step) bool {
		// A return address is past the end if a call comes last.
		same := a.Kind == cpu.Move && a.A.Loc == cpu.Here && b.A.K == a.A.K+shift || sameOperand(a.A, b.A) && sameOperand(a.B, b.B)
		a.A, a.B = b.A, b.B
		return same && a == b
	})
}

// movesDistance reports whether data in a function that has been kept differs only in words
// that have no relocation, and the function can still be proved.
func (p *proof) movesDistance(f *function, start, end uint32) bool {
	from, to, shift := f.at[Old].section, f.at[New].section, f.NewStart-f.Start
	for start < end {
		if start += p.sameBytes(place{from, start}, place{to, start + shift}, end-start); start < end {
			if start &^= 3; start+4 > end || bytes.Equal(from.Bytes[start:start+4], to.Bytes[start+shift:start+shift+4]) && len(from.RefsIn(start, start+4)) == 0 {
				return false
			}
			start += 4
		}
	}
	return p.prove(f) == nil
}
