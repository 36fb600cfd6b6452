package e2e

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// wholeProgram is testdata/whole, compiled, with what it prints untouched.
type wholeProgram struct {
	toolchain.Target
	objects []string
	want    string
}

func compileWhole(t *testing.T, target toolchain.Target, compile compiler, flags ...string) wholeProgram {
	t.Helper()
	p := wholeProgram{Target: target}
	flags = append(flags, "-w", "-fno-function-sections", "-fno-data-sections")
	for _, name := range []string{"main.c", "library.c"} {
		p.objects = append(p.objects, compile(target, t, filepath.Join(testdata, "whole", name), flags...))
	}
	p.want = target.Run(t, target.Link(t, p.objects...))
	return p
}

// link returns a program that has been seen to print the same. A static one leaves the C
// library's functions as they are, which is quicker and mixes old code with new.
func (p wholeProgram) link(t *testing.T, options zrelink.Options, static bool, flags ...string) string {
	t.Helper()
	var got string
	image := filepath.Join(t.TempDir(), "whole")
	if inputs := slices.Concat(p.objects, flags); static {
		options.Only = []string{"main.o", "library.o"}
		linkWhole(t, options, p.LinkCommand(image, inputs...)...)
		got = p.Run(t, image)
	} else {
		linkWhole(t, options, p.GCCCommand(append(inputs, "-Wl,--gc-sections", "-o", image)...)...)
		got = runDynamic(t, p.Target, image)
	}
	if got != p.want {
		t.Errorf("printed\n%swant\n%s", got, p.want)
	}
	return image
}

// checkNames requires a program to define some names and to lack others.
func checkNames(t *testing.T, image, present, absent string) {
	t.Helper()
	symbols, err := readELF(t, toolchain.ReadFile(t, image)).Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for want, names := range map[bool]string{true: present, false: absent} {
		for name := range strings.FieldsSeq(names) {
			if got := slices.ContainsFunc(symbols, func(sym elf.Symbol) bool { return sym.Name == name && sym.Section != elf.SHN_UNDEF }); got != want {
				t.Errorf("%s: defined is %t", name, got)
			}
		}
	}
}

// checkVariableAddresses requires DWARF to put each variable where its symbol is, or at 0 if it has none.
func checkVariableAddresses(t *testing.T, image string, names ...string) {
	t.Helper()
	f := readELF(t, toolchain.ReadFile(t, image))
	symbols, _ := f.Symbols()
	info, err := f.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	described := map[string]uint64{}
	entries := info.Reader()
	for e, _ := entries.Next(); e != nil; e, _ = entries.Next() {
		const opAddr = 3
		name, _ := e.Val(dwarf.AttrName).(string)
		if at, _ := e.Val(dwarf.AttrLocation).([]byte); len(at) == 5 && at[0] == opAddr {
			described[name] = uint64(f.ByteOrder.Uint32(at[1:]))
		}
	}
	for _, name := range names {
		var want uint64
		if i := slices.IndexFunc(symbols, func(sym elf.Symbol) bool { return sym.Name == name }); i >= 0 {
			want = symbols[i].Value
		}
		if got, ok := described[name]; !ok || got != want {
			t.Errorf("%s is described at %#x (%t), and is at %#x", name, got, ok, want)
		}
	}
}

func loadedBytes(t *testing.T, image string) (all []byte) {
	t.Helper()
	data := toolchain.ReadFile(t, image)
	for _, s := range readELF(t, data).Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Type != elf.SHT_NOBITS {
			all = append(all, data[s.Offset:][:s.FileSize]...)
		}
	}
	return all
}

func TestWholeLinkDropsWhatIsDead(t *testing.T) {
	for i, target := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			// Without anchors, each variable is reached through its own symbol.
			p := compileWhole(t, target, toolchain.Target.Compile, "-Os", "-g", "-fno-section-anchors", "-fPIC")
			linker := useLinker(t, linkerNames[i])
			image := p.link(t, zrelink.Options{Level: zrelink.O1}, false, linker...)
			checkNames(t, image, "live_twice live_square live_table chatter lock",
				"dead_ping dead_pong dead_callee dead_switch dead_behind_table dead_table dead_counter")
			checkVariableAddresses(t, image, "live_counter", "live_table_size", "live_table", "dead_counter", "dead_table")
			for _, text := range []string{"only dead code says this", "the weak one"} {
				if bytes.Contains(loadedBytes(t, image), []byte(text)) {
					t.Errorf("%q is left", text)
				}
			}
			for _, options := range []zrelink.Options{{Keep: []string{"dead_callee"}}, {Skip: []string{"dead_callee"}}} {
				checkNames(t, p.link(t, options, false, linker...), "dead_callee dead_table dead_behind_table", "dead_ping")
			}
			checkNames(t, p.link(t, zrelink.Options{}, false, "-Wl,--export-dynamic"), "dead_ping dead_switch", "")
		})
	}
}

func TestWholeLinkFitsCalls(t *testing.T) {
	gcc, clang := toolchain.Target.Compile, toolchain.Target.CompileClang
	for _, c := range []struct {
		target  toolchain.Target
		compile compiler
		flags   string
	}{
		{toolchain.Thumb2, gcc, "-Os -g"}, {toolchain.A32, clang, "-O2 -fPIE"}, {toolchain.Thumb1, gcc, "-O2"},
		{toolchain.MIPS, gcc, "-O2 -g"}, {toolchain.MIPSEL, gcc, "-Os -fno-pic"},
	} {
		t.Run(c.target.Name, func(t *testing.T) {
			t.Parallel()
			p := compileWhole(t, c.target, c.compile, strings.Fields(c.flags+" -fvisibility=hidden")...)
			var flags []string
			if strings.Contains(c.flags, "-fno-pic") {
				flags = append(flags, "-no-pie")
			}
			checkNames(t, p.link(t, zrelink.Options{Level: zrelink.Os}, false, flags...), "quiet", "lock unlock field chatter")
			checkNames(t, p.link(t, zrelink.Options{Level: zrelink.Os, Hot: []string{"lock", "quiet"}}, false, flags...), "lock chatter", "unlock")
			checkNames(t, p.link(t, zrelink.Options{Level: zrelink.O2}, false, flags...), "lock unlock field chatter", "")
		})
	}
}

func TestStaticLinkNeedsNoGOT(t *testing.T) {
	gcc, clang := toolchain.Target.Compile, toolchain.Target.CompileClang
	for i, c := range []struct {
		target  toolchain.Target
		compile compiler
		level   string
		// indirect matches what position-independent code does and other code does not.
		indirect string
	}{
		{toolchain.MIPS, gcc, "-O2", `\bgp\b|\bt9\b`}, {toolchain.MIPS, clang, "-Os", `\bt9\b`},
		{toolchain.Thumb2, gcc, "-Os", `^add.* pc\b`}, {toolchain.A32, gcc, "-O2", `^add.* pc\b|\[pc, r`},
	} {
		t.Run(c.target.Name+c.level, func(t *testing.T) {
			t.Parallel()
			p := compileWhole(t, c.target, c.compile, c.level, "-g", "-fPIC")
			image := p.link(t, zrelink.Options{}, true, useLinker(t, linkerNames[i%2])...)
			for _, name := range []string{"scale", "quiet", "pass_through"} {
				if code := disassemble(t, c.target, p.objects[1], name); count(c.indirect, code) == 0 {
					t.Fatalf("%s is direct already:\n%s", name, code)
				}
				if code := disassemble(t, c.target, image, name); count(c.indirect, code) > 0 {
					t.Errorf("%s is still position-independent:\n%s", name, code)
				}
			}
		})
	}
}

func TestLocalFunctionsInheritGlobalPointer(t *testing.T) {
	p := compileWhole(t, toolchain.MIPS, toolchain.Target.Compile, "-Os", "-g", "-fPIC")
	rewritten := rewrite(t, zrelink.Options{Level: zrelink.Os}, p.objects...)
	if got := p.Run(t, p.Link(t, rewritten...)); got != p.want {
		t.Errorf("printed\n%swant\n%s", got, p.want)
	}
	const linkage = `\bt9\b|^(lw|lui) gp`
	if before, after := disassemble(t, p.Target, p.objects[1], "step"), disassemble(t, p.Target, rewritten[1], "step"); count(linkage, before) == 0 || count(linkage, after) > 0 {
		t.Errorf("step went from\n%sto\n%s", before, after)
	}
}
