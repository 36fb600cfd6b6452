package scratch

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSpaceGivesZerosThatDoNotOverlap(t *testing.T) {
	random, space := rand.New(rand.NewPCG(1, 1)), new(Space)
	for range 20 {
		var lists [][]int
		for n := range 50 {
			list := Take[int](space, random.IntN(100))
			if slices.ContainsFunc(list, func(x int) bool { return x != 0 }) || cap(list) != len(list) {
				t.Fatalf("got %v with room for %d", list, cap(list))
			}
			for i := range list {
				list[i] = n + 1
			}
			lists = append(lists, list)
			Take[bool](space, 3)
		}
		for n, list := range lists {
			if slices.ContainsFunc(list, func(x int) bool { return x != n+1 }) {
				t.Fatalf("list %d was overwritten: %v", n, list)
			}
		}
		space.Reset()
	}
}

func TestGrowKeepsValuesAndZeroedDoesNot(t *testing.T) {
	list := Grow([]int{1, 2, 3}, 10)
	if !slices.Equal(list, []int{1, 2, 3}) || cap(list) < 13 {
		t.Fatalf("got %v with room for %d", list, cap(list))
	}
	if again := Zeroed(list, 4); &again[0] != &list[0] || !slices.Equal(again, make([]int, 4)) {
		t.Errorf("got %v, or new space", again)
	}
}

func TestMapAgreesWithTheBuiltInOne(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, space := range []*Space{nil, new(Space)} {
		got, want := NewMap[int, int](space), map[int]int{}
		for step := range 5000 {
			key := random.IntN(2000)
			if *got.At(key) != want[key] {
				t.Fatalf("key %d has %d, want %d", key, *got.At(key), want[key])
			}
			*got.At(key), want[key] = step, step
		}
		if got.Len() != len(want) {
			t.Errorf("%d keys, want %d", got.Len(), len(want))
		}
	}
}
