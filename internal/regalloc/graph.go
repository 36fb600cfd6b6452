package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// node is a virtual register in the interference graph.
type node struct {
	at place
	// allowed is what colouring may give it. legal is wider where an instruction
	// has shapes besides its base.
	allowed, legal mir.RegSet
	neighbors      []int32
	sites          []int32
	defs           int
	// remat is its one definition, if that can be repeated at each use.
	remat     *mir.Inst
	rematSize int
	// onlyCopied says that no instruction needs it in a register.
	onlyCopied bool
	// length is roughly how many instructions it is live across.
	length int
	// blocked is the registers of the values that it interferes with and that never move,
	// which are not listed as neighbours. fixedNear adds those of tuples.
	blocked, fixedNear mir.RegSet
}

// site is an instruction whose size depends on the registers that it gets.
type site struct {
	inst *mir.Inst
	// nodes holds each operand's node, or -1.
	nodes  [mir.MaxShapeOperands]int32
	shapes []mir.Shape
	// heat is what one more instruction here costs.
	heat int
	copy bool
	// flagsLive says that an instruction put before this one must keep the flags.
	flagsLive bool
}

type graph struct {
	nodes []node
	sites []site
	// moves holds the shapes of a copy, by whether the flags are live.
	moves         [2][]mir.Shape
	loads, stores []mir.Shape
	// users counts the nodes in each register, and used is those that have any.
	users [mir.FirstState]int
	used  mir.RegSet
	// edges is the interferences as they are found, and lists the space of the nodes' lists.
	edges [][2]int32
	lists []int32
}

// A byte costs byteCost. An executed instruction costs less, even in a loop.
const byteCost = 16

func heatOf(b *mir.Block) int { return [...]int{1, 8, 20, 30}[min(b.Depth, 3)] }

// priceCopies asks the target about the instructions that allocation itself adds.
func (a *allocator) priceCopies() {
	r, s, slot := mir.Virtual(0), mir.Virtual(1), mir.Spilled(&mir.Slot{}, 0)
	shapes := func(dst, src mir.Operand, live mir.RegSet) []mir.Shape {
		return a.listShapes(&mir.Inst{Op: mir.Copy, Args: []mir.Operand{dst, src}}, live)
	}
	a.moves = [2][]mir.Shape{shapes(mir.Def(r), mir.Use(s), 0), shapes(mir.Def(r), mir.Use(s), mir.Flags)}
	a.loads, a.stores = shapes(mir.Def(r), slot, 0), shapes(slot, mir.Use(r), 0)
}

// accessible is the registers that can be loaded and stored.
func (a *allocator) accessible() mir.RegSet { return a.loads[len(a.loads)-1].Allowed[0] }

// build makes the interference graph. Two values that are known to be equal do not
// interfere, even if both are live.
func (a *allocator) build() {
	a.nodes, a.sites, a.edges, a.users = scratch.Zeroed(a.nodes, a.fn.Virtuals), a.sites[:0], a.edges[:0], [mir.FirstState]int{}
	a.used = 0
	for i, v := range a.values {
		allowed := a.Registers
		if v.fixed {
			allowed = mir.Reg(v.seed).Set()
		} else if v.mustAccess {
			allowed &= a.accessible()
		}
		nd := &a.nodes[i]
		nd.at, nd.allowed, nd.legal, nd.onlyCopied = nowhere, allowed, allowed, true
	}
	s := &scan{allocator: a, position: make([]int32, len(a.nodes)), holds: make([]int32, len(a.nodes)), origins: a.originals()}
	virtual, physical := a.fn.VirtualLiveness(), a.fn.Liveness()
	var after []mir.RegSet
	for _, b := range a.fn.Blocks {
		after = physical.After(b, after)
		s.block(b, virtual.In[b.ID], virtual.Out[b.ID], after)
	}
	a.makeLists(s.position, s.holds)
	for i := 0; !a.coalescing && i < len(a.nodes); i++ {
		a.checkRemat(int32(i))
	}
}

// makeLists gives each node its neighbours and its sites. It overwrites its arguments,
// which have room for a number for each node.
func (a *allocator) makeLists(degree, uses []int32) {
	clear(degree)
	clear(uses)
	for _, edge := range a.edges {
		degree[edge[0]]++
		degree[edge[1]]++
	}
	total := 2 * len(a.edges)
	for i := range a.sites {
		for _, n := range a.sites[i].nodes {
			if n >= 0 {
				uses[n]++
				total++
			}
		}
	}
	a.lists = slices.Grow(a.lists[:0], total)[:total]
	space := a.lists
	for i := range a.nodes {
		a.nodes[i].neighbors, space = space[:0:degree[i]], space[degree[i]:]
		a.nodes[i].sites, space = space[:0:uses[i]], space[uses[i]:]
	}
	for _, edge := range a.edges {
		x, y := &a.nodes[edge[0]], &a.nodes[edge[1]]
		x.neighbors, y.neighbors = append(x.neighbors, edge[1]), append(y.neighbors, edge[0])
	}
	for i := range a.sites {
		for j, n := range a.sites[i].nodes {
			if n >= 0 && !slices.Contains(a.sites[i].nodes[:j], n) {
				a.nodes[n].sites = append(a.nodes[n].sites, int32(i))
			}
		}
	}
	seenBy := degree
	clear(seenBy)
	for i := range a.nodes {
		nd := &a.nodes[i]
		kept := nd.neighbors[:0]
		for _, other := range nd.neighbors {
			if seenBy[other] != int32(i+1) {
				seenBy[other], kept = int32(i+1), append(kept, other)
			}
		}
		nd.neighbors = slices.Clip(kept)
		nd.allowed, nd.legal, nd.fixedNear = nd.allowed&^nd.blocked, nd.legal&^nd.blocked, nd.blocked
		if a.hasTuples {
			a.findFixedNear(int32(i))
		}
	}
}

func (a *allocator) findFixedNear(n int32) {
	near := a.nodes[n].blocked
	for _, other := range a.nodes[n].neighbors {
		if v := &a.values[other]; v.member {
			near |= mir.Reg(v.seed).Set()
		}
	}
	a.nodes[n].fixedNear = near
}

// originals numbers the values, so that those which are equal wherever both are live
// have one number. It also finds those that can be recomputed.
func (a *allocator) originals() []int32 {
	origins, defs := make([]int32, len(a.nodes)), make([]*mir.Inst, len(a.nodes))
	for _, in := range a.fn.Insts() {
		for i := range in.Args {
			if arg := &in.Args[i]; arg.Def && arg.IsVirtual() {
				defs[arg.Reg.Index()] = in
				a.nodes[arg.Reg.Index()].defs++
			}
		}
	}
	for i := range origins {
		at := i
		for a.values[at].original == 0 && a.nodes[at].defs == 1 && isCopy(defs[at]) {
			from := defs[at].Args[1].Reg.Index()
			if from == i || a.nodes[from].defs != 1 && a.values[from].original == 0 {
				break
			}
			at = from
		}
		if origins[i] = int32(len(a.nodes) + at); a.values[at].original != 0 {
			origins[i] = int32(a.values[at].original.Index())
		}
		if a.nodes[i].defs == 1 && !a.values[i].fixed && !isCopy(defs[i]) && a.Rematerializable(defs[i]) {
			a.nodes[i].remat = defs[i]
		}
	}
	return origins
}

// checkRemat makes sure that a definition can be repeated before each of its uses.
func (a *allocator) checkRemat(n int32) {
	nd := &a.nodes[n]
	if nd.remat == nil {
		return
	}
	var live mir.RegSet
	if slices.ContainsFunc(nd.sites, func(s int32) bool { return a.sites[s].flagsLive }) {
		live = mir.Flags
	}
	if shapes := a.listShapes(nd.remat, live); len(shapes) > 0 {
		nd.rematSize = shapes[0].Size
	} else {
		nd.remat = nil
	}
}

func (a *allocator) interfere(n, other int32) {
	x, y := &a.values[n], &a.values[other]
	switch stays, otherStays := x.fixed && !x.member, y.fixed && !y.member; {
	case n == other:
	case stays || otherStays:
		if stays {
			a.nodes[other].blocked |= mir.Reg(x.seed).Set()
		}
		if otherStays {
			a.nodes[n].blocked |= mir.Reg(y.seed).Set()
		}
	case !a.coalescing || x.tight && y.tight:
		a.edges = append(a.edges, [2]int32{n, other})
	}
}

// addSite records an instruction with virtual operands, and applies its base shape.
func (a *allocator) addSite(in *mir.Inst, heat int, live mir.RegSet) {
	st, virtual := site{inst: in, heat: heat, copy: isCopy(in), flagsLive: in.LiveBefore(live)&mir.Flags != 0}, false
	for i := range st.nodes {
		if st.nodes[i] = -1; i < len(in.Args) && in.Args[i].IsVirtual() && !in.Args[i].Implicit {
			st.nodes[i], virtual = int32(in.Args[i].Reg.Index()), true
		}
	}
	if !virtual || in.Op == mir.Undef {
		return
	}
	if st.shapes = a.moves[0]; st.flagsLive {
		st.shapes = a.moves[1]
	}
	var base *mir.Shape
	if !st.copy {
		set := a.shapesOf(in, live)
		st.shapes, base = set.all, set.base
		for _, pair := range base.Differ {
			if st.nodes[pair[0]] >= 0 && st.nodes[pair[1]] >= 0 {
				a.interfere(st.nodes[pair[0]], st.nodes[pair[1]])
			}
		}
	}
	for i, n := range st.nodes {
		if n >= 0 && base != nil {
			nd := &a.nodes[n]
			nd.allowed, nd.onlyCopied = nd.allowed&base.Allowed[i], false
		}
	}
	a.sites = append(a.sites, st)
}
