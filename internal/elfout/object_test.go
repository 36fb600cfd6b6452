package elfout_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

func parse(t *testing.T, data []byte) *object.File {
	t.Helper()
	f, err := object.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func write(t *testing.T, f *object.File) []byte {
	t.Helper()
	data, err := elfout.Object(f)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRewrittenObjectLinksToTheSameProgram(t *testing.T) {
	source := toolchain.WriteFile(t, "main.cc", `
		template <class T> __attribute__((noinline)) T twice(T x) { if (!x) throw 1; return x + x; }
		inline int &counter() { static int n; return n; }
		int table[100];
		int main(int argc, char **) { return twice(argc) - 2 + counter() + table[argc]; }`)
	for _, target := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		original := target.Compile(t, source, "-O1", "-g3", "-ffunction-sections")
		rewritten := toolchain.WriteFile(t, "main.o", write(t, parse(t, toolchain.ReadFile(t, original))))
		want, got := target.Link(t, original, "-lstdc++"), target.Link(t, rewritten, "-lstdc++")
		if !bytes.Equal(toolchain.ReadFile(t, want), toolchain.ReadFile(t, got)) {
			t.Errorf("%s: the programs differ", target.Name)
		}
	}
}

func TestSymbolListsFollowTheSymbolTable(t *testing.T) {
	path := toolchain.A32.CompileClang(t, toolchain.WriteFile(t, "a.s", `
		.globl a, b, c
		a: nop
		b: nop
		c: nop
		.addrsig
		.addrsig_sym a
		.addrsig_sym c
		.cg_profile c, b, 77`))
	f := parse(t, toolchain.ReadFile(t, path))
	f.Symbols = slices.DeleteFunc(f.Symbols, func(sym *object.Symbol) bool { return sym.Name == "a" })
	f.Symbols = append(f.Symbols, &object.Symbol{Name: "l1", Special: elf.SHN_ABS}, &object.Symbol{Name: "l2", Special: elf.SHN_ABS})
	listing := toolchain.Output(t, "llvm-readobj-19", "--addrsig", "--cg-profile", toolchain.WriteFile(t, "a.o", write(t, f)))
	for want, count := range map[string]int{"Sym: ": 1, "Sym: c ": 1, "From: c ": 1, "To: b ": 1, "Weight: 77": 1} {
		if strings.Count(listing, want) != count {
			t.Errorf("want %q %d times in:\n%s", want, count, listing)
		}
	}
}

func newFile(sections ...*object.Section) *object.File {
	return &object.File{Type: elf.ET_REL, Machine: elf.EM_MIPS, Order: binary.LittleEndian, Sections: sections}
}

func TestEveryFieldSurvives(t *testing.T) {
	const smallCommon = 0xff03
	group := &object.Section{Name: ".group", Type: elf.SHT_GROUP, Align: 4, EntSize: 4, GroupFlags: 1}
	text := &object.Section{Name: ".text", Type: elf.SHT_PROGBITS, Flags: elf.SHF_GROUP, Align: 64, Data: make([]byte, 4), Group: group}
	a := &object.Symbol{Name: "a", Type: elf.STT_FUNC, Size: 4, Other: 0x80, Section: text}
	b := &object.Symbol{Name: "b", Bind: elf.STB_GLOBAL, Value: 4, Special: smallCommon}
	group.Signature = a
	text.Relocs, text.ExplicitAddends = []object.Reloc{{Type: 2, Symbol: b, Addend: -9}, {Offset: 4}}, true
	want := newFile(group, text,
		&object.Section{Name: ".bss", Type: elf.SHT_NOBITS, ZeroSize: 1 << 30},
		&object.Section{Name: ".sizes", Type: elf.SHT_PROGBITS, Flags: elf.SHF_LINK_ORDER | elf.SHF_INFO_LINK, Link: text, InfoLink: text, Data: []byte{1}},
		&object.Section{Name: ".debug_str", Type: elf.SHT_PROGBITS, Align: 1, EntSize: 1, Info: 7, Data: []byte("x\x00"), Compressed: true},
		&object.Section{
			Name: ".llvm.call-graph-profile", Type: elfext.OldCallGraphProfile, LinksSymbols: true,
			Listed: []*object.Symbol{b, a}, Data: []byte{2, 0, 0, 0, 1, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0},
		})
	want.Symbols, want.Flags, want.OSABI, want.ABIVersion = []*object.Symbol{a, b}, 0x70001007, elf.ELFOSABI_LINUX, 1
	if diff := cmp.Diff(want, parse(t, write(t, want))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestGroupPrecedesItsMembers(t *testing.T) {
	group := &object.Section{Name: ".group", Type: elf.SHT_GROUP, Signature: &object.Symbol{Name: "g"}}
	f := newFile(&object.Section{Name: ".text", Type: elf.SHT_PROGBITS, Group: group}, group)
	f.Symbols = []*object.Symbol{group.Signature}
	if got := parse(t, write(t, f)).Sections; got[1].Group != got[0] {
		t.Errorf("the sections are %q and %q", got[0].Name, got[1].Name)
	}
}

func TestSectionCountsAroundTheHeadersLimit(t *testing.T) {
	const tables = 4 // the null section, symbols and two string tables
	for _, count := range []int{0xfeff - tables, 0xff00 - tables, 0xff01 - tables, 0xff00} {
		f := newFile()
		for i := range count {
			f.Sections = append(f.Sections, &object.Section{Name: fmt.Sprint("s", i), Type: elf.SHT_NOBITS})
		}
		f.Symbols = []*object.Symbol{{Name: "last", Section: f.Sections[count-1]}}
		if f = parse(t, write(t, f)); len(f.Sections) != count || f.Symbols[0].Section != f.Sections[count-1] {
			t.Errorf("%d sections did not survive", count)
		}
	}
}

func TestDanglingPointersAreErrors(t *testing.T) {
	lost := &object.Section{Name: "lost"}
	withSymbol := newFile()
	withSymbol.Symbols = []*object.Symbol{{Section: lost}}
	for name, f := range map[string]*object.File{
		"symbol":     withSymbol,
		"link":       newFile(&object.Section{Link: lost}),
		"group":      newFile(&object.Section{Group: lost}),
		"relocation": newFile(&object.Section{Relocs: []object.Reloc{{Symbol: &object.Symbol{Name: "lost"}}}}),
	} {
		if _, err := elfout.Object(f); err == nil || !strings.Contains(err.Error(), `"lost", which is not in the file`) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}
