package lift

import mir "github.com/zrelink/zrelink/internal/machineir"

// value is what is known of a register's contents. The zero value is nothing.
type value struct {
	kind valueKind
	n    int32
}

type valueKind uint8

const (
	constant     valueKind = 1 + iota // n
	frameAddress                      // the entry sp plus n
	entryValue                        // what register n held on entry
)

func entryOf(r mir.Reg) value { return value{entryValue, int32(r)} }

func sum(a, b value) value {
	switch {
	case a.kind == frameAddress && b.kind == constant, a.kind == constant && b.kind == frameAddress:
		return value{frameAddress, a.n + b.n}
	case a.kind == constant && b.kind == constant:
		return value{constant, a.n + b.n}
	}
	return value{}
}

// machineState is what is known before an instruction. It sorts the general registers
// into sets, so that one test shows that an instruction has nothing to do with them.
type machineState struct {
	// constants, addresses and copies hold values of the three kinds, whose numbers are
	// in n. The registers that hold their own entry values are intact, and no copies.
	constants, addresses, copies, intact mir.RegSet
	// stored is the registers whose entry values the frame holds, at savedAt.
	stored     mir.RegSet
	n, savedAt [mir.FirstState]int32
	// floats is the callee-saved floating-point words that are saved.
	floats  uint32
	reached bool
}

func (s *machineState) known() mir.RegSet { return s.constants | s.addresses | s.copies | s.intact }

func (s *machineState) get(r mir.Reg) value {
	switch {
	case s.addresses.Has(r):
		return value{frameAddress, s.n[r]}
	case s.constants.Has(r):
		return value{constant, s.n[r]}
	case s.copies.Has(r):
		return value{entryValue, s.n[r]}
	case s.intact.Has(r):
		return entryOf(r)
	}
	return value{}
}

func (s *machineState) set(r mir.Reg, v value) {
	s.lose(r.Set())
	switch s.n[r] = v.n; {
	case v.kind == frameAddress:
		s.addresses |= r.Set()
	case v.kind == constant:
		s.constants |= r.Set()
	case v == entryOf(r):
		s.intact |= r.Set()
	case v.kind == entryValue:
		s.copies |= r.Set()
	}
}

// lose forgets what some registers hold.
func (s *machineState) lose(regs mir.RegSet) {
	s.constants &^= regs
	s.addresses &^= regs
	s.copies &^= regs
	s.intact &^= regs
}

func (s *machineState) of(arg *mir.Operand) value {
	switch {
	case arg.Kind == mir.KindImm:
		return value{constant, arg.Imm}
	case arg.Kind != mir.KindReg:
	case arg.IsPlain():
		return s.get(arg.Reg)
	case s.constants.Has(arg.Reg):
		if n, ok := arg.Shifted(s.n[arg.Reg]); ok {
			return value{constant, n}
		}
	}
	return value{}
}

// holders is the registers that hold a copy of another's entry value.
func (s *machineState) holders(of mir.Reg) (set mir.RegSet) {
	for r := range s.copies.All() {
		if s.n[r] == int32(of) {
			set |= r.Set()
		}
	}
	return set
}

// onlyCopied is the registers whose entry values some others hold, and the frame does not.
func (s *machineState) onlyCopied(holders mir.RegSet) (set mir.RegSet) {
	for r := range (s.copies & holders).All() {
		set |= mir.Reg(s.n[r]).Set()
	}
	return set &^ s.stored
}

// storedApart is the register, if any, that the frame holds lowest and with a gap above it.
func (s *machineState) storedApart() mir.RegSet {
	if s.stored.Len() < 2 {
		return 0
	}
	lowest := s.stored.First()
	for r := range s.stored.All() {
		if s.savedAt[r] < s.savedAt[lowest] {
			lowest = r
		}
	}
	if _, adjoins := s.savedIn(s.savedAt[lowest] + 4); adjoins {
		return 0
	}
	return lowest.Set()
}

// savedIn is the register whose entry value a word of the frame holds.
func (s *machineState) savedIn(offset int32) (mir.Reg, bool) {
	for r := range s.stored.All() {
		if s.savedAt[r] == offset {
			return r, true
		}
	}
	return 0, false
}

// forget notes that part of the frame no longer holds what was saved there.
func (s *machineState) forget(e mir.Extent) {
	for r := range s.stored.All() {
		if at := s.savedAt[r]; e.Overlaps(mir.Extent{Start: at, End: at + 4}) {
			s.stored &^= r.Set()
		}
	}
}

// meet keeps what another path's state agrees on, and reports whether that is less.
func (s *machineState) meet(other *machineState) (changed bool) {
	if !s.reached {
		*s = *other
		return true
	}
	lost := s.constants&^other.constants | s.addresses&^other.addresses | s.copies&^other.copies | s.intact&^other.intact
	for r := range (s.known() &^ s.intact &^ lost).All() {
		if s.n[r] != other.n[r] {
			lost |= r.Set()
		}
	}
	moved := s.stored &^ other.stored
	if s.savedAt != other.savedAt {
		for r := range s.stored.All() {
			if s.savedAt[r] != other.savedAt[r] {
				moved |= r.Set()
			}
		}
	}
	changed = lost|moved != 0 || other.floats&^s.floats != 0
	s.lose(lost)
	s.stored, s.floats = s.stored&^moved, s.floats|other.floats
	return changed
}
