package regalloc

import (
	"slices"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// scan walks a block forward with the set of live values.
type scan struct {
	*allocator
	live []int32
	// position is 1 more than each value's index in live, or 0.
	position []int32
	// holds numbers what each live value holds, and origins what it holds on entry to a block.
	holds, origins []int32
	fresh          int32
	dies           []bool
	// thrown says that the block's call is past, from which its landing pad is reached.
	thrown bool
}

func (s *scan) add(n int32) {
	if s.position[n] == 0 {
		s.live = append(s.live, n)
		s.position[n] = int32(len(s.live))
	}
}

func (s *scan) remove(n int32) {
	if at := s.position[n]; at != 0 {
		last := s.live[len(s.live)-1]
		s.live[at-1], s.position[last] = last, at
		s.live, s.position[n] = s.live[:len(s.live)-1], 0
	}
}

func (s *scan) reset(regs []mir.Reg) {
	for _, n := range s.live {
		s.position[n] = 0
	}
	s.live = s.live[:0]
	for _, r := range regs {
		s.add(int32(r.Index()))
	}
}

// findDeaths notes for each operand, last first, whether its value is dead after it.
func (s *scan) findDeaths(b *mir.Block, out []mir.Reg) {
	s.reset(out)
	s.dies = s.dies[:0]
	for _, in := range slices.Backward(b.Insts) {
		for _, defs := range []bool{true, false} {
			for i := len(in.Args) - 1; i >= 0; i-- {
				if arg := &in.Args[i]; arg.IsVirtual() && arg.Def == defs {
					n := int32(arg.Reg.Index())
					if s.dies = append(s.dies, s.position[n] == 0); defs {
						s.remove(n)
					} else {
						s.add(n)
					}
				}
			}
		}
	}
}

func (s *scan) nextDies() bool {
	dies := s.dies[len(s.dies)-1]
	s.dies = s.dies[:len(s.dies)-1]
	return dies
}

func (s *scan) block(b *mir.Block, in, out []mir.Reg, after []mir.RegSet) {
	s.findDeaths(b, out)
	s.reset(in)
	for _, n := range s.live {
		s.holds[n] = s.origins[n]
		s.nodes[n].length += len(b.Insts)/2 + 1
	}
	dead := make([]int32, 0, mir.FirstState)
	s.thrown = false
	for index, in := range b.Insts {
		s.addSite(in, heatOf(b), after[index])
		for i := range in.Args {
			if arg := &in.Args[i]; arg.IsVirtual() && !arg.Def && s.nextDies() {
				s.remove(int32(arg.Reg.Index()))
			}
		}
		if overwritten := in.Writes & mir.GeneralRegs; overwritten != 0 {
			for _, n := range s.live {
				s.nodes[n].allowed, s.nodes[n].legal = s.nodes[n].allowed&^overwritten, s.nodes[n].legal&^overwritten
			}
		}
		dead = dead[:0]
		for i := range in.Args {
			if arg := &in.Args[i]; arg.IsVirtual() && arg.Def {
				if s.define(in, int32(arg.Reg.Index())); s.nextDies() {
					dead = append(dead, int32(arg.Reg.Index()))
				}
			}
		}
		for _, n := range dead {
			s.remove(n)
		}
		s.thrown = s.thrown || b.Pad != nil && in.Flow == mir.Call
	}
}

func (s *scan) define(in *mir.Inst, n int32) {
	switch {
	case isCopy(in):
		s.holds[n] = s.holds[in.Args[1].Reg.Index()]
	case in.Op == mir.Undef && !s.thrown:
		s.holds[n] = int32(undefined.Index())
	default:
		s.fresh--
		s.holds[n] = s.fresh
	}
	for _, other := range s.live {
		equal := s.holds[other] == s.holds[n] || isCopy(in) && s.origins[other] == s.origins[n]
		// To write what the pad reads, even with an equal value, would seem to end its life at the call.
		if s.thrown && equal {
			equal = int(other) == in.Args[1].Reg.Index()
		}
		if s.nodes[other].length++; !equal {
			s.interfere(n, other)
		}
	}
	s.add(n)
}
