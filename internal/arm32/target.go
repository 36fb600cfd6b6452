// Package arm32 is all that is particular to 32-bit ARM: A32, Thumb-2 and Thumb-1.
package arm32

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/listing"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
)

// Target is the CPU and ABI of one object.
type Target struct {
	relocator
	cpu      cpu
	abi      mir.ABI
	absolute bool
	// pureCode says that some code may not be read, so that none gets a new pool.
	pureCode bool
}

// New reads an object's attributes.
func New(f *object.File) (*Target, error) {
	cpu, err := readCPU(f)
	if err != nil {
		return nil, err
	}
	t := &Target{relocator: relocator{f.Order}, cpu: cpu, abi: mir.ABI{
		SP: sp, Link: lr, Chain: ip, Scratch: ip,
		Args: []mir.Reg{r0, r1, r2, r3}, Results: []mir.Reg{r0, r1, r2, r3},
		Clobbered: argumentRegs | mir.Regs(ip, lr) | stateAPSR, Preserved: mir.Regs(r4, r5, r6, r7, r8, r9, r10, r11),
		Veneer: ip.Set(), Untouchable: mir.Regs(sp, pc), Reluctant: r9.Set(), FramePointers: mir.Regs(r7, r11),
		Floats: floatABI,
	}}
	if cpu.reservesR9 {
		t.abi.Preserved, t.abi.Untouchable = t.abi.Preserved&^r9.Set(), t.abi.Untouchable|r9.Set()
	}
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			t.pureCode = t.pureCode || s.Flags&elfext.ARMPureCode != 0
			t.absolute = t.absolute || slices.ContainsFunc(s.Relocs, func(r object.Reloc) bool {
				typ := elf.R_ARM(r.Type)
				return typ == elf.R_ARM_ABS32 || typ == elf.R_ARM_MOVT_ABS || typ == elf.R_ARM_THM_MOVT_ABS
			})
		}
	}
	return t, nil
}

const (
	argumentRegs mir.RegSet = 1<<r4 - 1
	lowRegs      mir.RegSet = 1<<r8 - 1
)

// Compiled reports whether a compiler made the object.
func (t *Target) Compiled() bool { return t.cpu.compiled }

// AllocatedForSize reports whether the compiler chose registers with short encodings in mind.
func (t *Target) AllocatedForSize() bool { return t.cpu.forSize }

// Preemptible reports whether the object may go in a shared library. M-profile has
// none, and code with absolute addresses in it was not built for one.
func (t *Target) Preemptible() bool { return !t.absolute && t.cpu.features&mProfile == 0 }

// CodeOffset takes the Thumb bit out of an address.
func (*Target) CodeOffset(address uint32) uint32 { return address &^ 1 }

// DistanceRelocation is the relocation for a word that holds a distance.
func (*Target) DistanceRelocation() uint32 { return uint32(elf.R_ARM_REL32) }

var mappingSymbols = []string{listing.Primary: "$a", listing.Compact: "$t", listing.Data: "$d"}

// Mode is what a symbol says about the bytes at it, and whether it is a mapping symbol.
func (*Target) Mode(sym *object.Symbol) (listing.Mode, bool) {
	name, _, _ := strings.Cut(sym.Name, ".")
	if mode := slices.Index(mappingSymbols, name); mode >= 0 && sym.Bind == elf.STB_LOCAL {
		return listing.Mode(mode), true
	}
	return listing.Mode(sym.Value & 1), false
}

// MappingSymbol is the name of the symbol that starts a run in a mode.
func (*Target) MappingSymbol(mode listing.Mode) string { return mappingSymbols[mode] }

// Paired reports whether each relocation that needs a partner has one. None does.
func (*Target) Paired([]mir.PlacedRef) bool { return true }

// DebugABI is the calling convention, for reading signatures.
func (t *Target) DebugABI() debuginfo.ABI { return debuginfo.ABI{HardFloat: t.cpu.hardFloat} }

// DwarfReg is a register's number in DWARF.
func (*Target) DwarfReg(r mir.Reg) uint16 {
	switch {
	case r >= firstD:
		return 256 + uint16(r-firstD)
	case r >= firstS:
		return 64 + uint16(r-firstS)
	}
	return uint16(r)
}

// Machine is one instruction set on a Target.
type Machine struct {
	*Target
	codec codec
}

// Machines returns A32 and Thumb, indexed by listing.Mode.
func (t *Target) Machines() []*Machine {
	a32 := codec{bigEndian: t.cpu.bigEndian, features: t.cpu.features}
	thumb := a32
	thumb.thumb = true
	return []*Machine{listing.Primary: {t, a32}, listing.Compact: {t, thumb}}
}

func (m *Machine) has(f features) bool { return m.codec.features&f == f }

// thumb1 reports whether nearly every instruction must be 16 bits long.
func (m *Machine) thumb1() bool { return m.codec.thumb && !m.has(hasThumb2) }

// ABI is the registers' roles.
func (m *Machine) ABI() *mir.ABI { return &m.abi }

// ByteOrder is the order of data.
func (m *Machine) ByteOrder() binary.ByteOrder { return m.order }

// RegName is a register's name.
func (*Machine) RegName(r mir.Reg) string { return regName(r) }

// RegByName is the inverse of RegName, and knows the ABI's names too.
func (*Machine) RegByName(name string) (mir.Reg, bool) {
	aliases := map[string]mir.Reg{
		"a1": r0, "a2": r1, "a3": r2, "a4": r3, "v1": r4, "v2": r5, "v3": r6, "v4": r7, "v5": r8, "v6": r9, "v7": r10, "v8": r11,
		"sb": r9, "sl": r10, "fp": r11, "ip": ip, "r13": sp, "r14": lr, "r15": pc,
	}
	if r, ok := aliases[name]; ok {
		return r, true
	}
	for r := range endQ {
		if regName(r) == name {
			return r, true
		}
	}
	return 0, false
}

// OpByName is the operation with a name, or nil.
func (*Machine) OpByName(name string) *mir.Op { return opByName(name) }

// PreservedFloat is the words of d8 to d15 that a register covers.
func (*Machine) PreservedFloat(r mir.Reg, _ int32) uint32 {
	switch {
	case r >= dReg(8) && r <= dReg(15):
		return 3 << (2 * (r - dReg(8)))
	case r >= sReg(16) && r <= sReg(31):
		return 1 << (r - sReg(16))
	}
	return 0
}

// helperWords lists the run-time ABI's routines that follow the base calling
// convention, by the words that they take and return.
var helperWords = map[[2]int]string{
	{1, 1}: "i2f ui2f f2iz f2uiz uread4",
	{1, 2}: "i2d ui2d f2d f2lz f2ulz uread8",
	{2, 1}: "fadd fsub frsub fmul fdiv fcmpeq fcmplt fcmple fcmpge fcmpgt fcmpun d2iz d2uiz d2f l2f ul2f memclr memclr4 memclr8",
	{2, 2}: "idiv uidiv idivmod uidivmod l2d ul2d d2lz d2ulz",
	{3, 1}: "memcpy memcpy4 memcpy8 memmove memmove4 memmove8 memset memset4 memset8",
	{3, 2}: "llsl llsr lasr",
	{4, 1}: "dcmpeq dcmplt dcmple dcmpge dcmpgt dcmpun lcmp ulcmp",
	{4, 2}: "dadd dsub drsub dmul ddiv lmul",
	{4, 4}: "ldivmod uldivmod",
}

var helpers = func() map[string]*debuginfo.Signature {
	byName := map[string]*debuginfo.Signature{}
	for words, names := range helperWords {
		for name := range strings.FieldsSeq(names) {
			byName["__aeabi_"+name] = &debuginfo.Signature{ArgsKnown: true, ArgRegs: words[0], ResultRegs: words[1]}
		}
	}
	return byName
}()

// Helper is the signature of a run-time routine, or nil if it promises more than one says.
func (*Machine) Helper(name string) *debuginfo.Signature { return helpers[name] }

// Foreign names the instruction set of code that is not modelled.
func (*Target) Foreign() string { return "data where code should be" }
