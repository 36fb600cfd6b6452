package debuginfo_test

import (
	"fmt"
	"testing"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func TestTypesNestedTooDeeplyAreUnknown(t *testing.T) {
	for depth, want := range map[int]bool{500: true, 1500: false} {
		source := "typedef int t0;\n"
		for i := range depth {
			source += fmt.Sprintf("typedef t%d t%d;\n", i, i+1)
		}
		source += fmt.Sprintf("int f(t%d a) { return a; }\n", depth)
		f := toolchain.LoadObject(t, toolchain.A32.Compile(t, toolchain.WriteFile(t, "deep.c", source), "-O2", "-g"))
		facts := debuginfo.Read(f, debuginfo.ABI{})
		if len(facts.Defined) != 1 {
			t.Fatalf("%d functions are known", len(facts.Defined))
		}
		for _, fn := range facts.Defined {
			if fn.Signature.ArgsKnown != want {
				t.Errorf("at depth %d the signature is %+v", depth, fn.Signature)
			}
		}
	}
}
