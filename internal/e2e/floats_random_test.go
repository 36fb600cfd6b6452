package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

var floatSeeds = flag.Uint64("floatseeds", 1, "how many random floating-point programs to run for each build")

// floatProgram writes functions that shuffle floats, doubles and integers through copies,
// branches, loops, memory and calls. Each may call those before it.
type floatProgram struct {
	strings.Builder
	*rand.Rand
	// params is the number of each function's parameters, and variables that of the last one's variables.
	params    []int
	variables int
}

func (p *floatProgram) pick(choices ...string) string { return choices[p.IntN(len(choices))] }
func (p *floatProgram) variable() string              { return fmt.Sprint("v", p.IntN(p.variables)) }

func (p *floatProgram) call(function int, argument func() string) string {
	args := make([]string, p.params[function])
	for i := range args {
		args[i] = argument()
	}
	return fmt.Sprintf("f%d(%s)", function, strings.Join(args, ", "))
}

func (p *floatProgram) statement(depth int) string {
	a, b, c := p.variable(), p.variable(), p.variable()
	switch kind := p.IntN(12); {
	case kind < 2 && depth < 2:
		return fmt.Sprintf("if (%s < %s) { %s %s } else { %s }", a, b, p.statement(depth+1), p.statement(depth+1), p.statement(depth+1))
	case kind == 2 && depth < 2:
		return fmt.Sprintf("for (int i = 0; i < two; i++) { %s %s %s }", p.statement(depth+1), p.statement(depth+1), p.statement(depth+1))
	case kind == 3 && len(p.params) > 1:
		return fmt.Sprintf("if (calls++ %% 64 < 40) %s = %s;", a, p.call(p.IntN(len(p.params)-1), p.variable))
	case kind == 4 && depth > 0:
		return fmt.Sprintf("if (%s > %s + 4) return %s;", a, b, c)
	}
	return strings.NewReplacer("A", a, "B", b, "C", c).Replace(p.pick(
		"A = B;", "A = B;", "A = 0;", "A = 1.25f;", "A = -B;", "A = (B + C) / 2;", "A += (B - A) * 0.375f;", "A = (B - C) / 2 + 1;",
		"A = B > C ? B : C;", "{ __typeof(A) t = A; A = B; B = C; C = t; }", "single = B; A = wide;", "wide = B; A = single;",
		"{ union { float f; unsigned u; } x; x.f = B + 0.3f; x.u &= ~255u; A = x.f; }",
		"{ struct { float x, y; } s = {B, C}, t; t = s; A = t.y - t.x / 2; }"))
}

func randomFloatProgram(seed uint64) string {
	const functions = 24
	p := &floatProgram{Rand: rand.New(rand.NewPCG(seed, 0))}
	p.WriteString("int printf(const char *, ...); int two = 2; unsigned calls; float single; double wide;\n")
	for n := range functions {
		types := [][]string{{"float"}, {"double"}, {"float", "float", "double", "double", "int"}}[p.IntN(3)]
		p.params = append(p.params, 1+p.IntN(6))
		p.variables = p.params[n] + p.IntN(4)*p.IntN(6)
		var declared []string
		for i := range p.variables {
			declared = append(declared, fmt.Sprintf("%s v%d", p.pick(types...), i))
		}
		fmt.Fprintf(p, "%s __attribute__((noinline%s)) %s f%d(%s) {\n", p.pick("", "static"), p.pick("", "", "", ", LEVEL"), p.pick(types...), n, strings.Join(declared[:p.params[n]], ", "))
		for i, local := range declared[p.params[n]:] {
			fmt.Fprintf(p, "%s = %s;\n", local, p.pick(fmt.Sprint(i), fmt.Sprint("v", p.IntN(p.params[n]))))
		}
		for range 2 + p.IntN(10) {
			fmt.Fprintln(p, p.statement(0))
		}
		fmt.Fprintf(p, "return (%s + %s - %s) / 2;\n}\n", p.variable(), p.variable(), p.variable())
	}
	p.WriteString("int main(void) {\n")
	for n := range 3 * functions {
		fmt.Fprintf(p, "printf(\"%%d\\n\", (int)(65536 * (double)%s));\n", p.call(n/3, func() string { return fmt.Sprint(p.Float32()*16 - 8) }))
	}
	return p.String() + "return 0;\n}\n"
}

// Some functions are built at the other level, so that optimised callers count on the
// registers that unoptimised callees leave alone.
func TestRandomFloatPrograms(t *testing.T) {
	const optimized, unoptimized = ` -DLEVEL=optimize("O2")`, ` -DLEVEL=optimize("O0")`
	for i, c := range []struct {
		target toolchain.Target
		flags  string
	}{
		{toolchain.M4, "-O0 -g" + optimized}, {toolchain.Thumb2, "-O0 -g -mfpu=vfpv3" + optimized}, {toolchain.A32, "-O2 -g" + unoptimized},
		{toolchain.MIPS, "-O0" + optimized}, {toolchain.MIPSEL, "-O2 -g -mfp32" + unoptimized},
	} {
		for n := range *floatSeeds {
			seed := n<<8 + uint64(i)
			t.Run(fmt.Sprint(c.target.Name, "/", seed), func(t *testing.T) {
				t.Parallel()
				object := compileText(t, c.target, "random.c", randomFloatProgram(seed), strings.Fields(c.flags)...)
				want := c.target.Run(t, c.target.Link(t, object))
				if got := c.target.Run(t, c.target.Link(t, rewrite(t, zrelink.Options{}, object)...)); got != want {
					t.Errorf("printed %q, want %q", got, want)
				}
			})
		}
	}
}
