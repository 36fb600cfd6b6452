package mips32

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/isa"
	"github.com/zrelink/zrelink/internal/isa/isatest"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

const testR2 = hasMIPS2 | hasMIPS32 | hasR2 | hasFPU

// specimens lays out a sample of the words that decode.
func specimens(c *codec) (code []byte, insts []*mir.Inst) {
	for _, word := range isatest.Sample(allRows(), 40) {
		offset := len(code)
		code = append(code, 0, 0, 0, 0)
		c.order.PutUint32(code[offset:], word)
		if in := c.decode(new(isa.Room), code, uint32(offset)); in != nil {
			insts = append(insts, in)
		} else {
			code = code[:offset]
		}
	}
	return code, insts
}

func TestEncodingRestoresTheBytes(t *testing.T) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		c := &codec{order: order}
		code, insts := specimens(c)
		for _, in := range insts {
			got, want := make([]byte, 4), code[in.Origin:][:4]
			if size := c.encode(got, in, context{offset: in.Origin}); !slices.Equal(got[:size], want) {
				t.Fatalf("%x (%s) came back as %x", want, format(in), got[:size])
			}
		}
	}
}

func TestShapesAgreeWithEncoding(t *testing.T) {
	c := &codec{order: binary.BigEndian, features: testR2}
	var ctx context
	allocation := isatest.Allocation{
		Random: rand.New(rand.NewPCG(3, 4)),
		Regs:   slices.Collect((mir.GeneralRegs &^ mir.Regs(zero, sp)).All()),
		Shapes: func(in *mir.Inst) []mir.Shape { return c.appendShapes(nil, in, ctx) },
		Size:   func(in *mir.Inst) int { return c.encode(make([]byte, 4), in, ctx) },
	}
	_, insts := specimens(c)
	for _, in := range insts {
		ctx.offset = in.Origin
		if choice, size := allocation.Disagreement(in, func(int) bool { return false }); choice != nil {
			t.Fatalf("%s: the shapes say %d bytes and the encoder %d", format(choice), size, allocation.Size(choice))
		}
	}
}

func TestDecodingAgreesWithLLVM(t *testing.T) {
	// This undoes LLVM's aliases, and drops the operands that it leaves out.
	respelling := isatest.Respell(
		` *<.*>$`, "",
		`^move (.*)`, "or $1, $$0",
		`^addu (.*, \$0)$`, "or $1",
		`^neg(u?) (\S+)`, "sub$1 $2 $$0,",
		`^not (.*)`, "nor $1, $$0",
		`^(beq|bne)z(l?) (\S+)`, "$1$2 $3 $$0,",
		`\$fcc0, `, "",
		`^(break|syscall|sdbbp|sync|wait|t[a-z]+)( .*?)??(,? 0)+$`, "$1$2",
		`^([de]i) \$0`, "$1",
		`^(rdhwr .*), 0$`, "$1",
	)
	var numbering []string
	for r := ra; r.IsGeneral(); r-- {
		numbering = append(numbering, regName(r), "$"+strconv.Itoa(int(r)))
	}
	numbered := strings.NewReplacer(numbering...)

	code, insts := specimens(&codec{order: binary.BigEndian})
	var source strings.Builder
	for word := range slices.Chunk(code, 4) {
		fmt.Fprintf(&source, ".word %#x\n", word)
	}
	texts := isatest.Disassemble(t, source.String(), "mips", "+mips32r2,+fp64")
	reported := map[*mir.Op]bool{}
	for _, in := range insts {
		ours, theirs := format(in), texts[in.Origin]
		if in.Op == opJ || in.Op == opJAL {
			ours = fmt.Sprintf("%s %#x", in.Op.Name, in.Args[0].Imm)
		}
		// LLVM knows these only with some operands, if at all, and wraps rdhwr in directives.
		if theirs == ".set push" || theirs == "<unknown>" && slices.Contains([]string{"rdpgpr", "wrpgpr", "wait", "prefx", "rdhwr"}, in.Op.Name) {
			continue
		}
		if respelling.Apply(numbered.Replace(ours)) != respelling.Apply(numbered.Replace(theirs)) && !reported[in.Op] {
			reported[in.Op] = true
			t.Errorf("%x is %q, but LLVM says %q", code[in.Origin:][:4], ours, theirs)
		}
	}
}

func TestEncode(t *testing.T) {
	def, use, imm, to := mir.Def, mir.Use, mir.Imm, mir.Address
	inst := func(op *mir.Op, args ...mir.Operand) mir.Inst { return mir.Inst{Op: op, Args: args} }
	likely := func(in mir.Inst) mir.Inst { in.Hint.Likely = true; return in }
	for _, test := range []struct {
		features features
		in       mir.Inst
		want     string
	}{
		{0, inst(opADDIU, def(sp), use(sp), imm(-32)), "27bdffe0"},
		{0, inst(opADDIU, def(v0), use(v0), imm(0x8000)), ""},
		{0, inst(opORI, def(v0), use(zero), imm(0x8000)), "34028000"},
		{0, inst(opORI, def(v0), use(zero), imm(-1)), ""},
		{0, inst(opSW, use(ra), use(sp), imm(28)), "afbf001c"},
		{0, inst(opBNE, use(a0), use(zero), to(0)), "1480ffff"},
		{0, inst(opBNE, use(a0), use(zero), to(0x20004)), ""},
		{hasMIPS2, likely(inst(opBNE, use(a0), use(zero), to(0))), "5480ffff"},
		{0, inst(opB, to(8)), "10000001"},
		{0, inst(opJAL, imm(0x100)), "0c000040"},
		{0, inst(opJALR, use(t9)), "0320f809"},
		{0, inst(opJALR, use(ra)), ""},
		{0, inst(opMUL, def(v0), use(a0), use(a1)), ""},
		{testR2, inst(opMUL, def(v0), use(a0), use(a1)), "70851002"},
		{testR2, inst(opCLZ, def(v0), use(a0)), "70821020"},
		{testR2, inst(opMOVN, def(v0), use(a0), use(a1), use(v1)), ""},
		{testR2, inst(opINS, def(v0), use(a0), imm(8), imm(4), use(v0)), "7c825a04"},
		{testR2, inst(opEXT, def(v0), use(a0), imm(30), imm(4)), ""},
		{testR2, inst(opMTC1, def(fReg(12)), use(a0)), "44846000"},
	} {
		c, code := codec{order: binary.BigEndian, features: test.features}, make([]byte, 4)
		if got := fmt.Sprintf("%x", code[:c.encode(code, &test.in, context{})]); got != test.want {
			t.Errorf("%s is %q, want %q", format(&test.in), got, test.want)
		}
	}
}

func TestUsesAndDefs(t *testing.T) {
	c := codec{order: binary.BigEndian}
	for _, test := range []struct {
		word       uint32
		uses, defs mir.RegSet
	}{
		{0x70851002, mir.Regs(a0, a1), mir.Regs(v0, hi, lo)},     // mul
		{0x70850000, mir.Regs(a0, a1, hi, lo), mir.Regs(hi, lo)}, // madd
		{0x00001010, mir.Regs(hi), mir.Regs(v0)},                 // mfhi
		{0x88820003, mir.Regs(a0, v0), mir.Regs(v0)},             // lwl
		{0xe0820000, mir.Regs(a0, v0), mir.Regs(v0)},             // sc
		{0x0320f809, mir.Regs(t9), mir.Regs(ra)},                 // jalr
		{0x7c03e83b, 0, mir.Regs(v1)},                            // rdhwr
	} {
		in := c.decode(new(isa.Room), binary.BigEndian.AppendUint32(nil, test.word), 0)
		if in.Uses() != test.uses || in.Defs() != test.defs {
			t.Errorf("%s uses %#x and defines %#x, want %#x and %#x", format(in), in.Uses(), in.Defs(), test.uses, test.defs)
		}
	}
}
