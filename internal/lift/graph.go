package lift

import (
	"cmp"
	"slices"
	"sort"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// builder turns one unit's listing into a graph, of the listing's own instructions.
type builder struct {
	*Unit
	fn *mir.Func
	// leaders holds the block that starts at each line where one must, and strays the
	// offsets where one must though no line does.
	leaders []*mir.Block
	strays  []uint32
	// spare is room for blocks. Insts is the blocks' instructions, and the current block
	// has those from first on.
	spare    []mir.Block
	insts    []*mir.Inst
	first    int
	current  *mir.Block // nil where nothing falls through
	handlers []Handler
	tableAt  map[uint32]*mir.Table
	// dataAfter holds the block that each run of data follows.
	dataAfter map[uint32]*mir.Block
	// reading holds the lines with the address of data or of a table.
	reading []*listing.Line
	// anchors counts the lines that add the pc to a constant.
	anchors int
	// delays says that there are delay slots.
	delays bool
	// computedGoto says that some jump reads no table of the compiler's own making.
	computedGoto bool
}

// build makes the unit's graph, or holds the unit.
func (u *Unit) build() {
	if u.listing == nil || u.listing.Problem != nil || len(u.entries) == 0 {
		return
	}
	b := &builder{
		Unit: u, fn: &mir.Func{Name: u.Name}, handlers: u.program.Handlers(u),
		tableAt: map[uint32]*mir.Table{}, dataAfter: map[uint32]*mir.Block{},
	}
	slices.SortStableFunc(b.handlers, func(x, y Handler) int { return cmp.Compare(x.Start, y.Start) })
	for _, step := range []func(*builder) *hold.Error{
		(*builder).makeBlocks, (*builder).makeConstants, (*builder).resolveIndirectJumps, (*builder).checkReachable, (*builder).resolveAnchors,
	} {
		if why := step(b); why != nil {
			u.Hold(why)
			return
		}
	}
	u.Raw, u.neverExits = b.summarize(), u.Irregular == nil && !b.exits()
	u.checkHandlers(b.handlers)
}

func (b *builder) exits() bool {
	return slices.ContainsFunc(b.fn.Blocks, func(block *mir.Block) bool { return isExit(block.Last()) }) ||
		slices.ContainsFunc(b.insts, b.mayLeaveBy)
}

func isExit(in *mir.Inst) bool {
	return in != nil && (in.Flow == mir.Return || in.Flow == mir.TailCall)
}

func (b *builder) newBlock(origin uint32) *mir.Block {
	if len(b.spare) == 0 {
		return &mir.Block{Origin: origin}
	}
	block := &b.spare[0]
	block.Origin, b.spare = origin, b.spare[1:]
	return block
}

// leaderAt is where the block that starts at an offset is kept, or nil if no line starts there.
func (b *builder) leaderAt(offset uint32) **mir.Block {
	if i := b.listing.IndexAt(offset); i >= 0 && b.listing.Lines[i].Start == offset {
		return &b.leaders[i]
	}
	return nil
}

func (b *builder) blockAt(offset uint32) *mir.Block {
	leader := b.leaderAt(offset)
	if leader == nil {
		b.strays = append(b.strays, offset)
		return b.newBlock(offset)
	}
	if *leader == nil {
		*leader = b.newBlock(offset)
	}
	return *leader
}

// open appends a block, and lets the one before fall into it.
func (b *builder) open(block *mir.Block) {
	if b.current != nil {
		b.current.Next = block
	}
	b.fn.Blocks, b.current, b.first = append(b.fn.Blocks, block), block, len(b.insts)
}

// put appends an instruction to the block that has just been opened.
func (b *builder) put(in *mir.Inst) {
	b.insts = append(b.insts, in)
	b.current.Insts = slices.Clip(b.insts[b.first:])
}

func (b *builder) makeBlocks() *hold.Error {
	lines := b.listing.Lines
	if len(lines) == 0 || lines[0].Start != b.Start {
		return hold.Errorf(hold.DataInCode, "at the entry")
	}
	b.makeRoom()
	b.findLeaders()
	for i := 0; i < len(lines); i++ {
		line := &lines[i]
		if b.leaders[i] == nil && b.current == nil {
			b.leaders[i] = b.newBlock(line.Start)
		}
		if b.leaders[i] != nil {
			b.open(b.leaders[i])
		}
		end := line.End
		if !line.Delayed {
			b.add(i)
		} else if i++; i == len(lines) {
			return hold.Errorf(hold.Instruction, "no delay slot at %#x", end)
		} else if why := b.addDelayed(i - 1); why != nil {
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
	if len(b.strays) > 0 {
		return hold.Errorf(hold.DataInCode, "%#x is referred to but starts no instruction", slices.Min(b.strays))
	}
	return nil
}

// makeRoom allocates for about as many blocks as there will be.
func (b *builder) makeRoom() {
	lines, ends := b.listing.Lines, 0
	for i := range lines {
		if lines[i].Inst.EndsBlock() {
			ends++
		}
	}
	b.spare, b.fn.Blocks = make([]mir.Block, ends+ends/4), make([]*mir.Block, 0, ends+ends/2+2)
	b.leaders, b.insts = make([]*mir.Block, len(lines)), make([]*mir.Inst, 0, len(lines))
}

// findLeaders makes the blocks that something other than fall-through leads to, and has
// branches name them.
func (b *builder) findLeaders() {
	b.blockAt(b.Start)
	for offset, use := range b.labels {
		block := b.blockAt(offset)
		block.Named, block.Exposed = true, use != fromData
	}
	for _, h := range b.handlers {
		b.blockAt(h.Pad).Named = true
	}
	for i := range b.listing.Lines {
		line := &b.listing.Lines[i]
		if b.delays = b.delays || line.Delayed; line.PCBias != 0 {
			b.anchors++
		}
		if table := line.Table; table != nil {
			made := &mir.Table{Format: table.Format}
			for _, offset := range table.Targets {
				made.Targets = append(made.Targets, b.blockAt(offset))
			}
			if b.tableAt[table.Base] = made; line.Inst.Conditional() {
				b.blockAt(table.Default)
			}
			line.Inst.Args = append(line.Inst.Args, tableOperand(made))
		}
		switch arg := line.Inst.Find(mir.KindAddress); {
		case arg == nil:
		case line.Branch == 0:
			b.reading = append(b.reading, line)
		case line.Inst.Flow == mir.Call: // recursion
			*arg = mir.RefTo(&mir.Ref{Type: line.Branch, Symbol: b.Section.Symbol, Addend: arg.Imm, Resolved: true})
		default:
			*arg = mir.BlockAt(b.blockAt(uint32(arg.Imm)))
		}
	}
}

func tableOperand(table *mir.Table) mir.Operand {
	arg := mir.TableAt(table)
	arg.Implicit = true
	return arg
}

// add appends a line to the current block, and ends the block if it must.
func (b *builder) add(index int) {
	line, block := &b.listing.Lines[index], b.current
	in := line.Inst
	b.put(in)
	switch pad := b.padFor(in); {
	case line.Table != nil:
		if b.current = nil; in.Conditional() {
			block.Next = b.blockAt(line.Table.Default)
		}
	case in.EndsBlock() && !in.Conditional():
		b.current = nil
	case in.EndsBlock() || pad != nil:
		block.Pad = pad
		b.blockAfter(index)
	}
}

// blockAfter makes the instruction after a line, and after its delay slot, start a block.
func (b *builder) blockAfter(index int) {
	lines := b.listing.Lines
	if lines[index].Delayed {
		index++
	}
	if next := index + 1; next < len(lines) && lines[next].Start == lines[index].End && b.leaders[next] == nil {
		b.leaders[next] = b.newBlock(lines[next].Start)
	}
}

func (b *builder) padFor(in *mir.Inst) *mir.Block {
	if in.Flow != mir.Call {
		return nil
	}
	i := sort.Search(len(b.handlers), func(i int) bool { return b.handlers[i].End > in.Origin })
	if i < len(b.handlers) && b.handlers[i].Has(in.Origin) {
		return b.blockAt(b.handlers[i].Pad)
	}
	return nil
}
