package share_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/object"
	"github.com/zrelink/zrelink/internal/share"
	"github.com/zrelink/zrelink/internal/target"
)

// dialect spells random straight-line functions for one kind of machine.
type dialect struct {
	on                 CPUs
	regs               []string
	prologue, epilogue string
	// Each form takes a destination, two sources and a multiple of 4.
	forms []string
}

var dialects = []dialect{
	{
		A32 | M4 | M0, strings.Fields("r0 r1 r2 r3 r4 r5 r6 r7"),
		"push r4, r5, r6, r7, lr [reads sp] [writes sp]", "pop =r4, =r5, =r6, =r7, =pc [return] [reads r0 r8 sp] [writes sp]",
		[]string{"add =%[1]s, %[2]s, %[3]s", "sub =%[1]s, %[2]s, %[3]s", "eor =%[1]s, %[1]s, %[2]s", "mov =%[1]s, %[4]d",
			"ldr =%[1]s, %[2]s, %[4]d", "str %[3]s, %[2]s, %[4]d", "copy =%[1]s, %[2]s"},
	},
	{
		MIPS, strings.Fields("$v0 $v1 $a0 $a1 $a2 $t0 $s0 $s1"),
		"addiu =$sp, $sp, -16 | sw $ra, $sp, 12 | sw $s1, $sp, 8 | sw $s0, $sp, 4",
		"lw =$ra, $sp, 12 | lw =$s1, $sp, 8 | lw =$s0, $sp, 4 | addiu =$sp, $sp, 16 | jr $ra [return] [reads $v0 $s0 $s1 $s2 $sp]",
		[]string{"addu =%[1]s, %[2]s, %[3]s", "subu =%[1]s, %[2]s, %[3]s", "xor =%[1]s, %[2]s, %[3]s", "addiu =%[1]s, %[2]s, %[4]d",
			"lw =%[1]s, %[2]s, %[4]d", "sw %[3]s, %[2]s, %[4]d", "copy =%[1]s, %[2]s"},
	},
}

// function strings together a few of a small stock of phrases, each with registers of its own.
func (d dialect) function(random *rand.Rand, stock uint64) string {
	lines := []string{d.prologue}
	for _, r := range d.regs[2:] {
		lines = append(lines, fmt.Sprintf(d.forms[3], r, d.regs[0], "", 4*random.IntN(30)))
	}
	for range 6 {
		phrase, names := rand.New(rand.NewPCG(stock, random.Uint64N(5))), slices.Clone(d.regs)
		for range random.IntN(4) {
			i, j := random.IntN(len(names)), random.IntN(len(names))
			names[i], names[j] = names[j], names[i]
		}
		for range 4 + phrase.IntN(6) {
			pick := func() string { return names[phrase.IntN(4)] }
			lines = append(lines, fmt.Sprintf(d.forms[phrase.IntN(len(d.forms))], pick(), pick(), pick(), 4*phrase.IntN(8)))
		}
	}
	return strings.Join(append(lines, d.epilogue), " | ")
}

// outcome is all that a caller could see of a function.
type outcome struct {
	accessed []int32
	memory   map[int32]int32
	regs     []int32
}

func execute(t *testing.T, m target.Machine, fn *mir.Func, routines map[*object.Symbol]*mir.Func) outcome {
	s, abi := NewState(m), m.ABI()
	var run func(*mir.Func)
	run = func(fn *mir.Func) {
		for _, in := range fn.Insts() {
			arg := in.Find(mir.KindRef)
			if arg == nil {
				s.Step(t, m, in, 0)
				continue
			}
			for r := range (abi.Veneer | in.Writes&abi.Link.Set()).All() {
				s.Regs[r] = -1
			}
			run(routines[arg.Ref().Symbol])
		}
	}
	run(fn)
	seen := outcome{accessed: s.Accessed, memory: s.Memory}
	for r := range (abi.Preserved | mir.Regs(abi.SP, abi.Results[0])).All() {
		seen.regs = append(seen.regs, s.Regs[r])
	}
	return seen
}

func size(m target.Machine, fn *mir.Func) (bytes int) {
	for _, in := range fn.Insts() {
		bytes += m.Size(in, 0)
	}
	return bytes
}

func TestOutliningKeepsBehaviour(t *testing.T) {
	for _, d := range dialects {
		d.on.Each(t, "random", func(t *testing.T, m target.Machine) {
			before, after := 0, 0
			for seed := range uint64(60) {
				random := rand.New(rand.NewPCG(seed, 1))
				var funcs []*share.Func
				var want []outcome
				for range 6 {
					fn := Func(t, m, d.function(random, seed))
					funcs = append(funcs, &share.Func{Func: fn, Section: new(object.Section), MayWrite: m.ABI().Clobbered})
					want, before = append(want, execute(t, m, fn, nil)), before+size(m, fn)
				}
				routines := map[*object.Symbol]*mir.Func{}
				for _, r := range share.Outline(m, funcs, plainOptions).Routines {
					routines[r.Symbol], after = r.Func.Func, after+size(m, r.Func.Func)
				}
				for i, f := range funcs {
					got := execute(t, m, f.Func, routines)
					if after += size(m, f.Func); !slices.Equal(got.accessed, want[i].accessed) || !maps.Equal(got.memory, want[i].memory) || !slices.Equal(got.regs, want[i].regs) {
						t.Fatalf("seed %d: function %d behaves differently:\n%s", seed, i, f.Print(m))
					}
				}
			}
			// Few phrases have the same registers twice, so this takes renaming.
			if after*100 > before*92 {
				t.Errorf("%d bytes became %d", before, after)
			}
		})
	}
}

var plainOptions = share.Options{
	Definition: func(sym *object.Symbol) *object.Symbol { return sym },
	TableCost:  func(*share.Func, bool, *mir.Frame) int { return 0 },
}

// The end of a routine may be shared in its turn, and its loads are its users' own.
func TestLoadsBeforeAReturnAreNoRestores(t *testing.T) {
	A32.Each(t, "outline", func(t *testing.T, m target.Machine) {
		var funcs []*share.Func
		for n := range 4 {
			fn := Func(t, m, fmt.Sprintf("mov =r0, %d | str r0, r1, 0 | str r1, r2, 0 | ldr =r10, sp, 144 | bx lr [return] [reads r10]", n))
			fn.Frame = &mir.Frame{}
			funcs = append(funcs, &share.Func{Func: fn, Section: new(object.Section), MayWrite: m.ABI().Clobbered})
		}
		routines := share.Outline(m, funcs, plainOptions).Routines
		if len(routines) != 1 || len(routines[0].Frame.Saves) != 0 {
			t.Fatalf("got %d routines, and want one with no saves", len(routines))
		}
	})
}
