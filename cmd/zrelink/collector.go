package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeap is how far the heap may always grow between collections. It is less than a
// compiler needs for a large file, and lets most runs end with one collection or none.
const leastHeap = 240 << 20

// paceCollector makes the next collection wait for leastHeap, or for twice what is live if
// that is more, and does the same after each.
func paceCollector() {
	const smallest = 4 << 20 // the runtime takes the live heap to be at least this
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(100, int(100*leastHeap/max(live[0].Value.Uint64(), smallest))-100))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
