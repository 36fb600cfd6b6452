package arm32

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// The layouts of the jump tables that compilers put in code.
const (
	byteOffsets       mir.TableFormat = 1 + iota // tbb, __gnu_thumb1_case_uqi
	halfOffsets                                  // tbh, __gnu_thumb1_case_uhi
	signedByteOffsets                            // __gnu_thumb1_case_sqi
	signedHalfOffsets                            // __gnu_thumb1_case_shi
	wordOffsets                                  // __gnu_thumb1_case_si, and Clang's position-independent A32
	thumbWordOffsets                             // GCC's position-independent Thumb-2
	addresses                                    // ldr pc, and mov pc in LLVM's Thumb-1
	branches                                     // add pc, pc, r, lsl #2
	llvmByteOffsets                              // opCaseByte
	llvmHalfOffsets                              // opCaseHalf
)

const caseHelperPrefix = "__gnu_thumb1_case_"

var caseHelpers = []string{byteOffsets: "uqi", halfOffsets: "uhi", signedByteOffsets: "sqi", signedHalfOffsets: "shi", wordOffsets: "si"}

// TableLayout is how the entries of a format lie.
func (m *Machine) TableLayout(format mir.TableFormat) mir.TableLayout {
	var thumbBit int32
	if m.codec.thumb {
		thumbBit = 1
	}
	return [...]mir.TableLayout{
		byteOffsets:       {EntrySize: 1, Shift: 1},
		halfOffsets:       {EntrySize: 2, Shift: 1},
		signedByteOffsets: {EntrySize: 1, Shift: 1, Signed: true},
		signedHalfOffsets: {EntrySize: 2, Shift: 1, Signed: true},
		wordOffsets:       {EntrySize: 4, Align: 4, Signed: true},
		thumbWordOffsets:  {EntrySize: 4, Align: 4, Signed: true, Bias: 1},
		addresses:         {EntrySize: 4, Align: 4, Relocation: uint32(elf.R_ARM_ABS32), Bias: thumbBit},
		branches:          {},
		llvmByteOffsets:   {EntrySize: 1, Shift: 1, Bias: -2},
		llvmHalfOffsets:   {EntrySize: 2, Shift: 1, Bias: -2},
	}[format]
}

// WidenTable changes a Switch to the next format up.
func (*Machine) WidenTable(in *mir.Inst) bool {
	table := in.Find(mir.KindTable).Table()
	switch {
	case in.Op == opTBB:
		in.Op, in.Hint.Form, table.Format = opTBH, 0, halfOffsets
	case in.Op == opBL && table.Format != wordOffsets:
		table.Format = map[mir.TableFormat]mir.TableFormat{
			byteOffsets: halfOffsets, signedByteOffsets: signedHalfOffsets, halfOffsets: wordOffsets, signedHalfOffsets: wordOffsets,
		}[table.Format]
		helper := &object.Symbol{Name: caseHelperPrefix + caseHelpers[table.Format], Bind: elf.STB_GLOBAL}
		in.Args[0] = mir.RefTo(&mir.Ref{Type: uint32(relocThumbCall), Symbol: helper, New: true})
	default:
		return false
	}
	return true
}

// caseHelperTable recognises a call to one of libgcc's routines that jump through
// the table at their return address. They keep all but ip, lr and the flags.
func (d *disassembler) caseHelperTable(line *listing.Line, callee string) {
	suffix, ok := strings.CutPrefix(callee, caseHelperPrefix)
	if !ok {
		return
	}
	if format := slices.Index(caseHelpers, suffix); format > 0 {
		d.readTable(line, line.End, mir.TableFormat(format))
	}
	if in := line.Inst; line.Table != nil {
		in.Flow, in.Reads, in.Writes = mir.Switch, mir.Regs(r0, sp), mir.Regs(ip, lr)|mir.Flags
	} else {
		d.Fail(hold.IndirectJump, "the table of %s at %#x", callee, in.Origin)
	}
}

// inlineTable recognises an indirect jump that its table follows, and returns how
// many of the lines after it are part of that.
func (d *disassembler) inlineTable(line *listing.Line, rest []listing.Line) int {
	in, args := line.Inst, line.Inst.Explicit()
	indexed := len(args) == 3 && args[2].Kind == mir.KindReg && args[2].Shift == mir.ShiftLSL && args[2].Imm == 2 && !args[2].Negated
	switch {
	case in.Op == opTBB && args[0].Is(pc):
		d.readTable(line, line.End, byteOffsets)
	case in.Op == opTBH && args[0].Is(pc):
		d.readTable(line, line.End, halfOffsets)
	case indexed && args[1].Is(pc) && in.Cond != mir.Always && !d.codec.thumb:
		return d.guardedTable(line, rest)
	case in.Cond != mir.Always:
	case indexed && in.Op == opLDR && d.addressesTable(line, args[1].Reg),
		in.Op == opMOV && d.codec.thumb && args[1].IsPlain() && d.loadedEntry(line, args[1].Reg):
		return d.wordTable(line, rest, addresses)
	case in.Op == opBX && d.codec.thumb && d.addsEntry(line, d.previous(1), d.previous(2)) && d.previous(1).Args[0].Is(args[0].Reg):
		return d.wordTable(line, rest, thumbWordOffsets)
	case !d.codec.thumb && d.addsEntry(line, in, d.previous(1)):
		return d.wordTable(line, rest, wordOffsets)
	}
	return 0
}

// addressesTable reports whether a register has just been pointed past a jump.
func (d *disassembler) addressesTable(jump *listing.Line, base mir.Reg) bool {
	for n := 1; n <= 6; n++ {
		if in := d.previous(n); in.Op == opADR && in.Args[0].Is(base) {
			return in.Args[1].Kind == mir.KindAddress && uint32(in.Args[1].Imm) == (jump.End+3)&^3
		}
	}
	return false
}

// loadedEntry reports whether a register has just been loaded from the table that follows a jump.
func (d *disassembler) loadedEntry(jump *listing.Line, r mir.Reg) bool {
	for n := 1; n <= 4; n++ {
		if load := d.previous(n); load.Defs().Has(r) {
			return load.Op == opLDR && load.Args[1].IsPlain() && load.Args[2].IsPlain() &&
				(d.addressesTable(jump, load.Args[1].Reg) || d.addressesTable(jump, load.Args[2].Reg))
		}
	}
	return false
}

// addsEntry reports whether add sums a table's address and what load read from it.
func (d *disassembler) addsEntry(jump *listing.Line, add, load *mir.Inst) bool {
	if add.Op != opADD || load.Op != opLDR || !load.Args[1].IsPlain() || !d.addressesTable(jump, load.Args[1].Reg) {
		return false
	}
	entry, base := load.Args[0].Reg, load.Args[1].Reg
	return add.Args[1].Is(entry) && add.Args[2].Is(base) || add.Args[1].Is(base) && add.Args[2].Is(entry)
}

// wordTable reads an aligned table, and takes in the nop that may align it.
func (d *disassembler) wordTable(line *listing.Line, rest []listing.Line, format mir.TableFormat) int {
	if d.readTable(line, line.End, format); line.Table != nil && len(rest) > 0 && rest[0].Start < line.Table.Base {
		return 1
	}
	return 0
}

// guardedTable reads A32's predicated jump, whose table follows the branch to the default.
func (d *disassembler) guardedTable(line *listing.Line, rest []listing.Line) int {
	var targets []uint32
	for i, next := range rest {
		in := next.Inst
		if next.Start != line.End+4*uint32(i) || in == nil || in.Op != opB || in.Cond != mir.Always || in.Args[0].Kind != mir.KindAddress {
			break
		}
		targets = append(targets, uint32(in.Args[0].Imm))
	}
	if len(targets) == 0 || !d.Has(targets[0]) {
		return 0
	}
	taken := 1
	if line.Inst.Op == opLDR {
		d.readTable(line, line.End+4, addresses)
	} else if count := d.casesBefore(line.Inst); line.Inst.Op == opADD && count > 0 && count <= len(targets) {
		// The last case may follow the table in place of a branch to it.
		taken = min(count+1, len(targets))
		end := line.End + 4*uint32(taken)
		line.Table = &listing.Table{
			Format: branches, Range: listing.Range{Start: line.End, End: end}, Base: line.End + 4,
			Targets: append(targets[1:taken:taken], end)[:count],
		}
	}
	if line.Table == nil {
		return 0
	}
	line.Table.Start, line.Table.Default = line.End, targets[0]
	return taken
}

// casesBefore is how many indices the compare before a jump lets through, or 0.
func (d *disassembler) casesBefore(jump *mir.Inst) int {
	cmp := d.previous(1)
	if cmp.Op != opCMP || cmp.Cond != mir.Always || !cmp.Args[0].Is(jump.Args[2].Reg) || cmp.Args[1].Kind != mir.KindImm || jump.Cond != mir.LS {
		return 0
	}
	return int(cmp.Args[1].Imm) + 1
}

// readTable reads the entries in the data at an offset. The table ends with the
// data, at a constant, or at the first entry that leads to no code.
func (d *disassembler) readTable(line *listing.Line, start uint32, format mir.TableFormat) {
	layout := d.TableLayout(format)
	base := start
	if layout.Align != 0 {
		base = (start + 3) &^ 3
	}
	run, ok := d.DataAt(base)
	if !ok || !d.IsPadding(d.Bytes[start:base]) {
		return
	}
	// Tables come in order, so a constant before this one bounds no other.
	if d.constants = slices.DeleteFunc(d.constants, func(at uint32) bool { return at <= base }); len(d.constants) > 0 {
		run.End = min(run.End, slices.Min(d.constants))
	}
	table := &listing.Table{Format: format, Range: listing.Range{Start: start, End: base}, Base: base}
	for ; table.End+layout.EntrySize <= run.End; table.End += layout.EntrySize {
		target, ok := d.entryTarget(table.End, base, &layout)
		if _, data := d.DataAt(target); !ok || data || !d.Has(target) {
			break
		}
		table.Targets = append(table.Targets, target)
	}
	if table.End += table.End & 1; len(table.Targets) > 0 {
		line.Table = table
	}
}

func (d *disassembler) entryTarget(at, base uint32, layout *mir.TableLayout) (uint32, bool) {
	refs := d.RefsIn(at, at+layout.EntrySize)
	if layout.Relocation != 0 || len(refs) > 0 {
		if len(refs) != 1 || refs[0].Type != layout.Relocation {
			return 0, false
		}
		return d.Text.Target(&refs[0].Ref)
	}
	entry := int32(d.Bytes[at])
	switch layout.EntrySize {
	case 2:
		entry = int32(d.order.Uint16(d.Bytes[at:]))
	case 4:
		entry = int32(d.order.Uint32(d.Bytes[at:]))
	}
	if unused := 32 - 8*layout.EntrySize; layout.Signed {
		entry = entry << unused >> unused
	}
	return base + uint32(entry<<layout.Shift-layout.Bias), true
}
