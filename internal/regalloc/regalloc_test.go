package regalloc_test

import (
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/regalloc"
	"github.com/zrelink/zrelink/internal/target"
)

var functions = flag.Uint64("functions", 16, "how many random functions to allocate for each CPU and mode")

func allRegisters(m target.Machine) mir.RegSet {
	abi := m.ABI()
	return (abi.Clobbered | abi.Preserved) & mir.GeneralRegs &^ abi.Untouchable & m.Allocatable(0)
}

// fewRegisters is those that calls fix, and two that outlive a call.
func fewRegisters(m target.Machine) mir.RegSet {
	abi, saved := m.ABI(), m.ABI().Preserved.First()
	return mir.Regs(abi.Args...) | mir.Regs(abi.Results...) | abi.Veneer | mir.Regs(saved, saved+1)
}

func TestRandomFunctions(t *testing.T) {
	for _, mode := range []struct {
		name      string
		registers func(target.Machine) mir.RegSet
		options   regalloc.Options
	}{
		{"fresh", allRegisters, regalloc.Options{MostSaved: math.MaxInt32}},
		{"seeded", allRegisters, regalloc.Options{MostSaved: math.MaxInt32, Seeded: true}},
		{"spill all", allRegisters, regalloc.Options{MostSaved: math.MaxInt32, SpillAll: true}},
		{"few registers", fewRegisters, regalloc.Options{MostSaved: math.MaxInt32}},
		{"little room", allRegisters, regalloc.Options{MostSaved: 3, Seeded: true}},
	} {
		for cpus, words := range vocabularies {
			cpus.Each(t, mode.name, func(t *testing.T, m target.Machine) {
				options := mode.options
				options.Registers = mode.registers(m)
				for seed := range *functions {
					random := rand.New(rand.NewPCG(seed, uint64(len(t.Name()))))
					input := irtext.Func(t, m, randomText(words, random))
					giveHistory(input, options.Registers, random)
					output := input.Clone()
					err := regalloc.Allocate(m, output, options)
					if err == nil {
						err = errors.Join(output.Check(), checkAllocation(m, input, output, options.Registers))
					}
					if err != nil {
						t.Errorf("seed %d: %v\n%s\nbecame\n%s", seed, err, input.Print(m), output.Print(m))
					}
				}
			})
		}
	}
}

// A checker that passed everything would prove nothing.
func TestCheckerFindsMistakes(t *testing.T) {
	const input = `slot0: size 4
		entry ; =%0@r0, =%1@r1 | next b1
		b1: | phi =%2, %0, %3 | blx %1 ; %2@r0, =%3@r0 [call] [writes r0 r1] | movt =%4, %3, 1 | b.ne b1 [jump] | next b2
		b2: | bx lr ; %4@r0 [return]`
	const right = `slot0: size 4
		copy slot0, r1 | next b1
		b1: | copy =r1, slot0 | blx r1 [call] [reads r0] [writes r0 r1] | copy =r2, r0 | movt =r2, r2, 1 | b.ne b1 [jump] | next b2
		b2: | copy =r0, r2 | bx lr [return] [reads r0]`
	m := irtext.A32.Machine()
	for _, c := range []struct{ old, new, want string }{
		{"", "", ""},
		{"copy =r1, slot0 |", "", "r1 does not hold %1"},
		{"copy slot0, r1", "copy slot0, r0", "r1 does not hold %1"},
		{"| b.ne", "| copy =r0, r2 | b.ne", "r0 does not hold %2"},
		{"copy =r0, r2", "", "r0 does not hold %4"},
		{"movt =r2, r2", "movt =r2, r0", "no encoding"},
		{"copy =r2, r0 |", "copy =r2, r0 | copy =r3, r0 |", "no register that may be given out"},
		{"movt =r2, r2, 1 |", "", "out of place"},
		{"[call] [reads r0]", "[call]", "does not list r0"},
	} {
		before, after := irtext.Func(t, m, input), irtext.Func(t, m, strings.Replace(right, c.old, c.new, 1))
		origins := []string{"blx", "movt", "b", "bx"}
		for _, fn := range []*mir.Func{before, after} {
			for _, in := range fn.Insts() {
				in.Origin = uint32(1 + slices.Index(origins, in.Op.Name))
			}
		}
		err := checkAllocation(m, before, after, mir.Regs(0, 1, 2))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q for %q: got error %v, want %q", c.new, c.old, err, c.want)
		}
	}
}

func TestOutOfRegisters(t *testing.T) {
	m := irtext.A32.Machine()
	for name, text := range map[string]string{
		"three operands":       "slot0: size 4 | entry ; =%0@r0, =%1@r1 | ldr =%2, %0, 0 | mla =%3, %0, %1, %2 | bx lr ; %3@r0 [return]",
		"no frame for a spill": "entry ; =%0@r0, =%1@r1 | blx %1 [call] [writes r0 r1] | bx lr ; %0@r0 [return]",
	} {
		err := regalloc.Allocate(m, irtext.Func(t, m, text), regalloc.Options{Registers: mir.Regs(0, 1), MostSaved: math.MaxInt32})
		if !errors.Is(err, regalloc.ErrNoRegister) {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}

// Thumb-1 has forms of cmp that want a high register, which no constant can be loaded into.
func TestConstantCompared(t *testing.T) {
	for name, home := range map[string]mir.Location{"fresh": 0, "seeded high": mir.InReg(8)} {
		irtext.Thumb1.Each(t, name, func(t *testing.T, m target.Machine) {
			fn := irtext.Func(t, m, "slot0: size 4 | entry ; =%0@r0 | ldr =%1, {78563412}, 0 | cmp %1, %0 [writes Z] | bx.eq lr [return]")
			fn.Blocks[0].Insts[0].Args[0].Home, fn.Blocks[0].Insts[1].Args[0].Home = mir.InReg(0), home
			if err := regalloc.Allocate(m, fn, regalloc.Options{Registers: allRegisters(m), MostSaved: math.MaxInt32, Seeded: home != 0}); err != nil {
				t.Error(err)
			}
		})
	}
}

// Two phis that take one value on one edge may not merge if, on another, one of them
// is undefined: that would end the other's life early.
func TestUndefinedPhiOperand(t *testing.T) {
	irtext.Thumb1.Each(t, "spill all", func(t *testing.T, m target.Machine) {
		fn := irtext.Func(t, m, `slot0: size 4
b0:
	entry ; =%0@r0, =%1@r1
	cmp %0, 0 [writes Z]
	b.eq b2 [jump]
	next b1
b1:
	ldr =%2, %0, 0
	ldr =%3, %0, 4
	str %3, %0, 8
	undef =%4
	next b3
b2:
	next b3
b3:
	phi =%5, %2, %1
	phi =%6, %4, %1
	str %5, %0, 0
	str %6, %0, 4
	bx lr [return]`)
		for _, in := range fn.Insts() {
			if len(in.Args) > 0 && in.Args[0].Def {
				in.Args[0].Home = mir.InReg(mir.Reg(in.Args[0].Reg.Index()))
			}
		}
		options := regalloc.Options{Registers: allRegisters(m), MostSaved: math.MaxInt32, Seeded: true, SpillAll: true}
		if err := regalloc.Allocate(m, fn, options); err != nil {
			t.Fatal(err)
		}
		spills := slices.DeleteFunc(slices.Clone(fn.Blocks[1].Insts), func(in *mir.Inst) bool { return in.Args[0].Kind != mir.KindSpill })
		if spills[0].Args[0].Slot() == spills[1].Args[0].Slot() {
			t.Errorf("the second load's spill overwrites the first's:\n%s", fn.Print(m))
		}
	})
}

func TestTuplesMove(t *testing.T) {
	allocate := func(m target.Machine, fn *mir.Func) {
		if err := regalloc.Allocate(m, fn, regalloc.Options{Registers: allRegisters(m), MostSaved: math.MaxInt32}); err != nil {
			t.Error(err)
		}
	}
	const frame, exit = "slot0: size 4 | ", " | bx lr [return] [reads r0 r1]"
	irtext.Run(t, allocate, []irtext.Case{
		{"a pair goes where it is wanted", irtext.A32,
			frame + "entry ; =%0@r0 | ldrd =%1@r4, =%2@r5, %0, 8 | bx lr ; %1@r0, %2@r1 [return]", "ldrd =r0, =r1, r0, 8" + exit},
		{"so does a list", irtext.A32 | irtext.M4,
			frame + "entry ; =%0@r0, =%1@r1, =%2@r3 | stm %2, %0@r2, %1@r6 | bx lr ; %0@r0, %1@r1 [return]", "stm r3, r0, r1" + exit},
	})
}

// A reload is as long as a move, so nothing is gained unless the reloaded values come along.
func TestSpilledValueComesBack(t *testing.T) {
	m := irtext.MIPS.Machine()
	fn := irtext.Func(t, m, "slot0: size 4 | entry ; =%0@$a0 | copy =%1, %0 | jalr $t9 [call] [writes $a0 $v0] | "+
		"copy =%2, %1 | sw $zero, %2, 0 | copy =%3, %1 | sw $zero, %3, 4 | jr $ra [return]")
	v0, _ := m.RegByName("v0")
	for i, in := range fn.Blocks[0].Insts {
		if in.Op == mir.Copy {
			in.Args[0].Home = map[bool]mir.Location{true: mir.InFrame(-4), false: mir.InReg(v0)}[i == 1]
		}
	}
	if err := regalloc.Allocate(m, fn, regalloc.Options{Registers: allRegisters(m), MostSaved: math.MaxInt32, Seeded: true}); err != nil {
		t.Fatal(err)
	}
	if text := fn.Print(m); strings.Count(text, "copy") != 1 {
		t.Errorf("more than one copy is left:\n%s", text)
	}
}
