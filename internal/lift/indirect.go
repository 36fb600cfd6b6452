package lift

import (
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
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
		b.linkThroughHub(jumps, everywhere.Targets)
		entries := b.indexEntries()
		for i, block := range jumps {
			tables[i] = b.tableRead(block, entries, everywhere)
		}
	}
	claimed := map[*mir.Block]bool{}
	for i, block := range jumps {
		in, table := block.Last(), tables[i]
		switch {
		case table != nil:
		case in.Flow == mir.TailCall && (len(everywhere.Targets) == 0 || slices.ContainsFunc(block.Insts, b.writesSP)):
			continue
		case len(everywhere.Targets) > 0 && (in.Flow == mir.Switch || b.setsModeBit(block)):
			table, b.computedGoto = &mir.Table{Targets: slices.Clone(everywhere.Targets)}, true
		default:
			return hold.Errorf(hold.IndirectJump, "at %#x", in.Origin)
		}
		if len(table.Targets) == 0 {
			return hold.Errorf(hold.IndirectJump, "at %#x", in.Origin)
		}
		in.Flow, in.Args = mir.Switch, append(in.Args, tableOperand(table))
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

// linkThroughHub links the function, for tracing back, as if each jump could go to each
// label. A block between the two keeps the number of edges down.
func (b *builder) linkThroughHub(jumps, labels []*mir.Block) {
	b.fn.Link()
	hub := &mir.Block{ID: len(b.fn.Blocks), Preds: jumps}
	for _, block := range labels {
		block.Preds = append(block.Preds, hub)
	}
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
