package disasm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func linesOf(text string) (lines []Line) {
	for part := range strings.SplitSeq(text, "; ") {
		lines = append(lines, Line{Size: 2, Text: part})
	}
	return lines
}

func TestCompareMatchesAcrossNewRegisters(t *testing.T) {
	var got Change
	for _, pair := range Compare(
		linesOf("push {r7}; str r0, [r7]; ldr r3, [r1]; add r3, r3, #1; beq .L3; pop {r7}; bx lr"),
		linesOf("ldr r0, [r1]; adds r0, r0, #1; beq .L1; bx lr; .word x")) {
		got += pair.Change()
	}
	if want := Change("<<|| < >"); got != want {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestCompareKeepsEveryLineInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var sides, got [2][]Line
		for side := range sides {
			for i := range random.IntN(1 << random.IntN(11)) {
				sides[side] = append(sides[side], Line{Offset: uint32(i), Text: fmt.Sprint("op", random.IntN(5), " ", random.IntN(3))})
			}
		}
		for _, pair := range Compare(sides[0], sides[1]) {
			for side, line := range []*Line{pair.Old, pair.New} {
				if line != nil {
					got[side] = append(got[side], *line)
				}
			}
		}
		if !slices.Equal(got[0], sides[0]) || !slices.Equal(got[1], sides[1]) {
			t.Fatalf("listings of %d and %d lines come back with %d and %d", len(sides[0]), len(sides[1]), len(got[0]), len(got[1]))
		}
	}
}
