package regalloc_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

// vocabulary is the lines that random functions are made of. D is a new value, U any
// that is in scope, K a small number and B a block.
type vocabulary struct {
	entry, exit, branch, call string
	lines                     []string
}

var (
	thumb1Words = vocabulary{
		entry:  "entry ; =D@r0, =D@r1, =D@r2, =D@r3",
		exit:   "bx lr ; U@r0, U@r1 [return]",
		branch: "cmp U, U [writes N Z C V] | b.ne B [jump]",
		call:   "blx U ; U@r0, U@r1, U@r2, =D@r0, =D@r1 [call] [writes r0 r1 r2 r3 r12 lr N Z C V]",
		lines: []string{
			"copy =D, U", "copy =D, &slot0+K", "mov =D, K", "ldr =D, {78563412}, 0", "ldr =D, U, K", "strb U, U, U", "str U, &slot0, 0",
			"add =D, U, U", "sub =D, U, 200", "eor =D, U, U", "bic =D, U, U", "mul =D, U, U", "lsl =D, U, U",
			"svc 0 ; U@r1, U@r0, =D@r0 [writes r0]", "ldm.post U, =D@r1, =D@r2, =D",
		},
	}
	wideWords = vocabulary{thumb1Words.entry, thumb1Words.exit, thumb1Words.branch, thumb1Words.call, append([]string{
		"mla =D, U, U, U", "umull =D, =D, U, U", "umlal =D, =D, U, U, U, U", "movt =D, U, K",
		"ldr.post =D, U, 4, =D", "str.pre U, U, 4, =D", "strex =D, U, U, 0",
	}, thumb1Words.lines...)}
	a32Words = vocabulary{thumb1Words.entry, thumb1Words.exit, thumb1Words.branch, thumb1Words.call, append([]string{
		"ldrd =D@r2, =D@r3, U, 8", "strd U@r0, U@r1, U, 8", "stm U, U@r0, U@r2, U@r3",
	}, wideWords.lines...)}
	mipsWords = vocabulary{
		entry:  "entry ; =D@$a0, =D@$a1, =D@$a2, =D@$a3",
		exit:   "jr $ra ; U@$v0, U@$v1 [return]",
		branch: "bne U, U, B [test]",
		call: "jalr U@$t9 ; U@$a0, U@$a1, U@$a2, =D@$v0, =D@$v1 [call] " +
			"[writes $at $v0 $v1 $a0 $a1 $a2 $a3 $t0 $t1 $t2 $t3 $t4 $t5 $t6 $t7 $t8 $t9 $ra]",
		lines: []string{
			"copy =D, U", "copy =D, &slot0+K", "lui =D, K", "lw =D, U, K", "sb U, U, K", "sw U, &slot0, 0",
			"addu =D, U, U", "addiu =D, U, K", "movn =D, U, U, U", "lwl =D, U, 3, U", "ins =D, U, 4, 8, U",
		},
	}
	vocabularies = map[irtext.CPUs]vocabulary{irtext.A32: a32Words, irtext.M4: wideWords, irtext.Thumb1: thumb1Words, irtext.MIPS: mipsWords}
)

// generator writes structured code in which every use is dominated by its definition.
type generator struct {
	vocabulary
	*rand.Rand
	blocks [][]string
	count  int
	// scope is the values that may be used. Uses fall among its last few, and how many
	// those are sets the pressure.
	scope  []string
	window int
}

var placeholder = regexp.MustCompile(`=D|\b[UK]\b`)

func (g *generator) use(scope []string) string {
	return scope[len(scope)-1-g.IntN(min(g.window, len(scope)))]
}

func (g *generator) define() string {
	g.count++
	g.scope = append(g.scope, fmt.Sprintf("%%%d", g.count-1))
	return "=" + g.scope[len(g.scope)-1]
}

func (g *generator) current() int { return len(g.blocks) - 1 }

func (g *generator) add(block int, format string, args ...any) {
	g.blocks[block] = append(g.blocks[block], fmt.Sprintf(format, args...))
}

func (g *generator) fill(line string) string {
	scope := g.scope
	return placeholder.ReplaceAllStringFunc(line, func(word string) string {
		switch word {
		case "U":
			return g.use(scope)
		case "K":
			return fmt.Sprint(4 * g.IntN(8))
		}
		return g.define()
	})
}

// fallInto starts a block that the current one leads to.
func (g *generator) fallInto() int {
	g.add(g.current(), "next b%d", len(g.blocks))
	g.blocks = append(g.blocks, nil)
	return g.current()
}

func (g *generator) region(depth int) {
	for range 2 + g.IntN(8) {
		switch choice := g.IntN(14); {
		case choice == 0 && depth > 0:
			g.conditional(depth - 1)
		case choice == 1 && depth > 0:
			g.loop(depth - 1)
		case choice == 2:
			g.add(g.current(), "%s", g.fill(g.call))
		default:
			g.add(g.current(), "%s", g.fill(g.lines[g.IntN(len(g.lines))]))
		}
	}
}

// conditional skips a region along a critical edge.
func (g *generator) conditional(depth int) {
	from, branch, outer := g.current(), g.fill(g.branch), slices.Clone(g.scope)
	g.fallInto()
	g.region(depth)
	join, inner := g.fallInto(), g.scope
	g.add(from, "%s", strings.Replace(branch, "B", fmt.Sprint("b", join), 1))
	g.scope = slices.Clone(outer)
	for range g.IntN(4) {
		g.add(join, "phi %s, %s, %s", g.define(), g.use(outer), g.use(inner))
	}
}

// loop has phis that may swap, and that may outlive their next values.
func (g *generator) loop(depth int) {
	header, outer := g.fallInto(), g.scope
	for range g.IntN(5) {
		g.add(header, "phi %s, %s", g.define(), g.use(outer))
	}
	phis := len(g.blocks[header])
	g.region(depth)
	for i := range phis {
		g.blocks[header][i] += ", " + g.use(g.scope)
	}
	g.add(g.current(), "%s", strings.Replace(g.fill(g.branch), "B", fmt.Sprint("b", header), 1))
	g.fallInto()
}

func randomText(words vocabulary, random *rand.Rand) string {
	g := &generator{vocabulary: words, Rand: random, blocks: make([][]string, 1), window: 3 << random.IntN(5)}
	g.add(0, "%s", g.fill(g.entry))
	for range 3 {
		g.region(2)
	}
	g.add(g.current(), "%s", g.fill(g.exit))
	text := "slot0: size 64\n"
	for i, lines := range g.blocks {
		text += fmt.Sprintf("b%d:\n%s\n", i, strings.Join(lines, "\n"))
	}
	return text
}

// giveHistory numbers the instructions, and gives each value a home at random. Seeds
// are only hints, so ones that clash must do no harm.
func giveHistory(fn *mir.Func, registers mir.RegSet, random *rand.Rand) {
	homes := []mir.Location{0, mir.InFrame(-4)}
	for r := range registers.All() {
		homes = append(homes, mir.InReg(r))
	}
	origin := uint32(0)
	for _, in := range fn.Insts() {
		origin++
		in.Origin = origin
		for i := range in.Args {
			if in.Args[i].Def {
				in.Args[i].Home = homes[random.IntN(len(homes))]
			}
		}
	}
}
