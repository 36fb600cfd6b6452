package lift

import (
	"cmp"
	"slices"

	"github.com/zrelink/zrelink/internal/hold"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// place is the point before an instruction.
type place struct {
	block *mir.Block
	index int
}

// traceBack calls found on each instruction that may have computed what a
// location holds at a place, looking through copies and through spills at a
// fixed offset from sp. It fails if found does, or if the value comes from the
// caller. Paths through a call that overwrites the register do not count: they
// are fall-throughs from calls that do not return.
func (b *builder) traceBack(from place, loc mir.Location, found func(*mir.Inst, place) bool) bool {
	return b.traceBackOnce(map[query]bool{}, from, loc, found)
}

// query asks what a location holds at a place.
type query struct {
	place
	loc mir.Location
	// under is a predicate that holds, if no flag has changed since.
	under mir.Cond
}

// traceBackOnce is traceBack without the queries that have been seen already.
func (b *builder) traceBackOnce(seen map[query]bool, from place, loc mir.Location, found func(*mir.Inst, place) bool) bool {
	abi := b.machine.ABI()
	work := []query{{from, loc, from.block.Insts[from.index].Cond}}
search:
	for len(work) > 0 {
		q := work[len(work)-1]
		if work = work[:len(work)-1]; seen[q] {
			continue
		}
		seen[q] = true
		for q.index > 0 {
			q.index--
			in := q.block.Insts[q.index]
			if in.Writes&mir.Flags != 0 {
				q.under = mir.Always
			}
			source, writes := b.sourceOf(in, q.loc, abi.SP)
			switch {
			case !writes || q.under != mir.Always && in.Cond == q.under.Not():
				continue
			case source != 0:
				work = append(work, query{q.place, source, mir.Always})
			case !found(in, q.place):
				return false
			}
			if in.Cond == mir.Always || in.Cond == q.under {
				continue search
			}
		}
		if q.block.ID == 0 || q.block.Exposed {
			return false
		}
		r, inReg := q.loc.Reg()
		for _, pred := range q.block.Preds {
			if !inReg || !abi.Clobbered.Has(r) || len(q.block.Preds) == 1 || !b.endsInForeignCall(pred) {
				work = append(work, query{place{pred, len(pred.Insts)}, q.loc, mir.Always})
			}
		}
	}
	return true
}

// endsInForeignCall reports whether a block ends by calling another object, which
// no compiler expects a scratch register to survive.
func (b *builder) endsInForeignCall(block *mir.Block) bool {
	last := block.Last()
	if last == nil || last.Flow != mir.Call || last.Cond != mir.Always {
		return false
	}
	arg := last.Find(mir.KindRef)
	return arg != nil && arg.Ref().Symbol != nil && arg.Ref().Symbol.Section == nil && !isHelper(arg.Ref().Symbol.Name)
}

// sourceOf reports whether an instruction writes a location, and if it only
// copies to it, from where. A frame location here is an offset from sp.
func (b *builder) sourceOf(in *mir.Inst, loc mir.Location, sp mir.Reg) (source mir.Location, writes bool) {
	t, moves := b.machine.Transfer(in)
	moves = moves && t.Base == sp && t.Index == nil && !t.Updates && t.Each == 4
	if r, inReg := loc.Reg(); inReg {
		if !in.Defs().Has(r) {
			return 0, false
		}
		if e := b.machine.Expr(in); e.Kind == mir.Move && e.A.IsPlain() {
			return mir.InReg(e.A.Reg), true
		}
		for i := 0; moves && i < t.Count; i++ {
			if in.Args[t.First+i].Reg == r {
				return mir.InFrame(t.Offset + 4*int32(i)), true
			}
		}
		return 0, true
	}
	offset, _ := loc.Frame()
	if i := int(offset-t.Offset) / 4; moves && in.Op.Is(mir.Stores) && offset >= t.Offset && i < t.Count {
		return mir.InReg(in.Args[t.First+i].Reg), true
	}
	return 0, in.Defs().Has(sp)
}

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
	everywhere := &mir.Table{}
	for _, block := range b.fn.Blocks {
		if b.labels[block.Origin]&fromData != 0 && block.Named {
			everywhere.Targets = append(everywhere.Targets, block)
		}
		if b.labels[block.Origin]&fromCode != 0 && len(jumps) > 0 {
			return hold.Errorf(hold.IndirectJump, "the address of %#x is taken", block.Origin)
		}
	}
	operand := mir.TableAt(everywhere)
	operand.Implicit = true
	if len(everywhere.Targets) > 0 {
		for _, block := range jumps {
			block.Last().Args = append(block.Last().Args, operand)
		}
	}
	b.fn.Link()
	tables := make([]*mir.Table, len(jumps))
	for i, block := range jumps {
		if len(everywhere.Targets) > 0 {
			tables[i] = b.tableRead(block)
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
		operand = mir.TableAt(table)
		operand.Implicit = true
		in.Flow, *in.Find(mir.KindTable) = mir.Switch, operand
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
	target := block.Last().Uses() & mir.GeneralRegs &^ b.machine.ABI().Untouchable
	return b.text.Compiled && b.Mode == listing.Compact && target.Len() == 1 &&
		b.traceBack(place{block, len(block.Insts) - 1}, mir.InReg(target.First()), func(def *mir.Inst, _ place) bool {
			e := b.machine.Expr(def)
			return e.Kind == mir.Or && e.B.IsImm(1)
		})
}

// writesSP marks an epilogue, where a jump through a register is a tail call.
func (b *builder) writesSP(in *mir.Inst) bool { return in.Defs().Has(b.machine.ABI().SP) }

// isIndirect reports whether a terminator's target is not yet known. Its flow says
// what the target expects of that form of jump.
func isIndirect(in *mir.Inst) bool {
	return (in.Flow == mir.Switch || in.Flow == mir.TailCall) && in.Find(mir.KindTable) == nil && in.Find(mir.KindRef) == nil
}

// tableRead returns the one table that a block's jump takes its target from.
func (b *builder) tableRead(block *mir.Block) *mir.Table {
	type address struct {
		section *object.Section
		offset  uint32
	}
	starts, seen, asked := map[address]bool{}, map[*mir.Inst]bool{}, map[query]bool{}
	note := func(ref *mir.Ref) {
		if ref.Symbol != nil {
			at := address{ref.Symbol.Section, ref.Symbol.Value + uint32(ref.Addend)}
			if slices.ContainsFunc(b.tables, func(e tableEntry) bool { return e.section == at.section && e.offset == at.offset }) {
				starts[at] = true
			}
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
	// The table is taken to run on through any that adjoin it and that no other
	// instruction names.
	named := map[address]bool{}
	for _, ref := range b.Fixups {
		if ref.Symbol != nil {
			named[address{ref.Symbol.Section, ref.Symbol.Value + uint32(ref.Addend)}] = true
		}
	}
	table := &mir.Table{}
	for start := range starts {
		if hasSymbolAt(b.program.File, start.section, start.offset) {
			table.Targets, b.computedGoto = block.Last().Find(mir.KindTable).Table().Targets, true
			break
		}
		entries := slices.DeleteFunc(slices.Clone(b.tables), func(e tableEntry) bool { return e.section != start.section || e.offset < start.offset })
		slices.SortFunc(entries, func(a, b tableEntry) int { return cmp.Compare(a.offset, b.offset) })
		for i, e := range entries {
			if i > 0 && named[address{e.section, e.offset}] {
				break
			}
			if to := b.blocks[e.target]; to != nil {
				table.Targets = append(table.Targets, to)
			}
		}
	}
	return table
}

// hasSymbolAt reports whether data belongs to a variable, as the table of a
// computed goto does. Code may index such a table from any of its entries.
func hasSymbolAt(f *object.File, s *object.Section, offset uint32) bool {
	return slices.ContainsFunc(f.Symbols, func(sym *object.Symbol) bool {
		return sym.Section == s && sym.Value <= offset && offset < sym.Value+sym.Size
	})
}
