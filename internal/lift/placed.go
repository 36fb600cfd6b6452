package lift

import "github.com/zrelink/zrelink/internal/hold"

// An .org puts a function of assembly where hardware or another program expects it. The
// object shows only the nops that lead up to it, which look like padding.

// keepPlacedAssembly freezes a section of assembly whose functions lie at one stride, or
// further apart than alignment explains.
func (s *Section) keepPlacedAssembly() {
	if len(s.Units) < 2 || s.Units[0].program.compiled(s.Section) {
		return
	}
	const leastGap = 8
	regular, padded := len(s.Units) > 2, false
	for i, next := range s.Units[1:] {
		u := s.Units[i]
		regular = regular && next.Start-u.Start == s.Units[1].Start
		padded = padded || u.Limit-u.endBeforeNops() >= max(next.Align, leastGap)
	}
	if regular || padded {
		s.keepPlaces()
	}
}

func (s *Section) keepPlaces() {
	s.Freeze(hold.Errorf(hold.FixedDistance, "the functions of %s may be entered by their place", s.Name))
}

func (u *Unit) endBeforeNops() uint32 {
	end := u.End
	if u.listing == nil {
		return end
	}
	lines := u.listing.Lines
	for i := len(lines) - 1; i > 0 && lines[i].End == end && lines[i].Inst != nil && u.machine.IsNop(lines[i].Inst) && !lines[i-1].Delayed; i-- {
		end = lines[i].Start
	}
	return end
}
