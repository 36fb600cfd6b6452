// Package isatest holds what the tests of every instruction table share.
package isatest

import (
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/isa"
	mir "github.com/zrelink/zrelink/internal/machineir"
	"github.com/zrelink/zrelink/internal/toolchain"
)

// Sample returns seeded words that fit each operation of each row, and near
// misses with one bit flipped. Fields are often all zeros or all ones, as that
// is where the special cases are.
func Sample(rows []isa.Row, perName int) []uint32 {
	random := rand.New(rand.NewPCG(1, 2))
	var words []uint32
	for _, row := range rows {
		var letters [128]uint32
		for i, letter := range strings.ReplaceAll(row.Pattern, " ", "") {
			letters[letter] |= 1 << 31 >> i
		}
		for range perName * len(strings.Fields(row.Names)) {
			word := letters['1']
			for letter := 'A'; letter <= 'z'; letter++ {
				switch mask := letters[letter]; {
				case mask == 0:
				case letter == 'o' || random.IntN(4) != 0:
					word |= mask & random.Uint32()
				case random.IntN(2) == 0:
					word |= mask
				}
			}
			words = append(words, word, word^1<<random.IntN(32))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

var listingLine = regexp.MustCompile(`^ *([0-9a-f]+):\s+(.*)`)

// Disassemble has LLVM assemble source and list it again, and returns the text
// at each offset.
func Disassemble(t *testing.T, source, triple, attributes string) map[uint32]string {
	t.Helper()
	toolchain.Require(t, "llvm-mc-19")
	toolchain.Require(t, "llvm-objdump-19")
	object := filepath.Join(t.TempDir(), "code.o")
	toolchain.Output(t, "llvm-mc-19", "-filetype=obj", "-triple="+triple, "-o", object, toolchain.WriteFile(t, "code.s", source))
	listing := toolchain.Output(t, "llvm-objdump-19", "-dz", "--no-show-raw-insn", "--no-print-imm-hex",
		"--triple="+triple, "--mattr="+attributes, object)
	texts := map[uint32]string{}
	for line := range strings.Lines(listing) {
		if m := listingLine.FindStringSubmatch(line); m != nil {
			offset, _ := strconv.ParseUint(m[1], 16, 32)
			texts[uint32(offset)] = strings.Join(strings.Fields(m[2]), " ")
		}
	}
	return texts
}

// Respelling rewrites assembly, to remove differences that mean nothing.
type Respelling struct {
	patterns     []*regexp.Regexp
	replacements []string
}

// Respell takes pairs of a regular expression and its replacement.
func Respell(pairs ...string) *Respelling {
	r := new(Respelling)
	for pair := range slices.Chunk(pairs, 2) {
		r.patterns, r.replacements = append(r.patterns, regexp.MustCompile(pair[0])), append(r.replacements, pair[1])
	}
	return r
}

// Apply makes each replacement in turn.
func (r *Respelling) Apply(text string) string {
	for i, pattern := range r.patterns {
		text = pattern.ReplaceAllString(text, r.replacements[i])
	}
	return text
}

// Allocation tries register choices on an instruction's shapes and its encoder.
type Allocation struct {
	Random *rand.Rand
	// Regs is what to choose from. Operands that are in it become virtual.
	Regs   []mir.Reg
	Shapes func(*mir.Inst) []mir.Shape
	Size   func(*mir.Inst) int
}

// Disagreement returns a choice of registers for which the smallest shape that
// allows it and the encoder give different sizes, or nil. It leaves alone the
// operands that pinned selects.
func (a *Allocation) Disagreement(in *mir.Inst, pinned func(index int) bool) (choice *mir.Inst, shapeSize int) {
	virtual, choice := in.Clone(), in.Clone()
	var free []int
	for i, arg := range in.Args {
		if arg.Kind != mir.KindReg || !slices.Contains(a.Regs, arg.Reg) {
			continue
		}
		if virtual.Args[i].Reg = mir.Virtual(i); pinned(i) {
			virtual.Args[i] = virtual.Args[i].In(arg.Reg)
		} else {
			free = append(free, i)
		}
	}
	shapes := a.Shapes(virtual)
	for range 8 {
		if size := smallest(shapes, choice.Args); size != a.Size(choice) {
			return choice, size
		}
		// Few registers make for many coincidences.
		few := [...]mir.Reg{a.pick(), a.pick(), a.pick()}
		for _, i := range free {
			choice.Args[i].Reg = few[a.Random.IntN(len(few))]
		}
	}
	return nil, 0
}

func (a *Allocation) pick() mir.Reg { return a.Regs[a.Random.IntN(len(a.Regs))] }

func smallest(shapes []mir.Shape, args []mir.Operand) int {
	same := func(pair [2]uint8) bool { return args[pair[0]].Reg == args[pair[1]].Reg }
	for _, shape := range shapes {
		fits := !slices.ContainsFunc(shape.Differ, same)
		for _, pair := range shape.Same {
			fits = fits && same(pair)
		}
		for i, arg := range args[:min(len(args), mir.MaxShapeOperands)] {
			fits = fits && (arg.Kind != mir.KindReg || !arg.Reg.IsGeneral() || shape.Allowed[i].Has(arg.Reg))
		}
		if fits {
			return shape.Size
		}
	}
	return 0
}
