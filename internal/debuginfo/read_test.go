package debuginfo_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/zrelink/zrelink/internal/debuginfo"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// compiled is the facts of one object, with its functions by symbol name.
type compiled struct {
	*debuginfo.Facts
	functions map[string]*debuginfo.Function
}

func read(t *testing.T, target toolchain.Target, clang bool, source string, flags ...string) compiled {
	t.Helper()
	compile := target.Compile
	if clang {
		compile = target.CompileClang
	}
	f, err := object.Parse(toolchain.ReadFile(t, compile(t, "testdata/"+source, append(flags, "-w")...)))
	if err != nil {
		t.Fatal(err)
	}
	c := compiled{debuginfo.Read(f, debuginfo.ABI{MIPS: target.IsMIPS()}), map[string]*debuginfo.Function{}}
	for _, s := range f.Symbols {
		if fn := c.Defined[debuginfo.Entry{Section: s.Section, Offset: s.Value &^ 1}]; fn != nil {
			c.functions[s.Name] = fn
		}
	}
	return c
}

func (c compiled) function(t *testing.T, name string) *debuginfo.Function {
	t.Helper()
	if c.functions[name] == nil {
		t.Fatalf("nothing is known of %s", name)
	}
	return c.functions[name]
}

var ignoreFloats = cmpopts.IgnoreFields(debuginfo.Signature{}, "FloatArgs", "FloatResults")

func (c compiled) expect(t *testing.T, want map[string]*debuginfo.Signature) {
	t.Helper()
	for name, signature := range want {
		if diff := cmp.Diff(signature, c.function(t, name).Signature, ignoreFloats); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func known(argRegs int, stack int32, resultRegs int) *debuginfo.Signature {
	return &debuginfo.Signature{ArgsKnown: true, ArgRegs: argRegs, StackArgs: stack, ResultRegs: resultRegs}
}

func anyArgs(resultRegs int) *debuginfo.Signature {
	return &debuginfo.Signature{ArgRegs: 4, ResultRegs: resultRegs}
}

func eachCompiler(t *testing.T, test func(t *testing.T, clang bool, version string)) {
	for _, version := range []string{"-gdwarf-2", "-gdwarf-5"} {
		t.Run("gcc"+version, func(t *testing.T) { test(t, false, version) })
		t.Run("clang"+version, func(t *testing.T) { test(t, true, version) })
	}
}

func TestAAPCS(t *testing.T) {
	eachCompiler(t, func(t *testing.T, clang bool, version string) {
		c := read(t, toolchain.M4, clang, "calls.c", "-O2", version)
		c.expect(t, map[string]*debuginfo.Signature{
			"one":           known(1, 0, 0),
			"skips_r1":      known(4, 0, 2),
			"skips_r3":      known(4, 8, 1),
			"split":         known(4, 4, 1),
			"small_result":  known(2, 0, 1),
			"large_result":  known(2, 0, 1),
			"floats":        known(4, 0, 1),
			"overflows_vfp": known(4, 72, 2),
			"complexes":     known(4, 0, 4),
			"variadic":      anyArgs(1),
			"old_style":     anyArgs(1),
		})
		if !clang {
			c.expect(t, map[string]*debuginfo.Signature{"vectors": known(4, 8, 4)})
		}
		if got := c.function(t, "naked").Signature; got.ArgRegs < 2 {
			t.Errorf("naked reads 2 registers, but has %+v", got)
		}
		for name, want := range map[string]bool{"one": false, "floats": false, "split": true, "vectors": true, "variadic": true} {
			if got := c.function(t, name).AddressableParams; got != want {
				t.Errorf("%s: AddressableParams = %v", name, got)
			}
		}
	})
}

func TestO32(t *testing.T) {
	eachCompiler(t, func(t *testing.T, clang bool, version string) {
		read(t, toolchain.MIPS, clang, "calls.c", "-O2", version).expect(t, map[string]*debuginfo.Signature{
			"one":          known(1, 16, 0),
			"skips_r3":     known(4, 24, 1),
			"small_result": known(2, 16, 1),
			"floats":       known(4, 16, 1),
			"complexes":    known(4, 16, 4),
		})
	})
}

// The counts are upper bounds, but they must be 0 where no floating-point value is passed.
func TestFloatWords(t *testing.T) {
	for _, test := range []struct {
		target toolchain.Target
		used   map[string][2]int
	}{
		{toolchain.M4, map[string][2]int{"skips_r1": {}, "floats": {4, 1}, "overflows_vfp": {16, 2}, "vectors": {4, 4}, "complexes": {1, 4}}},
		{toolchain.MIPS, map[string][2]int{"skips_r1": {}, "floats": {4, 1}, "complexes": {1, 4}}},
	} {
		eachCompiler(t, func(t *testing.T, clang bool, version string) {
			c := read(t, test.target, clang, "calls.c", "-O2", version)
			for name, used := range test.used {
				s := c.function(t, name).Signature
				if s.ArgsKnown && s.FloatArgs < used[0] || s.FloatResults < used[1] || used[0] == 0 && s.FloatArgs+s.FloatResults > 0 {
					t.Errorf("%s on %s uses %d words, but has %+v", name, test.target.Name, used, s)
				}
			}
		})
	}
}

func TestDeclarations(t *testing.T) {
	c := read(t, toolchain.A32, false, "calls.c", "-O2", "-g")
	want := map[string]*debuginfo.Signature{
		"external":     known(4, 0, 1),
		"real_name":    known(1, 0, 1),
		"die":          {ArgsKnown: true, ArgRegs: 1, NoReturn: true},
		"unprototyped": anyArgs(1),
	}
	if diff := cmp.Diff(want, c.Declared); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestClonesHaveNoSignature(t *testing.T) {
	for clang, name := range map[bool]string{false: "cloned.constprop.0", true: "cloned"} {
		read(t, toolchain.A32, clang, "calls.c", "-O2", "-g").expect(t, map[string]*debuginfo.Signature{name: nil})
	}
}

func TestClasses(t *testing.T) {
	eachCompiler(t, func(t *testing.T, clang bool, version string) {
		read(t, toolchain.Thumb2, clang, "classes.cc", "-O1", version).expect(t, map[string]*debuginfo.Signature{
			"_ZN7Derived6methodEi":               known(2, 0, 1),
			"_Z4copyP6Handle":                    known(2, 0, 1),
			"_Z13declared_only9Elsewhere":        anyArgs(1),
			"_Z14member_pointerP7DerivedMS_FiiE": known(4, 0, 1),
		})
	})
	for _, clang := range []bool{false, true} {
		c := read(t, toolchain.Thumb2, clang, "classes.cc", "-O1", "-g", "-fdebug-types-section")
		if got := c.function(t, "_ZN7DerivedC2Ei").Signature; got != nil && (got.ArgRegs < 3 || got.ResultRegs < 1) {
			t.Errorf("a base constructor takes this, a VTT and an int, and returns this; got %+v", got)
		}
	}
}

func TestPartialDebugInfoGivesNothing(t *testing.T) {
	for _, c := range []compiled{
		read(t, toolchain.M0, false, "classes.cc", "-g1"),
		read(t, toolchain.M0, true, "classes.cc", "-gline-tables-only", "-fdebug-info-for-profiling"),
		read(t, toolchain.M0, false, "classes.cc"),
	} {
		if len(c.Defined)+len(c.Declared) > 0 {
			t.Errorf("got %+v", c.Facts)
		}
	}
}

func TestUnoptimizedFrames(t *testing.T) {
	type trait struct {
		Size             uint32
		Scalar, Volatile bool
	}
	eachCompiler(t, func(t *testing.T, clang bool, version string) {
		c := read(t, toolchain.M0, clang, "frames.c", "-O0", version)
		locals := c.function(t, "locals")
		var got []trait
		for _, v := range locals.Variables {
			got = append(got, trait{v.Size, v.Scalar, v.Volatile})
			if v.FromEntry == clang {
				t.Errorf("%+v counts from the wrong place", v)
			}
		}
		for _, want := range []trait{{4, true, false}, {1, true, false}, {8, true, false}, {20, false, false}, {8, false, true}} {
			if len(got) != 5 || !slices.Contains(got, want) {
				t.Fatalf("want %+v in %+v", want, locals)
			}
		}
		// Before DWARF 4, Clang's optimised code can look just the same.
		if shows := !clang || version != "-gdwarf-2"; locals.Unoptimized != shows {
			t.Errorf("counts as unoptimised: %v", locals.Unoptimized)
		}
		shared := c.function(t, "shared").Variables
		for i, v := range shared[1:] {
			if shared[i].Offset+int32(shared[i].Size) > v.Offset {
				t.Errorf("variables overlap: %+v", shared)
			}
		}
		if !clang && c.function(t, "hot").Unoptimized {
			t.Error("the optimize attribute went unnoticed")
		}
	})
}

func TestOptionsThatHideAnOptimizer(t *testing.T) {
	for _, flags := range []string{"-gno-record-gcc-switches", "-fno-var-tracking", "-gdwarf-4 -gstrict-dwarf", "--param=min-size-for-stack-sharing=1"} {
		if c := read(t, toolchain.M0, false, "frames.c", strings.Fields("-O0 -g "+flags)...); c.function(t, "locals").Unoptimized {
			t.Errorf("%s: it is taken on trust that no slots are shared", flags)
		}
	}
}

func TestOptimizedFramesListVolatiles(t *testing.T) {
	eachCompiler(t, func(t *testing.T, clang bool, version string) {
		c := read(t, toolchain.MIPSEL, clang, "frames.c", "-O2", version, "-gno-record-gcc-switches")
		for name, fn := range c.functions {
			if fn.Unoptimized {
				t.Errorf("%s counts as unoptimised", name)
			}
		}
		isCounter := func(v debuginfo.Variable) bool { return v.Volatile && v.Size == 2 }
		if got := c.function(t, "delay").Variables; !slices.ContainsFunc(got, isCounter) {
			t.Errorf("no volatile counter in %+v", got)
		}
	})
}
