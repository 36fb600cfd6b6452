package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// longProgram has one function of so many pieces. Each has variables of its own, and every
// tenth one a variable that lasts to the end, where a jump table is.
func longProgram(pieces int) string {
	var body, cases strings.Builder
	for n := range pieces {
		fmt.Fprintf(&body, "unsigned v%d = p[%d]; for (int i = 0; i < (a & 3); i++) v%[1]d += mix(i, b); if (v%[1]d & 4) b ^= v%[1]d; else a++;\n", n, n%16)
		if n%10 == 0 {
			fmt.Fprintf(&cases, "case %d: return b + v%d;\n", n/10, n)
		}
	}
	return fmt.Sprintf(`#include <stdio.h>
unsigned mix(unsigned a, unsigned b) { return a * 2654435761u + (b >> 3); }
unsigned subject(const unsigned *p, unsigned a, unsigned b, unsigned which) {
%s switch (which) { %s } return a; }
int main(void) {
	unsigned p[16];
	for (int i = 0; i < 16; i++) p[i] = mix(i, 77);
	for (int i = 0; i < 32; i++) printf("%%x\n", subject(p, i, p[i %% 16], i));
	return 0;
}
`, &body, &cases)
}

// Such a function takes several batches of phis, is compacted, and has more cells than the
// validator's survey keeps.
func TestLongUnoptimizedFunction(t *testing.T) {
	for _, target := range []toolchain.Target{toolchain.M4, toolchain.MIPS} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			object := compileText(t, target, "long.c", longProgram(200), "-O0", "-g")
			output, report := optimize(t, object, zrelink.Options{})
			if totals := report.Totals; totals.CodeAfter > totals.CodeBefore*2/3 {
				t.Errorf("%d bytes became %d", totals.CodeBefore, totals.CodeAfter)
			}
			want := target.Run(t, target.Link(t, object))
			if got := target.Run(t, target.Link(t, toolchain.WriteFile(t, "long.o", output))); got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
		})
	}
}
