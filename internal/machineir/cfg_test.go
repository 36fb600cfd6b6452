package machineir_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zrelink/zrelink/internal/irtext"
	mir "github.com/zrelink/zrelink/internal/machineir"
)

var a32 = irtext.A32.Machine()

// nested has a loop at b2 within one at b1, which holds a diamond, and a dead block.
const nested = `next b1
	b1: | b.eq b3 [jump] | next b2
	b2: | b.eq b2 [jump] | next b4
	b3: | next b4
	b4: | b.eq b1 [jump] | next b5
	b5: | bx lr [return]
	b6: | next b4`

func ids(blocks []*mir.Block) []int {
	var out []int
	for _, b := range blocks {
		out = append(out, b.ID)
	}
	return out
}

func TestLinkListsEachEdgeOnce(t *testing.T) {
	fn := irtext.Func(t, a32, `blx r0 [call] | bx r0 ; table b2 b1 b2 [switch] | pad b3
		b1: | b.eq b2 [jump] | next b2
		b2: | bx lr [return]
		b3: | next b2`)
	if got := ids(fn.Blocks[0].Succs); !slices.Equal(got, []int{2, 1, 3}) {
		t.Errorf("successors %v", got)
	}
	if got := ids(fn.Blocks[2].Preds); !slices.Equal(got, []int{0, 1, 3}) {
		t.Errorf("predecessors %v", got)
	}
}

func TestDominators(t *testing.T) {
	const irreducible = "b.eq b2 [jump] | next b1 | b1: | next b2 | b2: | b.eq b1 [jump] | next b3 | b3: | bx lr [return]"
	for text, dominators := range map[string][][]int{
		nested:      {{0}, {0, 1}, {0, 1, 2}, {0, 1, 3}, {0, 1, 4}, {0, 1, 4, 5}, nil},
		irreducible: {{0}, {0, 1}, {0, 2}, {0, 2, 3}},
	} {
		fn := irtext.Func(t, a32, text)
		dom := fn.Dominators()
		for _, b := range fn.Blocks {
			got := slices.DeleteFunc(slices.Clone(fn.Blocks), func(a *mir.Block) bool { return !dom.Dominates(a, b) })
			if !slices.Equal(ids(got), dominators[b.ID]) {
				t.Errorf("b%d is dominated by %v, want %v", b.ID, ids(got), dominators[b.ID])
			}
		}
	}
}

// reachedWithout marks the blocks to which some path from the entry avoids one.
func reachedWithout(fn *mir.Func, avoided *mir.Block) []bool {
	reached := make([]bool, len(fn.Blocks))
	var visit func(*mir.Block)
	visit = func(b *mir.Block) {
		if b != avoided && !reached[b.ID] {
			reached[b.ID] = true
			for _, next := range b.Succs {
				visit(next)
			}
		}
	}
	visit(fn.Blocks[0])
	return reached
}

func TestDominatorsOfRandomGraphs(t *testing.T) {
	const blocks = 14
	for seed := range uint64(500) {
		random, lines := rand.New(rand.NewPCG(seed, 0)), []string{"next b1"}
		for id := 1; id < blocks; id++ {
			// Few targets make joins of many edges.
			lines = append(lines, fmt.Sprintf("b%d: | b.eq b%d [jump] | next b%d", id, blocks-random.IntN(1+int(seed%blocks)), min(blocks, id+1+random.IntN(3))))
		}
		fn := irtext.Func(t, a32, strings.Join(append(lines, fmt.Sprintf("b%d: | bx lr [return]", blocks)), "\n"))
		dom, reached := fn.Dominators(), reachedWithout(fn, nil)
		for _, a := range fn.Blocks {
			bypassed := reachedWithout(fn, a)
			for _, b := range fn.Blocks {
				if want := reached[b.ID] && !bypassed[b.ID]; dom.Dominates(a, b) != want {
					t.Fatalf("seed %d: that b%d dominates b%d should be %v", seed, a.ID, b.ID, want)
				}
			}
		}
	}
}

func TestOnlyTheEntryDominatesAnExposedBlock(t *testing.T) {
	fn := irtext.Func(t, a32, nested)
	fn.Blocks[5].Exposed = true
	if parent := fn.Dominators().Parent[5]; parent != fn.Blocks[0] {
		t.Errorf("its parent is b%d", parent.ID)
	}
}

func TestFindLoops(t *testing.T) {
	fn := irtext.Func(t, a32, nested)
	loops := fn.FindLoops()
	if len(loops) != 2 || !slices.Equal(ids(loops[0].Blocks), []int{2}) || loops[1].Blocks[0].ID != 1 {
		t.Fatalf("loops %v", loops)
	}
	for i, want := range []int{0, 1, 2, 1, 1, 0, 0} {
		if got := fn.Blocks[i].Depth; got != want {
			t.Errorf("b%d is at depth %d, want %d", i, got, want)
		}
	}
}

func TestPrune(t *testing.T) {
	for named, want := range map[bool]string{
		false: "entry ; =%0@r0 | next b1 | b1: | phi =%2, %0 | bx lr ; %2@r0 [return]",
		true:  "entry ; =%0@r0 | next b2 | b1: | b2: | phi =%2, %0 | bx lr ; %2@r0 [return]",
	} {
		fn, err := irtext.Parse(a32, "entry ; =%0@r0 | next b2 | b1: | mov =%1, 1 | next b2 | b2: | phi =%2, %0, %1 | bx lr ; %2@r0 [return]")
		if err != nil {
			t.Fatal(err)
		}
		fn.Blocks[1].Named = named
		fn.Prune()
		irtext.Expect(t, a32, fn, want)
	}
}

func TestMakeJumps(t *testing.T) {
	fn := irtext.Func(t, a32, "b.eq b1 [jump] | next b2 | b1: | nop | next b0 | b2: | next b3 | b3: | bx lr [return]")
	fn.MakeJumps(a32.Jump)
	irtext.Expect(t, a32, fn, `b.eq b2 [jump] | next b1 | b1: | b b3 [jump]
		b2: | nop | b b0 [jump] | b3: | next b4 | b4: | bx lr [return]`)
}

func TestCloneSharesNothingThatPassesChange(t *testing.T) {
	const text = "slot0: size 4 | copy =r0, &slot0 | bx r0 ; table b1 b0 [switch] | b1: | bx lr [return]"
	fn := irtext.Func(t, a32, text)
	twin := fn.Clone()
	address := twin.Blocks[0].Insts[0]
	address.Args[0].Reg, address.Args[1].Slot().Size = 5, 8
	twin.Blocks[0].Last().Find(mir.KindTable).Table().Targets[0] = twin.Blocks[0]
	twin.Link()
	irtext.Expect(t, a32, fn, text)
}
