package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

var frameSeeds = flag.Uint64("frameseeds", 1, "how many random programs that index scalars to run for each build")

// indexedScalarFunction returns a function that reaches into one of its parameters or locals
// by the byte, with an offset that a compiler may fold, and a call to it. The validator takes
// it on trust what such an address can reach.
func indexedScalarFunction(random *rand.Rand, name string) (definition, call string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	declare := func(variable string) string {
		return pick("unsigned", "unsigned", "unsigned long long", "unsigned short") + " " + variable
	}
	var params, args, locals, variables []string
	for n := range random.IntN(7) {
		variables = append(variables, fmt.Sprint("p", n))
		params, args = append(params, declare(variables[n])), append(args, fmt.Sprint(random.Int32()))
	}
	first := "l0"
	if len(variables) > 0 {
		first = "p0"
	}
	for n := range 1 + random.IntN(4) {
		variables = append(variables, fmt.Sprint("l", n))
		locals = append(locals, fmt.Sprintf("%s = %du + i;", declare(fmt.Sprint("l", n)), random.Int32()))
	}
	at := random.IntN(len(params) + 1)
	params, args = slices.Insert(params, at, "int i"), slices.Insert(args, at, "one")

	result, fill := "s", ""
	for n, v := range variables {
		result += fmt.Sprintf(" + (unsigned)%s * %d", v, 3+n)
	}
	if size := pick("", "", "8", "8", "200", "1100", "5000"); size != "" {
		locals = slices.Insert(locals, random.IntN(len(locals)+1), "byte z["+size+"];")
		result, fill = result+" + z[(i - K) & 3]", pick("z[i & 3] = 1;", "fill(z);")
	}
	element := pick("((byte *)&X)[i - K]", "((byte *)&X)[i - K]", "(*((byte *)&X + i - K))", "(&((byte *)&X)[i])[-K]", "((byte *)(&X + 1))[K - i]",
		"(i ? (byte *)&X : (byte *)&l0)[i - K]", "(*(byte *)((int)&X - K + i))", "(*(byte *)(({ unsigned k = (unsigned)&X - K; k; }) + i))")
	use := strings.ReplaceAll(pick("s = E;", "E = 7;", "s = peek(&E);", "for (int j = 0; j < 2; j++) s += E++;"), "E", element)
	body := strings.NewReplacer("X", pick(first, "l0", pick(variables...)), "K", pick("0", "0", "1", "16", "400")).
		Replace(fmt.Sprintf("unsigned s = 0; %s i += K; %s return %s;", fill, use, result))
	return fmt.Sprintf("__attribute__((noinline)) unsigned %s(%s) { %s %s }\n", name, strings.Join(params, ", "), strings.Join(locals, " "), body),
		fmt.Sprintf("printf(\"%%x\\n\", %s(%s));\n", name, strings.Join(args, ", "))
}

func indexedScalarProgram(seed uint64) string {
	const functions = 60
	random := rand.New(rand.NewPCG(seed, 0))
	var definitions, calls strings.Builder
	for n := range functions {
		definition, call := indexedScalarFunction(random, fmt.Sprint("f", n))
		definitions.WriteString(definition)
		calls.WriteString(call)
	}
	return `typedef unsigned char byte; int printf(const char *, ...); volatile int one = 1;
		__attribute__((weak)) void fill(byte *p) { for (int i = 0; i < 4; i++) p[i] = 3 * i; }
		__attribute__((weak)) unsigned peek(byte *p) { return *p; }
		` + definitions.String() + "int main(void) {\n" + calls.String() + "return 0; }"
}

func TestRandomIndexedScalars(t *testing.T) {
	for i, c := range []struct {
		target toolchain.Target
		flags  string
	}{
		{toolchain.MIPSEL, "-O0"}, {toolchain.MIPS, "-O0 -fomit-frame-pointer"}, {toolchain.MIPS, "-Os"},
		{toolchain.Thumb1, "-O0"}, {toolchain.Thumb2, "-O0"}, {toolchain.Thumb1, "-O2"},
	} {
		for n := range *frameSeeds {
			seed := n<<8 + uint64(i)
			t.Run(fmt.Sprint(c.target.Name, "/", seed), func(t *testing.T) {
				t.Parallel()
				object := compileText(t, c.target, "random.c", indexedScalarProgram(seed), strings.Fields(c.flags+" -g -w")...)
				want := c.target.Run(t, c.target.Link(t, object))
				if got := c.target.Run(t, c.target.Link(t, rewrite(t, zrelink.Options{}, object)...)); got != want {
					t.Errorf("printed %q, want %q", got, want)
				}
			})
		}
	}
}
