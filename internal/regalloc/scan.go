package regalloc

import (
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/scratch"
)

// scan walks each block forward with the set of live values, and finds the sites and the
// edges. Two values that are known to be equal do not interfere, even if both are live.
type scan struct {
	*allocator
	live []liveValue
	// position is 1 more than each value's index in live, or 0.
	position []int32
	// holds numbers what each live value holds, and origins what it holds on entry to a block.
	holds, origins []int32
	// defined counts the definitions so far.
	defined int32
	// mentions is the block's virtual operands that are still to come, the next one last.
	mentions []mention
	// neededIn is 1 more than the ID of the block in which a value is still to be read.
	neededIn []int32
	// thrown says that the block's call is past, from which its landing pad is reached.
	thrown bool
}

// liveValue has all that a definition asks about a live value, so that it need look no further.
type liveValue struct {
	node, holds, origin int32
	// since is how many definitions came before it was live.
	since int32
	// stays is its register if it never moves, and blocked is what its node's has to gain.
	stays, blocked uint32
}

type mention struct {
	node, inst int32
	// dies says that the value is dead afterwards.
	def, dies bool
}

// scan makes the nodes, the sites and the edges.
func (a *allocator) scan() {
	count, temp := a.fn.Virtuals, a.fn.Temp()
	a.nodes, a.at, a.sites, a.edges = scratch.Zeroed(a.nodes, count), scratch.Zeroed(a.at, count), scratch.Grow(a.sites[:0], a.fn.InstCount()), a.edges[:0]
	a.users, a.used = [mir.FirstState]int{}, 0
	for i := range a.values {
		v, allowed := &a.values[i], a.Registers
		if v.fixed {
			allowed = mir.Reg(v.seed).Set()
		} else if v.mustAccess {
			allowed &= a.accessible()
		}
		nd := &a.nodes[i]
		a.at[i], nd.allowed, nd.legal, nd.onlyCopied = nowhere, allowed, allowed, true
	}
	numbers := scratch.Take[int32](temp, 3*count)
	s := &scan{
		allocator: a, position: numbers[:count], holds: numbers[count : 2*count], neededIn: numbers[2*count:], origins: a.originals(),
		live: scratch.Empty[liveValue](temp, 64), mentions: scratch.Empty[mention](temp, 256),
	}
	virtual, state := a.fn.VirtualLiveness(), a.fn.StateLiveness()
	var after []mir.RegSet
	for _, b := range a.fn.Blocks {
		after = state.After(b, after)
		s.findMentions(b, virtual.Out[b.ID])
		s.block(b, virtual.In[b.ID], after)
	}
}

func (s *scan) add(n int32, blocked uint32) {
	s.live = append(s.live, liveValue{n, s.holds[n], s.origins[n], s.defined, s.values[n].stays(), blocked})
	s.position[n] = int32(len(s.live))
}

// retire tells a node what was learnt while its value was live.
func (s *scan) retire(v *liveValue) {
	nd := &s.nodes[v.node]
	nd.blocked, nd.length, s.position[v.node] = nd.blocked|mir.RegSet(v.blocked), nd.length+int(s.defined-v.since), 0
}

func (s *scan) remove(n int32) {
	if at := s.position[n]; at != 0 {
		last := s.live[len(s.live)-1]
		s.position[last.node] = at
		s.retire(&s.live[at-1])
		s.live[at-1], s.live = last, s.live[:len(s.live)-1]
	}
}

// findMentions goes backward through a block.
func (s *scan) findMentions(b *mir.Block, out []mir.Reg) {
	here := int32(b.ID + 1)
	for _, r := range out {
		s.neededIn[r.Index()] = here
	}
	for index := len(b.Insts) - 1; index >= 0; index-- {
		args := b.Insts[index].Args
		for i := len(args) - 1; i >= 0; i-- {
			if arg := &args[i]; arg.Def && arg.IsVirtual() {
				n := arg.Reg.Index()
				s.mentions, s.neededIn[n] = append(s.mentions, mention{int32(n), int32(index), true, s.neededIn[n] != here}), 0
			}
		}
		for i := len(args) - 1; i >= 0; i-- {
			if arg := &args[i]; !arg.Def && arg.IsVirtual() && s.neededIn[arg.Reg.Index()] != here {
				n := arg.Reg.Index()
				s.mentions, s.neededIn[n] = append(s.mentions, mention{int32(n), int32(index), false, true}), here
			}
		}
	}
}

func (s *scan) block(b *mir.Block, in []mir.Reg, after []mir.RegSet) {
	for _, r := range in {
		n := int32(r.Index())
		s.holds[n] = s.origins[n]
		s.nodes[n].length += len(b.Insts)/2 + 1
		s.add(n, 0)
	}
	s.thrown = false
	heat, next := heatOf(b), len(s.mentions)-1
	for index, in := range b.Insts {
		s.addSite(in, heat, after[index])
		for ; next >= 0 && s.mentions[next].inst == int32(index) && !s.mentions[next].def; next-- {
			s.remove(s.mentions[next].node)
		}
		for i := 0; in.Writes&mir.GeneralRegs != 0 && i < len(s.live); i++ {
			s.live[i].blocked |= uint32(in.Writes)
		}
		first := next
		for ; next >= 0 && s.mentions[next].inst == int32(index); next-- {
			s.define(in, s.mentions[next].node)
		}
		for ; first > next; first-- {
			if s.mentions[first].dies {
				s.remove(s.mentions[first].node)
			}
		}
		s.thrown = s.thrown || b.Pad != nil && in.Flow == mir.Call
	}
	for i := range s.live {
		s.retire(&s.live[i])
	}
	s.live, s.mentions = s.live[:0], s.mentions[:0]
}

func (s *scan) define(in *mir.Inst, n int32) {
	s.remove(n)
	s.defined++
	const none = -1
	holds, origin, source := -s.defined, int32(none), int32(none)
	switch {
	case isCopy(in):
		source = int32(in.Args[1].Reg.Index())
		holds, origin = s.holds[source], s.origins[n]
	case in.Op == mir.Undef && !s.thrown:
		holds = int32(undefined.Index())
	}
	stays, blocked := s.values[n].stays(), uint32(0)
	edges, live := scratch.Grow(s.edges, len(s.live)), s.live
	for i := range live {
		other := &live[i]
		// To write what the pad reads, even with an equal value, would seem to end its life at the call.
		if (other.holds == holds || other.origin == origin) && (!s.thrown || other.node == source) {
			continue
		}
		if other.blocked, blocked = other.blocked|stays, blocked|other.stays; stays|other.stays == 0 {
			edges = append(edges, [2]int32{n, other.node})
		}
	}
	s.edges, s.holds[n] = edges, holds
	s.add(n, blocked)
}
