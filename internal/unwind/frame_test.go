package unwind_test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

// pushed returns the saves of registers that lie one above the other.
func pushed(offset int32, regs ...uint16) (saves []codemap.Save) {
	for _, reg := range regs {
		size := uint8(4)
		if reg >= 32 {
			size = 8
		}
		saves = append(saves, codemap.Save{Reg: reg, Offset: offset, Size: size})
		offset += int32(size)
	}
	return saves
}

func reframe(t *testing.T, f *object.File, frame *codemap.Frame, spans []codemap.Span) {
	t.Helper()
	tables := unwind.Parse(f)
	rewrite(t, f, tables, remap(f, tables, func(fn *codemap.Func, old []codemap.Span) []codemap.Span {
		fn.Frame = frame
		if spans == nil {
			return old
		}
		return slices.Clone(spans)
	}))
}

func TestOpcodesOfNewFrames(t *testing.T) {
	tests := []struct {
		size   uint32
		saves  []codemap.Save
		want   string
		inline bool
	}{
		{0, nil, "", true},
		{8, pushed(-8, 4, 14), "pop {r4, r14}", true},
		{8, pushed(-8, 3, 14), "vsp = vsp + 4; pop {r14}", true},
		{32, pushed(-24, 4, 5), "vsp = vsp + 8; pop {r4, r5}; vsp = vsp + 16", true},
		{520, pushed(-8, 4, 14), "vsp = vsp + 256; vsp = vsp + 256; pop {r4, r14}", true},
		{524, pushed(-8, 4, 14), "vsp = vsp + 516; pop {r4, r14}", true},
		{70008, pushed(-8, 5, 14), "vsp = vsp + 70000; pop {r5, r14}", false},
		{32, pushed(-28, 8, 9, 4, 5, 6, 7, 14), "vsp = vsp + 4; pop {r8, r9}; pop {r4, r5, r6, r7, r14}", false},
		{24, pushed(-24, 264, 265, 4, 14), "pop {D8-D9}; pop {r4, r14}", true},
		{32, pushed(-32, 264, 266, 267, 4, 14), "pop {D8}; pop {D10-D11}; pop {r4, r14}", false},
	}
	const function = `.section .text.f,"axG",%progbits,f,comdat; .weak f; .type f,%function; f: .fnstart; nop; nop;`
	entries := map[string]string{
		"inline":  ".save {r4, lr}",
		"compact": ".save {r5, lr}; .vsave {d9}; .save {r8}; .pad #8",
		"generic": ".save {r4, lr}; .personality __gxx_personality_v0; .handlerdata; .byte 0xff, 0xff, 1, 4, 0, 4, 2, 0",
	}
	tg := toolchain.Thumb2
	for kind, entry := range entries {
		path := toolchain.SaveObject(t, assemble(t, tg, function+entry+"; .fnend"))
		for _, test := range tests {
			f := toolchain.LoadObject(t, path)
			if kind == "inline" { // as Clang, which makes no empty .ARM.extab
				extab := section(f, ".ARM.extab.text.f")
				f.Sections = slices.DeleteFunc(f.Sections, func(s *object.Section) bool { return s == extab })
				f.Symbols = slices.DeleteFunc(f.Symbols, func(s *object.Symbol) bool { return s.Section == extab })
			}
			reframe(t, f, &codemap.Frame{Size: test.size, Saves: test.saves}, nil)
			out := toolchain.SaveObject(t, f)
			if got := readOpcodes(t, tg, out); got != test.want {
				t.Errorf("%s: got %q, want %q", kind, got, test.want)
			}

			f = toolchain.LoadObject(t, out)
			code, extab := section(f, ".text.f"), section(f, ".ARM.extab.text.f")
			if kind == "generic" {
				want := []unwind.CallSite{{End: 4, Pad: 2, HasPad: true}}
				if got := unwind.Parse(f).Describe(code, 0, 4).CallSites; !slices.Equal(got, want) {
					t.Errorf("%q: call sites are %+v", test.want, got)
				}
				continue
			}
			routine := "__aeabi_unwind_cpp_pr1"
			if test.inline {
				routine = "__aeabi_unwind_cpp_pr0"
			}
			required := slices.ContainsFunc(section(f, ".ARM.exidx.text.f").Relocs, func(r object.Reloc) bool {
				return r.Type == uint32(elf.R_ARM_NONE) && r.Symbol.Name == routine
			})
			if !required || test.inline != (len(extab.Data) == 0) || !test.inline && extab.Group != code.Group {
				t.Errorf("%s, %q: requires %s: %t; .ARM.extab: %+v", kind, test.want, routine, required, extab)
			}
		}
	}
}

// The function's entry is wrong for its code until the frame is described anew.
func TestThrowThroughOutgrownEntry(t *testing.T) {
	tg := toolchain.A32
	f := assemble(t, tg, `.section .text.relay,"axG",%progbits,relay,comdat; .weak relay; .type relay,%function
		relay: .fnstart; push {r5, lr}; vpush {d9}; sub sp, #1024; blx r0; .fnend`)
	reframe(t, f, &codemap.Frame{Size: 1040, Saves: pushed(-16, 265, 5, 14)}, nil)
	relay, program := toolchain.SaveObject(t, f), tg.Compile(t, toolchain.WriteFile(t, "main.cc", `
		extern "C" void relay(void (*)());
		int main() { try { relay([] { throw 0; }); } catch (int status) { return status; } return 1; }`))
	tg.Run(t, tg.Link(t, program, relay, relay, "-lstdc++"))
	tg.Run(t, tg.LinkLLD(t, program, relay, relay, "-lstdc++"))
}

func span(role codemap.Role, depth uint32, saved uint64) codemap.Span {
	return codemap.Span{Size: 4, Role: role, Unwind: codemap.Unwind{Depth: depth, Saved: saved}}
}

func TestRowsOfNewFrames(t *testing.T) {
	frame := &codemap.Frame{Size: 32, Saves: pushed(-16, 52, 16, 31)}
	spans := []codemap.Span{
		span(codemap.Prologue, 0, 0),  // addiu sp
		span(codemap.Prologue, 32, 0), // sw ra
		span(codemap.Prologue, 32, 4), // sw s0
		span(codemap.Prologue, 32, 6), // sdc1 f20
		span(codemap.Body, 32, 7),
		span(codemap.Epilogue, 32, 7), // lw ra
		span(codemap.Epilogue, 32, 3), // lw s0
		span(codemap.Epilogue, 32, 1), // ldc1 f20
		span(codemap.Epilogue, 32, 0), // addiu sp
		span(codemap.Epilogue, 0, 0),  // jr
		span(codemap.Body, 32, 7),
		{Size: 4, Role: codemap.Data},
		{Size: 4, Unwind: codemap.Unwind{ReturnIn: 4}},
	}
	const full = "r29+32 r16=c-8 ra=c-4 r52=c-16 r53=c-12"
	tests := map[string][]string{
		".debug_frame": {
			"r29+0", "r29+32", "r29+32 ra=c-4", "r29+32 r16=c-8 ra=c-4", full, full,
			"r29+32 r16=c-8 r52=c-16 r53=c-12", "r29+32 r52=c-16 r53=c-12", "r29+32", "r29+0", full, full, "r29+0 ra=r3",
		},
		".eh_frame": {
			"r29+0", "r29+32", "r29+32", "r29+32", full, full,
			full, full, full, "r29+0", full, full, "r29+0 ra=r3",
		},
	}
	for _, tg := range []toolchain.Target{toolchain.MIPSEL, toolchain.MIPS} {
		for name, want := range tests {
			f := assemble(t, tg, ".cfi_sections "+name+"; .ent f; f: .cfi_startproc; nop; .cfi_endproc; .end f")
			reframe(t, f, frame, spans)
			fde := readFrames(t, tg, toolchain.SaveObject(t, f))[0]
			var got []string
			for at := fde.start; at < fde.end; at += 4 {
				row := fde.rowAt(at)
				if tg.Name == toolchain.MIPS.Name { // the halves of a double change places
					row = strings.NewReplacer("c-16", "c-12", "c-12", "c-16").Replace(row)
				}
				got = append(got, row)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, %s:\n%s", tg.Name, name, diff)
			}
		}
	}
}

func TestProceduresAndRegisters(t *testing.T) {
	f := assemble(t, toolchain.MIPS, ".ent f; f: move $2, $4; .end f; .ent g; g: nop; .end g")
	tables := unwind.Parse(f)
	m := remap(f, tables, func(fn *codemap.Func, spans []codemap.Span) []codemap.Span {
		fn.Frame = &codemap.Frame{Size: 40, Saves: slices.Concat(pushed(-24, 16, 31), pushed(-16, 52, 54))}
		spans[0].Size += 8
		return spans
	})
	before := f.Order.Uint32(section(f, ".reginfo").Data)
	if err := tables.Rewrite(m, 1<<16); err != nil {
		t.Fatal(err)
	}
	if got := f.Order.Uint32(section(f, ".reginfo").Data); got != before|1<<16 {
		t.Errorf("register mask went from %#x to %#x", before, got)
	}
	var got []int32
	for word := range slices.Chunk(section(f, ".pdr").Data[32:], 4) {
		got = append(got, int32(f.Order.Uint32(word)))
	}
	if section(f, ".pdr").Relocs[1].Symbol.Type == elf.STT_FUNC {
		got[0] += 12 // what the symbol's value becomes
	}
	if want := []int32{12, -1<<31 | 1<<16, -20, 0xf << 20, -8, 40, 29, 31}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}
