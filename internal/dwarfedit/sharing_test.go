package dwarfedit

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/codemap"
	"github.com/zrelink/zrelink/internal/dwarfobj"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// An edit is an object's code map while a test changes it.
type edit struct {
	file *object.File
	info *Info
	m    codemap.Map
	text *object.Section
}

func (e *edit) symbol(name string) *object.Symbol {
	return e.file.Symbols[slices.IndexFunc(e.file.Symbols, func(s *object.Symbol) bool { return s.Name == name })]
}

func (e *edit) function(name string) *codemap.Func { return e.m[e.text].FuncAt(e.symbol(name).Value) }

// calls returns a function and the indices of its calls.
func (e *edit) calls(name string) (fn *codemap.Func, calls []int) {
	fn = e.function(name)
	for i, span := range fn.Spans {
		if span.Role == codemap.Call {
			calls = append(calls, i)
		}
	}
	return fn, calls
}

// rewriteCalls compiles calls.c, lets change edit a map that changes nothing, and
// rewrites the object by that.
func rewriteCalls(t *testing.T, b build, change func(*edit)) (*Info, string) {
	t.Helper()
	b.source = "calls.c"
	f := toolchain.LoadObject(t, b.compile(t))
	e := &edit{file: f, info: mustParse(t, f), m: inventMap(f, identity)}
	e.text = e.symbol("twice").Section
	change(e)

	code := e.m[e.text]
	routines := code.Routines
	code.NewSize = 0
	for _, fn := range code.Funcs {
		size := fn.NewEnd - fn.NewStart
		if fn.NewStart, fn.NewEnd = code.NewSize, code.NewSize; fn.Gone {
			fn.Spans = nil
			continue
		} else if fn.Spans == nil {
			fn.NewEnd += size
		}
		fn.NewEnd = placeSpans(fn.Spans, fn.NewEnd)
		for code.NewSize = fn.NewEnd; len(routines) > 0 && routines[0].Origin() < fn.OldEnd; routines = routines[1:] {
			r := routines[0]
			r.NewStart, r.NewEnd = code.NewSize, placeSpans(r.Spans, code.NewSize)
			code.NewSize = r.NewEnd
		}
	}
	resize(e.m)
	if err := e.info.Rewrite(e.m); err != nil {
		t.Fatal(err)
	}
	f.RemoveSections(func(s *object.Section) bool {
		return s.Name == ".debug_frame" || s.Name == ".pdr" || strings.HasPrefix(s.Name, ".ARM.ex")
	})
	f.Symbols = slices.DeleteFunc(f.Symbols, func(s *object.Symbol) bool {
		return s.Section == e.text && s.Name != "" && code.FuncAt(s.Value).Gone
	})
	moveSymbols(f, e.m)
	path := toolchain.SaveObject(t, f)
	if got := complaints(t, path, b.clang); len(got) > 0 {
		t.Errorf("tools say %q", got)
	}
	return mustParse(t, toolchain.LoadObject(t, path)), path
}

func placeSpans(spans []codemap.Span, at uint32) uint32 {
	for i := range spans {
		spans[i].New, at = at, at+spans[i].Size
	}
	return at
}

func nameOf(e *dwarfobj.Entry) string {
	lineage := e.Lineage()
	return lineage[len(lineage)-1].Text(dwarf.AttrName)
}

// entryNamed returns the most concrete entry of that name.
func entryNamed(info *Info, name string) (found *dwarfobj.Entry) {
	for e := range info.data.Units[0].Entries() {
		if nameOf(e) == name && !e.IsCallSite() && (found == nil || e.Origin() != nil) {
			found = e
		}
	}
	return found
}

// sitesOf lists a function's call sites as callee/arguments, sorted.
func sitesOf(info *Info, name string) string {
	var sites []string
	for e := entryNamed(info, name).Child(); e != nil; e = e.Next() {
		if !e.IsCallSite() {
			continue
		}
		text, arguments := "?", 0
		if callee := calleeOf(e); callee != nil {
			text = nameOf(callee)
		}
		for a := e.Child(); a != nil; a = a.Next() {
			arguments++
		}
		if isTailSite(e) {
			text = "tail:" + text
		}
		sites = append(sites, fmt.Sprint(text, "/", arguments))
	}
	slices.Sort(sites)
	return strings.Join(sites, " ")
}

func locationsNamed(info *Info, name string) (exprs []dwarfobj.Expr) {
	e := entryNamed(info, name)
	if a := e.Attr(dwarf.AttrLocation); a != nil && a.IsExpr() {
		x, _ := new(dwarfobj.Decoder).Expr(e.Unit, a)
		return []dwarfobj.Expr{x}
	}
	for _, l := range locationListOf(e) {
		exprs = append(exprs, l.Expr)
	}
	return exprs
}

func locationListOf(e *dwarfobj.Entry) (list []dwarfobj.Location) {
	if hasLocationList(e) {
		list, _ = new(dwarfobj.Decoder).LocationList(e, e.Attr(dwarf.AttrLocation))
	}
	return list
}

var (
	gccA32        = build{target: toolchain.A32, flags: "-O2 -g -fno-pie -fno-toplevel-reorder"}
	sharingBuilds = []build{
		gccA32,
		{target: toolchain.A32, flags: "-O0 -gdwarf-2"},
		{target: toolchain.MIPS, flags: "-O2 -gdwarf-4"},
		{target: toolchain.A32, clang: true, flags: "-O2 -g -gdwarf-aranges"},
	}
)

func TestRemovedFunctionClaimsNoAddress(t *testing.T) {
	for _, b := range sharingBuilds {
		info, _ := rewriteCalls(t, b, func(e *edit) { e.function("removed").Gone = true })
		if ranges, _ := entryNamed(info, "removed").Ranges(); ranges != nil || sitesOf(info, "removed") != "" || locationsNamed(info, "kept") != nil {
			t.Errorf("%v: it still has code at %v, calls or variables", b, ranges)
		}
		for _, x := range locationsNamed(info, "pointer") {
			if x[0].Code != dwarfobj.OpFbreg {
				t.Errorf("%v: a pointer to it is %v", b, x)
			}
		}
		for _, s := range info.lineTables[0].sequences {
			if slices.ContainsFunc(s.rows, func(r row) bool { return r.line == 4 }) {
				t.Errorf("%v: its line still has code", b)
			}
		}

		_, path := rewriteCalls(t, b, func(e *edit) {
			for _, fn := range e.m[e.text].Funcs {
				fn.Gone = true
			}
		})
		if said := toolchain.Output(t, "readelf", "-r", path); strings.Contains(said, ".text") {
			t.Errorf("%v: with all code gone, there are relocations to it:\n%s", b, said)
		}
	}
}

func TestRoutinesAreArtificialFunctions(t *testing.T) {
	for _, b := range sharingBuilds {
		var inside *codemap.Routine
		info, path := rewriteCalls(t, b, func(e *edit) {
			fn, calls := e.calls("twice")
			routine := func(name string) *codemap.Routine {
				span := codemap.Span{Size: 4, Origin: fn.Spans[calls[0]].Origin}
				return &codemap.Routine{Symbol: &object.Symbol{Name: name}, NewEnd: 4, Model: e.text, Spans: []codemap.Span{span}}
			}
			inside = routine("inside")
			e.m[e.text].Routines = []*codemap.Routine{inside}
			s := &object.Section{Name: ".text.shared", Type: e.text.Type, Flags: e.text.Flags}
			e.file.Sections, e.m[s] = append(e.file.Sections, s), &codemap.Section{NewSize: 4, Routines: []*codemap.Routine{routine("outside")}}
		})
		ask := func(section string, offset uint32) string {
			return toolchain.Output(t, b.target.Tool("addr2line"), "-fsp", "-j", section, "-e", path, fmt.Sprintf("%#x", offset))
		}
		got := ask(".text", inside.NewStart) + ask(".text.shared", 0) + ask(".text", inside.NewEnd)
		if !strings.HasPrefix(got, "inside at calls.c:8\noutside at calls.c:8\n") || strings.Count(got, "side at") != 2 || strings.Contains(got, "?") {
			t.Errorf("%v: addr2line says\n%s", b, got)
		}
		for _, name := range []string{"inside", "outside"} {
			e := entryNamed(info, name)
			code, _ := e.Ranges()
			unit, _ := e.Parent().Ranges()
			at := code[0]
			if !e.Flag(dwarf.AttrArtificial) || !covers(unit, at.Section, at.Begin) || !covers(info.arangeSets[0].ranges, at.Section, at.Begin) {
				t.Errorf("%v: %s at %v is not an artificial part of its unit", b, name, at)
			}
			for _, s := range info.lineTables[0].sequences {
				if covers([]dwarfobj.Range{s.Range}, at.Section, at.Begin) && (s.Range != at || s.rows[0].has(isStmt)) {
					t.Errorf("%v: %s has the rows %v", b, name, s)
				}
			}
		}
	}
}

func TestCallSitesOfChangedCalls(t *testing.T) {
	for _, test := range []struct {
		name, function, want string
		change               func(fn *codemap.Func, calls []int)
	}{
		{"unchanged", "twice", "keep/1 visit/2 visit/2", func(*codemap.Func, []int) {}},
		{"one call is gone", "twice", "keep/1 visit/0", func(fn *codemap.Func, calls []int) { fn.Spans[calls[0]].Role = codemap.Detour }},
		{"merged", "twice", "keep/0 visit/2 visit/2", func(fn *codemap.Func, calls []int) {
			fn.Merged = map[uint32]bool{fn.Spans[calls[2]].Origin: true}
		}},
		{"inlined", "twice", "visit/2 visit/2", func(fn *codemap.Func, calls []int) { fn.Spans = append(fn.Spans, fn.Spans[calls[2]]) }},
		{"made a tail call", "twice", "keep/1 tail:visit/1 visit/2", func(fn *codemap.Func, calls []int) { fn.Spans[calls[1]].BecameTail = true }},
		{"falls through", "twice", "tail:keep/0 visit/2 visit/2", func(fn *codemap.Func, calls []int) {
			fn.Spans[calls[2]].BecameTail, fn.Spans[calls[2]].Size = true, 0
		}},
		{"branch to a twin", "twice", "tail:?/0", func(fn *codemap.Func, _ []int) {
			fn.Spans = []codemap.Span{{Size: 4, Origin: fn.OldStart, State: fn.OldStart, Role: codemap.Call, BecameTail: true}}
		}},
		{"jump to a routine", "twice", "keep/1 tail:shared/0 visit/2 visit/2", func(fn *codemap.Func, _ []int) {
			fn.Jumps = map[int]string{len(fn.Spans) - 1: "shared"}
		}},
		{"tail call now in a routine", "leaves", "keep/1 tail:visit/0", func(*codemap.Func, []int) {}},
	} {
		info, _ := rewriteCalls(t, gccA32, func(e *edit) { test.change(e.calls(test.function)) })
		if got := sitesOf(info, test.function); got != test.want {
			t.Errorf("%s: sites are %q, want %q", test.name, got, test.want)
		}
	}
}

func TestMergedCodeShowsNothingOfOnePath(t *testing.T) {
	var at uint32
	info, _ := rewriteCalls(t, gccA32, func(e *edit) {
		fn, calls := e.calls("twice")
		at = fn.Spans[calls[0]].Origin
		fn.Merged = map[uint32]bool{at: true}
	})
	for e := entryNamed(info, "twice").Child(); e != nil; e = e.Next() {
		text := info.lineTables[0].sequences[0].Section
		name, x := e.Text(dwarf.AttrName), locationsOf(e, text)(at+3)
		if name == "mode" && x != nil {
			t.Errorf("during the merged call, %s is at %v", name, x)
		}
	}
}

func TestFittedConvention(t *testing.T) {
	info, _ := rewriteCalls(t, gccA32, func(e *edit) { e.function("twice").Unpassed = 1 << 1 })
	convention, _ := entryNamed(info, "twice").Constant(dwarf.AttrCalling)
	if got := locationsNamed(info, "unused"); got != nil || convention != 3 || locationsNamed(info, "mode") == nil {
		t.Errorf("the argument that is not passed is at %v, and the convention is %d", got, convention)
	}
}

func TestEntryValuesGoOnlyFromInlinedScopes(t *testing.T) {
	var before *Info
	after, _ := rewriteCalls(t, gccA32, func(e *edit) { before = mustParse(t, toolchain.LoadObject(t, toolchain.SaveObject(t, e.file))) })
	has := func(info *Info, name string) bool {
		return slices.ContainsFunc(locationsNamed(info, name), dwarfobj.Expr.HasEntryValue)
	}
	if got := fmt.Sprint(has(before, "inner"), has(before, "outer"), has(after, "inner"), has(after, "outer")); got != "true true false true" {
		t.Errorf("entry values of the inlined and the outer parameter, before and after: %s", got)
	}
}

func TestLocationsInSaveSlotsGo(t *testing.T) {
	// Clang gives no such list, and GCC only by mistake, so make every slot a save slot.
	inFrame := func(isSaveSlot bool) (n int) {
		f := toolchain.LoadObject(t, builds[0].compile(t))
		info := mustParse(t, f)
		info.IsSaveSlot = func(*object.Section, uint32, int64) bool { return isSaveSlot }
		if err := info.Rewrite(inventMap(f, identity)); err != nil {
			t.Fatal(err)
		}
		for e := range mustParse(t, f).data.Units[0].Entries() {
			for _, l := range locationListOf(e) {
				if l.Expr.Is(dwarfobj.OpFbreg) {
					n++
				}
			}
		}
		return n
	}
	if kept, dropped := inFrame(false), inFrame(true); kept == 0 || dropped != 0 {
		t.Errorf("%d locations are in the frame, and %d if its slots hold saved registers", kept, dropped)
	}
}
