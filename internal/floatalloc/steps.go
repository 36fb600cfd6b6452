package floatalloc

import (
	"encoding/binary"
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// finder lists the steps, and makes the nodes.
type finder struct {
	*allocator
	// current is what each floating-point word holds.
	current [64]int32
	// passed is the node for all that calls leave in each word, or none. None of that can move,
	// so there is no need to tell it apart.
	passed [64]int32
	cells  map[cell]int32
	// unmoved counts, by node, the operands that name a virtual register and are no move's.
	unmoved []int32
	after   []mir.FloatSet
	// uses and defs are room for those of the step in hand.
	uses, defs   []operand
	stepSpace    *scratch.Slab[step]
	operandSpace *scratch.Slab[operand]
	wordSpace    *scratch.Slab[int32]
}

const none = -1

func (a *allocator) findSteps() {
	temp := a.fn.Temp()
	f := &finder{
		allocator: a, cells: map[cell]int32{},
		stepSpace: scratch.SlabOf[step](temp), operandSpace: scratch.SlabOf[operand](temp), wordSpace: scratch.SlabOf[int32](temp),
	}
	live, count := a.facts.Liveness(a, a.fn), a.fn.Virtuals+a.fn.InstCount()/2+len(f.passed)
	a.nodes, a.webs = scratch.Empty[node](temp, count), scratch.Empty[int32](temp, count)
	f.addVirtuals()
	for word := range mir.Reg(len(f.passed)) {
		f.passed[word] = none
	}
	// entering holds the node of each word that is live into a block, from when that is first met.
	entering := scratch.Take[[]int32](temp, len(a.fn.Blocks))
	a.steps = scratch.Take[[]*step](temp, len(a.fn.Blocks))
	for _, b := range a.fn.Blocks {
		if entering[b.ID] == nil {
			entering[b.ID] = f.wordSpace.Empty(live.In[b.ID].Len())
			for word := range live.In[b.ID].All() {
				entering[b.ID] = append(entering[b.ID], f.add(node{at: word, pinned: b.ID == 0}))
			}
		}
		nodes := entering[b.ID]
		for word := range live.In[b.ID].All() {
			f.current[word], nodes = nodes[0], nodes[1:]
		}
		f.block(b, live.Out[b.ID])
		for _, to := range b.Succs {
			entering[to.ID] = f.enter(entering[to.ID], live.In[to.ID])
		}
	}
	for n := range a.nodes {
		root := &a.nodes[f.web(int32(n))]
		root.pinned = root.pinned || a.nodes[n].pinned || n < len(f.unmoved) && f.unmoved[n] > 0
	}
	for o := range a.operands {
		for i, n := range o.nodes {
			o.nodes[i] = f.web(n)
		}
	}
}

// enter joins what some words now hold to their nodes at the start of a block. If that has
// none yet, they become those.
func (f *finder) enter(nodes []int32, words mir.FloatSet) []int32 {
	if nodes == nil {
		nodes = f.wordSpace.Empty(words.Len())
		for word := range words.All() {
			nodes = append(nodes, f.current[word])
		}
		return nodes
	}
	rest := nodes
	for word := range words.All() {
		f.join(f.current[word], rest[0])
		rest = rest[1:]
	}
	return nodes
}

// addVirtuals makes node n of virtual register n, and joins those that phis do. They were
// one register in the input, so they can be one again.
func (f *finder) addVirtuals() {
	f.unmoved = scratch.Take[int32](f.fn.Temp(), f.fn.Virtuals)
	for range f.fn.Virtuals {
		f.add(node{home: inGeneral, at: atHome})
	}
	for _, in := range f.fn.Insts() {
		for i := range in.Args {
			if arg := &in.Args[i]; in.Op == mir.Phi {
				f.join(int32(arg.Reg.Index()), int32(in.Args[0].Reg.Index()))
			} else if arg.IsVirtual() {
				f.unmoved[arg.Reg.Index()]++
			}
		}
	}
}

func (f *finder) add(n node) int32 {
	n.allowed = f.usable
	f.nodes, f.webs = append(scratch.Grow(f.nodes, 1), n), append(f.webs, int32(len(f.nodes)))
	return int32(len(f.nodes) - 1)
}

func (a *allocator) web(n int32) int32 {
	for a.webs[n] != n {
		a.webs[n], n = a.webs[a.webs[n]], a.webs[a.webs[n]]
	}
	return n
}

func (f *finder) join(x, y int32) { f.webs[f.web(x)] = f.web(y) }

func (f *finder) block(b *mir.Block, live mir.FloatSet) {
	f.after = scratch.Zeroed(f.after, len(b.Insts))
	for i, in := range slices.Backward(b.Insts) {
		f.after[i], live = live, f.facts.LiveBefore(f, in, live)
	}
	steps, uses, defs := scratch.Empty[*step](f.fn.Temp(), len(b.Insts)), f.uses, f.defs
	for i, in := range b.Insts {
		if in.Flow == mir.Onward && !in.Op.Is(mir.Effect) && !in.AccessesSlot() {
			continue
		}
		s := step{inst: in, heat: [...]int{1, 8, 20, 30}[min(b.Depth, 3)], uses: uses[:0], defs: defs[:0]}
		f.named(&s)
		f.implicit(&s, f.after[i])
		if len(s.uses)+len(s.defs) > 0 || in.RunsOtherCode() {
			uses, defs = s.uses, s.defs
			s.uses, s.defs = append(f.operandSpace.Empty(len(uses)), uses...), append(f.operandSpace.Empty(len(defs)), defs...)
			steps = append(steps, f.stepSpace.New(s))
		}
	}
	f.steps[b.ID], f.uses, f.defs = steps, uses, defs
}

// named gives a step the words that its instruction names.
func (f *finder) named(s *step) {
	in, role := s.inst, f.FloatRole(s.inst)
	memory, private := f.frameOperand(in)
	if role == mir.NoFloats && !private {
		return
	}
	s.move = private || role == mir.FloatMove
	for _, list := range []*[]operand{&s.uses, &s.defs} {
		defs, general := list == &s.defs, operand{home: inGeneral}
		for i := range in.Args {
			switch arg := &in.Args[i]; {
			case arg.Kind != mir.KindReg || arg.Def != defs:
			case arg.IsFloat():
				o := f.floatOperand(f.FloatWords(in, i), defs, role == mir.FloatList)
				o.args = []*mir.Operand{arg}
				*list = append(*list, o)
			case s.move:
				general.homes[len(general.args)] = arg.Home
				general.nodes, general.args = append(general.nodes, f.generalNode(arg)), append(general.args, arg)
			}
		}
		if private && len(general.nodes) == 2 && f.ByteOrder() == binary.BigEndian {
			general.reverse()
			slices.Reverse(general.args)
		}
		if general.nodes != nil {
			*list = append(*list, general)
		}
		if private && defs == in.Op.Is(mir.Stores) {
			for _, n := range memory.nodes {
				f.nodes[n].needsFrame = f.nodes[n].needsFrame || role != mir.NoFloats
			}
			*list = append(*list, memory)
		}
	}
	for i := 0; role == mir.FloatInPlace && i < len(s.defs[0].nodes); i++ {
		f.join(s.defs[0].nodes[i], s.uses[len(s.uses)-1].nodes[i])
	}
}

func (o *operand) reverse() {
	slices.Reverse(o.nodes)
	slices.Reverse(o.homes[:])
}

func (f *finder) floatOperand(words mir.FloatSet, def, pinned bool) (o operand) {
	o.nodes = f.wordSpace.Empty(2)
	for word := range words.All() {
		o.homes[len(o.nodes)], o.nodes = mir.InFloat(word), append(o.nodes, f.nodeOf(word, def))
	}
	if pinned {
		f.pin(&o)
	}
	return o
}

func (f *finder) generalNode(arg *mir.Operand) int32 {
	if !arg.IsVirtual() {
		return f.add(node{home: inGeneral, at: atHome, pinned: true})
	}
	f.unmoved[arg.Reg.Index()]--
	return int32(arg.Reg.Index())
}

// frameOperand returns the words that an access to the frame moves, if they are private
// and whole. Otherwise it pins all that the access touches.
func (f *finder) frameOperand(in *mir.Inst) (o operand, private bool) {
	if !in.AccessesSlot() {
		return o, false
	}
	address, size := &in.Args[in.Op.Base], int32(in.Op.Width)
	slot := address.Slot()
	skew := (slot.Origin + address.Imm) & 3
	o.home, o.args = inFrame, []*mir.Operand{address}
	for offset := address.Imm - skew; offset < address.Imm+size; offset += 4 {
		c := cell{slot, offset}
		if _, seen := f.cells[c]; !seen {
			f.cells[c] = f.add(node{home: inFrame, at: atHome, cell: c})
		}
		o.homes[len(o.nodes)%2], o.nodes = mir.InFrame(slot.Origin+offset), append(o.nodes, f.cells[c])
	}
	if skew != 0 || size < 4 || !address.IsPrivate(size) || !in.Args[in.Op.Base+1].IsImm(0) {
		f.pin(&o)
		return o, false
	}
	if size == 8 && f.ByteOrder() == binary.BigEndian {
		o.reverse()
	}
	return o, true
}

// implicit gives a step the words that it passes, receives or keeps across a call.
func (f *finder) implicit(s *step, after mir.FloatSet) {
	reads, writes := f.facts.Implicit(f.abi, s.inst)
	if writes != 0 || s.inst.RunsOtherCode() {
		s.kept = after & f.abi.Clobbered
	}
	if reads |= s.kept &^ writes; reads != 0 {
		s.uses = append(s.uses, f.implicitOperand(reads, false))
	}
	if writes &= s.kept; writes != 0 {
		s.defs = append(s.defs, f.implicitOperand(writes, true))
	}
}

func (f *finder) implicitOperand(words mir.FloatSet, def bool) operand {
	o := operand{implicit: true, nodes: f.wordSpace.Empty(words.Len())}
	for word := range words.All() {
		if def {
			if f.passed[word] == none {
				f.passed[word] = f.add(node{at: word})
			}
			f.current[word] = f.passed[word]
		}
		o.nodes = append(o.nodes, f.current[word])
	}
	f.pin(&o)
	return o
}

// nodeOf is what a word holds, or is to hold from now on.
func (f *finder) nodeOf(word mir.Reg, def bool) int32 {
	if def {
		f.current[word] = f.add(node{at: word})
	}
	return f.current[word]
}
