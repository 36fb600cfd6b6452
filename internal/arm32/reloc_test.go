package arm32

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// assembleForRelocs returns the .text of a few lines of assembly.
func assembleForRelocs(t *testing.T, source string, flags ...string) (relocator, *object.Section) {
	t.Helper()
	path := toolchain.A32.Compile(t, toolchain.WriteFile(t, "a.s", ".syntax unified\n"+source+"\n"), flags...)
	f, err := object.Parse(toolchain.ReadFile(t, path))
	if err != nil {
		t.Fatal(err)
	}
	return relocator{order: f.Order}, f.Sections[0]
}

func TestRelocAddendsAgreeWithTheAssembler(t *testing.T) {
	forms := []struct {
		format  string
		addends []int32
	}{
		{".arm; bl x%+d", []int32{0, -4, 0x1234564}},
		{".arm; beq x%+d", []int32{0, -0x1000000, 8}},
		{".arm; movw r1, #:lower16:x%+d", []int32{0, -0x8000, 0x7abc}},
		{".arm; movt r1, #:upper16:x%+d", []int32{0, -1, 0x1234}},
		{".word x%+d", []int32{0, -1, 0x12345678}},
		{".word x%+d - .", []int32{0, -1, 0x12345678}},
		{".short x%+d", []int32{0, -1, 0x1234}},
		{".thumb; bl x%+d", []int32{0, 0x923456, -0x523456}},
		{".thumb; b.w x%+d", []int32{0, 0x523456, -0x923456}},
		{".thumb; bne.w x%+d", []int32{0, 0x52346, -0x92346}},
		{".thumb; b.n x%+d", []int32{0, 0x346, -0x346}},
		{".thumb; bne.n x%+d", []int32{0, 0x46, -0x46}},
		{".thumb; movw r9, #:lower16:x%+d", []int32{0, -0x8000, 0x7abc}},
		{".thumb; movt r9, #:upper16:x%+d", []int32{0, -1, 0x1a34}},
		{".thumb; movs r1, #:upper8_15:x%+d", []int32{0, 0, 0}},
	}
	for _, order := range []string{"-mlittle-endian", "-mbig-endian"} {
		var first *object.Section
		for column := range 3 {
			var source strings.Builder
			for _, form := range forms {
				fmt.Fprintf(&source, form.format+"\n", form.addends[column])
			}
			r, text := assembleForRelocs(t, source.String(), order)
			refs, err := r.ReadRefs(text)
			if err != nil || len(refs) != len(forms) {
				t.Fatalf("%d references, error %v", len(refs), err)
			}
			slices.SortFunc(refs, func(a, b mir.PlacedRef) int { return int(a.Offset) - int(b.Offset) })
			for i, form := range forms {
				if refs[i].Addend != form.addends[column] {
					t.Errorf("%s %q: read %#x, want %#x", order, form.format, refs[i].Addend, form.addends[column])
				}
			}
			if first == nil {
				first = text
			}
			if err := r.WriteRefs(first, refs); err != nil || !bytes.Equal(first.Data, text.Data) {
				t.Errorf("%s: wrote %x, want %x; error %v", order, first.Data, text.Data, err)
			}
		}
	}
}

func TestResolveAgreesWithTheAssembler(t *testing.T) {
	for _, test := range []struct {
		source   string
		typ      elf.R_ARM
		offset   uint32
		distance int32
	}{
		{".arm; blne .+%d", elf.R_ARM_JUMP24, 0, -0x1000},
		{".arm; blx f; .space %d-4; .thumb; .thumb_func; f: nop", elf.R_ARM_CALL, 0, 0x102},
		{".thumb; nop; blx f; .space %d-4; .arm; f: nop", relocThumbCall, 2, 0x102},
		{".thumb; bl .+%d", relocThumbCall, 0, 0x500002},
		{".thumb; bgt.w .+%d", elf.R_ARM_THM_JUMP19, 0, -0x80002},
		{".thumb; b.n .+%d", elf.R_ARM_THM_JUMP11, 0, 2050},
		{".thumb; beq.n .+%d", elf.R_ARM_THM_JUMP8, 0, -252},
		{".thumb; cbz r3, .+%d", elf.R_ARM_THM_JUMP6, 0, 130},
		{".word %d", elf.R_ARM_REL32, 0, -77},
	} {
		source := fmt.Sprintf(test.source, test.distance)
		r, want := assembleForRelocs(t, source)
		got := slices.Clone(want.Data)
		for _, distance := range []int32{8 + int32(test.offset), test.distance} {
			if err := r.Resolve(got, test.offset, uint32(test.typ), distance); err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			if bytes.Equal(got, want.Data) != (distance == test.distance) {
				t.Errorf("%s: distance %d gives %x", source, distance, got[test.offset:][:2])
			}
		}
	}
}

func TestResolveRefusesWhatDoesNotFit(t *testing.T) {
	for _, test := range []struct {
		typ      elf.R_ARM
		offset   uint32
		distance int32
		want     string
	}{
		{elf.R_ARM_THM_JUMP8, 0, 260, "out of range"},
		{elf.R_ARM_THM_JUMP6, 0, 2, "out of range"},
		{elf.R_ARM_THM_JUMP24, 0, 1<<24 + 4, "out of range"},
		{elf.R_ARM_JUMP24, 0, 6, "not a multiple of 4"},
		{elf.R_ARM_CALL, 2, 8, "past the end"},
		{elf.R_ARM_ABS32, 0, 0, "only the linker"},
	} {
		err := relocator{binary.LittleEndian}.Resolve(make([]byte, 4), test.offset, uint32(test.typ), test.distance)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v by %d: error %v, want %q", test.typ, test.distance, err, test.want)
		}
	}
}

func TestRelocSpecialCases(t *testing.T) {
	r := relocator{binary.LittleEndian}
	for name, test := range map[string]struct {
		typ      elf.R_ARM
		data     []byte
		explicit int32
		want     int32
	}{
		"cbz wraps around":       {elf.R_ARM_THM_JUMP6, []byte{0xf0, 0xb3}, 0, 0},
		"prel31 spares bit 31":   {elf.R_ARM_PREL31, []byte{4, 0, 0, 0x80}, 0, 4},
		"marker":                 {elf.R_ARM_V4BX, []byte{0x1e, 0xff, 0x2f, 0xe1}, 0, 0},
		"unknown type":           {elf.R_ARM_TLS_GOTDESC, []byte{1, 2, 3, 4}, 0, 0},
		"RELA ignores the bytes": {elf.R_ARM_CALL, []byte{9, 0, 0, 0xeb}, -4, 4},
	} {
		relocs := []object.Reloc{{Type: uint32(test.typ), Addend: test.explicit}}
		s := &object.Section{Data: slices.Clone(test.data), Relocs: relocs, ExplicitAddends: test.explicit != 0}
		refs, err := r.ReadRefs(s)
		if err != nil || refs[0].Addend != test.want {
			t.Fatalf("%s: read %v, error %v", name, refs, err)
		}
		if err := r.WriteRefs(s, refs); err != nil || !bytes.Equal(s.Data, test.data) || !slices.Equal(s.Relocs, relocs) {
			t.Errorf("%s: wrote %x and %v, error %v", name, s.Data, s.Relocs, err)
		}
	}
}
