package lift

import (
	"cmp"
	"slices"

	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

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
func (b *builder) tableRead(block *mir.Block, entries entryIndex, everywhere *mir.Table) *mir.Table {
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
			regs := in.Uses() &^ in.Reads & mir.GeneralRegs
			if !loads && !loaded { // what is added to an entry, such as the global pointer, names no table
				regs = cmp.Or(b.justLoaded(at, regs), regs)
			}
			for r := range regs.All() {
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
		return &mir.Table{Targets: everywhere.Targets}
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

// justLoaded is those of some registers that, at a place, its block has last written by a
// load from neither the frame nor a symbol.
func (b *builder) justLoaded(at place, regs mir.RegSet) (loaded mir.RegSet) {
	for _, in := range slices.Backward(at.block.Insts[:at.index]) {
		if t, ok := b.machine.Transfer(in); ok && in.Cond == mir.Always && !b.abi.bases.Has(t.Base) && in.Find(mir.KindRef) == nil {
			loaded |= in.Defs() & regs
		}
		regs &^= in.Defs()
	}
	return loaded
}

// inVariable reports whether data belongs to a variable, as the table of a
// computed goto does. Code may index such a table from any of its entries.
func (p *Program) inVariable(at address) bool {
	_, found := listing.RangeAt(p.variables()[at.section], at.offset)
	return found
}
