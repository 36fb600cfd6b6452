package linkdriver

import (
	"debug/elf"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// withEachLinker runs a test in a new working directory.
func withEachLinker(t *testing.T, test func(t *testing.T, linker string)) {
	for _, linker := range []string{"arm-none-eabi-ld", "ld.lld-19"} {
		t.Run(linker, func(t *testing.T) {
			toolchain.Require(t, linker)
			t.Chdir(t.TempDir())
			test(t, linker)
		})
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// assemble makes an object. "def NAME, CALLEE..." is a function in a section of its own.
func assemble(t *testing.T, path, source string) {
	t.Helper()
	const macros = `.syntax unified; .cpu cortex-m4; .thumb
		.macro body name, callees:vararg
			.type \name, %function; \name:
			.irp callee, \callees; .ifnb \callee; bl \callee; .endif; .endr
			bx lr; .size \name, . - \name
		.endm
		.macro def name, callees:vararg
			.section .text.\name, "ax"; .global \name; body \name, \callees
		.endm
		.macro weakdef name
			.section .text.\name, "ax"; .weak \name; body \name
		.endm
	`
	put(t, path+".s", macros+source+"\n")
	toolchain.Output(t, "arm-none-eabi-as", "./"+path+".s", "-o", path)
}

func survey(t *testing.T, command ...string) (*Session, *Program) {
	t.Helper()
	s, err := Open(t.Context(), command, t.Output(), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close(nil) })
	if err := s.Survey(); err != nil {
		t.Fatal(err)
	}
	p, err := s.Load(func(symbol string) bool { return strings.HasPrefix(symbol, "api_") })
	if err != nil {
		t.Fatal(err)
	}
	return s, p
}

func (p *Program) object(t *testing.T, base string) *object.File {
	t.Helper()
	at := slices.IndexFunc(p.Objects, func(o *Object) bool { return o.Base == base })
	if at < 0 || p.Objects[at].File == nil {
		t.Fatalf("%s is not rewritten", base)
	}
	return p.Objects[at].File
}

// bindings says which object each of one object's names is bound to, if any.
func (p *Program) bindings(f *object.File) map[string]string {
	found := map[string]string{}
	for _, sym := range f.Symbols {
		if sym.Bind == elf.STB_LOCAL {
			continue
		}
		found[sym.Name] = ""
		for _, o := range p.rewritten() {
			if slices.Contains(o.File.Symbols, p.View.Bound[sym]) {
				found[sym.Name] = o.Base
			}
		}
	}
	return found
}

func sortedKeys[K comparable](set map[K]bool, name func(K) string) string {
	var names []string
	for key := range set {
		names = append(names, name(key))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (p *Program) open() string {
	return sortedKeys(p.View.Open, func(sym *object.Symbol) string { return sym.Name })
}

func (p *Program) kept() string {
	return sortedKeys(p.View.Kept, func(s *object.Section) string { return s.Name })
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestNamesResolveAsTheLinkerHasThem(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		const group = `.section .text.inline, "axG", %progbits, inline, comdat; .weak inline; body inline`
		assemble(t, "main.o", `def reset, plain, overridden, both_weak, inline, wrapped, replaced, assigned, provided, absent, api_one
			weakdef overridden; weakdef both_weak; .weak absent; .comm common, 4; `+group)
		assemble(t, "other.o", `def plain; def overridden; weakdef both_weak; def wrapped; def __wrap_wrapped, __real_wrapped
			def replaced; def replacement; def assigned; def in_script; def fallback; def required; def api_one; `+group)
		put(t, "link.ld", "ENTRY(reset) SECTIONS { .text : { *(.text*) } .bss : { *(COMMON) } } INCLUDE more.ld")
		put(t, "more.ld", "assigned = in_script; PROVIDE(provided = fallback); PROVIDE(plain = fallback);")
		_, p := survey(t, linker, "--gc-sections", "-T", "link.ld", "--wrap", "wrapped", "--defsym=replaced=replacement", "-urequired", "main.o", "other.o")
		expect(t, "bindings", p.bindings(p.object(t, "main.o")), map[string]string{
			"reset": "main.o", "plain": "other.o", "overridden": "other.o", "both_weak": "main.o", "inline": "main.o", "api_one": "other.o",
			"wrapped": "", "replaced": "", "assigned": "", "provided": "", "absent": "", "common": "",
		})
		// Whether the overridden definitions survive differs between the linkers.
		open := slices.DeleteFunc(strings.Fields(p.open()), func(name string) bool { return name == "replaced" || name == "assigned" })
		expect(t, "open", strings.Join(open, " "), "__wrap_wrapped api_one fallback in_script plain replacement required reset wrapped")
	})
}

func TestRootsAndPlaces(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "start.o", `.text; .word 0x20001000, reset; .global reset; body reset, plain, fast, by_name, from_library`)
		assemble(t, "main.o", `def plain; def fast; def by_name; def kept; def dead
			.section .rodata.version, "a"; .word 1
			.section .init_array, "aw", %init_array; .word 0
			.section .text.retained, "axR"; nop`)
		assemble(t, "member.o", `def from_library; def unused`)
		toolchain.Output(t, "arm-none-eabi-ar", "rc", "libx.a", "member.o")
		put(t, "link.ld", `ENTRY(reset) SECTIONS {
			.ram 0x20000 : { *(.text.fast) }
			.text 0x1000 : { *(.text) KEEP(*(.text.kept)) copied = .; *(.text.by_name) end = .; *(.text.*) }
			.rodata : { *(.rodata*) } .init_array : { KEEP(*(.init_array)) } /DISCARD/ : { *(.text*) } }`)
		command := []string{linker, "-Tlink.ld", "start.o", "main.o", "-L.", "-lx"}
		_, p := survey(t, append(command, "--gc-sections")...)
		expect(t, "kept", p.kept(), ".init_array .text .text.by_name .text.fast .text.kept .text.retained")
		places := map[string]string{}
		for _, s := range p.object(t, "main.o").Sections {
			if strings.HasPrefix(s.Name, ".text.") {
				places[strings.TrimPrefix(s.Name, ".text.")] = p.View.Output[s]
			}
		}
		expect(t, "places", places, map[string]string{"fast": ".ram", "kept": ".text", "by_name": ".text#2", "plain": ".text#3", "retained": ".text#3", "dead": ""})

		_, p = survey(t, command...)
		kept := strings.Fields(p.kept())
		if !slices.Contains(kept, ".text.dead") || !slices.Contains(kept, ".rodata.version") || slices.Contains(kept, ".text.unused") {
			t.Errorf("without --gc-sections, these are kept: %s", kept)
		}
	})
}

func TestObjectThatIsLeftAloneOpensWhatItUses(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start, one, two, private; def used_by_twin; def private`)
		assemble(t, "a/twin.o", `def one, used_by_twin`)
		assemble(t, "b/twin.o", `def two`)
		toolchain.Output(t, "arm-none-eabi-ar", "qc", "libx.a", "a/twin.o", "b/twin.o")
		s, p := survey(t, linker, "--gc-sections", "main.o", "libx.a")
		expect(t, "open", p.open(), "_start used_by_twin")
		expect(t, "binding", p.bindings(p.object(t, "main.o"))["one"], "")
		if err := errors.Join(s.Adopt(p), s.Finish()); err != nil {
			t.Error(err)
		}
	})
}

func TestSharedLibraryBindsOnlyWhatCannotBePreempted(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "lib.o", `def public, hidden, protected, localized; def hidden; def protected; def localized; .hidden hidden; .protected protected`)
		put(t, "exports", "{ global: public; protected; local: *; };")
		_, p := survey(t, linker, "-shared", "--gc-sections", "--version-script", "exports", "lib.o")
		expect(t, "bindings", p.bindings(p.object(t, "lib.o")), map[string]string{"public": "", "hidden": "lib.o", "protected": "lib.o", "localized": "lib.o"})
		expect(t, "open", p.open(), "protected public")
		expect(t, "static", p.View.Static, false)
	})
}

// Each way of naming a file must reach the stand-in, and give the same image and map.
func TestOverlayChangesNothing(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "build/größe x.o", `def _start, fast, in_thin, in_group, searched, from_input`)
		assemble(t, "fast.o", `def fast`)
		assemble(t, "input.o", `def from_input`)
		for _, name := range []string{"in_thin", "in_group", "searched"} {
			assemble(t, "lib/parts/"+name+".o", "def "+name)
		}
		toolchain.Output(t, "arm-none-eabi-ar", "rcT", "lib/thin.a", "lib/parts/in_thin.o")
		toolchain.Output(t, "arm-none-eabi-ar", "rc", "lib/libgroup.a", "lib/parts/in_group.o")
		toolchain.Output(t, "arm-none-eabi-ar", "rc", "lib/parts/libsearched.a", "lib/parts/searched.o")
		put(t, "build/link.ld", `SEARCH_DIR(../lib/parts) GROUP(libgroup.a -lsearched) INPUT(../input.o) INCLUDE sections.ld`)
		put(t, "build/sections.ld", `SECTIONS {
			.ram 0x800 : { ../fast.o(.text*) ../lib/libgroup.a:*(.text*) *in_thin.o(.text*) } /* *(.text*) */
			.text 0x1000 : { *(.text*) } }`)
		put(t, "build/link.rsp", `'größe x.o' ../fast.o ../lib/thin.a -L ../lib -T link.ld -Map out.map -o out.elf`)
		t.Chdir("build")
		toolchain.Output(t, linker, "@link.rsp")
		image, linkMap := toolchain.ReadFile(t, "out.elf"), toolchain.ReadFile(t, "out.map")

		s, p := survey(t, linker, "@link.rsp")
		expect(t, "objects rewritten", len(p.rewritten()), 6)
		if err := errors.Join(os.Remove("out.elf"), s.Adopt(p), s.Finish()); err != nil {
			t.Fatal(err)
		}
		expect(t, "map", strings.Fields(string(toolchain.ReadFile(t, "out.map"))), strings.Fields(string(linkMap)))
		expect(t, "image", toolchain.ReadFile(t, "out.elf"), image)
	})
}

func findSection(f *object.File, name string) *object.Section {
	return f.Sections[slices.IndexFunc(f.Sections, func(s *object.Section) bool { return s.Name == name })]
}

// A reference that goes with dead code must still select its member, and a definition
// that goes must still keep a rival out.
func TestSameMembersAfterRemoval(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start, dead; def dead, helper`)
		assemble(t, "helper.o", `def helper; def constructor; .section .init_array, "aw", %init_array; .word constructor`)
		assemble(t, "rival.o", `def helper; def constructor`)
		toolchain.Output(t, "arm-none-eabi-ar", "rc", "libhelper.a", "helper.o")
		toolchain.Output(t, "arm-none-eabi-ar", "rc", "librival.a", "rival.o")
		s, p := survey(t, linker, "--gc-sections", "main.o", "libhelper.a", "librival.a")
		main := p.object(t, "main.o")
		findSection(main, ".text._start").Relocs = nil
		for _, f := range []*object.File{main, p.object(t, "helper.o")} {
			f.RemoveSections(func(s *object.Section) bool { return s.Name == ".text.dead" || s.Name == ".text.helper" })
			f.Symbols = slices.DeleteFunc(f.Symbols, func(sym *object.Symbol) bool { return sym.Name == "helper" })
		}
		if err := errors.Join(s.Adopt(p), s.Finish()); err != nil {
			t.Fatal(err)
		}
		symbols := toolchain.Output(t, "arm-none-eabi-nm", "--defined-only", "a.out")
		if !strings.Contains(symbols, "constructor") || strings.Contains(symbols, "helper") {
			t.Errorf("the symbols are:\n%s", symbols)
		}
	})
}

func TestMisplacedSectionIsRefused(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start, fast; def fast`)
		put(t, "link.ld", `SECTIONS { .ram 0x20000 : { *(.text.fast) } .text 0x1000 : { *(.text*) } }`)
		for user, refused := range map[string]bool{".text.fast": true, ".text._start": false} {
			s, p := survey(t, linker, "-T", "link.ld", "main.o")
			f := p.object(t, "main.o")
			shared := *findSection(f, user)
			shared.Name, shared.Relocs = ".text.__zrelink_1", nil
			f.Sections, p.View.Output[&shared] = append(f.Sections, &shared), p.View.Output[findSection(f, user)]
			err := s.Adopt(p)
			if _, isObstacle := errors.AsType[Obstacle](err); isObstacle != refused || !refused && err != nil {
				t.Errorf("code shared by %s: %v", user, err)
			}
		}
	})
}

// GNU ld gives up with no map when code runs past an address that the script sets.
func TestCodePastFixedAddress(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start; .space 64`)
		put(t, "link.ld", `SECTIONS { .text 0 : { *(.text*) . = 32; LONG(0x12345678) } }`)
		s, p := survey(t, linker, "-T", "link.ld", "main.o")
		code := findSection(p.object(t, "main.o"), ".text._start")
		code.Data = code.Data[:2]
		if err := errors.Join(s.Adopt(p), s.Finish()); err != nil {
			t.Fatal(err)
		}
		toolchain.Output(t, "arm-none-eabi-objcopy", "-O", "binary", "a.out", "a.bin")
		expect(t, "size", len(toolchain.ReadFile(t, "a.bin")), 36)
	})
}

func TestNameThatAScriptMovesIsNotBound(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start, moved; def moved; nop`)
		put(t, "link.ld", "ENTRY(_start) SECTIONS { .text : { *(.text*) } } moved |= 4;")
		_, p := survey(t, linker, "--gc-sections", "-T", "link.ld", "main.o")
		expect(t, "binding", p.bindings(p.object(t, "main.o"))["moved"], "")
	})
}

func TestWhatADiscardedKeepNamesIsOpen(t *testing.T) {
	withEachLinker(t, func(t *testing.T, linker string) {
		assemble(t, "main.o", `def _start, handler, other; def handler; def other; .section .list, "a"; .word handler`)
		put(t, "link.ld", "ENTRY(_start) SECTIONS { .text : { *(.text*) } /DISCARD/ : { KEEP(*(.list)) } }")
		_, p := survey(t, linker, "--gc-sections", "-T", "link.ld", "main.o")
		expect(t, "open", p.open(), "_start handler")
	})
}
