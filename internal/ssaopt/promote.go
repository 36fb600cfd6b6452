package ssaopt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zrelink/zrelink/internal/cost"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// cell is a place in a slot that is loaded or stored as one register.
type cell struct {
	slot   *mir.Slot
	offset int32
}

// cellUse is how a cell is used.
type cellUse struct {
	size     int32
	blocked  bool
	variable mir.Reg
	// loads and stores are the accesses in order, for cells that arrive with a value.
	loads, stores []position
	// first and last number its accesses among the function's, and count is how many it has.
	first, last, count int
}

type position struct {
	block *mir.Block
	index int
}

type promoter struct {
	Machine
	fn    *mir.Func
	cells map[cell]*cellUse
	// accessed holds those of one instruction.
	accessed [2]cell
	// inOrder holds the cells by their first access, and accesses counts those of all.
	inOrder  []*cellUse
	accesses int
}

// Promote turns each private cell of the frame that is only ever accessed whole
// into virtual registers. Its loads and stores become copies. With splitPairs it
// also takes cells that are accessed two at a time.
func Promote(m Machine, fn *mir.Func, splitPairs bool) {
	if !slices.ContainsFunc(fn.Frame.Slots, func(s *mir.Slot) bool { return s.Private || len(s.Scalars) > 0 }) {
		return
	}
	p := &promoter{Machine: m, fn: fn, cells: map[cell]*cellUse{}}
	liveAfterEach(fn, fn.Blocks, func(b *mir.Block, after []mir.RegSet) {
		for i, in := range b.Insts {
			p.survey(in, position{b, i}, after[i], splitPairs)
		}
	})
	homes := p.choose()
	if len(homes) == 0 {
		return
	}
	liveAfterEach(fn, fn.Blocks, func(b *mir.Block, after []mir.RegSet) {
		if !slices.ContainsFunc(b.Insts, (*mir.Inst).AccessesSlot) {
			return
		}
		index := -1
		b.Rewrite(func(in *mir.Inst, emit func(*mir.Inst)) {
			index++
			p.rewrite(in, after[index], emit)
		})
	})
	fn.ToSSA(homes)
}

// cellsOf returns the cell of each data operand of a frame access, and their size.
func (p *promoter) cellsOf(in *mir.Inst) ([]cell, int32) {
	if !in.AccessesSlot() {
		return nil, 0
	}
	address, each := &in.Args[in.Op.Base], int32(in.Op.Width/in.Op.Base)
	cells := p.accessed[:in.Op.Base]
	for i := range cells {
		cells[i] = cell{address.Slot(), address.Imm + int32(i)*each}
	}
	return cells, each
}

func (p *promoter) survey(in *mir.Inst, at position, live mir.RegSet, splitPairs bool) {
	cells, size := p.cellsOf(in)
	for i, c := range cells {
		use := p.cells[c]
		if use == nil {
			use = &cellUse{size: size, first: p.accesses}
			p.cells[c], p.inOrder = use, append(p.inOrder, use)
		}
		use.last, use.count, p.accesses = p.accesses, use.count+1, p.accesses+1
		address, data := mir.SlotAt(c.slot, c.offset), in.Args[i]
		use.blocked = use.blocked || use.size != size || !address.IsPrivate(size) || !in.Args[in.Op.Base+1].IsImm(0) ||
			!data.IsVirtual() && !data.Reg.IsGeneral() || len(cells) > 1 && !splitPairs ||
			data.Def && size < 4 && p.extend(in, data, mir.Use(data.Reg), live) == nil
		switch use.size = max(use.size, size); {
		case c.slot.Placement != mir.Incoming:
		case data.Def:
			use.loads = append(use.loads, at)
		default:
			use.stores = append(use.stores, at)
		}
	}
}

// choose gives a variable to each cell that can have one, and returns their homes by
// Reg.Index, or nil if there are none.
func (p *promoter) choose() (homes []mir.Location) {
	cells := slices.SortedFunc(maps.Keys(p.cells), func(a, b cell) int {
		return cmp.Or(cmp.Compare(a.slot.ID, b.slot.ID), cmp.Compare(a.offset, b.offset))
	})
	for i, c := range cells {
		for _, next := range cells[i+1:] {
			if next.slot != c.slot || next.offset >= c.offset+p.cells[c].size {
				break
			}
			p.cells[c].blocked, p.cells[next].blocked = true, true
		}
	}
	p.thinOut()
	var dom *mir.Dominators
	for _, c := range cells {
		use := p.cells[c]
		if !use.blocked && c.slot.Placement == mir.Incoming {
			if dom == nil {
				dom = p.fn.Dominators()
			}
			use.blocked = !use.storedFirst(dom)
		}
		if use.blocked {
			continue
		}
		if homes == nil {
			homes = scratch.Take[mir.Location](p.fn.Temp(), p.fn.Virtuals+len(cells))
		}
		use.variable = p.fn.NewReg()
		homes[use.variable.Index()] = mir.InFrame(c.slot.Origin + c.offset)
		p.fn.Frame.Promote(c.slot, c.offset, use.size)
	}
	return homes
}

// thinOut leaves the least used cells in the frame, where far more are in use at once than there
// are registers. They would go back there, and allocation takes time by the square of that number.
func (p *promoter) thinOut() {
	const mostAtOnce = 32
	if len(p.inOrder) <= mostAtOnce {
		return
	}
	var open []*cellUse
	for _, use := range p.inOrder {
		open = slices.DeleteFunc(append(open, use), func(u *cellUse) bool { return u.blocked || u.last < use.first })
		if len(open) > mostAtOnce {
			slices.MinFunc(open, func(a, b *cellUse) int {
				return cmp.Compare(int64(a.count)*int64(b.last-b.first), int64(b.count)*int64(a.last-a.first))
			}).blocked = true
		}
	}
}

// storedFirst reports whether no load can see the value that the cell arrived with.
func (u *cellUse) storedFirst(dom *mir.Dominators) bool {
	return len(u.stores) > 0 && !slices.ContainsFunc(u.loads, func(load position) bool {
		store := u.stores[0]
		return !dom.Dominates(store.block, load.block) || store.block == load.block && load.index < store.index
	})
}

// extend returns instructions that do to a value what a narrow load does, or nil.
func (p *promoter) extend(load *mir.Inst, dst, src mir.Operand, live mir.RegSet) []*mir.Inst {
	bits := int32(8 * load.Op.Width)
	direct, down := mir.Expr{Kind: mir.And, A: src, B: mir.Imm(1<<bits - 1)}, mir.Lshr
	if load.Op.Is(mir.SignExtends) {
		direct, down = mir.Expr{Kind: mir.SignExtend, A: src, B: mir.Imm(bits)}, mir.Ashr
	}
	if in, _ := cost.Cheapest(p, dst, direct, live); in != nil {
		return []*mir.Inst{in}
	}
	raised := p.fn.NewReg()
	up, _ := cost.Cheapest(p, mir.Def(raised), mir.Expr{Kind: mir.Shl, A: src, B: mir.Imm(32 - bits)}, live)
	back, _ := cost.Cheapest(p, dst, mir.Expr{Kind: down, A: mir.Use(raised), B: mir.Imm(32 - bits)}, live)
	if up == nil || back == nil {
		return nil
	}
	return []*mir.Inst{up, back}
}

func (p *promoter) rewrite(in *mir.Inst, live mir.RegSet, emit func(*mir.Inst)) {
	cells, size := p.cellsOf(in)
	if !slices.ContainsFunc(cells, func(c cell) bool { return !p.cells[c].blocked }) {
		emit(in)
		return
	}
	for i, c := range cells {
		data, variable := in.Args[i].Anywhere(), mir.Use(p.cells[c].variable)
		variable.Home = mir.InFrame(c.slot.Origin + c.offset)
		var made []*mir.Inst
		switch {
		case p.cells[c].blocked:
			made = append(made, p.Access(data, mir.SlotAt(c.slot, c.offset), size))
		case !data.Def:
			variable.Def = true
			made = append(made, p.fn.NewInst(mir.Copy, in.Origin, variable, data))
		case size == 4:
			made = append(made, p.fn.NewInst(mir.Copy, in.Origin, data, variable))
		default:
			// The copy is what becomes a load again if the value ends up in the frame.
			whole := p.fn.NewReg()
			made = append(made, p.fn.NewInst(mir.Copy, in.Origin, mir.Def(whole), variable))
			made[0].Args[0].Home = data.Home
			made = append(made, p.extend(in, data, mir.Use(whole), live)...)
		}
		for _, one := range made {
			one.Origin = in.Origin
			emit(one)
		}
	}
}
