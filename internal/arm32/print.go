package arm32

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// format spells an instruction in unified assembly, with every operand written
// out and no hint of its width.
func format(in *mir.Inst) string {
	mnemonic, dataType, typed := strings.Cut(isa.Mnemonic(in.Op), ".")
	args := in.Explicit()
	switch {
	case in.Op == opIT && len(args) == 2:
		mnemonic += thenAndElse(args[0].Imm, args[1].Imm)
	case operations.Family(in.Op).Flags&in.Writes != 0 && in.Flow == mir.Onward && len(args) > 0 && args[0].Def:
		mnemonic += "s"
	}
	mnemonic += in.Cond.String()
	if typed {
		mnemonic += "." + dataType
	}
	operands := operations.Operands(in, func(verb byte, args []mir.Operand) string {
		return spellOperand(verb, args, in.Indexing)
	})
	return strings.TrimSpace(mnemonic + " " + operands)
}

// spellOperand spells the first of args, and for some verbs those after it.
func spellOperand(verb byte, args []mir.Operand, indexing mir.Indexing) string {
	arg := &args[0]
	if indexing != mir.NotIndexed && len(args) > 1 {
		args = args[:len(args)-1]
	}
	switch verb {
	case 's': // a register that the next may shift
		if len(args) > 1 {
			return regName(arg.Reg) + ", " + shiftNames[arg.Shift] + " " + spellPlain(&args[1])
		}
	case 'm': // a base and an offset
		return spellAddress(args, indexing)
	case 'e': // the same for NEON, where the offset may be implied
		if len(args) == 1 && indexing != mir.NotIndexed {
			return "[" + spellPlain(arg) + "]!"
		}
		return spellAddress(args, indexing)
	case 'w': // a base that may be written back
		if indexing != mir.NotIndexed {
			return spellPlain(arg) + "!"
		}
	case 'l': // a list
		names := make([]string, len(args))
		for i := range args {
			names[i] = spellPlain(&args[i])
		}
		return "{" + strings.Join(names, ", ") + "}"
	case 'n': // a bare number
		return strconv.Itoa(int(arg.Imm))
	case 'c': // a condition
		if arg.Imm >= 14 {
			return "al"
		}
		return (mir.EQ + mir.Cond(arg.Imm)).String()
	case 'f':
		return fmt.Sprintf("#%e", expandFloat(arg.Imm))
	case 'i':
		return lettersOf(arg.Imm, "aif")
	case 'b':
		return nameOrNumber(barrierNames, arg.Imm)
	case 'v':
		return nameOrNumber(vfpSystemNames, arg.Imm)
	case 'x':
		return specialRegister(arg.Imm).String()
	}
	return spellPlain(arg)
}

var shiftNames = [...]string{"", "lsl", "lsr", "asr", "ror", "rrx"}

func spellPlain(arg *mir.Operand) string {
	if arg.Kind == mir.KindImm {
		return "#" + strconv.Itoa(int(arg.Imm))
	}
	if arg.Kind != mir.KindReg {
		return isa.Place(arg)
	}
	text := regName(arg.Reg)
	if arg.Negated {
		text = "-" + text
	}
	switch arg.Shift {
	case mir.NoShift:
		return text
	case mir.ShiftRRX:
		return text + ", rrx"
	}
	return fmt.Sprintf("%s, %s #%d", text, shiftNames[arg.Shift], arg.Imm)
}

func spellAddress(args []mir.Operand, indexing mir.Indexing) string {
	base := spellPlain(&args[0])
	if len(args) == 1 || args[1].IsImm(0) && indexing == mir.NotIndexed {
		if args[0].Kind == mir.KindAddress {
			return base
		}
		return "[" + base + "]"
	}
	switch offset := spellPlain(&args[1]); indexing {
	case mir.PreIndexed:
		return "[" + base + ", " + offset + "]!"
	case mir.PostIndexed:
		return "[" + base + "], " + offset
	default:
		return "[" + base + ", " + offset + "]"
	}
}

// thenAndElse is the letters that follow "it".
func thenAndElse(firstCond, mask int32) (letters string) {
	for bit := 3; bit > bits.TrailingZeros32(uint32(mask)); bit-- {
		letters += string("te"[(mask>>bit^firstCond)&1])
	}
	return letters
}

// expandFloat is the value of VFP's 8-bit immediate.
func expandFloat(code int32) float64 {
	value := math.Ldexp(float64(16+code&15)/16, int(code>>4&7^4)-3)
	if code&0x80 != 0 {
		return -value
	}
	return value
}

// lettersOf keeps the letters whose bits are set. The last letter is bit 0.
func lettersOf(mask int32, letters string) (kept string) {
	for i, letter := range letters {
		if mask>>(len(letters)-1-i)&1 != 0 {
			kept += string(letter)
		}
	}
	return kept
}

var (
	barrierNames = []string{
		1: "oshld", 2: "oshst", 3: "osh", 5: "nshld", 6: "nshst", 7: "nsh",
		9: "ishld", 10: "ishst", 11: "ish", 13: "ld", 14: "st", 15: "sy",
	}
	vfpSystemNames = []string{"fpsid", "fpscr", 5: "mvfr2", "mvfr1", "mvfr0", "fpexc", "fpinst", "fpinst2"}
	specialNames   = []string{
		"apsr", "iapsr", "eapsr", "xpsr", 5: "ipsr", "epsr", "iepsr", "msp", "psp", "msplim", "psplim",
		16: "primask", "basepri", "basepri_max", "faultmask", "control",
	}
)

func nameOrNumber(names []string, number int32) string {
	if uint32(number) < uint32(len(names)) && names[number] != "" {
		return names[number]
	}
	return "#" + strconv.Itoa(int(number))
}

// String is the register's name in assembly.
func (r specialRegister) String() string {
	const nonSecure = 0x80
	name, written := nameOrNumber(specialNames, int32(r.number()&^nonSecure)), r&specialBytes
	switch {
	case r&specialSaved != 0:
		return strings.TrimSuffix("spsr_"+lettersOf(int32(written>>8), "fsxc"), "_")
	case r&specialControl != 0:
		return "cpsr_" + lettersOf(int32(written>>8), "fsxc")
	case r&nonSecure != 0:
		return name + "_ns"
	case r.holdsFlags():
		return name + [...]string{"", "_g", "_nzcvq", "_nzcvqg"}[written/specialGE]
	}
	return name
}
