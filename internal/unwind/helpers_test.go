package unwind_test

import (
	"debug/elf"
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

func assemble(t testing.TB, tg toolchain.Target, source string) *object.File {
	t.Helper()
	return toolchain.LoadObject(t, tg.Compile(t, toolchain.WriteFile(t, "in.s", source+"\n")))
}

func section(f *object.File, name string) *object.Section {
	if i := slices.IndexFunc(f.Sections, func(s *object.Section) bool { return s.Name == name }); i >= 0 {
		return f.Sections[i]
	}
	return &object.Section{}
}

func allocatedTables(f *object.File) (size int) {
	for _, s := range f.Sections {
		if unwind.Owns(s) && s.Flags&elf.SHF_ALLOC != 0 {
			size += len(s.Data)
		}
	}
	return size
}

// functions cuts a code section at its function symbols. They have not moved.
func functions(f *object.File, s *object.Section) []*codemap.Func {
	size := uint32(len(s.Data))
	if s.Flags&elf.SHF_EXECINSTR == 0 || size == 0 {
		return nil
	}
	bounds := []uint32{0, size}
	for _, sym := range f.Symbols {
		if sym.Section == s && sym.Type == elf.STT_FUNC && sym.Value < size {
			bounds = append(bounds, sym.Value&^1)
		}
	}
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)
	var funcs []*codemap.Func
	for i, start := range bounds[:len(bounds)-1] {
		funcs = append(funcs, &codemap.Func{OldStart: start, OldEnd: bounds[i+1], NewStart: start, NewEnd: bounds[i+1]})
	}
	return funcs
}

// units cuts a function into spans of the least instruction size, and marks the
// calls that show without a decoder.
func units(f *object.File, s *object.Section, fn *codemap.Func) []codemap.Span {
	size := uint32(2)
	if f.Machine == elf.EM_MIPS {
		size = 4
	}
	var spans []codemap.Span
	for at := fn.OldStart; at+size <= fn.OldEnd; at += size {
		span := codemap.Span{Size: size, Origin: at, State: at}
		if size == 4 {
			const jal, jalr = 0x0c000000, 0x0000f809
			if word := f.Order.Uint32(s.Data[at:]); word&0xfc000000 == jal || word&0xfc1fffff == jalr {
				span.Role = codemap.Call
			}
		}
		spans = append(spans, span)
	}
	for _, r := range s.Relocs {
		call := elf.R_ARM(r.Type) == elf.R_ARM_CALL || elf.R_ARM(r.Type) == elf.R_ARM_THM_PC22
		if i := int64(r.Offset-fn.OldStart)/2 + 1; size == 2 && call && i < int64(len(spans)) {
			spans[i].Role = codemap.Call
		}
	}
	return spans
}

// A layout rearranges or resizes a function's spans, or returns nil to move it whole.
type layout func(fn *codemap.Func, spans []codemap.Span) []codemap.Span

func identity(_ *codemap.Func, spans []codemap.Span) []codemap.Span { return spans }

// remap lays out every function that the tables let change.
func remap(f *object.File, tables *unwind.Tables, arrange layout) codemap.Map {
	m := codemap.Map{}
	for _, s := range f.Sections {
		code := &codemap.Section{OldSize: uint32(len(s.Data)), Funcs: functions(f, s)}
		movable := len(code.Funcs) > 0
		for _, fn := range code.Funcs {
			d := tables.Describe(s, fn.OldStart, fn.OldEnd)
			movable = movable && d.Immovable == ""
			if d.Obstacle == "" {
				fn.Spans = arrange(fn, units(f, s, fn))
			}
			place(fn, code.NewSize)
			code.NewSize = fn.NewEnd
		}
		if movable {
			m[s] = code
		}
	}
	return m
}

// place gives a function's spans their offsets, and a label to each.
func place(fn *codemap.Func, start uint32) {
	fn.NewStart, fn.NewEnd = start, start
	if fn.Spans == nil {
		fn.NewEnd += fn.OldEnd - fn.OldStart
	}
	fn.Labels = map[uint32]uint32{}
	for i := range fn.Spans {
		span := &fn.Spans[i]
		span.New, fn.Labels[span.Origin] = fn.NewEnd, fn.NewEnd
		fn.NewEnd += span.Size
	}
}

// rewrite plays the pipeline's part around Rewrite, with zeros for new code,
// and checks the tables against the growth that was promised.
func rewrite(t testing.TB, f *object.File, tables *unwind.Tables, m codemap.Map) {
	t.Helper()
	limit := allocatedTables(f)
	for s, code := range m {
		for _, fn := range code.Funcs {
			limit += tables.Growth(s, fn)
		}
		if n := int(code.NewSize) - len(s.Data); n > 0 {
			s.Data = slices.Concat(s.Data, make([]byte, n))
		}
	}
	if err := tables.Rewrite(m, 0); err != nil {
		t.Fatal(err)
	}
	if size := allocatedTables(f); size > limit {
		t.Errorf("the tables take %d bytes, but Growth promised at most %d", size, limit)
	}
	for _, sym := range f.Symbols {
		if code := m[sym.Section]; code != nil && sym.Type == elf.STT_FUNC {
			fn := code.FuncAt(sym.Value)
			sym.Value += fn.NewStart - fn.OldStart
		}
	}
}
