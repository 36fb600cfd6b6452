// Package machineir is the machine IR that every target shares.
//
// A function lives in it twice. In physical form every operand names a real
// register; the lifter produces that and the encoder consumes it. In between
// it is in SSA form, where general registers are virtual and the frame is a
// set of slots. Flags and other machine state stay physical in both forms, as
// each instruction's Reads and Writes, and memory order is instruction order.
package machineir

import (
	"iter"
	"math/bits"
)

// Reg names a register. A target numbers its general registers from 0 and its
// flags and accumulators from 32; data flow tracks those. Floating-point and
// vector registers start at FirstFloat, and are tracked apart, as a FloatSet.
type Reg uint32

// The ranges of register numbers.
const (
	FirstState   Reg = 32
	FirstFloat   Reg = 64
	FirstVirtual Reg = 256
)

// IsGeneral reports whether r is a physical general register.
func (r Reg) IsGeneral() bool { return r < FirstState }

// IsVirtual reports whether r is a virtual register.
func (r Reg) IsVirtual() bool { return r >= FirstVirtual }

// Index numbers the virtual registers from 0.
func (r Reg) Index() int { return int(r - FirstVirtual) }

// Virtual is the inverse of Reg.Index.
func Virtual(index int) Reg { return FirstVirtual + Reg(index) }

// RegSet is a set of the physical registers below FirstFloat.
type RegSet uint64

// The two halves of a RegSet.
const (
	GeneralRegs RegSet = 1<<FirstState - 1
	StateRegs          = ^GeneralRegs
)

// Regs makes a set. It leaves out registers that data flow does not track.
func Regs(regs ...Reg) RegSet {
	var set RegSet
	for _, r := range regs {
		set |= r.Set()
	}
	return set
}

// Set is the set that holds only r, and is empty if r is not tracked.
func (r Reg) Set() RegSet { return 1 << r }

// Has reports whether r is in the set.
func (s RegSet) Has(r Reg) bool { return s&r.Set() != 0 }

// Len counts the registers.
func (s RegSet) Len() int { return bits.OnesCount64(uint64(s)) }

// First is the lowest register of a set that is not empty.
func (s RegSet) First() Reg { return Reg(bits.TrailingZeros64(uint64(s))) }

// All yields the registers in ascending order.
func (s RegSet) All() iter.Seq[Reg] {
	return func(yield func(Reg) bool) {
		for ; s != 0; s &= s - 1 {
			if !yield(s.First()) {
				return
			}
		}
	}
}
