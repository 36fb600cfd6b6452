package irtext

import (
	"debug/elf"
	"encoding/binary"
	"testing"

	"github.com/zrelink/zrelink/internal/listing"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/target"
)

// CPUs is a set of instruction sets. All are little-endian.
type CPUs uint8

// The instruction sets.
const (
	A32    CPUs = 1 << iota // ARMv7-A with VFP
	M4                      // Thumb-2 on a Cortex-M4 with its FPU
	M0                      // Thumb-1 on ARMv6-M
	Thumb5                  // Thumb-1 on ARMv5TE, where a move between low registers sets the flags
	MIPS                    // MIPS32 release 2, not position-independent

	Thumb1 = M0 | Thumb5
	ARM    = A32 | M4 | Thumb1
)

var descriptions = []struct {
	cpu  CPUs
	name string
	file *object.File
	mode listing.Mode
}{
	{A32, "a32", armObject(10, 'A', 3), listing.Primary},
	{M4, "m4", armObject(13, 'M', 6), listing.Compact},
	{M0, "m0", armObject(12, 'M', 0), listing.Compact},
	{Thumb5, "thumb5", armObject(4, 0, 0), listing.Compact},
	{MIPS, "mips", &object.File{Machine: elf.EM_MIPS, Order: binary.LittleEndian, Flags: 0x70001000}, listing.Primary},
}

// armObject is an empty object with a Tag_CPU_arch, a Tag_CPU_arch_profile and a Tag_FP_arch.
func armObject(arch, profile, fpu byte) *object.File {
	const attributesSection = 0x70000003
	data := append([]byte("A\x15\x00\x00\x00aeabi\x00\x01\x0b\x00\x00\x00"), 6, arch, 7, profile, 10, fpu)
	return &object.File{Machine: elf.EM_ARM, Order: binary.LittleEndian, Sections: []*object.Section{{Type: attributesSection, Data: data}}}
}

// Machine returns the first instruction set of the set.
func (c CPUs) Machine() target.Machine {
	for _, d := range descriptions {
		if c&d.cpu != 0 {
			chosen, err := target.For(d.file)
			if err != nil {
				panic(err)
			}
			return chosen.Machines[d.mode]
		}
	}
	panic("irtext: no CPU")
}

// Each runs a subtest for each instruction set of the set.
func (c CPUs) Each(t *testing.T, name string, test func(*testing.T, target.Machine)) {
	t.Helper()
	for _, d := range descriptions {
		if c&d.cpu != 0 {
			t.Run(name+"/"+d.name, func(t *testing.T) { test(t, d.cpu.Machine()) })
		}
	}
}
