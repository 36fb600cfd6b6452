package arm32

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

const (
	testV4T = hasA32 | hasThumb
	testV6M = hasThumb | hasV5 | hasV6 | hasHints | hasBarriers | mProfile
	testV7M = testV6M | hasThumb2 | hasMovw | hasCBZ | hasExclusive | hasThumbDiv
	testV8A = (hasNEON<<1 - 1) &^ mProfile
)

// spellHex writes halfwords for Thumb and a word for A32, as the manual does.
func spellHex(c *codec, code []byte) string {
	if !c.thumb && len(code) == 4 {
		return fmt.Sprintf("%08x", binary.LittleEndian.Uint32(code))
	}
	var halves []string
	for half := range slices.Chunk(code, 2) {
		halves = append(halves, fmt.Sprintf("%04x", binary.LittleEndian.Uint16(half)))
	}
	return strings.Join(halves, " ")
}

func parseHex(text string) (code []byte) {
	for part := range strings.FieldsSeq(text) {
		value, _ := strconv.ParseUint(part, 16, 32)
		code = binary.LittleEndian.AppendUint32(code, uint32(value))[:len(code)+len(part)/2]
	}
	return code
}

func TestEncode(t *testing.T) {
	var (
		a32, oldA32 = &codec{features: testV8A}, &codec{features: testV4T}
		v4T, v6M    = &codec{thumb: true, features: testV4T}, &codec{thumb: true, features: testV6M}
		v7M, v8A    = &codec{thumb: true, features: testV7M}, &codec{thumb: true, features: testV8A}

		dead, live = context{}, context{liveFlags: mir.Flags}
		carry, it  = context{liveFlags: stateC}, context{inIT: true, liveFlags: mir.Flags}

		def, use, imm, to = mir.Def, mir.Use, mir.Imm, mir.Address
	)
	inst := func(op *mir.Op, args ...mir.Operand) mir.Inst { return mir.Inst{Op: op, Args: args} }
	writing := func(flags mir.RegSet, in mir.Inst) mir.Inst { in.Writes = flags; return in }
	when := func(cond mir.Cond, in mir.Inst) mir.Inst { in.Cond = cond; return in }
	post := func(in mir.Inst) mir.Inst { in.Indexing = mir.PostIndexed; return in }

	for _, test := range []struct {
		codec *codec
		ctx   context
		in    mir.Inst
		want  string
	}{
		// Flags decide the width.
		{v7M, dead, inst(opADD, def(r0), use(r1), imm(1)), "1c48"},
		{v7M, live, inst(opADD, def(r0), use(r1), imm(1)), "f101 0001"},
		{v6M, live, inst(opADD, def(r0), use(r1), imm(1)), ""},
		{v7M, it, when(mir.EQ, inst(opADD, def(r0), use(r1), imm(1))), "1c48"},
		{v7M, it, writing(mir.Flags, inst(opADD, def(r0), use(r1), imm(1))), "f111 0001"},
		{v7M, dead, when(mir.EQ, inst(opADD, def(r0), use(r1), imm(1))), ""},
		{v7M, context{minSize: 4}, inst(opADD, def(r0), use(r1), imm(1)), "f101 0001"},
		{v7M, carry, inst(opAND, def(r0), use(r1), use(r0)), "4008"},
		{v7M, carry, inst(opLSL, def(r0), use(r1), imm(2)), "ea4f 0081"},
		{v7M, carry, writing(stateNZ, inst(opAND, def(r0), use(r1), imm(0x100))), "f401 7080"},
		{v7M, live, writing(stateNZ, inst(opAND, def(r0), use(r1), imm(0x100))), ""},
		{v7M, it, writing(stateNZ, inst(opMOV, def(r0), use(r1))), "ea5f 0001"},
		{v7M, live, writing(stateNZ, inst(opMUL, def(r8), use(r1), use(r2))), ""},

		// Features decide what there is.
		{v6M, live, inst(opMOV, def(r0), use(r1)), "4608"},
		{v4T, dead, inst(opMOV, def(r0), use(r1)), "0008"},
		{v4T, live, inst(opMOV, def(r0), use(r1)), ""},
		{v4T, live, inst(opMOV, def(r8), use(r1)), "4688"},
		{v4T, dead, inst(opMUL, def(r0), use(r0), use(r0)), ""},
		{v4T, dead, inst(opNOP), "46c0"},
		{v6M, dead, inst(opNOP), "bf00"},
		{oldA32, dead, inst(opNOP), "e1a00000"},
		{oldA32, dead, inst(opMUL, def(r0), use(r0), use(r1)), "e0000091"},
		{oldA32, dead, inst(opMOV, def(r0), imm(0x1234)), ""},
		{a32, dead, inst(opMOV, def(r0), imm(0x1234)), "e3010234"},
		{v7M, dead, inst(opLDRD, def(r0), def(r1), use(r0), imm(0)), ""},
		{&codec{thumb: true, features: archFeatures(archV7, 0)}, dead, inst(opLDRD, def(r0), def(r1), use(r0), imm(0)), ""},
		{v8A, dead, inst(opLDRD, def(r0), def(r1), use(r0), imm(0)), "e9d0 0100"},
		{v4T, dead, inst(opBL, to(0x400004)), ""},
		{v6M, dead, inst(opBL, to(0x400004)), "f000 f000"},

		// Distances.
		{v7M, dead, when(mir.NE, inst(opB, to(258))), "d17f"},
		{v7M, dead, when(mir.NE, inst(opB, to(260))), "f040 8080"},
		{v7M, it, when(mir.NE, inst(opB, to(260))), "e080"},
		{v6M, dead, when(mir.NE, inst(opB, to(260))), ""},
		{v7M, dead, inst(opCBZ, use(r1), to(130)), "b3f9"},
		{v7M, dead, inst(opCBZ, use(r1), to(2)), ""},
		{v7M, it, inst(opCBZ, use(r1), to(8)), ""},
		{v7M, context{offset: 2}, inst(opLDR, def(r0), to(8), imm(0)), "4801"},
		{v7M, context{offset: 2}, inst(opLDR, def(r0), to(6), imm(0)), "f8df 0002"},
		{a32, dead, inst(opADR, def(r0), to(0)), "e24f0008"},
		{a32, dead, inst(opB, to(2)), ""},

		// Memory.
		{v7M, dead, inst(opPUSH, use(r4), use(lr)), "b510"},
		{v7M, dead, inst(opPUSH, use(r8)), "f84d 8d04"},
		{v7M, dead, inst(opPUSH, use(lr), use(r4)), ""},
		{v7M, dead, inst(opPOP, def(r4), def(lr), def(pc)), ""},
		{v7M, dead, inst(opLDM, use(r0), def(r0), def(r1)), "c803"},
		{v7M, dead, inst(opLDM, use(r2), def(r0), def(r1)), "e892 0003"},
		{v7M, dead, post(inst(opLDR, def(r0), use(r0), imm(4), def(r0))), ""},
		{v8A, dead, inst(opVPUSH, use(dReg(8)), use(dReg(9))), "ed2d 8b04"},
		{v8A, dead, inst(opVPUSH, use(dReg(8)), use(dReg(10))), ""},
		{a32, dead, inst(opVLDR32, def(sReg(1)), use(sp), imm(-1020)), "ed5d0aff"},
		{a32, dead, inst(opLDRH, def(r0), use(r1), imm(256)), ""},
		{a32, dead, inst(opLDRD, def(r1), def(r2), use(r0), imm(0)), ""},
		{a32, dead, inst(opLDR, def(mir.Virtual(0)), use(r1), imm(0)), ""},
		{a32, dead, inst(mir.Copy, def(r0), use(r1)), ""},
	} {
		var code [4]byte
		if got := spellHex(test.codec, code[:test.codec.encode(code[:], &test.in, test.ctx)]); got != test.want {
			t.Errorf("%s in %+v is %q, want %q", format(&test.in), test.ctx, got, test.want)
		}
	}
}

func spellRegs(set mir.RegSet) string {
	var names []string
	for r := range set.All() {
		names = append(names, regName(r))
	}
	return strings.Join(names, " ")
}

func TestDecode(t *testing.T) {
	// A "?" comes before registers that may keep their value.
	for _, test := range []struct{ hex, text, uses, defs string }{
		{"4148", "adcs r0, r0, r1", "r0 r1 C", "r0 N Z C V"},
		{"4088", "lsls r0, r0, r1", "r0 r1", "r0 N Z C ? C"},
		{"4348", "muls r0, r1, r0", "r0 r1", "r0 N Z"},
		{"4478", "add r0, r0, pc", "r0 pc", "r0"},
		{"bd10", "pop {r4, pc}", "sp", "r4 sp pc"},
		{"bf1a", "itte ne", "", ""},
		{"f011 0fff", "tst r1, #255", "r1", "N Z"},
		{"f411 7f80", "tst r1, #256", "r1", "N Z C"},
		{"f2c1 2034", "movt r0, #4660", "r0", "r0"},
		{"fbe2 0103", "umlal r0, r1, r2, r3", "r0 r1 r2 r3", "r0 r1"},
		{"f3ef 8000", "mrs r0, apsr", "N Z C V Q GE", "r0"},
		{"f380 8810", "msr primask, r0", "r0", ""},
		{"f921 070d", "vldn #112, [r1]!", "r1", "r1"},
		{"f901 0702", "vstn #112, [r1], r2", "r1 r2", "r1"},
		{"e0110312", "ands r0, r1, r2, lsl r3", "r1 r2 r3", "r0 N Z C ? C"},
		{"e0910312", "adds r0, r1, r2, lsl r3", "r1 r2 r3", "r0 N Z C V"},
		{"e7310062", "ldr r0, [r1, -r2, rrx]!", "r1 r2 C", "r0 r1"},
		{"051f0004", "ldreq r0, 0x4", "Z", "r0"},
		{"e128f000", "msr apsr_nzcvq, r0", "r0", "N Z C V Q"},
		{"e6510f92", "uadd8 r0, r1, r2", "r1 r2", "r0 GE"},
		{"e1020051", "qadd r0, r1, r2", "r1 r2 Q", "r0 Q"},
		{"eef1fa10", "vmrs apsr_nzcv, fpscr", "", "N Z C V"},
		{"fe300a81", "vselgt.f32 s0, s1, s2", "N Z V", ""},
		{"ec510b10", "vmov r0, r1, d0", "", "r0 r1"},
		{"ee1d0f70", "mrc p15, #0, r0, c13, c0, #3", "", "r0"},
		{"e12fff33", "blx r3", "r3", "lr"},
	} {
		c := codec{thumb: len(test.hex) != 8}
		in, _ := c.decode(parseHex(test.hex), 0, false)
		if in == nil {
			t.Errorf("%s does not decode", test.hex)
			continue
		}
		defs := spellRegs(in.Defs())
		if in.Partial != 0 {
			defs += " ? " + spellRegs(in.Partial)
		}
		if text, uses := format(in), spellRegs(in.Uses()); text != test.text || uses != test.uses || defs != test.defs {
			t.Errorf("%s is %q using %q and defining %q, want %q", test.hex, text, uses, defs, test)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for _, test := range []struct {
		why, hex string
		inIT     bool
		size     int
	}{
		{"an empty list", "b400", false, 2},
		{"cbz in an IT block", "b100", true, 2},
		{"movs in an IT block", "0008", true, 2},
		{"writeback to the loaded register", "f850 0b04", false, 4},
		{"an MVE addition", "ef22 0844", false, 4},
		{"an MVE load", "ed90 1f00", false, 4},
		{"an MVE long shift", "ea50 210d", false, 4},
		{"half an instruction", "f000", false, 4},
		{"no instruction", "", false, 2},
		{"should-be-zero bits", "e1a10002", false, 4},
		{"a return by addition", "e29ef004", false, 4},
	} {
		c := codec{thumb: len(test.hex) != 8, features: testV7M}
		if in, size := c.decode(parseHex(test.hex), 0, test.inIT); in != nil || size != test.size {
			t.Errorf("%s: got %v of size %d", test.why, in, size)
		}
	}
}

func TestBigEndian(t *testing.T) {
	for _, test := range []struct {
		thumb bool
		code  string
	}{{false, "\xe2\x81\x00\x01"}, {true, "\xf1\x01\x00\x01"}} {
		c := codec{thumb: test.thumb, bigEndian: true}
		in, _ := c.decode([]byte(test.code), 0, false)
		var got [4]byte
		if c.encode(got[:], in, context{hinted: true}); format(in) != "add r0, r1, #1" || string(got[:]) != test.code {
			t.Errorf("%x is %q and comes back as %x", test.code, format(in), got)
		}
	}
}

func TestShapes(t *testing.T) {
	a, b, c := mir.Virtual(0), mir.Virtual(1), mir.Virtual(2)
	for _, test := range []struct {
		op   *mir.Op
		args []mir.Operand
		want string
	}{
		{opAND, []mir.Operand{mir.Def(a), mir.Use(b), mir.Use(c)}, "2 [ff ff ff] [[0 1]]; 2 [ff ff ff] [[0 2]]; 4 [5fff 5fff 5fff] []"},
		{opMOV, []mir.Operand{mir.Def(a), mir.Use(b)}, "2 [5fff 5fff] []"},
		{opMOV, []mir.Operand{mir.Def(a), mir.RefTo(&mir.Ref{})}, "4 [5fff 0] []"},
		{opADD, []mir.Operand{mir.Def(a), mir.Use(sp), mir.Imm(8)}, "2 [ff 2000 0] []; 4 [5fff 2000 0] []"},
		{opLDR, []mir.Operand{mir.Def(a), mir.ConstAt(&mir.Const{}, 0), mir.Imm(0)}, "2 [ff 0 0] []; 4 [5fff 0 0] []"},
	} {
		in := &mir.Inst{Op: test.op, Args: test.args}
		var shapes []string
		for _, shape := range (&codec{thumb: true, features: testV7M}).appendShapes(nil, in, context{}) {
			shapes = append(shapes, fmt.Sprintf("%d %x %v", shape.Size, shape.Allowed[:len(in.Args)], shape.Same))
		}
		if got := strings.Join(shapes, "; "); got != test.want {
			t.Errorf("%s has shapes %s, want %s", format(in), got, test.want)
		}
	}
}

func TestEncodeDoesNotAllocate(t *testing.T) {
	c := codec{thumb: true, features: testV7M}
	allocations := testing.AllocsPerRun(10, func() {
		var code [4]byte
		c.encode(code[:], &mir.Inst{Op: opADD, Args: []mir.Operand{mir.Def(r8), mir.Use(r1), mir.Imm(300)}}, context{})
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkThumbTable(b *testing.B) {
	for b.Loop() {
		isa.NewTable(thumbDialect(), thumbTable())
	}
}

func BenchmarkCodec(b *testing.B) {
	c, code := codec{thumb: true, features: testV7M}, parseHex("eb01 0802")
	in, _ := c.decode(code, 0, false)
	virtual := in.Derive(in.Op, mir.Def(mir.Virtual(0)), mir.Use(mir.Virtual(1)), mir.Use(mir.Virtual(2)))
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			c.decode(code, 0, false)
		}
	})
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			c.encode(code, in, context{})
		}
	})
	b.Run("shapes", func(b *testing.B) {
		for b.Loop() {
			c.appendShapes(nil, virtual, context{})
		}
	})
}
