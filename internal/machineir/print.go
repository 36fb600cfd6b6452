package machineir

import (
	"fmt"
	"strings"
)

// The text form has one line for each slot, block and instruction:
//
//	slot0: size 8, private
//	b0:
//		entry ; =%0@r0
//		add =%1, %0, %0 lsl 2 [writes N Z]
//		str.pre %1, %0, 4, =%2
//		b.eq b2 [jump]
//		next b1
//
// A definition starts with =, a fixed register follows @, and implicit operands
// follow a semicolon. Package internal/irtext reads it back, so tests of passes are
// written in it.

// Dialect is a target's names.
type Dialect interface {
	RegName(Reg) string
	RegByName(string) (Reg, bool)
	OpByName(string) *Op
}

var (
	shiftNames     = []string{"", "lsl", "lsr", "asr", "ror", "rrx"}
	indexingNames  = []string{"", "pre", "post"}
	flowNames      = []string{"", "call", "jump", "test", "switch", "return", "tailcall", "halt"}
	placementNames = []string{"", "incoming", "outgoing", "pinned", "pinned-outgoing"}
)

// Print spells a function.
func (f *Func) Print(d Dialect) string {
	var text strings.Builder
	for i, b := range f.Blocks {
		b.ID = i
	}
	if f.Frame != nil {
		for _, s := range f.Frame.Slots {
			fmt.Fprintln(&text, s.print())
		}
	}
	for _, b := range f.Blocks {
		fmt.Fprintf(&text, "b%d:\n", b.ID)
		for _, in := range b.Insts {
			fmt.Fprintf(&text, "\t%s\n", in.Print(d))
		}
		if b.Pad != nil {
			fmt.Fprintf(&text, "\tpad b%d\n", b.Pad.ID)
		}
		if b.Next != nil {
			fmt.Fprintf(&text, "\tnext b%d\n", b.Next.ID)
		}
	}
	return text.String()
}

func (s *Slot) print() string {
	parts := []string{fmt.Sprintf("size %d", s.Size)}
	add := func(present bool, format string, args ...any) {
		if present {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(s.Align != 4, "align %d", s.Align)
	add(s.Placement != Local, "%s", placementNames[s.Placement])
	add(s.Private, "private")
	add(s.FromInput, "origin %d", s.Origin)
	add(s.Offset != 0, "offset %d", s.Offset)
	for _, e := range s.Scalars {
		add(true, "scalar %d %d", e.Start, e.End)
	}
	return fmt.Sprintf("slot%d: %s", s.ID, strings.Join(parts, ", "))
}

// Print spells an instruction.
func (in *Inst) Print(d Dialect) string {
	text := in.Op.Name
	for _, suffix := range []string{indexingNames[in.Indexing], in.Cond.String()} {
		if suffix != "" {
			text += "." + suffix
		}
	}
	separator := " "
	for i := range in.Args {
		if in.Args[i].Implicit && (i == 0 || !in.Args[i-1].Implicit) {
			separator = " ; "
		}
		text, separator = text+separator+in.Args[i].print(d), ", "
	}
	if in.Flow != Onward {
		text += " [" + flowNames[in.Flow] + "]"
	}
	for i, set := range []RegSet{in.Reads, in.Writes} {
		if set == 0 {
			continue
		}
		text += " [" + [...]string{"reads", "writes"}[i]
		for r := range set.All() {
			if name := d.RegName(r); !strings.HasPrefix(name, "?") {
				text += " " + name
			}
		}
		text += "]"
	}
	return text
}

func (o *Operand) print(d Dialect) string {
	plus := func(name string, offset int32) string {
		if offset == 0 {
			return name
		}
		return fmt.Sprintf("%s%+d", name, offset)
	}
	switch o.Kind {
	case KindReg:
		return o.printReg(d)
	case KindImm:
		return fmt.Sprint(o.Imm)
	case KindAddress:
		return fmt.Sprintf(".+%d", o.Imm)
	case KindRef:
		return o.Ref().print()
	case KindBlock:
		return fmt.Sprintf("b%d", o.Block().ID)
	case KindSlot:
		return plus(fmt.Sprintf("&slot%d", o.Slot().ID), o.Imm)
	case KindSpill:
		return plus(fmt.Sprintf("slot%d", o.Slot().ID), o.Imm)
	case KindConst:
		if c := o.Const(); len(c.Refs) == 1 && len(c.Data) == 4 {
			return "{" + c.Refs[0].print() + "}"
		}
		return plus(fmt.Sprintf("{%x}", o.Const().Data), o.Imm)
	case KindTable:
		text := "table"
		for _, to := range o.Table().Targets {
			text += fmt.Sprintf(" b%d", to.ID)
		}
		return text
	}
	return "anchor"
}

func (o *Operand) printReg(d Dialect) string {
	text := d.RegName(o.Reg)
	if o.Def {
		text = "=" + text
	} else if o.Negated {
		text = "-" + text
	}
	if r, fixed := o.Fixed(); fixed && o.IsVirtual() {
		text += "@" + d.RegName(r)
	}
	if o.Shift != NoShift {
		text += fmt.Sprintf(" %s %d", shiftNames[o.Shift], o.Imm)
	}
	return text
}

// print quotes the symbol's name, which comes from a user's file.
func (r *Ref) print() string {
	name := ""
	if r.Symbol != nil {
		if name = r.Symbol.Name; name == "" && r.Symbol.Section != nil {
			name = r.Symbol.Section.Name
		}
	}
	return fmt.Sprintf("%+q%+d:%d", name, r.Addend, r.Type)
}
