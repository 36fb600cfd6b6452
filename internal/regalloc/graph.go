package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// node is a virtual register in the interference graph.
type node struct {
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
	// spillCost is 0 until firstSpillCost has been asked.
	spillCost int
	// blocked is the registers that are overwritten while it is live, or that hold values
	// which never move, and so are not listed as neighbours. fixedNear adds those of tuples.
	blocked, fixedNear mir.RegSet
}

// bulk is about how many steps it takes to price the node and to see what is in its way.
func (nd *node) bulk() int { return len(nd.sites) + len(nd.neighbors)/16 }

// dwarfs reports whether a node is too large to be priced anew for the sake of another. In a
// long function each of its many small neighbours would do that.
func (g *graph) dwarfs(large, small int32) bool {
	const ordinary, times = 128, 8
	bulk := g.nodes[large].bulk()
	return bulk > ordinary && bulk > times*g.nodes[small].bulk()
}

// site is an instruction whose size depends on the registers that it gets.
type site struct {
	inst   *mir.Inst
	shapes []mir.Shape
	// heat is what one more instruction here costs.
	heat int
	// nodes holds each operand's node, or -1, which all are from count on.
	nodes [mir.MaxShapeOperands]int32
	count uint8
	copy  bool
	// uniform says that its size is the same in all the registers that are legal for its nodes.
	uniform bool
	// repeatable says that it is the definition of a value that can be recomputed.
	repeatable bool
	// flagsLive says that an instruction put before this one must keep the flags.
	flagsLive bool
}

type graph struct {
	nodes []node
	// at is each node's place.
	at    []place
	sites []site
	// moves holds the shapes of a copy, by whether the flags are live.
	moves         [2][]mir.Shape
	loads, stores []mir.Shape
	// users counts the nodes in each register, and used is those that have any.
	users [mir.FirstState]int
	used  mir.RegSet
	// edges is the interferences as they are found, and the rest the space of the nodes' lists.
	edges                    [][2]int32
	neighborLists, siteLists []int32
}

// A byte costs byteCost. An executed instruction costs less, even in a loop.
const byteCost = 16

func heatOf(b *mir.Block) int { return [...]int{1, 8, 20, 30}[min(b.Depth, 3)] }

// priceCopies asks the target about the instructions that allocation itself adds.
func (a *allocator) priceCopies() {
	r, s, slot := mir.Virtual(0), mir.Virtual(1), mir.Spilled(&mir.Slot{}, 0)
	shapes := func(dst, src mir.Operand, live mir.RegSet) []mir.Shape {
		return a.listShapes(a.fn.NewInst(mir.Copy, 0, dst, src), live)
	}
	a.moves = [2][]mir.Shape{shapes(mir.Def(r), mir.Use(s), 0), shapes(mir.Def(r), mir.Use(s), mir.Flags)}
	a.loads, a.stores = shapes(mir.Def(r), slot, 0), shapes(slot, mir.Use(r), 0)
}

// accessible is the registers that can be loaded and stored.
func (a *allocator) accessible() mir.RegSet { return a.loads[len(a.loads)-1].Allowed[0] }

// completeGraph gives each node of a scan its neighbours and its sites.
func (a *allocator) completeGraph() {
	a.listNeighbors(a.edges)
	a.listSites()
	for i := range a.nodes {
		nd := &a.nodes[i]
		nd.allowed, nd.legal, nd.fixedNear = nd.allowed&^nd.blocked, nd.legal&^nd.blocked, nd.blocked
		if a.hasTuples {
			a.findFixedNear(int32(i))
		}
		a.checkRemat(int32(i))
	}
}

// listNeighbors sorts some edges by node, leaving out those that repeat.
func (a *allocator) listNeighbors(edges [][2]int32) {
	// Each node's count becomes where its list starts, and then where it ends.
	ends, seenBy := scratch.Take[int32](a.fn.Temp(), len(a.nodes)), scratch.Take[int32](a.fn.Temp(), len(a.nodes))
	for _, edge := range edges {
		ends[edge[0]]++
		ends[edge[1]]++
	}
	a.neighborLists = startLists(a.neighborLists, ends)
	lists := a.neighborLists
	for _, edge := range edges {
		lists[ends[edge[0]]], lists[ends[edge[1]]] = edge[1], edge[0]
		ends[edge[0]]++
		ends[edge[1]]++
	}
	start := int32(0)
	for i, end := range ends {
		list, count := lists[start:end], 0
		for _, other := range list {
			// With no branch, as none could be predicted.
			var isNew int
			if seenBy[other] != int32(i+1) {
				isNew = 1
			}
			list[count], seenBy[other] = other, int32(i+1)
			count += isNew
		}
		a.nodes[i].neighbors, start = list[:count], end
	}
}

func (a *allocator) listSites() {
	ends := scratch.Take[int32](a.fn.Temp(), len(a.nodes))
	each := func(visit func(n int32, site int)) {
		for i := range a.sites {
			s := &a.sites[i]
			for j, n := range s.nodes[:s.count] {
				if n >= 0 && !slices.Contains(s.nodes[:j], n) {
					visit(n, i)
				}
			}
		}
	}
	each(func(n int32, _ int) { ends[n]++ })
	a.siteLists = startLists(a.siteLists, ends)
	each(func(n int32, site int) { a.siteLists[ends[n]], ends[n] = int32(site), ends[n]+1 })
	start := int32(0)
	for i, end := range ends {
		a.nodes[i].sites, start = a.siteLists[start:end], end
	}
}

// startLists turns the lengths of some lists into where each starts, and returns room for all.
func startLists(space, lengths []int32) []int32 {
	total := int32(0)
	for i, length := range lengths {
		lengths[i], total = total, total+length
	}
	return scratch.Grow(space[:0], int(total))[:total]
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
	origins, defs := scratch.Take[int32](a.fn.Temp(), len(a.nodes)), scratch.Take[*mir.Inst](a.fn.Temp(), len(a.nodes))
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
		for _, index := range nd.sites {
			s := &a.sites[index]
			s.repeatable = s.repeatable || s.inst == nd.remat && s.nodes[0] == n
		}
	} else {
		nd.remat = nil
	}
}

func (a *allocator) interfere(n, other int32) {
	stays, otherStays := a.values[n].stays(), a.values[other].stays()
	switch {
	case n == other:
	case stays|otherStays == 0:
		a.edges = append(a.edges, [2]int32{n, other})
	default:
		a.nodes[other].blocked |= mir.RegSet(stays)
		a.nodes[n].blocked |= mir.RegSet(otherStays)
	}
}

// addSite records an instruction with virtual operands, and applies its base shape.
func (a *allocator) addSite(in *mir.Inst, heat int, live mir.RegSet) {
	st := site{inst: in, heat: heat, nodes: [...]int32{-1, -1, -1, -1, -1, -1}, copy: isCopy(in)}
	inTuple := false
	for i := range in.Args[:min(len(in.Args), len(st.nodes))] {
		if arg := &in.Args[i]; arg.IsVirtual() && !arg.Implicit {
			st.nodes[i], st.count = int32(arg.Reg.Index()), uint8(i+1)
			inTuple = inTuple || a.values[st.nodes[i]].member
		}
	}
	if st.count == 0 || in.Op == mir.Undef {
		return
	}
	if st.shapes, st.flagsLive = a.moves[0], in.StateLiveBefore(live)&mir.Flags != 0; st.flagsLive {
		st.shapes = a.moves[1]
	}
	if !st.copy {
		set := a.shapesOf(in, live)
		st.shapes, st.uniform = set.all, len(set.all) == 1 && len(set.base.Same)+len(set.base.Differ) == 0 && !inTuple
		a.constrain(&st, set.base)
	}
	a.sites = append(a.sites, st)
}

func (a *allocator) constrain(st *site, base *mir.Shape) {
	for _, pair := range base.Differ {
		if st.nodes[pair[0]] >= 0 && st.nodes[pair[1]] >= 0 {
			a.interfere(st.nodes[pair[0]], st.nodes[pair[1]])
		}
	}
	for i, n := range st.nodes[:st.count] {
		if n < 0 {
			continue
		}
		nd := &a.nodes[n]
		if nd.allowed, nd.onlyCopied = nd.allowed&base.Allowed[i], false; st.uniform {
			nd.legal &= base.Allowed[i]
		}
	}
}
