package unwind_test

import (
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

// FuzzTables overwrites one table of a real object and moves one of its
// relocations. Rewrite may refuse the result, but nothing may panic.
func FuzzTables(f *testing.F) {
	var objects [][]byte
	for _, tg := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		for _, path := range []string{
			tg.Compile(f, "testdata/frames.c", "-O2", "-g1", "-fexceptions"),
			tg.Compile(f, toolchain.WriteFile(f, "catch.cc", catcher), "-O2", "-std=c++14", "-w"),
		} {
			for i, s := range ownedSections(toolchain.LoadObject(f, path)) {
				f.Add(uint8(len(objects)), uint8(i), s.Data, uint8(255), uint32(0))
				f.Add(uint8(len(objects)), uint8(i), s.Data[:len(s.Data)/2], uint8(0), uint32(6))
				f.Add(uint8(len(objects)), uint8(i), s.Data, uint8(255), uint32(1))
			}
			objects = append(objects, toolchain.ReadFile(f, path))
		}
	}
	f.Fuzz(func(t *testing.T, which, table uint8, data []byte, reloc uint8, offset uint32) {
		file, err := object.Parse(objects[int(which)%len(objects)])
		if err != nil {
			t.Fatal(err)
		}
		owned := ownedSections(file)
		s := owned[int(table)%len(owned)]
		s.Data = data
		if int(reloc) < len(s.Relocs) {
			s.Relocs[reloc].Offset = offset
		}

		tables := unwind.Parse(file)
		m := remap(file, tables, scramble)
		for s, code := range m {
			for i, fn := range code.Funcs {
				if i%2 == 0 && fn.Spans != nil && !tables.Describe(s, fn.OldStart, fn.OldEnd).KeepFrame {
					fn.Frame = &codemap.Frame{Size: 4096, Saves: pushed(-8, 5, 14)}
				}
				tables.Growth(s, fn)
				tables.RoutineCost(s, fn.OldStart, unwind.RoutineShape{})
				if (int(offset)+i)%3 == 1 {
					code.Routines = append(code.Routines, &codemap.Routine{NewStart: fn.NewStart, NewEnd: fn.NewEnd, Model: s, Spans: fn.Spans})
					fn.Gone, fn.Spans, fn.NewEnd = true, nil, fn.NewStart
				}
			}
		}
		if tables.Rewrite(m, 0) == nil {
			unwind.Parse(file)
		}
	})
}

const catcher = `
struct Guard { ~Guard(); };
void work(int);
void catches() { Guard g; try { work(1); } catch (int n) { work(n); } catch (...) {} }
void promises() throw(int) { Guard g; work(2); }
`

func ownedSections(f *object.File) []*object.Section {
	return slices.DeleteFunc(slices.Clone(f.Sections), func(s *object.Section) bool { return !unwind.Owns(s) })
}
