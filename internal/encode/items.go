package encode

import (
	"fmt"
	"slices"
	"sync"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// item is one piece of the output: an instruction, a label, a table or a constant.
type item struct {
	offset, size uint32
	// align is what the item's offset must be a multiple of, if not 0.
	align uint32

	// bytes is the instruction as it was last encoded.
	bytes        [4]byte
	inst, serves *mir.Inst
	site         mir.Site
	// placeful says that the instruction's encoding depends on where things are.
	placeful bool
	// relocated says that it has a reference or an anchor.
	relocated bool
	// skips says that it only branches past its longer half, so distance is not its trouble.
	skips bool
	// loads is the constant that the instruction refers to, and entry its copy of that.
	loads *mir.Const
	entry *item
	// glued says that nothing may come between this and the item before, and
	// barrier that control does not pass from this to the next.
	glued, barrier bool

	// label is the block that starts here, and ends the one that this is the last of.
	label, ends *mir.Block
	// table marks the first entry of the table of Switch item owner.
	table    *mir.Table
	owner    *item
	constant *mir.Const
}

// assembler lays out one function.
type assembler struct {
	Machine
	Options
	items []*item
	space scratch.Slab[item]
	// labels is indexed by block ID.
	labels []*item
	tables map[*mir.Table]*item
	// liveOut is what is live after each block, with the general registers. An item's site
	// has only the flags.
	liveOut func() []mir.RegSet
	end     uint32
	// hasChoice says that the policy for pools made a difference.
	hasChoice    bool
	hasConstants bool
	placed       mir.Inst
	operands     []mir.Operand
	after        []mir.RegSet
}

var assemblers = sync.Pool{New: func() any { return new(assembler) }}

// newAssembler returns an assembler, which may go back to assemblers after use.
func newAssembler(m Machine, fn *mir.Func, options Options) *assembler {
	a := assemblers.Get().(*assembler)
	a.space.Reset()
	*a = assembler{
		Machine: m, Options: options, items: a.items[:0], space: a.space, operands: a.operands, after: a.after,
		labels: scratch.Zeroed(a.labels, len(fn.Blocks)),
	}
	return a
}

func (a *assembler) assemble(fn *mir.Func, policy poolPolicy) error {
	if err := a.collect(fn); err != nil {
		return err
	}
	if !a.SamePools && a.hasConstants {
		if err := a.relax(); err != nil {
			return err
		}
		a.placePools(policy)
	}
	return a.relax()
}

func (a *assembler) labelItem(b *mir.Block) *item {
	it := &a.space.Take(1)[0]
	it.label, a.labels[b.ID] = b, it
	return it
}

// newBlock makes a place to branch to.
func (a *assembler) newBlock() *mir.Block {
	a.labels = append(a.labels, nil)
	return &mir.Block{ID: len(a.labels) - 1}
}

// collect lists the function's items in order, and sizes those that it can.
func (a *assembler) collect(fn *mir.Func) error {
	live, entries := fn.StateLiveness(), map[*mir.Const]*item{}
	a.liveOut = sync.OnceValue(func() []mir.RegSet { return fn.Liveness().Out })
	pools := fn.Pools
	for _, b := range fn.Blocks {
		a.items = append(a.items, a.labelItem(b))
		a.after = live.After(b, slices.Grow(a.after[:0], len(b.Insts)))
		if err := a.collectBlock(b, a.after); err != nil {
			return err
		}
		if last := a.items[len(a.items)-1]; last.placeful {
			last.ends = b
		}
		falls := b.Next != nil || len(b.Insts) == 0
		if last := b.Terminator(); last != nil && last.Flow == mir.Switch {
			falls = a.collectTable(b, fn.Following(b))
		}
		a.items[len(a.items)-1].barrier = !falls
		for ; a.SamePools && len(pools) > 0 && pools[0].After == b; pools = pools[1:] {
			for _, c := range pools[0].Consts {
				entries[c] = &item{constant: c, size: uint32(len(c.Data))}
				a.items = append(a.items, entries[c])
			}
		}
	}
	for i := 0; len(entries) > 0 && i < len(a.items); i++ {
		if c := a.items[i].loads; c != nil {
			a.items[i].entry = entries[c]
		}
	}
	return nil
}

func (a *assembler) collectBlock(b *mir.Block, after []mir.RegSet) error {
	guarded := 0
	for i := 0; i < len(b.Insts); i++ {
		in := b.Insts[i]
		if in.Op == mir.Entry {
			continue
		}
		if guarded == 0 && in.Cond != mir.Always {
			if guard, count := a.Guard(b.Insts[i:], a.Hinted); guard != nil {
				if guarded = count; !a.add(guard, in, 0, false, in.Glued) {
					return fmt.Errorf("no encoding for a guard at %#x", in.Origin)
				}
			}
		}
		var ok bool
		if in.Hint.InSlot && i+1 < len(b.Insts) && a.Delayed(b.Insts[i+1]) {
			i++
			ok = a.add(b.Insts[i], b.Insts[i], after[i], false, false) && a.add(in, in, after[i], false, true)
		} else {
			ok = a.add(in, in, after[i], guarded > 0, guarded > 0 || in.Glued)
		}
		if !ok {
			return fmt.Errorf("no encoding for %s at %#x", in.Op.Name, in.Origin)
		}
		guarded = max(guarded-1, 0)
	}
	return nil
}

// add appends an instruction, and reports whether it may have an encoding.
func (a *assembler) add(in, serves *mir.Inst, live mir.RegSet, guarded, glued bool) bool {
	it := a.instItem(in, serves, live)
	it.site.Guarded, it.glued = guarded, glued
	a.items = append(a.items, it)
	return a.firstSize(it)
}

func (a *assembler) instItem(in, serves *mir.Inst, live mir.RegSet) *item {
	it := &a.space.Take(1)[0]
	it.inst, it.serves, it.site.Live, it.site.Hinted = in, serves, live, a.Hinted
	for i := range in.Args {
		switch arg := &in.Args[i]; arg.Kind {
		case mir.KindBlock, mir.KindTable:
			it.placeful = it.placeful || !arg.Implicit
		case mir.KindConst:
			it.placeful, it.loads, a.hasConstants = true, arg.Const(), true
		case mir.KindRef:
			if it.relocated = true; a.FarCalls && arg.Ref().Resolved {
				it.site.MinSize = 4
			}
		case mir.KindAnchor:
			it.relocated = true
		}
	}
	return it
}

// firstSize sizes an instruction as if all that it refers to were close by.
func (a *assembler) firstSize(it *item) bool {
	it.size = uint32(a.encodeAt(it, func(*mir.Operand) uint32 { return 8 }))
	if it.size == 0 && it.placeful {
		it.size = 2 // relaxation will deal with it
	}
	return it.size != 0
}

// collectTable appends what follows a block's Switch, and reports whether the last
// case falls into the following block.
func (a *assembler) collectTable(b, following *mir.Block) bool {
	owner, in := a.items[len(a.items)-1], b.Last()
	table := in.Find(mir.KindTable).Table()
	if table.Format == mir.ExternalTable {
		return false
	}
	// Widening changes the instruction and the format.
	owner.inst = in.Clone()
	*owner.inst.Find(mir.KindTable) = mir.TableAt(&mir.Table{Targets: slices.Clone(table.Targets), Format: table.Format})
	owner.inst.Find(mir.KindTable).Implicit = true
	own := owner.inst.Find(mir.KindTable).Table()
	jump := func(to *mir.Block, glued bool) {
		a.add(a.Jump(to), in, ^mir.RegSet(0), false, glued)
		a.items[len(a.items)-1].inst.Origin = in.Origin
	}
	if in.Conditional() {
		jump(b.Next, true)
	}
	layout := a.TableLayout(table.Format)
	if layout.EntrySize == 0 {
		for i, to := range table.Targets {
			if i+1 == len(table.Targets) && to == following && !a.Hinted {
				return true
			}
			jump(to, true)
		}
		return false
	}
	if a.tables == nil {
		a.tables = map[*mir.Table]*item{}
	}
	a.tables[table] = &item{table: own, owner: owner, glued: true}
	a.items = append(a.items, a.tables[table])
	if layout.Signed || layout.Relocation != 0 {
		return false
	}
	stubs := map[*mir.Block]*mir.Block{}
	for i, to := range own.Targets {
		if to.ID > b.ID {
			continue
		}
		if stubs[to] == nil {
			stubs[to] = a.newBlock()
			a.items = append(a.items, a.labelItem(stubs[to]))
			jump(to, false)
		}
		own.Targets[i] = stubs[to]
	}
	return false
}

// encodeAt encodes an item's instruction, with the given offset for each place.
func (a *assembler) encodeAt(it *item, place func(*mir.Operand) uint32) int {
	in := it.inst
	if it.placeful {
		a.placed, a.operands = *in, append(a.operands[:0], in.Explicit()...)
		in, a.placed.Args = &a.placed, a.operands
		for i := range in.Args {
			if kind := in.Args[i].Kind; kind == mir.KindBlock || kind == mir.KindConst || kind == mir.KindTable {
				in.Args[i] = mir.Address(place(&in.Args[i]))
			}
		}
	}
	return a.Encode(it.bytes[:], in, it.site)
}

// encodeHere encodes an item's instruction as things are now placed.
func (a *assembler) encodeHere(it *item) int {
	it.site.Offset = it.offset
	return a.encodeAt(it, func(arg *mir.Operand) uint32 {
		switch {
		case arg.Kind == mir.KindBlock:
			return a.labels[arg.Block().ID].offset
		case arg.Kind == mir.KindTable:
			return a.tables[arg.Table()].offset
		case it.entry == nil: // the pools are yet to be placed
			return it.offset&^3 + 8
		}
		return it.entry.offset + uint32(arg.Imm)
	})
}
