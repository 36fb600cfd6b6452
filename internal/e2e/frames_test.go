package e2e

import (
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// The validator takes the lifter's word for which bytes of a frame are private, so only
// running the code shows a mistake there.
func TestFramePrivacy(t *testing.T) {
	gcc, clang := toolchain.Target.Compile, toolchain.Target.CompileClang
	const unguarded = " -fno-stack-protector"
	for _, r := range []regression{
		{"shared_temporary.c", toolchain.A32, gcc, "-O0 -g" + unguarded, ""},
		{"shared_temporary.c", toolchain.MIPS, gcc, "-O0 -g" + unguarded, ""},
		{"shared_scalar.c", toolchain.A32, gcc, "-O2 -g -gno-record-gcc-switches -fno-var-tracking" + unguarded, ""},
		{"shared_scalar.c", toolchain.A32, gcc, "-O0 -gdwarf-4 -gstrict-dwarf -DATTRIBUTE=2" + unguarded, ""},
		{"shared_scalar.c", toolchain.A32, gcc, `-O0 -g -DATTRIBUTE="O2,no-var-tracking"` + unguarded, ""},
		{"inlined_result.c", toolchain.A32, clang, "-O0 -g", ""},
		{"inlined_result.c", toolchain.MIPSEL, clang, "-O0 -g", ""},
		{"inlined_result.c", toolchain.M0, gcc, "-O0 -g", ""},
		{"declared_class.cc", toolchain.Thumb2, gcc, "-O0 -g", ""},
		{"declared_class.cc", toolchain.MIPSEL, gcc, "-O0 -g", ""},
		{"declared_class.cc", toolchain.A32, clang, "-O0 -g", ""},
		{"structured_binding.cc", toolchain.A32, clang, "-O0 -g -std=c++17", ""},
		{"structured_binding.cc", toolchain.MIPSEL, clang, "-O0 -g -std=c++17", ""},
		{"structured_binding.cc", toolchain.Thumb2, gcc, "-O0 -g -std=c++17", ""},
		{"direct_operand.c", toolchain.Thumb2, gcc, "-O0 -g", `^ldrex r\d, \[r7, #\d+\]`},
		{"direct_operand.c", toolchain.MIPS, gcc, "-O0 -g", `^ll \w+,\d+\(s8\)`},
		{"direct_operand.c", toolchain.MIPS, gcc, "-O2 -g", `^ll \w+,\d+\(sp\)`},
		{"one_based.c", toolchain.Thumb2, gcc, "-O0 -g", ""},
		{"one_based.c", toolchain.MIPS, clang, "-O0 -g", ""},
		{"stored_return_address.c", toolchain.MIPS, clang, "-O2 -g", `^sw ra,8\(sp\)`},
		{"frame_chain.c", toolchain.A32, clang, "-O2 -fno-omit-frame-pointer", `^ldr r\d, \[fp\]`},
		{"frame_chain.c", toolchain.M0, clang, "-O2", `^ldr r\d, \[r7, #0\]`},
	} {
		r.each(t, r.run)
	}
}

func TestStackThatChangesUnderAFunction(t *testing.T) {
	b := imageM4
	for _, flags := range []string{"-DSTACKED_RESULT", "-DSTACKED_RESULT -g0", "-DWIPED", "-DSWITCHED"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			objects := b.compileAll(t, "testdata/stack_tricks.c", strings.Fields(flags)...)
			b.bootImage(t, b.linkImage(t, "ld", "", objects...), "")
			for _, level := range []zrelink.Level{zrelink.O2, zrelink.Oz} {
				b.bootImage(t, b.linkImage(t, "ld", "", rewrite(t, zrelink.Options{Level: level}, objects...)...), "")
			}
		})
	}
}
