package e2e

import (
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// What these functions do shows in no result, only in the time that they take.
const waiting = `
void count_in_frame(void) { for (int i = 0; i < 1000; i++) {} }
void count_volatile(void) { for (volatile int i = 0; i < 1000; i++) {} }
void count_in_register(int n) { while (n--) __asm__ volatile(""); }
void count_nops(int n) { while (n--) __asm__ volatile("nop\n nop\n nop"); }
int touch(int x) { volatile int v = x; v = x; (void)v; return v; }
int touch_alike(int x) { volatile int v = x; v = x; (void)v; return v; }
int touch_complex(volatile _Complex int v) { __real__ v += 2; __real__ v += 3; return __real__ v; }
int time_out(volatile int *ready, volatile int n) { while (!*ready) if (!n--) return 1; return 0; }`

func TestWaitingIsKept(t *testing.T) {
	const (
		loads, stores    = `^(ldr|lw)\S* (r\d|[atv]\d), ?(\[(sp|r7|fp|r[0-3])|-?\d+\((sp|s8))`, `^(str|sw)\S* (r\d|[atv]\d|zero),`
		steps, threeNops = `^(add|sub)\S* (r[0-6]|[atv]\d),.*[#,]-?1$`, `^(nop.*\n){3}`
		branches         = `^(bx?(ne|eq|lt|le|gt|ge|cs|cc)z?(\.n)?|cbn?z) `
	)
	for _, target := range []toolchain.Target{toolchain.M4, toolchain.M0, toolchain.A32, toolchain.MIPSEL} {
		for _, c := range []struct {
			function string
			flags    []string
			// least is how many instructions of each kind the function must still have.
			least map[string]int
		}{
			{"count_in_frame", []string{"-O0"}, map[string]int{loads: 2, stores: 2, steps: 1, branches: 1}},
			{"count_volatile", []string{"-O1"}, map[string]int{loads: 2, stores: 2, steps: 1, branches: 1}},
			{"count_in_register", []string{"-Os"}, map[string]int{steps: 1, branches: 1}},
			{"count_nops", []string{"-Os"}, map[string]int{threeNops: 1, steps: 1, branches: 1}},
			{"touch", []string{"-O0", "-g"}, map[string]int{loads: 2, stores: 2}},
			{"touch", []string{"-Os", "-g"}, map[string]int{loads: 2, stores: 2}},
			{"touch_alike", []string{"-O2", "-g"}, map[string]int{loads: 2, stores: 2}},
			{"touch_complex", []string{"-O2", "-g"}, map[string]int{loads: 3, stores: 2}},
			{"time_out", []string{"-Os", "-g"}, map[string]int{loads: 1, stores: 2}},
		} {
			t.Run(target.Name+"/"+c.function+c.flags[0], func(t *testing.T) {
				t.Parallel()
				object := compileText(t, target, "wait.c", waiting, c.flags...)
				code := disassemble(t, target, rewrite(t, zrelink.Options{}, object)[0], c.function)
				for pattern, least := range c.least {
					if count(pattern, code) < least {
						t.Errorf("fewer than %d of %s in:\n%s", least, pattern, code)
					}
				}
			})
		}
	}
}

func TestInlineDelayLoopsAreHeld(t *testing.T) {
	for _, c := range []struct {
		target      toolchain.Target
		body, level string
	}{
		{toolchain.M4, `__asm__ volatile("1: cmp %0, #0; beq 2f; subs %0, #1; b 1b; 2:" : "+r"(n) : : "cc");`, "-O0"},
		{toolchain.MIPSEL, `__asm__ volatile(".set noreorder; 1: bnez %0, 1b; addiu %0, -1; .set reorder" : "+r"(n));`, "-O0"},
		{toolchain.M4, `while (n--) __asm__ volatile("mov r0, r0; mov r0, r0");`, "-Os"},
	} {
		source := toolchain.WriteFile(t, "delay.c", "void delay(int unused, int n) {"+c.body+"}\n")
		for _, object := range []string{c.target.Compile(t, source, c.level), c.target.CompileClang(t, source, c.level)} {
			_, report := optimize(t, object, zrelink.Options{})
			if f := functionsByName(report)["delay"]; f.Reason != "delay loop" {
				t.Errorf("%s: %+v", c.body, f)
			}
		}
	}
}
