// Package collector paces the garbage collector for a process that does nothing but rewrite code.
package collector

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// leastHeap is how far the heap may always grow between collections. It is less than a
	// compiler needs for a large file, and lets most runs end with one collection or none.
	leastHeap = 240 << 20
	// heapPerByte is what a byte of a function needs while that is worked on, up to mostForOne.
	heapPerByte, mostForOne = 2 << 10, 1 << 30
)

// floor is 0 unless Pace has been called.
var floor atomic.Uint64

// Pace makes each collection wait for leastHeap, or for twice what is live if that is more.
func Pace() {
	floor.Store(leastHeap)
	paceEach(struct{}{})
}

// Expect makes room for a function of so many bytes, if Pace has been called. Little of what it
// needs is garbage until it is done, so to collect before then is in vain.
func Expect(codeBytes uint32) {
	if was, needed := floor.Load(), min(heapPerByte*uint64(codeBytes), mostForOne); was != 0 && needed > was {
		floor.Store(needed)
		paceNext()
	}
}

func paceEach(struct{}) {
	paceNext()
	runtime.AddCleanup(new(*byte), paceEach, struct{}{})
}

func paceNext() {
	const smallest = 4 << 20 // the runtime takes the live heap to be at least this
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(100, int(100*floor.Load()/max(live[0].Value.Uint64(), smallest))-100))
}
