package disasm

import (
	"slices"
	"strings"
)

// Pair is one row of two listings side by side. Either line may be nil.
type Pair struct{ Old, New *Line }

// Change is what became of a line.
type Change string

// The changes, as diff marks them.
const (
	Same    Change = " "
	Changed Change = "|"
	Removed Change = "<"
	Added   Change = ">"
)

// Change compares the lines, but for the numbers of their labels.
func (p Pair) Change() Change {
	switch {
	case p.New == nil:
		return Removed
	case p.Old == nil:
		return Added
	case p.Old.Size == p.New.Size && withoutLabels(p.Old.Text) == withoutLabels(p.New.Text):
		return Same
	}
	return Changed
}

func withoutLabels(text string) string {
	if before, _, found := strings.Cut(text, " .L"); found {
		return before
	}
	return text
}

// shape is a line as numbers that are quick to compare.
type shape struct{ text, mnemonic int }

func (s shape) likeness(other shape) int32 {
	switch {
	case s.text == other.text:
		return 5
	case s.mnemonic == other.mnemonic:
		return 3
	}
	return 0
}

func shapesOf(lines []Line, numbers map[string]int) []shape {
	number := func(text string) int {
		if numbers[text] == 0 {
			numbers[text] = len(numbers) + 1
		}
		return numbers[text]
	}
	shapes := make([]shape, len(lines))
	for i, line := range lines {
		mnemonic, _, _ := strings.Cut(line.Text, " ")
		// A narrow Thumb form differs from the wide one by setting flags.
		shapes[i] = shape{number(withoutLabels(line.Text)), number(strings.TrimSuffix(mnemonic, "s"))}
	}
	return shapes
}

// Compare sets like lines beside each other. New registers make most lines differ, so
// equal mnemonics count too, which an ordinary diff has no way to say.
func Compare(old, updated []Line) []Pair {
	var pairs []Pair
	var i, j int
	numbers := map[string]int{}
	for _, match := range append(align(shapesOf(old, numbers), shapesOf(updated, numbers)), [2]int{len(old), len(updated)}) {
		for i < match[0] || j < match[1] {
			var pair Pair
			if i < match[0] {
				pair.Old, i = &old[i], i+1
			}
			if j < match[1] {
				pair.New, j = &updated[j], j+1
			}
			pairs = append(pairs, pair)
		}
		if i < len(old) {
			pairs, i, j = append(pairs, Pair{&old[i], &updated[j]}), i+1, j+1
		}
	}
	return pairs
}

// align finds the pairs of indices with the greatest likeness in all. It looks only
// near the diagonal, which keeps it linear.
func align(a, b []shape) (matches [][2]int) {
	const reach = 128
	if len(a) == 0 {
		return nil
	}
	// best[i][j-first[i]] is the score of a[:i] against b[:j].
	best, first := make([][]int32, len(a)+1), make([]int, len(a)+1)
	score := func(i, j int) int32 {
		if i == 0 || j < first[i] {
			return 0
		}
		return best[i][min(j-first[i], len(best[i])-1)]
	}
	for i := 1; i <= len(a); i++ {
		first[i] = max(1, (i-1)*len(b)/len(a)-reach)
		best[i] = make([]int32, max(1, min(len(b), i*len(b)/len(a)+reach)-first[i]+1))
		for j := first[i]; j < first[i]+len(best[i]) && j <= len(b); j++ {
			best[i][j-first[i]] = max(score(i-1, j), score(i, j-1), score(i-1, j-1)+a[i-1].likeness(b[j-1]))
		}
	}
	for i, j := len(a), len(b); i > 0 && j > 0; {
		switch score(i, j) {
		case score(i-1, j):
			i--
		case score(i, j-1):
			j--
		default:
			i, j = i-1, j-1
			matches = append(matches, [2]int{i, j})
		}
	}
	slices.Reverse(matches)
	return matches
}
