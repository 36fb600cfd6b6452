package unwind_test

import (
	"debug/elf"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

// In these tests every function and routine takes this many bytes.
const pieceSize = 8

// share lays out .text and a new section as two plans say. A capital letter keeps the
// next function and '-' removes it. A digit is a routine modelled on the function of
// that number, and a following '+' gives it a frame.
func share(f *object.File, text, shared string, frame codemap.Frame) codemap.Map {
	old := section(f, ".text")
	added := &object.Section{Name: ".text.shared", Type: old.Type, Flags: old.Flags, Align: 4}
	f.Sections = append(f.Sections, added)
	m := codemap.Map{}
	for s, plan := range map[*object.Section]string{old: text, added: shared} {
		code := &codemap.Section{}
		for i, step := range plan {
			at := code.NewSize
			switch {
			case step == '+':
				continue
			case '0' <= step && step <= '9':
				r := &codemap.Routine{NewStart: at, NewEnd: at + pieceSize, Model: old}
				r.Spans = []codemap.Span{{New: at, Size: 4, Origin: uint32(step-'0') * pieceSize}, {New: at + 4, Size: 4}}
				if strings.HasPrefix(plan[i+1:], "+") {
					r.Frame, r.Spans[0].Unwind = frame, codemap.Unwind{Depth: frame.Size, Saved: 1<<len(frame.Saves) - 1}
				}
				code.Routines, code.NewSize = append(code.Routines, r), r.NewEnd
			default:
				fn := &codemap.Func{OldStart: code.OldSize, OldEnd: code.OldSize + pieceSize, NewStart: at, NewEnd: at, Gone: step == '-'}
				if !fn.Gone {
					fn.NewEnd += pieceSize
				}
				code.Funcs, code.OldSize, code.NewSize = append(code.Funcs, fn), fn.OldEnd, fn.NewEnd
			}
		}
		m[s] = code
	}
	return m
}

// apply rewrites the tables, and removes the symbols of functions as relinking may.
func apply(t *testing.T, f *object.File, tables *unwind.Tables, m codemap.Map) string {
	t.Helper()
	for s, code := range m {
		s.Data = make([]byte, code.NewSize)
	}
	if err := tables.Rewrite(m, 0); err != nil {
		t.Fatal(err)
	}
	f.Symbols = slices.DeleteFunc(f.Symbols, func(sym *object.Symbol) bool {
		code := m[sym.Section]
		if code == nil || sym.Type == elf.STT_SECTION {
			return false
		}
		fn := code.FuncAt(sym.Value)
		sym.Value = fn.NewStart
		return fn.Gone
	})
	return toolchain.SaveObject(t, f)
}

// readIndex lists the entries of each index as offset=word, and then the symbols that
// the tables need.
func readIndex(f *object.File) string {
	var words, needed []string
	for _, s := range ownedSections(f) {
		for _, r := range s.Relocs {
			if r.Symbol.Section == nil {
				needed = append(needed, strings.TrimPrefix(r.Symbol.Name, "__aeabi_unwind_cpp_"))
			}
		}
		if !strings.HasPrefix(s.Name, ".ARM.exidx") {
			continue
		}
		words = append(words, s.Link.Name)
		for entry := range slices.Chunk(s.Data, 8) {
			what := fmt.Sprintf("%x", f.Order.Uint32(entry[4:]))
			if what == "1" {
				what = "none"
			} else if len(what) < 8 {
				what = "extab+" + what
			}
			words = append(words, fmt.Sprintf("%d=%s", f.Order.Uint32(entry), what))
		}
	}
	slices.Sort(needed)
	return fmt.Sprint(words, needed, len(section(f, ".ARM.extab").Data))
}

func TestIndexOfSharedAndRemovedCode(t *testing.T) {
	// The last function has no entry of its own.
	const source = `.macro fn name; .type \name,%function; \name: .fnstart; nop; nop; .endm
		fn a; .save {r4, lr}; .fnend
		fn b; .save {r4, lr}; .personality __gxx_personality_v0; .handlerdata; .byte 0xff, 0xff, 1, 4, 0, 4, 4, 0; .fnend
		fn c; .cantunwind; .fnend
		fn d; .save {r4, r5, lr}; .fnend
		.type e,%function; e: nop; nop`
	const gxx = "__gxx_personality_v0"
	path := toolchain.A32.Compile(t, toolchain.WriteFile(t, "in.s", source+"\n"))
	for _, test := range []struct{ text, shared, want string }{
		{"ABCDE", "", "[.text 0=80a8b0b0 8=extab+0 16=none 24=80a9b0b0] [" + gxx + " pr0] 16"},
		{"--C-E", "", "[.text 0=none 8=80a9b0b0] [pr0] 0"},
		{"--C--", "", "[.text 0=none] [] 0"},
		{"-----", "", "[] [] 0"},
		{"A01-C2D0E", "", "[.text 0=80a8b0b0 8=80b0b0b0 24=none 40=80a9b0b0 48=80b0b0b0 56=80a9b0b0] [pr0] 0"},
		{"2A2B1+---", "", "[.text 0=none 8=80a8b0b0 16=none 24=extab+0 32=extab+10] [" + gxx + " pr0 pr1] 28"},
		{"--C--", "22", "[.text 0=none] [] 0"},
		{"-----", "2012", "[.text.shared 0=none 8=80b0b0b0 24=none] [pr0] 0"},
	} {
		f := toolchain.LoadObject(t, path)
		tables := unwind.Parse(f)
		m := share(f, test.text, test.shared, codemap.Frame{Size: 70008, Saves: pushed(-8, 5, 14)})
		if got := readIndex(toolchain.LoadObject(t, apply(t, f, tables, m))); got != test.want {
			t.Errorf("%s and %q:\n got %s\nwant %s", test.text, test.shared, got, test.want)
		}
	}

	f := toolchain.LoadObject(t, path)
	tables, text := unwind.Parse(f), section(f, ".text")
	var got []string
	for at := uint32(0); at < 3*pieceSize; at += pieceSize {
		d := tables.Describe(text, at, at+pieceSize)
		cost := func(shape unwind.RoutineShape) int { return tables.RoutineCost(text, at, shape) }
		got = append(got, fmt.Sprint(d.Unwinds, d.Handles,
			cost(unwind.RoutineShape{}), cost(unwind.RoutineShape{NewSection: true}), cost(unwind.RoutineShape{Follows: true})))
	}
	if diff := cmp.Diff([]string{"true false 8 8 0", "true true 8 8 0", "false false 8 0 0"}, got); diff != "" {
		t.Errorf("what the tables say of each function:\n%s", diff)
	}
}

func TestFramesOfSharedAndRemovedCode(t *testing.T) {
	const source = `.set noreorder; .macro fn name; .ent \name; \name: .cfi_startproc; nop; nop; .endm
		fn a; .cfi_endproc; .end a
		fn b; .cfi_personality 0, __gxx_personality_v0; .cfi_lsda 0, .Lsites; .cfi_endproc; .end b
		.section .gcc_except_table,"a"; .Lsites: .byte 0xff, 0xff, 1, 4, 0, 4, 4, 0`
	tg := toolchain.MIPS
	for _, test := range []struct {
		table, text, shared string
		want                []string
		cies, lsda          int
	}{
		{".eh_frame", "A-", "", []string{"0-8 r29+0"}, 1, 0},
		{".eh_frame", "--", "", nil, 0, 0},
		{".eh_frame", "A01+B", "", []string{"0-8 r29+0", "24-32 r29+0", "8-24 r29+0 r29+24 ra=c-4 r29+0"}, 2, 8},
		{".eh_frame", "--", "11", []string{"0-16 r29+0"}, 1, 0},
		{".debug_frame", "-B0", "11+", []string{"0-8 r29+0", "8-16 r29+0", "0-8 r29+0", "8-16 r29+0 r29+24 ra=c-4 r29+0"}, 1, 8},
	} {
		f := assemble(t, tg, ".cfi_sections "+test.table+"; "+source)
		tables := unwind.Parse(f)
		m := share(f, test.text, test.shared, codemap.Frame{Size: 24, Saves: pushed(-4, 31)})
		path := apply(t, f, tables, m)
		var got []string
		for _, fde := range readFrames(t, tg, path) {
			got = append(got, fmt.Sprintf("%d-%d %s", fde.start, fde.end, strings.Join(slices.Compact(fde.rows), " ")))
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%+v:\n%s", test, diff)
		}
		cies := regexp.MustCompile(`(?m) CIE$`).FindAllString(toolchain.Output(t, tg.Tool("readelf"), "-wf", path), -1)
		pieces := len(regexp.MustCompile(`\w`).FindAllString(test.text+test.shared, -1))
		if lsda, pdr := len(section(f, ".gcc_except_table").Data), len(section(f, ".pdr").Data); len(cies) != test.cies || lsda != test.lsda || pdr != 32*pieces {
			t.Errorf("%+v: %d CIEs, %d bytes of LSDA and %d of .pdr", test, len(cies), lsda, pdr)
		}
	}
}

// While a routine builds the frame, its caller is unwound by the row of the delay slot.
func TestRowsAroundPrologueRoutine(t *testing.T) {
	const t0 = 8
	inT0 := codemap.Unwind{ReturnIn: t0 + 1}
	f := assemble(t, toolchain.MIPS, ".ent f; f: .cfi_startproc; nop; .cfi_endproc; .end f")
	reframe(t, f, &codemap.Frame{Size: 32, Saves: pushed(-8, 16, 31)}, []codemap.Span{
		span(codemap.Prologue, 0, 0),
		{Size: 4, Role: codemap.Detour, Unwind: inT0},
		{Size: 4, Role: codemap.Prologue, Unwind: inT0},
		span(codemap.Body, 32, 3),
	})
	got := readFrames(t, toolchain.MIPS, toolchain.SaveObject(t, f))[0]
	if got.rowAt(8) != "r29+0 ra=r8" || got.rowAt(12) != "r29+32 r16=c-8 ra=c-4" {
		t.Errorf("rows are %q at %d", got.rows, got.offsets)
	}
}
