package unwind_test

import (
	"debug/elf"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/elfout"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
	"github.com/zrelink/zrelink/internal/unwind"
)

// scramble stretches some spans and shuffles all but the first, in blocks that
// keep a call with its delay slot.
func scramble(_ *codemap.Func, spans []codemap.Span) []codemap.Span {
	random := rand.New(rand.NewPCG(1, uint64(len(spans))))
	var blocks [][]codemap.Span
	for i, span := range spans {
		if random.IntN(8) == 0 {
			span.Size += 4 << random.IntN(8)
		}
		if i == 0 || spans[i-1].Role != codemap.Call && random.IntN(3) == 0 {
			blocks = append(blocks, nil)
		}
		blocks[len(blocks)-1] = append(blocks[len(blocks)-1], span)
	}
	if len(blocks) > 1 {
		rest := blocks[1:]
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	}
	return slices.Concat(blocks...)
}

func TestCompilerOutput(t *testing.T) {
	for _, tg := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		flags := []string{"-O2", "-g1", "-fexceptions"}
		cxx := append([]string{"-std=c++14", "-w"}, flags...)
		inputs := map[string]string{
			"gcc":     tg.Compile(t, "testdata/frames.c", flags...),
			"clang":   tg.CompileClang(t, "testdata/frames.c", flags...),
			"g++":     tg.Compile(t, "testdata/throw.cc", cxx...),
			"clang++": tg.CompileClang(t, "testdata/throw.cc", cxx...),
		}
		for name, path := range inputs {
			t.Run(tg.Name+"/"+name, func(t *testing.T) {
				if before, after := checkLayout(t, tg, path, identity); after > before {
					t.Errorf("unchanged code: the tables grew from %d to %d bytes", before, after)
				}
				checkLayout(t, tg, path, scramble)
			})
		}
	}
}

// checkLayout checks that each span keeps its row and each call its landing pad.
func checkLayout(t *testing.T, tg toolchain.Target, path string, arrange layout) (sizeBefore, sizeAfter int) {
	f, original := toolchain.LoadObject(t, path), toolchain.LoadObject(t, path)
	tables := unwind.Parse(f)
	m := remap(f, tables, arrange)
	rewrite(t, f, tables, m)
	out := toolchain.SaveObject(t, f)
	result := toolchain.LoadObject(t, out)

	oldTables, newTables := unwind.Parse(original), unwind.Parse(result)
	oldFDEs, newFDEs := readFrames(t, tg, path), readFrames(t, tg, out)
	if len(oldFDEs) == 0 || len(oldFDEs) != len(newFDEs) {
		t.Fatalf("%d FDEs became %d", len(oldFDEs), len(newFDEs))
	}
	for i, s := range describedSections(original) {
		index := slices.Index(original.Sections, s)
		fn := m[f.Sections[index]].FuncAt(oldFDEs[i].start)
		if fn.Spans == nil {
			t.Fatalf("%s+%#x is held: %+v", s.Name, fn.OldStart, oldTables.Describe(s, fn.OldStart, fn.OldEnd))
		}
		checkRows(t, fn, oldFDEs[i], newFDEs[i])
		checkSites(t, fn,
			oldTables.Describe(s, fn.OldStart, fn.OldEnd),
			newTables.Describe(result.Sections[index], fn.NewStart, fn.NewEnd))
	}
	return allocatedTables(original), allocatedTables(result)
}

// describedSections returns the code section of each FDE.
func describedSections(f *object.File) (sections []*object.Section) {
	for _, s := range f.Sections {
		if s.Name != ".eh_frame" && s.Name != ".debug_frame" {
			continue
		}
		for _, r := range s.Relocs {
			if code := r.Symbol.Section; code != nil && code.Flags&elf.SHF_EXECINSTR != 0 {
				sections = append(sections, code)
			}
		}
	}
	return sections
}

func checkRows(t *testing.T, fn *codemap.Func, before, after decodedFDE) {
	if after.start != fn.NewStart || after.end != fn.NewEnd {
		t.Fatalf("FDE covers %#x..%#x, want %#x..%#x", after.start, after.end, fn.NewStart, fn.NewEnd)
	}
	for _, span := range fn.Spans {
		if got, want := after.rowAt(span.New), before.rowAt(span.State); got != want && span.State < before.end {
			t.Errorf("row for %#x, now at %#x: got %q, want %q", span.State, span.New, got, want)
		}
	}
}

func siteAt(d unwind.Description, offset uint32) (unwind.CallSite, bool) {
	for _, site := range d.CallSites {
		if site.Start <= offset && offset < site.End {
			return site, true
		}
	}
	return unwind.CallSite{}, false
}

func checkSites(t *testing.T, fn *codemap.Func, before, after unwind.Description) {
	if after.Obstacle != "" || after.Immovable != "" || after.Unwinds != before.Unwinds {
		t.Errorf("function at %#x: %+v became %+v", fn.OldStart, before, after)
	}
	for _, span := range fn.Spans {
		if span.Role != codemap.Call {
			continue
		}
		was, listed := siteAt(before, span.Origin)
		is, stillListed := siteAt(after, span.New+span.Size-1)
		if listed != stillListed || was.HasPad != is.HasPad || was.HasPad && is.Pad != fn.Labels[was.Pad] {
			t.Errorf("call at %#x, now at %#x: site %+v became %+v", span.Origin, span.New, was, is)
		}
	}
}

const thrown = `~1 ~2 0 ~3 
~1 ~2 int 42 ~3 
~1 ~2 argument ~3 
~1 ~2 logic ~3 
~1 ~2 ~3 other
`

func TestThrowThroughRewrittenLibrary(t *testing.T) {
	if testing.Short() {
		t.Skip("rewrites all of libstdc++.a")
	}
	for _, tg := range []toolchain.Target{toolchain.Thumb2, toolchain.MIPS} {
		t.Run(tg.Name, func(t *testing.T) {
			t.Parallel()
			program, library := tg.Compile(t, "testdata/throw.cc", "-std=c++14", "-w"), rewriteLibrary(t, tg)
			for _, image := range []string{tg.Link(t, program, library), tg.LinkLLD(t, program, library)} {
				if got := tg.Run(t, image); got != thrown {
					t.Errorf("got\n%swant\n%s", got, thrown)
				}
			}
		})
	}
}

func rewriteLibrary(t *testing.T, tg toolchain.Target) string {
	archive, err := object.ParseArchive(toolchain.ReadFile(t, tg.Library(t, "libstdc++.a")))
	if err != nil {
		t.Fatal(err)
	}
	for i, member := range archive.Members {
		f, err := object.Parse(member.Data)
		if err != nil {
			t.Fatal(err)
		}
		tables, before := unwind.Parse(f), allocatedTables(f)
		rewrite(t, f, tables, remap(f, tables, identity))
		if after := allocatedTables(f); after > before {
			t.Errorf("%s: the tables grew from %d to %d bytes", member.Name, before, after)
		}
		if archive.Members[i].Data, err = elfout.Object(f); err != nil {
			t.Fatal(err)
		}
	}
	data, err := elfout.Archive(archive)
	if err != nil {
		t.Fatal(err)
	}
	return toolchain.WriteFile(t, "rewritten.a", data)
}

// Zeros do nothing in A32 and MIPS code, so a run of them at the start of each
// function moves every call site and landing pad and leaves a working program.
func TestThrowThroughStretchedCode(t *testing.T) {
	const padding = 200
	flags := []string{"-O2", "-std=c++14", "-w", "-ffunction-sections", "-fno-jump-tables"}
	for _, tg := range []toolchain.Target{toolchain.A32, toolchain.MIPSEL} {
		t.Run(tg.Name, func(t *testing.T) {
			t.Parallel()
			for _, path := range []string{tg.Compile(t, "testdata/throw.cc", flags...), tg.CompileClang(t, "testdata/throw.cc", flags...)} {
				f := toolchain.LoadObject(t, path)
				tables := unwind.Parse(f)
				m := remap(f, tables, func(_ *codemap.Func, spans []codemap.Span) []codemap.Span {
					return slices.Insert(spans, 0, codemap.Span{Size: padding})
				})
				for s := range m {
					s.Data = slices.Concat(make([]byte, padding), s.Data)
					for i := range s.Relocs {
						r := &s.Relocs[i]
						r.Offset += padding
						if r.Symbol != nil && r.Symbol.Type == elf.STT_SECTION && r.Symbol.Section == s { // MIPS's j
							f.Order.PutUint32(s.Data[r.Offset:], f.Order.Uint32(s.Data[r.Offset:])+padding/4)
						}
					}
				}
				rewrite(t, f, tables, m)
				if got := tg.Run(t, tg.Link(t, toolchain.SaveObject(t, f), "-lstdc++")); got != thrown {
					t.Errorf("got\n%swant\n%s", got, thrown)
				}
			}
		})
	}
}
