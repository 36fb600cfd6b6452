package main

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeap is how far the heap may always grow between collections. It is less than a
// compiler needs for a large file, and lets most runs end with one collection or none.
const leastHeap = 240 << 20

// paceCollector makes the next collection wait for leastHeap, or for twice what is live if
// that is more, and does the same after each. If the first finds most of the heap live, as in
// a very long function, the next waits for three times that.
func paceCollector() { paceAfter(math.MaxUint64) }

// paceAfter is given the size of the heap that was just collected.
func paceAfter(heap uint64) {
	const smallest = 4 << 20 // the runtime takes the live heap to be at least this
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(sample[0].Value.Uint64(), smallest)
	goal := max(leastHeap, 2*live)
	if live > heap/4*3 && live < leastHeap {
		goal = 3 * live
	}
	debug.SetGCPercent(int(100*goal/live) - 100)
	runtime.AddCleanup(new(*byte), paceAfter, goal)
}
