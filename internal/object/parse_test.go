package object_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// smallFile has a group, relocations, a compressed section and a symbol list.
func smallFile() *object.File {
	group := &object.Section{Name: ".group", Type: elf.SHT_GROUP, GroupFlags: 1}
	text := &object.Section{
		Name: ".text.f", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_EXECINSTR,
		Align: 4, Data: make([]byte, 8), Group: group,
	}
	f := &object.Symbol{Name: "f", Type: elf.STT_FUNC, Bind: elf.STB_WEAK, Size: 8, Section: text}
	g := &object.Symbol{Name: "g", Bind: elf.STB_GLOBAL}
	group.Signature = f
	text.Relocs = []object.Reloc{{Offset: 4, Type: 2, Symbol: g}}
	return &object.File{
		Type: elf.ET_REL, Machine: elf.EM_MIPS, Order: binary.BigEndian,
		Symbols: []*object.Symbol{f, g},
		Sections: []*object.Section{
			group, text,
			{Name: ".debug_str", Type: elf.SHT_PROGBITS, Data: []byte("text\x00"), Compressed: true},
			{Name: ".llvm_addrsig", Type: elfext.AddressSignificance, LinksSymbols: true, Listed: []*object.Symbol{g}},
		},
	}
}

func encode(t testing.TB, f *object.File) []byte {
	t.Helper()
	data, err := elfout.Object(f)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestParseNamesTheDamage(t *testing.T) {
	const group, text, relocs, debug, addrsig, symtab = 1, 2, 3, 4, 5, 6
	const name, offset, size, link, info, align = 0, 16, 20, 24, 28, 32
	good, order := encode(t, smallFile()), binary.BigEndian
	header := func(section, field uint32) uint32 {
		return order.Uint32(good[32:]) + section*elfext.SectionHeaderSize + field
	}
	contents := func(section, at uint32) uint32 { return order.Uint32(good[header(section, offset):]) + at }
	for _, test := range []struct {
		at, word uint32
		want     string
	}{
		{0, 0, "not an ELF object"},
		{4, 0x02020100, "64-bit"},
		{4, 0x07020100, "unknown ELF class"},
		{16, 1<<16 | uint32(elf.EM_RISCV), "for EM_RISCV"},
		{16, 2<<16 | uint32(elf.EM_MIPS), "linked executable"},
		{16, 3<<16 | uint32(elf.EM_MIPS), "shared library"},
		{32, 1 << 31, "ends before its section table"},
		{48, 0xfe00<<16 | 1, "ends inside its section table"},
		{48, 9<<16 | 99, "section names are in section 99"},
		{header(text, name), 1 << 20, "name is outside"},
		{header(text, size), 1 << 31, "past the end of the file"},
		{header(text, size), uint32(len(good)) - contents(text, 0), "overlap"},
		{header(text, align), 3, "no power of two"},
		{header(text, link), 99, "linked to section 99"},
		{header(relocs, info), 99, "relocates section 99"},
		{header(relocs, size), 7, "ends inside an entry"},
		{header(symtab, link), text, "no string table"},
		{header(group, info), 0, "lacks its flags or its signature"},
		{contents(group, 4), 99, "lists section 99"},
		{contents(relocs, 0), 8, "outside section"},
		{contents(relocs, 4), 99<<8 | 2, "symbol 99"},
		{contents(debug, 4), 1 << 31, "limit of 1 GiB"},
		{contents(debug, 4), 1 << 20, "256 times"},
		{contents(debug, 12), 0, "cannot be read"},
		{contents(addrsig, 0), 0x80 << 24, "ends inside an entry"},
		{contents(symtab, 16), 1 << 20, "name is outside"},
		{contents(symtab, 20), 12, "past the end of section"},
		{contents(symtab, 28), 99, "in section 99"},
		{contents(symtab, 28), 0xffff, "no extended section index"},
	} {
		data := slices.Clone(good)
		order.PutUint32(data[test.at:], test.word)
		if _, err := object.Parse(data); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %#x at %#x: error %v, want %q", test.word, test.at, err, test.want)
		}
	}
}

func TestParseRefusesEveryTruncation(t *testing.T) {
	data := encode(t, smallFile())
	for size := range data {
		if _, err := object.Parse(data[:size]); err == nil {
			t.Errorf("the first %d of %d bytes were accepted", size, len(data))
		}
	}
}

func TestParseCutsAnOverstatedSize(t *testing.T) {
	f := smallFile()
	f.Symbols[0].Value, f.Symbols[0].Size = 5, 100
	f, err := object.Parse(encode(t, f))
	if err != nil {
		t.Fatal(err)
	}
	if size := f.Symbols[0].Size; size != 4 {
		t.Errorf("size %d, want 4", size)
	}
}

func TestParseRecognisesLTO(t *testing.T) {
	source := toolchain.WriteFile(t, "f.c", "int f(void) { return 1; }")
	for name, test := range map[string]struct {
		path string
		want error
	}{
		"slim":    {toolchain.A32.Compile(t, source, "-flto"), object.ErrLTO},
		"bitcode": {toolchain.A32.CompileClang(t, source, "-flto"), object.ErrLTO},
		"fat":     {toolchain.A32.Compile(t, source, "-flto", "-ffat-lto-objects"), nil},
	} {
		if _, err := object.Parse(toolchain.ReadFile(t, test.path)); !errors.Is(err, test.want) {
			t.Errorf("%s: error %v, want %v", name, err, test.want)
		}
	}
}

func TestRemoveSectionsTakesSymbolsAndEmptiedGroups(t *testing.T) {
	f := smallFile()
	f.RemoveSections(func(s *object.Section) bool { return s.Name == ".text.f" })
	if len(f.Sections) != 2 || f.Sections[0].Name != ".debug_str" || len(f.Symbols) != 1 || f.Symbols[0].Name != "g" {
		t.Errorf("%d sections and %d symbols are left, want 2 and 1", len(f.Sections), len(f.Symbols))
	}
}

func TestRemoveSectionsKeepsTheSignatureOfAGroupThatStays(t *testing.T) {
	f := smallFile()
	group := f.Sections[0]
	f.Sections[2].Group = group
	f.RemoveSections(func(s *object.Section) bool { return s.Name == ".text.f" })
	if sym := group.Signature; sym.Name != "f" || sym.Section != group || !slices.Contains(f.Symbols, sym) {
		t.Errorf("signature %+v", sym)
	}
}

// FuzzParse requires that whatever is accepted can be written and read again.
func FuzzParse(f *testing.F) {
	f.Add(encode(f, smallFile()))
	f.Add(toolchain.ReadFile(f, "../../testdata/sample/sample.o"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse(data)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error %q is not one line", err)
			}
			return
		}
		written := encode(t, file)
		if file, err = object.Parse(written); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(encode(t, file), written) {
			t.Fatal("a second round trip changed the file")
		}
	})
}
