// Package mips32 is all that is particular to MIPS32 under the o32 ABI.
package mips32

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Target is the CPU and ABI of one object.
type Target struct {
	relocator
	cpu                cpu
	abi                mir.ABI
	compiled, absolute bool
}

// gpDisp is the linker's name for the distance from a function's entry to the
// global pointer.
const gpDisp = "_gp_disp"

// New reads an object's flags and attributes.
func New(f *object.File) (*Target, error) {
	cpu, err := readCPU(f)
	if err != nil {
		return nil, err
	}
	if cpu.unsupported == "" && cpu.features&hasMIPS32 == 0 {
		cpu.unsupported = "an ISA before MIPS32, which has load and multiply hazards"
	}
	t := &Target{relocator: relocator{f.Order}, cpu: cpu, abi: mir.ABI{
		SP: sp, Link: ra, Chain: t7, Scratch: at, HomeBytes: 16,
		Args: []mir.Reg{a0, a1, a2, a3}, Results: []mir.Reg{v0, v1, a0, a1},
		Clobbered: (1<<s0-1)&^zero.Set() | mir.Regs(t8, t9, ra) | accumulator,
		Preserved: mir.Regs(s0, s1, s2, s3, s4, s5, s6, s7, fp),
		Veneer:    mir.Regs(at, t9), Untouchable: mir.Regs(zero, k0, k1, sp, gp), Reluctant: mir.Regs(at, gp), FramePointers: fp.Set(),
		Floats: floatRoles(cpu),
	}}
	if cpu.abiCalls {
		t.abi.Clobbered |= gp.Set()
	}
	if cpu.pic {
		t.abi.Linkage, t.abi.Untouchable = mir.Regs(t9, gp), t.abi.Untouchable&^gp.Set()
	}
	for _, s := range f.Sections {
		// Only compilers write this empty section, for debuggers to tell the ABI by.
		t.compiled = t.compiled || s.Name == ".mdebug.abi32"
		t.absolute = t.absolute || slices.ContainsFunc(s.Relocs, func(r object.Reloc) bool {
			return elf.R_MIPS(r.Type) == elf.R_MIPS_HI16 && r.Symbol != nil && r.Symbol.Name != gpDisp
		})
	}
	return t, nil
}

// Compiled reports whether a compiler made the object.
func (t *Target) Compiled() bool { return t.compiled }

// AllocatedForSize is true: every register takes as much room as another.
func (*Target) AllocatedForSize() bool { return true }

// Preemptible reports whether the object may go in a shared library.
func (t *Target) Preemptible() bool { return t.cpu.pic && !t.absolute }

// CodeOffset takes the bit that marks compressed code out of an address.
func (*Target) CodeOffset(address uint32) uint32 { return address &^ 1 }

// DistanceRelocation is the relocation for a word that holds a distance.
func (*Target) DistanceRelocation() uint32 { return uint32(elf.R_MIPS_PC32) }

// Mode is the instruction set of a function. There are no mapping symbols.
func (t *Target) Mode(sym *object.Symbol) (listing.Mode, bool) {
	const compressed = 0xc0 // of st_other: MIPS16 or microMIPS
	if sym.Other&compressed != 0 || sym.Value&1 != 0 || t.cpu.unsupported != "" {
		return listing.Foreign, false
	}
	return listing.Primary, false
}

// Foreign names the instruction set of code that is not modelled.
func (t *Target) Foreign() string {
	if t.cpu.unsupported != "" {
		return t.cpu.unsupported
	}
	return "MIPS16 or microMIPS"
}

// MappingSymbol is "", as there are none.
func (*Target) MappingSymbol(listing.Mode) string { return "" }

// DebugABI is the calling convention, for reading signatures.
func (t *Target) DebugABI() debuginfo.ABI {
	return debuginfo.ABI{MIPS: true, HardFloat: !t.cpu.softFloat}
}

// DwarfReg is a register's number in DWARF.
func (*Target) DwarfReg(r mir.Reg) uint16 {
	if r >= mir.FirstFloat {
		return 32 + uint16(r-mir.FirstFloat)
	}
	return uint16(r)
}

// Machine is the instruction set of a Target.
type Machine struct {
	*Target
	codec codec
}

// Machines returns the one instruction set.
func (t *Target) Machines() []*Machine { return []*Machine{{t, codec{t.order, t.cpu.features}}} }

// ABI is the registers' roles.
func (m *Machine) ABI() *mir.ABI { return &m.abi }

// ByteOrder is the order of code and data.
func (m *Machine) ByteOrder() binary.ByteOrder { return m.order }

// RegName is a register's name.
func (*Machine) RegName(r mir.Reg) string { return regName(r) }

// RegByName is the inverse of RegName. The dollar is optional, and numbers work too.
func (*Machine) RegByName(name string) (mir.Reg, bool) {
	name = strings.TrimPrefix(name, "$")
	if number, err := strconv.ParseUint(name, 10, 5); err == nil {
		return mir.Reg(number), true
	}
	for r := range fReg(32) {
		if regName(r) == "$"+name {
			return r, true
		}
	}
	return fp, name == "s8"
}

// OpByName is the operation with a name, or nil.
func (*Machine) OpByName(name string) *mir.Op { return opByName(name) }

// PreservedFloat is the words of $f20 to $f31 that an access to a register covers.
// With 64-bit registers the odd ones are scratch.
func (m *Machine) PreservedFloat(r mir.Reg, size int32) uint32 {
	if r < fReg(20) || r > fReg(31) || m.cpu.fp64 && (r-fReg(0))%2 != 0 {
		return 0
	}
	return (1<<(size/4) - 1) << (r - fReg(20))
}

// Helper is nil: the runtime's routines are ordinary functions.
func (*Machine) Helper(string) *debuginfo.Signature { return nil }
