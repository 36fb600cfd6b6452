// Package arm gives the validator the meaning of A32 and Thumb instructions. It is
// written from the architecture manual, and shares nothing with the optimiser's tables.
package arm

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/buildattr"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/verify/cpu"
)

const (
	ip cpu.Loc = 12 + iota
	sp
	lr
	pc
)

// The status bits. GE and the floating-point flags are four bits each.
const (
	flagN = cpu.FirstStatus + iota
	flagZ
	flagC
	flagV
	flagQ
	flagGE
	floatFlags
)

// The optional parts of the architecture that an optimiser could bring in. Instructions
// that are only known by their encoding cannot be proved equal to any other anyway.
const (
	needsV5 cpu.Features = 1 << iota
	needsV5E
	needsV6
	needsThumb2
	needsMovw
	needsCBZ
	needsHints
	needsDSP
	needsVFP
	needsDouble
	needsD32
	// needsWholeLoads is a load of two words into its own base, which a Cortex-M3 gets
	// wrong if it is interrupted.
	needsWholeLoads
	// looseAlignment is that words, and pairs of them, need not be aligned to their size.
	looseAlignment
	// microcontroller is the M profile, whose vector instructions are Helium and not NEON.
	microcontroller
)

// The build attributes that matter here.
const (
	attributesType elf.SectionType = 0x70000003

	tagArch, tagProfile, tagFloat, tagSingleOnly, tagFloatArgs, tagDSP buildattr.Tag = 6, 7, 10, 27, 28, 46
)

func features(tags buildattr.Values) (has cpu.Features) {
	const v5T, v5TE, v6, v6T2, v6K, v7, v6M, v6SM, v7EM, v8MBase = 3, 4, 6, 8, 9, 10, 11, 12, 13, 16
	arch, micro := tags[tagArch], tags[tagProfile] == 'M'
	small := arch == v6M || arch == v6SM || arch == v8MBase
	thumb2 := arch >= v6T2 && arch != v6K && !small
	for feature, present := range map[cpu.Features]bool{
		needsV5: arch >= v5T, needsV5E: arch >= v5TE, needsV6: arch >= v6, needsThumb2: thumb2,
		needsMovw | needsCBZ: thumb2 || arch == v8MBase, needsHints: arch >= v6T2,
		needsDSP: thumb2 && !micro || arch == v7EM || tags[tagDSP] != 0,
		needsVFP: tags[tagFloat] != 0, needsDouble: tags[tagFloat] != 0 && tags[tagSingleOnly] != 1,
		needsD32:        slices.Contains([]uint64{3, 5, 7}, tags[tagFloat]),
		needsWholeLoads: arch != v7 || tags[tagProfile] == 'A' || tags[tagProfile] == 'R',
		microcontroller: micro,
		looseAlignment:  arch >= v6 && !small,
	} {
		if present {
			has |= feature
		}
	}
	return has
}

// New describes the processor of an object.
func New(f *object.File) (*cpu.Machine, error) {
	var tags buildattr.Values
	if i := slices.IndexFunc(f.Sections, func(s *object.Section) bool { return s.Type == attributesType }); i >= 0 {
		var err error
		isString := func(tag buildattr.Tag) bool { return tag == 4 || tag == 5 || tag > 32 && tag&1 == 1 }
		if tags, err = buildattr.Parse(f.Sections[i].Data, f.Order, "aeabi", isString); err != nil {
			return nil, fmt.Errorf("section %q: %w", f.Sections[i].Name, err)
		}
	}
	floats, kept := cpu.Span(cpu.FirstFloat, cpu.FirstTemp-1), cpu.Span(cpu.FirstFloat+16, cpu.FirstFloat+31)
	m := &cpu.Machine{
		Order: f.Order, Has: features(tags), Modes: true, Interworks: tags[tagProfile] != 'M' && tags[tagArch] > 1, Name: name, Form: form, Helper: helper,
		SP: sp, Link: lr, GP: cpu.Nowhere, Callee: cpu.Nowhere, HardFloat: tags[tagFloatArgs] == 1,
		Args: []cpu.Loc{0, 1, 2, 3}, Results: []cpu.Loc{0, 1, 2, 3},
		FloatArgs: cpu.Span(cpu.FirstFloat, cpu.FirstFloat+15), FloatResults: cpu.Span(cpu.FirstFloat, cpu.FirstFloat+15),
		Scratch:   cpu.Of(0, 1, 2, 3, ip, lr).Or(cpu.Span(flagN, floatFlags)).Or(floats.Less(kept)),
		Preserved: cpu.Span(4, 11).Or(kept),
		Shared:    cpu.Of(cpu.FloatMode, cpu.FloatStatus), Veneer: cpu.Of(ip),
	}
	if m.Has&needsD32 == 0 {
		m.Absent = cpu.Span(cpu.FirstFloat+32, cpu.FirstTemp-1)
	}
	m.Decode = func(b *cpu.Builder, code *cpu.Code, at cpu.Position) (cpu.Inst, bool) {
		d := decoder{Builder: b, m: m, code: code, at: at}
		return d.decode()
	}
	m.FollowsJump = func(code *cpu.Code, offset uint32, mode uint8) bool { return followsJump(m, code, offset, mode) }
	return m, nil
}

func name(l cpu.Loc) string {
	switch {
	case l >= cpu.FirstFloat+32:
		return fmt.Sprintf("d%d[%d]", (l-cpu.FirstFloat)/2, l&1)
	case l >= cpu.FirstFloat:
		return fmt.Sprintf("s%d", l-cpu.FirstFloat)
	case l >= floatFlags:
		return "fpscr"
	case l >= flagN:
		return "flag " + [...]string{"N", "Z", "C", "V", "Q", "GE"}[l-flagN]
	case l >= ip && l <= pc:
		return [...]string{"ip", "sp", "lr", "pc"}[l-ip]
	}
	return fmt.Sprintf("r%d", l)
}

// helper works out the words of a routine of the run-time ABI from the letters in its name.
func helper(name string) (args, results int, ok bool) {
	if name, ok = strings.CutPrefix(name, "__aeabi_"); !ok {
		return 0, 0, false
	}
	words := map[string]int{"i": 1, "ui": 1, "iz": 1, "uiz": 1, "f": 1, "l": 2, "ul": 2, "lz": 2, "ulz": 2, "d": 2}
	if from, to, converts := strings.Cut(name, "2"); converts {
		return words[from], words[to], ok && words[from] > 0 && words[to] > 0
	}
	for kind, size := range words {
		switch operation, has := strings.CutPrefix(name, kind); {
		case !has:
		case slices.Contains([]string{"cmp", "cmpeq", "cmplt", "cmple", "cmpge", "cmpgt", "cmpun"}, operation):
			return 2 * size, 1, ok
		case operation == "divmod", operation == "div" && strings.HasSuffix(kind, "i"):
			return 2 * size, 2 * size, ok
		case slices.Contains([]string{"add", "sub", "rsub", "mul", "div"}, operation):
			return 2 * size, size, ok
		case operation == "lsl" || operation == "lsr" || operation == "asr":
			return 3, 2, ok
		}
	}
	switch strings.TrimRight(name, "48") {
	case "memcpy", "memmove", "memset":
		return 3, 1, ok
	case "memclr":
		return 2, 1, ok
	case "uread":
		return 1, 1 + strings.Count(name, "8"), ok
	}
	return 0, 0, false
}

// followsJump reports whether an offset comes right after a jump through a register,
// but for a nop.
func followsJump(m *cpu.Machine, code *cpu.Code, offset uint32, mode uint8) bool {
	if offset < 4 || offset > uint32(len(code.Bytes)) {
		return false
	}
	before := code.Bytes[offset-4:]
	if mode == 0 {
		return m.Order.Uint32(before)&0x0ff0f000 == 0x0080f000 // add pc
	}
	const bx, movPC = 0x4700, 0x4687
	jumps := func(half uint16) bool { return half&0xff87 == bx || half&0xff87 == movPC }
	return jumps(m.Order.Uint16(before)) || jumps(m.Order.Uint16(before[2:]))
}
