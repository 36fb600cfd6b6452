package lift

import (
	"math/rand/v2"
	"slices"
	"testing"

	mir "github.com/zrelink/zrelink/internal/machineir"
)

// bytesOf has a bit for each byte that some extent covers.
func bytesOf(es ...mir.Extent) (set uint64) {
	for _, e := range es {
		set |= 1<<e.End - 1<<e.Start
	}
	return set
}

func TestExtentsAreSetsOfBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(n int) (es []mir.Extent) {
		for range n {
			start := random.Int32N(50)
			es = append(es, mir.Extent{Start: start, End: start + 1 + random.Int32N(12)})
		}
		return es
	}
	for i := range 2000 {
		a, b, probe := some(i%7), some(i%5), some(1)[0]
		joined, holes := extents(join(slices.Clone(a))), extents(join(slices.Clone(b)))
		rest := joined.without(holes)
		if bytesOf(joined...) != bytesOf(a...) || bytesOf(rest...) != bytesOf(a...)&^bytesOf(b...) {
			t.Fatalf("%v joins to %v, which without %v is %v", a, joined, holes, rest)
		}
		if got, want := rest.overlaps(probe), bytesOf(rest...)&bytesOf(probe) != 0; got != want {
			t.Fatalf("%v overlaps %v: %v", rest, probe, got)
		}
	}
}
