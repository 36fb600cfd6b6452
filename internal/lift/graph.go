package lift

import (
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// builder turns one unit's listing into a graph.
type builder struct {
	*Unit
	fn *mir.Func
	// blocks holds the block that starts at each offset where one must.
	blocks   map[uint32]*mir.Block
	placed   map[*mir.Block]bool
	current  *mir.Block // nil where nothing falls through
	handlers []Handler
	tableAt  map[uint32]*mir.Table
	// dataAfter holds the block that each run of data follows.
	dataAfter map[uint32]*mir.Block
	// computedGoto says that some jump reads no table of the compiler's own making.
	computedGoto bool
}

// build makes the unit's Raw graph, or holds the unit.
func (u *Unit) build() {
	if u.listing == nil || u.listing.Problem != nil || len(u.entries) == 0 {
		return
	}
	b := &builder{
		Unit: u, fn: &mir.Func{Name: u.Name}, handlers: u.program.Handlers(u),
		blocks: map[uint32]*mir.Block{}, placed: map[*mir.Block]bool{},
		tableAt: map[uint32]*mir.Table{}, dataAfter: map[uint32]*mir.Block{},
	}
	for _, step := range []func() *hold.Error{
		b.makeBlocks, b.makeConstants, b.resolveIndirectJumps, b.checkReachable, b.resolveAnchors,
	} {
		if why := step(); why != nil {
			u.Hold(why)
			return
		}
	}
	u.Raw, u.neverExits = b.fn, u.Irregular == nil
	for _, in := range b.fn.Insts() {
		u.neverExits = u.neverExits && in.Flow != mir.Return && in.Flow != mir.TailCall && !u.mayLeaveBy(in)
	}
}

func (b *builder) blockAt(offset uint32) *mir.Block {
	if b.blocks[offset] == nil {
		b.blocks[offset] = &mir.Block{Origin: offset}
	}
	return b.blocks[offset]
}

// open appends a block, and lets the one before fall into it.
func (b *builder) open(block *mir.Block) {
	if b.current != nil {
		b.current.Next = block
	}
	b.fn.Blocks, b.placed[block], b.current = append(b.fn.Blocks, block), true, block
}

func (b *builder) makeBlocks() *hold.Error {
	lines := b.listing.Lines
	if len(lines) == 0 || lines[0].Start != b.Start {
		return hold.Errorf(hold.DataInCode, "at the entry")
	}
	b.findLeaders()
	for i := 0; i < len(lines); i++ {
		line := &lines[i]
		if b.blocks[line.Start] != nil || b.current == nil {
			b.open(b.blockAt(line.Start))
		}
		end := line.End
		if !line.Delayed {
			b.add(line)
		} else if i++; i == len(lines) {
			return hold.Errorf(hold.Instruction, "no delay slot at %#x", end)
		} else if why := b.addDelayed(line, &lines[i]); why != nil {
			return why
		} else {
			end = lines[i].End
		}
		if line.Table != nil {
			end = line.Table.End
		}
		if i+1 == len(lines) || lines[i+1].Start != end {
			if why := b.endRun(end); why != nil {
				return why
			}
		}
	}
	for _, offset := range slices.Sorted(maps.Keys(b.blocks)) {
		if !b.placed[b.blocks[offset]] {
			return hold.Errorf(hold.DataInCode, "%#x is referred to but starts no instruction", offset)
		}
	}
	return nil
}

// findLeaders makes the blocks that something other than fall-through leads to.
func (b *builder) findLeaders() {
	b.blockAt(b.Start)
	for offset, use := range b.labels {
		block := b.blockAt(offset)
		block.Named, block.Exposed = true, use != fromData
	}
	for _, h := range b.handlers {
		b.blockAt(h.Pad).Named = true
	}
	for _, line := range b.listing.Lines {
		if table := line.Table; table != nil {
			made := &mir.Table{Format: table.Format}
			for _, offset := range table.Targets {
				made.Targets = append(made.Targets, b.blockAt(offset))
			}
			if b.tableAt[table.Base] = made; line.Inst.Conditional() {
				b.blockAt(table.Default)
			}
		}
		if arg := line.Inst.Find(mir.KindAddress); arg != nil && line.Branch != 0 {
			b.blockAt(uint32(arg.Imm))
		}
	}
}

// instruction returns a line's instruction with its branch target resolved.
func (b *builder) instruction(line *listing.Line) *mir.Inst {
	in := line.Inst.Clone()
	if arg := in.Find(mir.KindAddress); arg != nil && line.Branch != 0 {
		if in.Flow == mir.Call { // recursion
			*arg = mir.RefTo(&mir.Ref{Type: line.Branch, Symbol: b.Section.Symbol, Addend: arg.Imm, Resolved: true})
		} else {
			*arg = mir.BlockAt(b.blockAt(uint32(arg.Imm)))
		}
	}
	if line.Table != nil {
		table := mir.TableAt(b.tableAt[line.Table.Base])
		table.Implicit = true
		in.Args = append(in.Args, table)
	}
	return in
}

// add appends a line to the current block, and ends the block if it must.
func (b *builder) add(line *listing.Line) {
	in, block := b.instruction(line), b.current
	block.Insts = append(block.Insts, in)
	switch pad := b.padFor(in); {
	case line.Table != nil:
		if b.current = nil; in.Conditional() {
			block.Next = b.blockAt(line.Table.Default)
		}
	case in.EndsBlock() && !in.Conditional():
		b.current = nil
	case in.EndsBlock() || pad != nil:
		block.Pad = pad
		b.blockAfter(line)
	}
}

// blockAfter makes the instruction after a line start a block.
func (b *builder) blockAfter(line *listing.Line) {
	next := line.End
	if line.Delayed {
		next += line.End - line.Start
	}
	if _, data := b.text.DataAt(next); next < b.End && !data {
		b.blockAt(next)
	}
}

func (b *builder) padFor(in *mir.Inst) *mir.Block {
	for _, h := range b.handlers {
		if in.Flow == mir.Call && h.Has(in.Origin) {
			return b.blockAt(h.Pad)
		}
	}
	return nil
}

// addDelayed dissolves a delay slot. Its instruction goes before the branch if
// that means the same, and else on each edge that executes it.
func (b *builder) addDelayed(line, slotLine *listing.Line) *hold.Error {
	branch, slot := line.Inst, slotLine.Inst.Clone()
	slot.Hint.InSlot = true
	operands := branch.Uses() &^ branch.Reads
	conflict := slot.Defs()&operands&^b.machine.ABI().Untouchable != 0
	// A floating-point compare sets state that no operand shows.
	conflict = conflict || branch.Op.Is(mir.Effect) && slot.Op.Is(mir.Effect) && !slot.Op.Is(mir.Stores) && len(slot.Args) > 0 && !slot.Args[0].Def
	switch {
	case slot.Flow != mir.Onward || slot.Op.Is(mir.System),
		(slot.Uses()|slot.Defs())&branch.Defs() != 0,
		(conflict || branch.Hint.Likely) && (branch.Flow != mir.Test || branch.Find(mir.KindAddress) == nil):
		return hold.Errorf(hold.Instruction, "the delay slot at %#x", slotLine.Start)
	case b.machine.IsNop(slot):
		b.add(line)
	case !conflict && !branch.Hint.Likely:
		b.current.Insts = append(b.current.Insts, slot)
		b.add(line)
	default:
		from := b.current
		b.add(line)
		target := from.Last().Find(mir.KindBlock)
		b.current = nil
		b.open(&mir.Block{Origin: slotLine.Start, Insts: []*mir.Inst{slot}, Next: target.Block()})
		*target, b.current = mir.BlockAt(b.current), from
		if !branch.Hint.Likely {
			b.open(&mir.Block{Origin: slotLine.Start, Insts: []*mir.Inst{slot.Clone()}})
		}
	}
	if entered := b.blocks[slotLine.Start]; entered != nil {
		if b.current != nil {
			b.current.Next = b.blockAt(slotLine.End)
		}
		b.current = nil
		b.open(entered)
		b.add(slotLine)
	}
	return nil
}

// endRun deals with data, or the unit's end, after an instruction. Control gets
// there only from a call that does not return, or where the source said that it
// cannot.
func (b *builder) endRun(end uint32) *hold.Error {
	last := b.fn.Blocks[len(b.fn.Blocks)-1]
	b.dataAfter[end] = last
	if b.current == nil {
		return nil
	}
	b.current = nil
	passed := false
	for _, block := range slices.Backward(b.fn.Blocks) {
		for _, in := range slices.Backward(block.Insts) {
			switch {
			case b.machine.IsNop(in):
			case in.Cond == mir.Always && (in.Flow == mir.Call || in.Op.Is(mir.System) || in.EndsBlock() && in.Flow != mir.Test && !passed):
				return nil
			case in.Flow == mir.Onward && b.text.Compiled:
				passed = true
			default:
				return hold.Errorf(hold.FixedDistance, "runs on past %#x", end)
			}
		}
	}
	return hold.Errorf(hold.FixedDistance, "runs on past %#x", end)
}

// checkReachable refuses code that no known edge leads to, as an unknown one may.
// A little padding is fine; a lot is there to put something at a fixed offset. So is
// what a compiler leaves behind when it copies instructions into delay slots.
func (b *builder) checkReachable() *hold.Error {
	const mostPadding = 7
	leftovers := b.text.Compiled && !b.computedGoto && slices.ContainsFunc(b.listing.Lines, func(line listing.Line) bool { return line.Delayed })
	b.fn.Link()
	reached := make([]bool, len(b.fn.Blocks))
	for _, block := range b.fn.ReversePostorder() {
		reached[block.ID] = true
	}
	for _, block := range b.fn.Blocks {
		last := block.Last()
		if reached[block.ID] || leftovers && (block.Next != nil || last != nil && last.Flow == mir.Jump) || b.text.Compiled && copiedToSlot(block) {
			continue
		}
		if len(block.Insts) > mostPadding || slices.ContainsFunc(block.Insts, func(in *mir.Inst) bool { return !b.machine.IsNop(in) }) {
			return hold.Errorf(hold.Unreachable, "at %#x", block.Origin)
		}
	}
	return nil
}

// copiedToSlot reports whether a block is one instruction that a branch has taken into its
// delay slot, in order to go past it.
func copiedToSlot(block *mir.Block) bool {
	return len(block.Insts) == 1 && block.Next != nil && slices.ContainsFunc(block.Next.Preds, func(from *mir.Block) bool {
		return slices.ContainsFunc(from.Insts, func(in *mir.Inst) bool { return in.Hint.InSlot && in.SameAs(block.Insts[0]) })
	})
}
