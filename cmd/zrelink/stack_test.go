package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/report/stack"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func stackOf(t *testing.T, args ...string) map[string]*stack.Function {
	t.Helper()
	functions := map[string]*stack.Function{}
	for _, f := range reportJSON[stack.Report](t, append([]string{"stack"}, args...)...).Functions {
		functions[f.Symbol] = f
	}
	return functions
}

// checkFrames compares a file with what -fstack-usage wrote beside an object.
func checkFrames(t *testing.T, object, path string) {
	t.Helper()
	functions := stackOf(t, path)
	for line := range strings.Lines(string(toolchain.ReadFile(t, strings.TrimSuffix(object, ".o")+".su"))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		f := functions[fields[0][strings.LastIndexByte(fields[0], ':')+1:]]
		dynamic := slices.ContainsFunc(f.Unknown, func(u stack.Unknown) bool { return u.Reason == stack.DynamicFrame })
		if dynamic != (fields[2] == "dynamic") || !dynamic && strconv.FormatInt(f.Frame, 10) != fields[1] {
			t.Errorf("%s: %+v, but the compiler says %s", filepath.Base(path), f, line)
		}
	}
	doubts := map[string]stack.Reason{
		"recursive": stack.Recursion, "indirect": stack.IndirectCall, "indirect_tail": stack.IndirectCall, "dynamic": stack.DynamicFrame,
	}
	for name, reason := range doubts {
		if f := functions[name]; f.Bounded || len(f.Unknown) != 1 || f.Unknown[0].Reason != reason {
			t.Errorf("%s: %+v, want %s", filepath.Base(path), f, reason)
		}
	}
	if f := functions["above_dynamic"]; f.Bounded || len(f.Unknown) != 0 {
		t.Errorf("%s: %+v", filepath.Base(path), f)
	}
}

// checkDepth compares the depth of the program's root with what a run of it uses.
func checkDepth(t *testing.T, tg toolchain.Target, object string) (image string) {
	t.Helper()
	image = tg.Link(t, object, "-Wl,--no-gc-sections")
	used := strings.TrimSpace(tg.Run(t, image))
	for _, path := range []string{object, image} {
		root := reportJSON[stack.Report](t, "stack", "--root=root", path).Roots[0]
		if path == object && slices.ContainsFunc(root.Unknown, func(u stack.Unknown) bool { return strings.HasPrefix(u.Detail, "__gnu_thumb1_case") }) {
			continue
		}
		if !root.Bounded || strconv.FormatInt(root.Depth, 10) != used || !slices.ContainsFunc(root.Path, func(s stack.Step) bool { return s.Name == "large" }) {
			t.Errorf("%s: %+v, but a run uses %s bytes", filepath.Base(path), root, used)
		}
	}
	return image
}

func TestStackAgreesWithCompilerAndRun(t *testing.T) {
	for _, tg := range []toolchain.Target{toolchain.M4, toolchain.M0, toolchain.A32, toolchain.MIPSEL, toolchain.MIPS} {
		for _, level := range []string{"-O0", "-O2", "-Os"} {
			t.Run(tg.Name+level, func(t *testing.T) {
				t.Parallel()
				object := tg.Compile(t, reportSources+"frames.c", level, "-fstack-usage")
				checkFrames(t, object, object)
				if level == "-O0" {
					return
				}
				checkFrames(t, object, checkDepth(t, tg, object))
				if level == "-Os" {
					succeed(t, "-Oz", object, "-o", object)
					checkDepth(t, tg, object)
				}
			})
		}
	}
}

func TestStackOfClang(t *testing.T) {
	t.Parallel()
	for _, tg := range []toolchain.Target{toolchain.M4, toolchain.M0, toolchain.MIPSEL} {
		object := tg.CompileClang(t, reportSources+"frames.c", "-O2", "-fstack-usage", "-w")
		checkFrames(t, object, object)
	}
}

func TestStackFollowsSharedCode(t *testing.T) {
	t.Parallel()
	for _, tg := range []toolchain.Target{toolchain.M0, toolchain.MIPSEL} {
		want := map[string][2]int64{
			"leaf": {16, 16}, "jumps_to_routine": {32, 48}, "calls_routine": {16, 32}, "falls_through": {8, 48},
			"next": {32, 48}, "caller": {8, 56}, "ping": {0, 16}, "pong": {0, 16},
		}
		source := "routines.arm.S"
		if tg.IsMIPS() {
			source, want["calls_routine"] = "routines.mips.S", [2]int64{32, 48}
		}
		object, image := tg.Compile(t, reportSources+source), filepath.Join(t.TempDir(), "image")
		toolchain.Output(t, tg.Tool("ld"), object, "-e0", "-o", image)
		for _, path := range []string{object, image} {
			got := map[string][2]int64{}
			for name, f := range stackOf(t, path) {
				if got[name] = [2]int64{f.Frame, f.Depth}; !f.Bounded {
					t.Errorf("%s: %+v", tg.Name, f)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, %s: %s", tg.Name, filepath.Base(path), diff)
			}
		}
	}
}

func TestStackCountsLandingPads(t *testing.T) {
	t.Parallel()
	source := toolchain.WriteFile(t, "pad.cc", `void risky();
		extern "C" __attribute__((noinline)) void deep() { volatile char bytes[900]; bytes[0] = 1; }
		extern "C" void catches() { try { risky(); } catch (...) { deep(); } }`)
	for _, tg := range []toolchain.Target{toolchain.M4, toolchain.MIPS} {
		functions := stackOf(t, tg.Compile(t, source, "-O2"), "--assume=risky=0", "--assume=__cxa_*=8")
		if f := functions["catches"]; f.Depth != f.Frame+functions["deep"].Frame || f.Depth < 900 {
			t.Errorf("%s: %+v", tg.Name, f)
		}
	}
}

func TestStackRoots(t *testing.T) {
	t.Parallel()
	for board, want := range map[string]map[string]stack.Origin{
		"m0":   {"Reset_Handler": stack.Entry, "PendSV_Handler": stack.Handler, "SysTick_Handler": stack.Handler, "Default_Handler": stack.Handler},
		"mips": {"_reset": stack.Entry, "_exception": stack.Handler},
	} {
		got := map[string]stack.Origin{}
		for _, root := range reportJSON[stack.Report](t, "stack", demoFirmware(t, board)).Roots {
			got[root.Name] = root.Origin
			if root.Origin == stack.Entry && !slices.ContainsFunc(root.Path, func(s stack.Step) bool { return s.Name == "main" }) {
				t.Errorf("%s: %+v", board, root)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", board, diff)
		}
	}
}

func TestStackOfOverlays(t *testing.T) {
	t.Parallel()
	const source = `#define IN(name) __attribute__((section(name), noinline))
		IN(".one") int deep(int i) { volatile char b[400]; b[i] = 1; return b[3]; }
		IN(".one") int outer(int i) { return deep(i) + 1; }
		IN(".two") int shallow(int i) { return i + 1; }
		int _start(int i) { return deep(i) + 1; }`
	const script = `SECTIONS { .text 0x1000 : { *(.text*) } OVERLAY 0x20000 : AT(0x2000) { .one { *(.one) } .two { *(.two) } } }`
	image := filepath.Join(t.TempDir(), "overlays.elf")
	object := toolchain.M4.Compile(t, toolchain.WriteFile(t, "overlays.c", source), "-O1")
	toolchain.Output(t, toolchain.M4.Tool("ld"), "-T", toolchain.WriteFile(t, "overlays.ld", script), object, "-o", image)
	functions := stackOf(t, image)
	if f := functions["outer"]; f.Depth < 400 || len(f.Unknown) > 0 {
		t.Errorf("a call within an overlay: %+v", f)
	}
	if f := functions["_start"]; len(f.Unknown) != 1 || f.Unknown[0].Reason != stack.IndirectCall {
		t.Errorf("a call into the overlays: %+v", f)
	}
	if f := stackOf(t, "--calls=_start=deep", image)["_start"]; f.Depth < 400 || len(f.Unknown) > 0 {
		t.Errorf("with its callee named: %+v", f)
	}
}

func TestStackBudget(t *testing.T) {
	t.Parallel()
	object := toolchain.M4.Compile(t, reportSources+"frames.c", "-O2")
	functions := stackOf(t, object)
	depth, throughLarge := functions["root"].Depth, functions["indirect"].Frame+functions["large"].Depth
	for flags, want := range map[string]string{
		fmt.Sprint("--root=root --max-stack=", depth):                                     "",
		fmt.Sprint("--root=root --max-stack=", depth-1):                                   "1 over its budget",
		"--root=indirect --max-stack=1M":                                                  "may exceed its budget",
		"--root=indirect --max-stack=1M --allow-unknown":                                  "",
		fmt.Sprint("--root=indirect --calls=indirect=l* --max-stack=", throughLarge):      "",
		fmt.Sprint("--root=indirect --calls=indirect=large --max-stack=", throughLarge-1): "1 over its budget",
		"--root=main --max-stack=8K":                                                      "may exceed its budget",
		"--root=main --max-stack=8K --assume=printf=1K":                                   "",
		"--root=main --max-stack=8K --assume=printf=8K":                                   "over its budget",
		"--root=above_dynamic --assume=dynamic=100 --max-stack=128":                       "",
	} {
		got := invoke(append(strings.Fields("stack "+flags), object)...)
		if got.Status != map[bool]int{true: exitSuccess, false: exitBudget}[want == ""] || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %+v", flags, got)
		}
	}
	wantAll(t, succeed(t, "stack", object), "≥", "Unknown: undefined function (printf) in main", "Unknown: recursion (recursive → recursive)")
}
