package mips32

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/elfout"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// relocRow is a relocation of the word at index, with its field or its addend.
type relocRow struct {
	index  uint32
	typ    elf.R_MIPS
	symbol *object.Symbol
	value  int32
}

var (
	relocLocal  = &object.Symbol{Name: "local", Section: &object.Section{Align: 8}}
	relocGlobal = &object.Symbol{Name: "global", Bind: elf.STB_GLOBAL}
)

func rowsToRefs(rows []relocRow) []mir.PlacedRef {
	var refs []mir.PlacedRef
	for _, row := range rows {
		refs = append(refs, mir.PlacedRef{Offset: 4 * row.index, Ref: mir.Ref{Type: uint32(row.typ), Symbol: row.symbol, Addend: row.value}})
	}
	return refs
}

func rowsToSection(rows []relocRow) *object.Section {
	s := &object.Section{Data: make([]byte, 4*len(rows))}
	for _, row := range rows {
		binary.BigEndian.PutUint16(s.Data[4*row.index+2:], uint16(row.value))
		s.Relocs = append(s.Relocs, object.Reloc{Offset: 4 * row.index, Type: uint32(row.typ), Symbol: row.symbol})
	}
	return s
}

func TestReadRefsJoinsHalves(t *testing.T) {
	const hi, lo, got = elf.R_MIPS_HI16, elf.R_MIPS_LO16, elf.R_MIPS_GOT16
	x, y := relocLocal, relocGlobal
	for name, test := range map[string]struct {
		fields []relocRow
		want   []int32
	}{
		"carry":        {[]relocRow{{0, hi, x, 2}, {1, lo, x, -0x8000}}, []int32{0x18000, 0x18000}},
		"shared lower": {[]relocRow{{0, hi, x, 1}, {2, hi, x, 1}, {1, lo, x, 4}}, []int32{0x10004, 0x10004, 0x10004}},
		"shared upper": {[]relocRow{{0, hi, x, 1}, {1, lo, x, 0}, {2, lo, x, 4}}, []int32{0x10000, 0x10000, 0x10004}},
		"lower first":  {[]relocRow{{0, lo, x, 4}, {1, hi, x, 3}, {2, lo, x, 0}}, []int32{0x30004, 0x30000, 0x30000}},
		"interleaved":  {[]relocRow{{0, hi, x, 1}, {1, hi, y, 0}, {2, lo, y, 8}, {3, lo, x, 4}}, []int32{0x10004, 8, 8, 0x10004}},
		"same address beats nearer upper": {
			[]relocRow{{0, hi, x, 1}, {1, lo, x, 8}, {2, hi, x, 2}, {3, lo, x, 16}, {4, lo, x, 8}},
			[]int32{0x10008, 0x10008, 0x20010, 0x20010, 0x10008},
		},
		"out of reach": {[]relocRow{{0, hi, x, 1}, {1, lo, x, 0x7000}, {2, lo, x, -0x7000}}, []int32{0x17000, 0x17000, -0x7000}},
		"GOT pages":    {[]relocRow{{0, got, x, 1}, {1, got, y, 0}, {2, lo, x, -4}, {3, lo, y, 4}}, []int32{0xfffc, 0, 0xfffc, 4}},
		"lone upper":   {[]relocRow{{0, lo, y, 4}, {1, hi, x, -1}}, []int32{4, -0x10000}},
		"branch":       {[]relocRow{{0, elf.R_MIPS_PC16, y, -1}, {1, elf.R_MIPS_26, x, 3}}, []int32{0, 12}},
		"no addend":    {[]relocRow{{0, elf.R_MIPS_JALR, y, 9}, {1, 133, y, 9}}, []int32{0, 0}},
	} {
		r, s, original := relocator{binary.BigEndian}, rowsToSection(test.fields), rowsToSection(test.fields)
		refs, err := r.ReadRefs(s)
		if err != nil {
			t.Fatal(err)
		}
		for i, ref := range refs {
			if ref.Addend != test.want[i] {
				t.Errorf("%s: addend %d is %#x, want %#x", name, i, ref.Addend, test.want[i])
			}
		}
		if err := r.WriteRefs(s, refs); err != nil || !bytes.Equal(s.Data, original.Data) || !slices.Equal(s.Relocs, original.Relocs) {
			t.Errorf("%s: writing back changed the section; error %v", name, err)
		}
	}
}

func TestWriteRefsPairsHalves(t *testing.T) {
	const hi, lo = elf.R_MIPS_HI16, elf.R_MIPS_LO16
	x, y := relocLocal, relocGlobal
	for name, test := range map[string]struct{ addends, fields []relocRow }{
		"upper after lower": {
			[]relocRow{{0, lo, y, 0x8000}, {1, hi, y, 0x8000}},
			[]relocRow{{1, hi, y, 1}, {0, lo, y, -0x8000}},
		},
		"another lower between": {
			[]relocRow{{0, hi, y, 4}, {1, hi, y, 8}, {2, lo, y, 8}, {3, lo, y, 4}},
			[]relocRow{{1, hi, y, 0}, {2, lo, y, 8}, {0, hi, y, 0}, {3, lo, y, 4}},
		},
		"only a neighbour that cannot carry is left": {
			[]relocRow{{0, hi, x, 0x10008}, {1, lo, x, 0x1000c}},
			[]relocRow{{0, hi, x, 1}, {1, lo, x, 12}},
		},
		"only a neighbour that can carry is left": {[]relocRow{{0, hi, x, 4}, {1, lo, x, 8}}, nil},
		"alignment is unknown":                    {[]relocRow{{0, hi, y, 0}, {1, lo, y, 4}}, nil},
		"no lower":                                {[]relocRow{{0, hi, x, 0}, {1, lo, y, 0}}, nil},
	} {
		r, refs := relocator{binary.BigEndian}, rowsToRefs(test.addends)
		s, want := &object.Section{Data: make([]byte, 4*len(refs))}, rowsToSection(test.fields)
		err := r.WriteRefs(s, refs)
		switch possible := test.fields != nil; {
		case (err == nil) != possible || r.Paired(refs) != possible:
			t.Errorf("%s: Paired is %v, error %v", name, r.Paired(refs), err)
		case possible && (!bytes.Equal(s.Data, want.Data) || !slices.Equal(s.Relocs, want.Relocs)):
			t.Errorf("%s: wrote %x and %v", name, s.Data, s.Relocs)
		case !slices.Equal(refs, rowsToRefs(test.addends)):
			t.Errorf("%s: the caller's references changed", name)
		}
	}
}

func TestExplicitAddendsNeedNoPairs(t *testing.T) {
	r, s := relocator{binary.BigEndian}, &object.Section{Data: make([]byte, 8), ExplicitAddends: true}
	want := rowsToRefs([]relocRow{{0, elf.R_MIPS_HI16, relocGlobal, 0x12345}, {1, elf.R_MIPS_PC16, relocGlobal, 0}})
	if err := r.WriteRefs(s, want); err != nil || s.Relocs[1].Addend != -4 || !bytes.Equal(s.Data, make([]byte, 8)) {
		t.Fatalf("wrote %x and %v, error %v", s.Data, s.Relocs, err)
	}
	if got, err := r.ReadRefs(s); err != nil || !slices.Equal(got, want) {
		t.Errorf("read %v, error %v", got, err)
	}
}

func TestResolveCountsFromTheDelaySlot(t *testing.T) {
	r, data := relocator{binary.BigEndian}, []byte{0x10, 0x43, 0, 0}
	if err := r.Resolve(data, 0, uint32(elf.R_MIPS_PC16), -0x1fffc); err != nil || !bytes.Equal(data, []byte{0x10, 0x43, 0x80, 0}) {
		t.Errorf("wrote %x, error %v", data, err)
	}
	if err := r.Resolve(data, 0, uint32(elf.R_MIPS_PC16), -0x20000); err == nil || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("error %v", err)
	}
}

func TestLinkersPairAReversedTable(t *testing.T) {
	source := toolchain.WriteFile(t, "main.c", `
		static volatile char a[0x9000], b[0x9000], c[0x9000], d[0x9000];
		__attribute__((noipa)) char get(volatile char *p) { return *p; }
		int main(void) {
			a[0] = 1, b[0x7fff] = 2, c[0x8000] = 3, d[0x8fff] = 4;
			return get(a) + get(b + 0x7fff) + get(c + 0x8000) + get(d + 0x8fff) != 10;
		}`)
	for _, flags := range [][]string{{"-O2", "-fPIC"}, {"-O2", "-fno-pic", "-mplt"}} {
		target := toolchain.MIPS
		f, err := object.Parse(toolchain.ReadFile(t, target.Compile(t, source, flags...)))
		if err != nil {
			t.Fatal(err)
		}
		r := relocator{order: f.Order}
		for _, s := range f.Sections {
			refs, err := r.ReadRefs(s)
			slices.Reverse(refs)
			if err := errors.Join(err, r.WriteRefs(s, refs)); err != nil {
				t.Fatal(err)
			}
		}
		data, err := elfout.Object(f)
		if err != nil {
			t.Fatal(err)
		}
		reversed := toolchain.WriteFile(t, "main.o", data)
		// The programs need not be equal: GNU ld fills the GOT in table order.
		target.Run(t, target.Link(t, reversed))
		target.Run(t, target.LinkLLD(t, reversed))
	}
}
