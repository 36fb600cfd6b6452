package lift

import (
	"cmp"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// resolveIndirectJumps decides where each jump through a register may go. A table
// in a data section is known by its relocations, so its bounds need no proof: a
// jump goes to the labels of the table that it reads, or failing that to all.
func (b *builder) resolveIndirectJumps() *hold.Error {
	var jumps []*mir.Block
	for _, block := range b.fn.Blocks {
		if in := block.Terminator(); in != nil && isIndirect(in) {
			jumps = append(jumps, block)
		} else if in != nil && in.Flow == mir.Switch && in.Find(mir.KindTable) == nil {
			return hold.Errorf(hold.IndirectJump, "the jump at %#x is marked as a call", in.Origin)
		}
	}
	if len(jumps) == 0 && len(b.labels) == 0 {
		return nil
	}
	everywhere := &mir.Table{}
	for _, block := range b.fn.Blocks {
		if b.labels[block.Origin]&fromData != 0 && block.Named {
			everywhere.Targets = append(everywhere.Targets, block)
		}
		if b.labels[block.Origin]&fromCode != 0 && len(jumps) > 0 {
			return hold.Errorf(hold.IndirectJump, "the address of %#x is taken", block.Origin)
		}
	}
	tables := make([]*mir.Table, len(jumps))
	if len(everywhere.Targets) > 0 {
		for _, block := range jumps {
			block.Last().Args = append(block.Last().Args, tableOperand(everywhere))
		}
		b.fn.Link()
		entries := b.indexEntries()
		for i, block := range jumps {
			tables[i] = b.tableRead(block, entries)
		}
	}
	claimed := map[*mir.Block]bool{}
	for i, block := range jumps {
		in, table := block.Last(), tables[i]
		switch {
		case table != nil:
		case in.Flow == mir.TailCall && len(everywhere.Targets) == 0:
			continue
		case in.Flow == mir.TailCall && slices.ContainsFunc(block.Insts, b.writesSP):
			in.Args = in.Args[:len(in.Args)-1]
			continue
		case len(everywhere.Targets) > 0 && (in.Flow == mir.Switch || b.setsModeBit(block)):
			table, b.computedGoto = &mir.Table{Targets: slices.Clone(everywhere.Targets)}, true
		default:
			return hold.Errorf(hold.IndirectJump, "at %#x", in.Origin)
		}
		if len(table.Targets) == 0 {
			return hold.Errorf(hold.IndirectJump, "at %#x", in.Origin)
		}
		in.Flow, *in.Find(mir.KindTable) = mir.Switch, tableOperand(table)
		for _, to := range table.Targets {
			claimed[to] = true
		}
	}
	for _, block := range everywhere.Targets {
		// Such a label may be a place that is patched, or one that a fault resumes at.
		if !claimed[block] && b.text.Compiled {
			return hold.Errorf(hold.IndirectJump, "data names %#x, which no jump is seen to reach", block.Origin)
		}
		block.Exposed = block.Exposed || !claimed[block]
	}
	return nil
}

// setsModeBit reports whether a block's jump goes to an address that has just been given
// its Thumb bit. That is a label, as a function's address has the bit already.
func (b *builder) setsModeBit(block *mir.Block) bool {
	target := block.Last().Uses() & mir.GeneralRegs &^ b.abi.Untouchable
	return b.text.Compiled && b.Mode == listing.Compact && target.Len() == 1 &&
		b.traceBack(place{block, len(block.Insts) - 1}, mir.InReg(target.First()), func(def *mir.Inst, _ place) bool {
			e := b.machine.Expr(def)
			return e.Kind == mir.Or && e.B.IsImm(1)
		})
}

// writesSP marks an epilogue, where a jump through a register is a tail call.
func (b *builder) writesSP(in *mir.Inst) bool { return in.Defs().Has(b.abi.SP) }

// isIndirect reports whether a terminator's target is not yet known. Its flow says
// what the target expects of that form of jump.
func isIndirect(in *mir.Inst) bool {
	return (in.Flow == mir.Switch || in.Flow == mir.TailCall) && in.Find(mir.KindTable) == nil && in.Find(mir.KindRef) == nil
}

// address is a place in a section.
type address struct {
	section *object.Section
	offset  uint32
}

func addressOf(ref *mir.Ref) address {
	return address{ref.Symbol.Section, ref.Symbol.Value + uint32(ref.Addend)}
}

// entryIndex finds the words of data that point into a unit.
type entryIndex struct {
	// from holds, for each, itself and those after it in its section.
	from map[address][]tableEntry
	// named is the places that the unit refers to.
	named map[address]bool
}

func (b *builder) indexEntries() entryIndex {
	index, bySection := entryIndex{map[address][]tableEntry{}, map[address]bool{}}, map[*object.Section][]tableEntry{}
	for _, e := range b.tables {
		bySection[e.section] = append(bySection[e.section], e)
	}
	for _, entries := range bySection {
		slices.SortFunc(entries, func(a, b tableEntry) int { return cmp.Compare(a.offset, b.offset) })
		for i, e := range slices.Backward(entries) {
			index.from[e.address] = entries[i:]
		}
	}
	for i := range b.Fixups {
		if ref := &b.Fixups[i].Ref; ref.Symbol != nil && bySection[ref.Symbol.Section] != nil {
			index.named[addressOf(ref)] = true
		}
	}
	return index
}

// tableRead returns the one table that a block's jump takes its target from.
func (b *builder) tableRead(block *mir.Block, entries entryIndex) *mir.Table {
	var starts []address
	seen, asked := map[*mir.Inst]bool{}, map[query]bool{}
	note := func(ref *mir.Ref) {
		if ref.Symbol != nil && entries.from[addressOf(ref)] != nil && !slices.Contains(starts, addressOf(ref)) {
			starts = append(starts, addressOf(ref))
		}
	}
	// The slice follows sums, and of loads only the first, which reads the entry.
	var slice func(in *mir.Inst, at place, loaded bool) bool
	slice = func(in *mir.Inst, at place, loaded bool) bool {
		if seen[in] {
			return true
		}
		seen[in] = true
		if arg := in.Find(mir.KindRef); arg != nil {
			note(arg.Ref())
			return true
		}
		if arg := in.Find(mir.KindConst); arg != nil {
			for i := range arg.Const().Refs {
				note(&arg.Const().Refs[i].Ref)
			}
			return true
		}
		if loads := in.Op.Is(mir.Loads); loads && !loaded || in.EndsBlock() || b.machine.Expr(in).Kind == mir.Add {
			for r := range (in.Uses() &^ in.Reads & mir.GeneralRegs).All() {
				b.traceBackOnce(asked, at, mir.InReg(r), func(def *mir.Inst, at place) bool { return slice(def, at, loaded || loads) })
			}
		}
		return true
	}
	slice(block.Last(), place{block, len(block.Insts) - 1}, false)
	if len(starts) != 1 {
		return nil
	}
	if b.program.inVariable(starts[0]) {
		b.computedGoto = true
		return &mir.Table{Targets: block.Last().Find(mir.KindTable).Table().Targets}
	}
	// The table is taken to run on through any that adjoin it and that no other
	// instruction names.
	table := &mir.Table{}
	for i, e := range entries.from[starts[0]] {
		if i > 0 && entries.named[e.address] {
			break
		}
		if to := b.leaderAt(e.target); to != nil && *to != nil {
			table.Targets = append(table.Targets, *to)
		}
	}
	return table
}

// inVariable reports whether data belongs to a variable, as the table of a
// computed goto does. Code may index such a table from any of its entries.
func (p *Program) inVariable(at address) bool {
	_, found := listing.RangeAt(p.variables()[at.section], at.offset)
	return found
}
