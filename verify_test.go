package zrelink_test

import (
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// TestLibraryIsProved rewrites a real library with the check on, and has the written file
// checked again from its bytes alone.
func TestLibraryIsProved(t *testing.T) {
	const mostFallenBack = 0.03
	for _, target := range []toolchain.Target{toolchain.M4, toolchain.MIPS} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			input := toolchain.ReadFile(t, target.Library(t, "libgcc.a"))
			output, report, err := zrelink.Optimize(input, zrelink.Options{Level: zrelink.Oz, EmitProof: true, StripDebug: true})
			if err != nil {
				t.Fatal(err)
			}
			if sum := report.Totals; sum.ProvedBytes == 0 || float64(sum.FallenBackBytes) > mostFallenBack*float64(sum.ProvedBytes) {
				t.Errorf("%d bytes are proved and %d fell back", sum.ProvedBytes, sum.FallenBackBytes)
			}
			verdict, err := zrelink.Verify(input, output, zrelink.VerifyOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if len(verdict.Differences) > 0 || verdict.ProvedBytes != report.Totals.ProvedBytes {
				t.Errorf("%d bytes are proved again, of %d; differences: %+v", verdict.ProvedBytes, report.Totals.ProvedBytes, verdict.Differences)
			}
		})
	}
}
