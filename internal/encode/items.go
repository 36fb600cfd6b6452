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

	inst, serves *mir.Inst
	site         mir.Site
	// placeful says that the instruction's encoding depends on where things are.
	placeful bool
	// skips says that it only branches past its longer half, so distance is not its trouble.
	skips bool
	// entry is the copy of its constant that the instruction reads.
	entry *item
	// glued says that nothing may come between this and the item before, and
	// barrier that control does not pass from this to the next.
	glued, barrier bool

	label *mir.Block
	// table marks the first entry of the table of Switch item owner.
	table    *mir.Table
	owner    *item
	constant *mir.Const
}

// assembler lays out one function.
type assembler struct {
	Machine
	Options
	items  []*item
	space  scratch.Slab[item]
	labels map[*mir.Block]*item
	tables map[*mir.Table]*item
	end    uint32
	// hasChoice says that the policy for pools made a difference.
	hasChoice    bool
	hasConstants bool
	placed       mir.Inst
	operands     []mir.Operand
	buf          [4]byte
}

var assemblers = sync.Pool{New: func() any { return new(assembler) }}

// newAssembler returns an assembler, which may go back to assemblers after use.
func newAssembler(m Machine, fn *mir.Func, options Options) *assembler {
	a := assemblers.Get().(*assembler)
	a.space.Reset()
	*a = assembler{
		Machine: m, Options: options, items: a.items[:0], space: a.space, operands: a.operands,
		labels: make(map[*mir.Block]*item, len(fn.Blocks)), tables: map[*mir.Table]*item{},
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
	it := a.space.New(item{label: b})
	a.labels[b] = it
	return it
}

// collect lists the function's items in order, and sizes those that it can.
func (a *assembler) collect(fn *mir.Func) error {
	live, entries := fn.Liveness(), map[*mir.Const]*item{}
	var after []mir.RegSet
	pools := fn.Pools
	for _, b := range fn.Blocks {
		a.items = append(a.items, a.labelItem(b))
		after = live.After(b, after)
		if err := a.collectBlock(b, after); err != nil {
			return err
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
	for _, it := range a.items {
		if c := it.reads(); c != nil {
			it.entry, a.hasConstants = entries[c], true
		}
	}
	return nil
}

// reads is the constant that an item's instruction refers to, or nil.
func (it *item) reads() *mir.Const {
	if it.placeful {
		if arg := it.inst.Find(mir.KindConst); arg != nil {
			return arg.Const()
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
	it := a.space.New(item{inst: in, serves: serves, site: mir.Site{Live: live, Hinted: a.Hinted}})
	it.placeful = slices.ContainsFunc(in.Explicit(), func(arg mir.Operand) bool {
		return arg.Kind == mir.KindBlock || arg.Kind == mir.KindConst || arg.Kind == mir.KindTable
	})
	if arg := in.Find(mir.KindRef); a.FarCalls && arg != nil && arg.Ref().Resolved {
		it.site.MinSize = 4
	}
	return it
}

// firstSize sizes an instruction as if all that it refers to were close by.
func (a *assembler) firstSize(it *item) bool {
	it.size = uint32(a.encodeAt(a.buf[:], it, func(*mir.Operand) uint32 { return 8 }))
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
			stubs[to] = &mir.Block{}
			a.items = append(a.items, a.labelItem(stubs[to]))
			jump(to, false)
		}
		own.Targets[i] = stubs[to]
	}
	return false
}

// encodeAt encodes an item's instruction, with the given offset for each place.
func (a *assembler) encodeAt(dst []byte, it *item, place func(*mir.Operand) uint32) int {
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
	return a.Encode(dst, in, it.site)
}

// encodeHere encodes an item's instruction as things are now placed.
func (a *assembler) encodeHere(dst []byte, it *item) int {
	it.site.Offset = it.offset
	return a.encodeAt(dst, it, func(arg *mir.Operand) uint32 {
		switch {
		case arg.Kind == mir.KindBlock:
			return a.labels[arg.Block()].offset
		case arg.Kind == mir.KindTable:
			return a.tables[arg.Table()].offset
		case it.entry == nil: // the pools are yet to be placed
			return it.offset&^3 + 8
		}
		return it.entry.offset + uint32(arg.Imm)
	})
}
