package ssaopt_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/ssaopt"
	"github.com/zrelink/zrelink/internal/target"
)

// result is what an operation makes of its operands, by the manuals and not by Expr.
func result(t *testing.T, name string, a, b, c int32) int32 {
	switch name {
	case "copy", "mov", "ldr":
		return a
	case "mvn":
		return ^a
	case "lui":
		return a << 16
	case "add", "addu", "addiu":
		return a + b
	case "sub", "subu":
		return a - b
	case "rsb":
		return b - a
	case "mul":
		return a * b
	case "mla":
		return c + a*b
	case "mls":
		return c - a*b
	case "and", "andi":
		return a & b
	case "bic":
		return a &^ b
	case "orr", "or", "ori":
		return a | b
	case "orn":
		return a | ^b
	case "nor":
		return ^(a | b)
	case "eor", "xor", "xori":
		return a ^ b
	case "lsl", "sll", "sllv":
		return a << b
	case "lsr", "srl", "srlv":
		return int32(uint32(a) >> b)
	case "asr", "sra", "srav":
		return a >> b
	case "uxtb":
		return a & 0xff
	case "uxth":
		return a & 0xffff
	case "sxtb", "seb":
		return int32(int8(a))
	case "sxth", "seh":
		return int32(int16(a))
	case "uxtab", "uxtah", "sxtah":
		return a + result(t, name[:3]+name[4:], b, 0, 0)
	case "ubfx", "ext":
		return int32(uint32(a) << (32 - b - c) >> (32 - c))
	case "sbfx":
		return a << (32 - b - c) >> (32 - c)
	case "slt", "slti":
		return int32((int64(a) - int64(b)) >> 63 & 1)
	case "sltu", "sltiu":
		return int32((int64(uint32(a)) - int64(uint32(b))) >> 63 & 1)
	}
	t.Fatalf("no meaning for %s", name)
	return 0
}

// evaluate returns what a straight function's last instruction reads.
func evaluate(t *testing.T, m target.Machine, fn *mir.Func, x, y int32) int32 {
	insts := fn.Blocks[0].Insts
	regs := map[mir.Reg]int32{insts[0].Args[0].Reg: x, insts[0].Args[1].Reg: y}
	for _, in := range insts[1 : len(insts)-1] {
		var args [3]int32
		for i, arg := range in.Args[1:] {
			if args[i] = arg.Imm; arg.Kind == mir.KindReg {
				args[i], _ = arg.Shifted(regs[arg.Reg])
			} else if c := arg.Const(); c != nil {
				args[i] = int32(m.ByteOrder().Uint32(c.Data))
			}
		}
		regs[in.Args[0].Reg] = result(t, in.Op.Name, args[0], args[1], args[2])
	}
	return regs[insts[len(insts)-1].Args[1].Reg]
}

// In these, P is the value before, U any earlier one, S a shift and K a mask.
var randomLines = map[irtext.CPUs]string{
	irtext.ARM: "mov K|mvn P|add P, U|add P, K|sub U, P|sub P, K|rsb P, 0|mul P, U|and P, U|and P, K|bic P, K|bic U, P|orr P, K|orr P, U|" +
		"eor P, K|eor P, U|lsl P, S|lsr P, S|asr P, S|add U, P lsl S|and U, P asr S|uxtb P|uxth P|sxtb P|sxth P|ubfx P, 4, 8|sbfx P, 0, 4",
	irtext.MIPS: "ori $zero, K|lui K|nor P, $zero|addu P, U|addiu P, K|subu U, P|subu $zero, P|mul P, U|and P, U|andi P, K|ori P, K|or P, U|" +
		"xori P, K|sll P, S|srl P, S|sra P, S|seb P|seh P|ext P, 0, 20|slt P, U|slti P, K|sltu U, P|sltiu P, K",
}

func randomChain(t *testing.T, m target.Machine, lines []string, random *rand.Rand) *mir.Func {
	pick := func(values ...int) string { return fmt.Sprint(values[random.IntN(len(values))]) }
	text, count := "entry ; =%0, =%1", 2
	for length := 4 + random.IntN(5); count < length; {
		name, operands, _ := strings.Cut(lines[random.IntN(len(lines))], " ")
		line := fmt.Sprintf("%s =%%%d, %s", name, count, strings.NewReplacer(
			"P", fmt.Sprint("%", count-1), "U", fmt.Sprint("%", random.IntN(count)),
			"S", pick(1, 4, 8, 16, 24, 31), "K", pick(0, 1, 4, 15, 0x80, 0xff, 0xff00, 0xffff, -1),
		).Replace(operands))
		if fn, err := irtext.Parse(m, line); err != nil {
			t.Fatal(err)
		} else if m.Size(fn.Blocks[0].Insts[0], 0) != 0 {
			text, count = text+" | "+line, count+1
		}
	}
	return irtext.Func(t, m, fmt.Sprintf("%s | %s ; %%%d [return]", text, strings.TrimSuffix(m.Return().Print(m), " [return]"), count-1))
}

func TestSimplifyKeepsResults(t *testing.T) {
	inputs := []int32{0, 1, -1, 0x80, 0x7fff, 0x12345678, -0x5a3c9e17, -1 << 31}
	for cpus, lines := range randomLines {
		(cpus &^ irtext.Thumb5).Each(t, "random", func(t *testing.T, m target.Machine) {
			random := rand.New(rand.NewPCG(1, 2))
			for round := range 1500 {
				before := randomChain(t, m, strings.Split(lines, "|"), random)
				after := before.Clone()
				ssaopt.Simplify(m, after, round%2 == 0)
				for _, x := range inputs {
					y := inputs[random.IntN(len(inputs))]
					if got, want := evaluate(t, m, after, y, x), evaluate(t, m, before, y, x); got != want {
						t.Fatalf("%#x, %#x give %#x, not %#x:\n%sbecame\n%s", y, x, got, want, before.Print(m), after.Print(m))
					}
				}
			}
		})
	}
}
