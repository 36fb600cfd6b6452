package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// regression is a program in testdata/regress, whose head says what hazard it holds,
// and a compiler setting that brings the hazard out.
type regression struct {
	source  string
	target  toolchain.Target
	compile compiler
	flags   string
	// shape, if set, must match the compiler's code for the function "subject", so
	// that a compiler which avoids the hazard cannot make the test pass.
	shape string
}

// each calls check with the object as rewritten at each level that allocates registers.
func (r regression) each(t *testing.T, check func(t *testing.T, rewritten string)) {
	t.Run(r.source+"/"+r.target.Name+strings.ReplaceAll(r.flags, " ", ""), func(t *testing.T) {
		t.Parallel()
		object := r.compile(r.target, t, r.path(), strings.Fields(r.flags+" -w")...)
		r.checkShape(t, object)
		for _, level := range []zrelink.Level{zrelink.O2, zrelink.Oz, zrelink.Om1} {
			t.Run(string(level), func(t *testing.T) {
				check(t, rewrite(t, zrelink.Options{Level: level}, object)[0])
			})
		}
	})
}

// run links the rewritten object into a program, which must exit with 0.
func (r regression) run(t *testing.T, rewritten string) {
	inputs := []string{rewritten}
	// This part of a program is out of the rewriter's sight.
	if strings.Contains(string(toolchain.ReadFile(t, r.path())), "OTHER_OBJECT") {
		macros := slices.DeleteFunc(strings.Fields(r.flags), func(flag string) bool { return !strings.HasPrefix(flag, "-D") })
		inputs = append(inputs, r.target.Compile(t, r.path(), append(macros, "-O1", "-DOTHER_OBJECT")...))
	}
	if filepath.Ext(r.source) == ".cc" {
		inputs = append(inputs, "-lstdc++")
	}
	r.target.Run(t, r.target.Link(t, inputs...))
}

func (r regression) path() string { return filepath.Join(testdata, "regress", r.source) }

func (r regression) checkShape(t *testing.T, object string) {
	t.Helper()
	if r.shape == "" {
		return
	}
	if code := disassemble(t, r.target, object, "subject"); count(r.shape, code) == 0 {
		t.Fatalf("nothing matches %s in:\n%s", r.shape, code)
	}
}

func TestRegressPrograms(t *testing.T) {
	gcc, clang := toolchain.Target.Compile, toolchain.Target.CompileClang
	for _, r := range []regression{
		// What survives a call.
		{"kept_across_nested_call.c", toolchain.Thumb2, gcc, "-O2 -g -fPIE", ""},
		{"kept_across_nested_call.c", toolchain.MIPSEL, gcc, "-O2 -mlong-calls -mno-abicalls", ""},
		{"kept_across_trap.c", toolchain.Thumb2, gcc, "-O2 -g -fno-pie", ""},
		{"kept_across_tls.c", toolchain.Thumb1, gcc, "-O2 -g -fno-pie -marm", ""},
		{"counter_in_t9.c", toolchain.MIPSEL, gcc, "-Os -g", `^addiu t9,t9,-1$`},
		{"pushed_scratch.c", toolchain.Thumb2, gcc, "-O2", ""},
		{"small_complex.c", toolchain.MIPS, clang, "-O0 -g", ""},

		// Callees that are not what they seem.
		{"inline_call.c", toolchain.Thumb2, gcc, "-O2", ""},
		{"setjmp_by_register.c", toolchain.Thumb2, gcc, "-O2 -mlong-calls -fno-pie", ""},
		{"weak_alias.c", toolchain.Thumb2, gcc, "-O1 -g", ""},
		{"outlined.c", toolchain.M4, clang, "-Oz", ""},
		{"private_convention.c", toolchain.Thumb2, gcc, "-O2", ""},
		{"global_register.c", toolchain.Thumb2, gcc, "-O0", ""},
		{"swapped_global.c", toolchain.Thumb2, gcc, "-O0 -g -DREGISTER=r9", ""},
		{"swapped_global.c", toolchain.Thumb2, gcc, "-O0 -fomit-frame-pointer -DREGISTER=r9", ""},
		{"swapped_global.c", toolchain.MIPSEL, gcc, "-O0 -fomit-frame-pointer -DREGISTER=s7", ""},
		{"swapped_global.c", toolchain.Thumb2, gcc, "-Os -DREGISTER=r9", ""},
		{"swapped_global.c", toolchain.A32, gcc, "-O2 -DREGISTER=r8", ""},
		{"swapped_global.c", toolchain.MIPSEL, gcc, "-O0 -g -DREGISTER=s7", ""},
		{"swapped_global.c", toolchain.MIPSEL, gcc, "-Os -DREGISTER=s7", ""},
		{"swapped_global.c", toolchain.MIPS, gcc, "-O2 -DREGISTER=k0", ""},

		// Which parts of a frame are reached.
		{"captured_registers.c", toolchain.Thumb2, gcc, "-O2", ""},
		{"captured_scalars.c", toolchain.A32, gcc, "-O0 -g", ""},
		{"captured_scalars.c", toolchain.MIPS, gcc, "-O0 -g", ""},
		{"beyond_the_frame.c", toolchain.A32, gcc, "-O0 -g -w", ""},
		{"past_the_end.c", toolchain.Thumb2, gcc, "-O0 -g", ""},
		{"past_the_end.c", toolchain.A32, clang, "-O0 -g", ""},
		{"variable_in_arguments.c", toolchain.MIPS, gcc, "-O1 -g", ""},
		{"conditional_alloca.c", toolchain.Thumb2, gcc, "-O1", ""},
		{"calls_without_saves.c", toolchain.A32, clang, "-O1 -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables", ""},
		{"spilled_frame_address.c", toolchain.M0, gcc, "-O0 -g", ""},
		{"byte_of_word.c", toolchain.M0, gcc, "-O0 -g", ""},
		{"no_home_slots.c", toolchain.MIPSEL, clang, "-Os", `^addiu \w+,sp,4$`},
		{"large_arguments.cc", toolchain.MIPS, gcc, "-Os", ""},
		{"large_arguments.cc", toolchain.MIPSEL, clang, "-Os -fPIE", ""},
		{"mixed_calls.cc", toolchain.Thumb2, gcc, "-O2 -std=gnu++11", ""},
		{"mixed_calls.cc", toolchain.MIPS, gcc, "-Os -std=gnu++11", ""},

		// Where code and data lie.
		{"vector_literal.c", toolchain.A32, clang, "-O2 -march=armv7-a -mfpu=neon", ""},
		{"vector_literal.c", toolchain.Thumb2, clang, "-O2 -march=armv7-a -mfpu=neon", ""},
		{"compare_in_delay_slot.c", toolchain.MIPSEL, gcc, "-O0", ""},
		{"stray_address.c", toolchain.M4, gcc, "-O0 -fno-function-sections -DTABLE -DOFFSET=-300", ""},
		{"stray_address.c", toolchain.M4, gcc, "-O0 -fno-function-sections -DIN_DATA -DOFFSET=-300", ""},
		{"stray_address.c", toolchain.M4, gcc, "-O0 -DIN_DATA -DOFFSET=-8", ""},
		{"stray_address.c", toolchain.MIPSEL, gcc, "-O0 -fno-function-sections -DOFFSET=-300", ""},
		{"stray_address.c", toolchain.MIPSEL, gcc, "-O2 -fno-function-sections -DOFFSET=0x20000000", ""},
		{"ropi_distance.c", toolchain.M4, clang, "-O0 -fropi -fno-function-sections", ""},
	} {
		r.each(t, r.run)
	}
}

// These faults need a privileged state or a patcher to show, so the test is that the
// shape survives.
func TestRegressShapes(t *testing.T) {
	const (
		cmse        = " -mcpu=cortex-m33 -mcmse -mfloat-abi=soft"
		clearedInR4 = `^(bic\S*|lsls) r4, r\d+, #1\n(?:\S+ (?:r[^4]|[^r]).*\n)*bl .*<__gnu_cmse_nonsecure_call>`
	)
	gcc := toolchain.Target.Compile
	for _, r := range []regression{
		{"nonsecure_call.c", toolchain.M4, gcc, "-O0" + cmse, clearedInR4},
		{"nonsecure_call.c", toolchain.M4, gcc, "-O2" + cmse, clearedInR4},
		{"supervisor_call.c", toolchain.Thumb1, gcc, "-O2 -marm -march=armv4t", `^push .*lr}.*\n(?:.*\n)*svc .*\n(?:.*\n)*pop .*(lr|pc)}`},
		{"patch_site.c", toolchain.Thumb2, gcc, "-O2", `^mul.*\n(?:.*\n)*nop\.w\n(?:.*\n)*add.*#7`},
	} {
		r.each(t, r.checkShape)
	}
}

// Start-up code often sets sp to the end of RAM and calls, with no room for the callee's
// arguments. That works until the callee hands the room on to one that stores them.
func TestNoTailCallWithoutHomes(t *testing.T) {
	const source = `int sum(int, ...);
		int main(void) { return sum(2, 40, 2); }
		int entry(void) { return sum(2, 4, 1); }
		int ordinary(void) { return sum(2, 5, 3); }
		__asm__(".text; .globl start; .ent start; start: move $sp, $4; jal entry; b start; .end start");`
	target := toolchain.MIPSEL
	object := compileText(t, target, "start.c", source, "-O1", "-g", "-mno-abicalls", "-fno-pic")
	small := rewrite(t, zrelink.Options{Level: zrelink.Oz}, object)[0]
	for name, calls := range map[string]bool{"main": true, "entry": true, "ordinary": false} {
		if code := disassemble(t, target, small, name); count(`^addiu sp,sp,-|^(jal|bal) `, code) > 0 != calls {
			t.Errorf("%s is:\n%s", name, code)
		}
	}
}
