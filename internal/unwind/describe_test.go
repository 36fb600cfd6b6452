package unwind_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

func TestDescribe(t *testing.T) {
	const handled = ".personality __gxx_personality_v0; .handlerdata; "
	ehabi := func(s string) string { return ".fnstart; nop; nop; " + s + "; .fnend" }
	cfi := func(s string) string { return ".cfi_startproc; nop; " + s + "; nop; .cfi_endproc" }
	tests := []struct {
		name, source string
		want         string // the summary of the first eight bytes
	}{
		{"no entry", "nop; nop", ""},
		{"cannot unwind", ehabi(".cantunwind") + "; nop", ""},
		{"plain", ehabi(".save {r0, r4, lr}; .vsave {d8}; .pad #4096"), "unwinds"},
		{"frame pointer", ehabi(".save {r7, lr}; .setfp r7, sp"), "unwinds fp=7"},
		{"pops sp", ehabi(".save {r4, sp}"), "keep unwinds"},
		{"shared entry", ehabi(".save {lr}") + "; nop", "keep unwinds"},
		{"late entry", "nop; " + ehabi(".cantunwind"), "obstacle"},
		{"descriptors", ehabi(".personalityindex 1; .handlerdata; .word 4, 0, 0"), "obstacle unwinds"},
		{"other personality", ehabi(".personality mine; .handlerdata; .word 0"), "obstacle unwinds"},
		{"other personality, shared", ehabi(".personality mine") + "; nop", "immovable obstacle keep unwinds"},
		{"LPStart", ehabi(handled + ".byte 0; .word .text; .byte 0xff, 1, 0"), "obstacle unwinds"},
		{"short LSDA", ehabi(handled + ".byte 0xff, 0xff, 1, 99"), "obstacle unwinds"},
		{"CFI", cfi(".cfi_def_cfa_offset 8; .cfi_offset lr, -4"), "unwinds"},
		{"CFI for debuggers", ".cfi_sections .debug_frame; " + cfi(".cfi_def_cfa r11, 4"), "fp=11"},
		{"register rule", cfi(".cfi_register lr, r3"), "keep unwinds"},
		{"expression", cfi(".cfi_escape 0x0f, 2, 0x7d, 0"), "keep unwinds"},
		{"signal frame", cfi(".cfi_signal_frame"), "keep unwinds"},
		{"unknown instruction", cfi(".cfi_escape 0x3f"), "obstacle unwinds"},
		{"long FDE", cfi("nop"), "obstacle keep unwinds"},
		{"damaged", `nop; nop; .section .eh_frame,"a"; .word 99, 4, .text`, "immovable"},
		{"addressed table", cfi("") + "; .data; .word .eh_frame + 4", "immovable"},
	}
	for _, test := range tests {
		f := assemble(t, toolchain.A32, test.source)
		d := unwind.Parse(f).Describe(section(f, ".text"), 0, 8)
		if got := summary(d); got != test.want {
			t.Errorf("%s: got %q, want %q: %+v", test.name, got, test.want, d)
		}
	}
}

// What is not understood must survive while the code around it changes.
func TestHeldFunctionsMove(t *testing.T) {
	tg := toolchain.A32
	f := assemble(t, tg, `
		.type f,%function; f: .fnstart; .cfi_startproc; nop; .cfi_endproc; .save {r4, lr}; .fnend
		.type g,%function; g: .fnstart; .cfi_startproc; nop; .Lpad: nop
		.personalityindex 1; .handlerdata; .word 4, .Lpad, 0; .fnend
		.type h,%function; h: .fnstart; nop; .cfi_def_cfa_offset 8; nop; .cfi_endproc; .cantunwind; .fnend`)
	tables := unwind.Parse(f)
	m := remap(f, tables, func(_ *codemap.Func, spans []codemap.Span) []codemap.Span {
		spans[0].Size += 100
		return spans
	})
	code := m[section(f, ".text")]
	place(code.Funcs[2], code.Funcs[2].NewStart+16) // as if for alignment
	code.NewSize += 16
	rewrite(t, f, tables, m)

	fde := readFrames(t, tg, toolchain.SaveObject(t, f))[1]
	if want := []uint32{104, 104, 132}; fde.end != 136 || !slices.Equal(fde.offsets, want) {
		t.Errorf("the FDE of two functions became %+v", fde)
	}
	if pad := f.Order.Uint32(section(f, ".ARM.extab").Data[8:]); pad != 108 {
		t.Errorf("the descriptor's landing pad is at %d, want 108", pad)
	}
}

func TestCallSites(t *testing.T) {
	// Two sites with one pad at 28, an unlisted gap between them, and one with no pad.
	path := toolchain.SaveObject(t, assemble(t, toolchain.A32, `.fnstart; .space 32; .personality __gxx_personality_v0
		.handlerdata; .byte 0xff, 0xff, 1, 12,  0, 8, 28, 0,  12, 4, 28, 0,  16, 8, 0, 0; .fnend`))
	padded := func(start, end, pad uint32) unwind.CallSite {
		return unwind.CallSite{Start: start, End: end, Pad: pad, HasPad: pad != 0}
	}
	tests := []struct {
		name           string
		origins, calls []uint32
		want           []unwind.CallSite // nil for an error
	}{
		{"neighbours merge", []uint32{0, 8, 12, 16, 28}, []uint32{0, 12, 16},
			[]unwind.CallSite{padded(0, 12, 16), padded(12, 16, 0)}},
		{"an unlisted call stays so", []uint32{0, 8, 12, 16, 28}, []uint32{0, 8, 12, 16},
			[]unwind.CallSite{padded(0, 4, 16), padded(8, 12, 16), padded(12, 16, 0)}},
		{"what cannot throw is left out", []uint32{0, 16, 4, 28, 12}, []uint32{4, 12, 16},
			[]unwind.CallSite{padded(4, 8, 0), padded(8, 20, 12)}},
		{"traps keep their sites", []uint32{0, 16, 4, 28, 12}, []uint32{4, 16},
			[]unwind.CallSite{padded(0, 4, 12), padded(4, 8, 0), padded(8, 12, 12), padded(16, 20, 12)}},
		{"pad at the start", []uint32{28, 0}, []uint32{0}, nil},
		{"pad gone", []uint32{0}, []uint32{0}, nil},
	}
	for _, test := range tests {
		f := toolchain.LoadObject(t, path)
		text, tables := section(f, ".text"), unwind.Parse(f)
		m := remap(f, tables, func(*codemap.Func, []codemap.Span) (spans []codemap.Span) {
			for _, origin := range test.origins {
				span := codemap.Span{Size: 4, Origin: origin}
				if slices.Contains(test.calls, origin) {
					span.Role = codemap.Call
				}
				spans = append(spans, span)
			}
			return spans
		})
		if test.want == nil {
			if tables.Growth(text, m[text].Funcs[0]) != unwind.Unencodable || tables.Rewrite(m, 0) == nil {
				t.Errorf("%s: no error", test.name)
			}
			continue
		}
		rewrite(t, f, tables, m)
		if got := unwind.Parse(f).Describe(text, 0, 32).CallSites; !slices.Equal(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
}

func summary(d unwind.Description) string {
	var words []string
	note := func(holds bool, word string) {
		if holds {
			words = append(words, word)
		}
	}
	note(d.Immovable != "", "immovable")
	note(d.Obstacle != "", "obstacle")
	note(d.KeepFrame, "keep")
	note(d.Unwinds, "unwinds")
	note(d.HasFramePointer, "fp="+strconv.Itoa(int(d.FramePointer)))
	return strings.Join(words, " ")
}

func TestIsSaveSlot(t *testing.T) {
	f := assemble(t, toolchain.A32, `.cfi_startproc; push {r0, r4, lr}; .cfi_def_cfa_offset 12
		.cfi_offset r0, -12; .cfi_offset r4, -8; .cfi_offset lr, -4; nop; .cfi_endproc; nop`)
	tables := unwind.Parse(f)
	tests := []struct {
		name    string
		at      uint32
		fromCFA int64
		want    bool
	}{
		{"before the push", 0, -8, false},
		{"saved register", 4, -8, true},
		{"room for a local", 4, -12, false},
		{"stack argument", 4, 0, false},
		{"past the entry", 8, -8, false},
	}
	for _, test := range tests {
		if got := tables.IsSaveSlot(section(f, ".text"), test.at, test.fromCFA); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestSaveSlots(t *testing.T) {
	f := assemble(t, toolchain.A32, `.cfi_sections .debug_frame; f: .cfi_startproc; push {r3, r4}
		.cfi_def_cfa_offset 8; .cfi_offset 3, -8; .cfi_offset 4, -4; nop; .cfi_endproc`)
	tables, text := unwind.Parse(f), section(f, ".text")
	if tables.IsSaveSlot(text, 0, -4) || !tables.IsSaveSlot(text, 4, -4) || tables.IsSaveSlot(text, 4, -8) {
		t.Error("only r4's slot is a save slot, and only after the push")
	}
}
