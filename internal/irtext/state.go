package irtext

import (
	"testing"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/target"
)

// State is just enough of a CPU to run straight code that moves words and makes
// addresses, so that a test can check what code does and not how it is spelled.
type State struct {
	Regs   [mir.FirstVirtual]int32
	Memory map[int32]int32
	// Accessed is the address of each load and store so far.
	Accessed []int32
}

// NewState gives each register a value of its own.
func NewState(m target.Machine) *State {
	s := &State{Memory: map[int32]int32{}}
	for r := range s.Regs {
		s.Regs[r] = int32(r+1) << 22
	}
	if zero, ok := m.Zero(); ok {
		s.Regs[zero] = 0
	}
	return s
}

// Step runs an instruction, which must have an encoding that keeps the live flags.
// It takes every predicate to hold, and a branch to do nothing.
func (s *State) Step(t testing.TB, m target.Machine, in *mir.Inst, live mir.RegSet) {
	t.Helper()
	if m.Size(in, live) == 0 {
		t.Fatalf("%s has no encoding", in.Print(m))
	}
	plain := *in
	plain.Cond = mir.Always
	e := m.Expr(&plain)
	if value, ok := e.Fold(func(r mir.Reg) (int32, bool) { return s.Regs[r], true }); ok {
		s.Regs[in.Args[0].Reg] = value
	} else if transfer, ok := m.Transfer(in); ok {
		s.transfer(in, transfer)
	} else if in.Flow == mir.Onward {
		t.Fatalf("cannot run %s", in.Print(m))
	}
}

func (s *State) transfer(in *mir.Inst, t mir.Transfer) {
	base := s.Regs[t.Base]
	address := base + t.Offset
	if t.Index != nil {
		index, _ := t.Index.Shifted(s.Regs[t.Index.Reg])
		address += index
	}
	s.Accessed = append(s.Accessed, address)
	for _, data := range in.Args[t.First:][:t.Count] {
		if data.Def {
			s.Regs[data.Reg] = s.Memory[address]
		} else {
			s.Memory[address] = s.Regs[data.Reg]
		}
		address += t.Each
	}
	if t.Updates {
		s.Regs[t.Base] = base + t.Update
	}
}
