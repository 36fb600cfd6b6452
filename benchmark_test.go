package zrelink_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func BenchmarkOptimize(b *testing.B) {
	input, err := os.ReadFile("testdata/sample/sample.o")
	if err != nil {
		b.Fatal(err)
	}
	for _, level := range []zrelink.Level{zrelink.O0, zrelink.O1, zrelink.O2, zrelink.Om1} {
		b.Run(string(level), func(b *testing.B) { optimizeRepeatedly(b, input, level) })
	}
}

func optimizeRepeatedly(b *testing.B, input []byte, level zrelink.Level) {
	b.ReportAllocs()
	var codeBytes float64
	for b.Loop() {
		// One job keeps the figures comparable between machines.
		_, report, err := zrelink.Optimize(input, zrelink.Options{Level: level, Jobs: 1})
		if err != nil {
			b.Fatal(err)
		}
		codeBytes += float64(report.Totals.CodeBefore)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/codeBytes, "ns/code-byte")
}

// growingPrograms is the ways in which a program gets longer. Each repeats a piece, in
// which N stands for the number of the repetition, between a start and an end.
var growingPrograms = []struct{ name, start, piece, end string }{
	{"functions", "", "int fN(int *p, int a) { int s = N; for (int i = 0; i < a; i++) s += next(p[i] + N, s); return s * a; }", ""},
	{"straight", "int f(int *p, int a, int b) {", "a += p[b & 63] * N; b ^= a >> 3; p[a & 31] = b + N;", "return a; }"},
	{"branches", "int f(int *p, int a, int b) {", "if (p[a & 7] > N) a = next(a, b); else if (b == N) return a; else b += p[N];", "return b; }"},
	{"locals", "int f(int *p, int a, int b) {", "{ int s = N; for (int i = 0; i < a; i++) s += next(p[i], b); b ^= s; }", "return b; }"},
	{"variables", "int f(int *p, int a, int b) {", "int sN = p[N]; if (sN > a) b = next(sN, b);", "return b; }"},
	{"cases", "int f(int *p, int a, int b) { for (;;) switch (*p++) {", "case N: a = next(a + N, b); if (a > b) b += p[N]; break;", "default: return b; } }"},
	{"floats", "float f(float *p, float a, float b) {", "{ float t = a * p[N] + b; if (t > N) b = t - a; a += t * b; }", "return a; }"},
	{"wide", "long long f(long long *p, long long a) {", "a = a * 3 + p[N & 63]; if (a > N) a -= p[1] >> 3;", "return a; }"},
	{"arrays", "void use(int *); int f(int a) {", "{ int v[4] = {N, a, 2, 3}; use(v); a += v[1]; }", "return a; }"},
	{"loop", "int f(int *p, int a, int b) { while (next(a, b)) {", "if (p[N]) a += b * N; else b ^= a;", "} return a + b; }"},
}

// BenchmarkGrowth times each program at one size and at ten times that. For each byte of
// code, the larger should take at most 1.3 times the time and memory.
func BenchmarkGrowth(b *testing.B) {
	for _, target := range []toolchain.Target{toolchain.M4, toolchain.MIPS} {
		for _, program := range growingPrograms {
			for _, level := range []string{"-O0", "-Os"} {
				for _, pieces := range []int{60, 600} {
					b.Run(fmt.Sprintf("%s/%s/%s/%d", target.Name, program.name, level[1:], pieces), func(b *testing.B) {
						lines := []string{"int next(int, int);", program.start}
						for n := range pieces {
							lines = append(lines, strings.ReplaceAll(program.piece, "N", fmt.Sprint(n)))
						}
						source := toolchain.WriteFile(b, "grown.c", strings.Join(append(lines, program.end), "\n"))
						optimizeRepeatedly(b, toolchain.ReadFile(b, target.Compile(b, source, level, "-g")), zrelink.O2)
					})
				}
			}
		}
	}
}
