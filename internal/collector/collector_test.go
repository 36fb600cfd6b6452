package collector

import (
	"runtime/debug"
	"testing"
)

func percent() int {
	now := debug.SetGCPercent(100)
	debug.SetGCPercent(now)
	return now
}

func TestOnlyALongFunctionInAPacedProcessRaisesTheGoal(t *testing.T) {
	const short, long = 1 << 10, 1 << 20
	unpaced := percent()
	if Expect(long); percent() != unpaced {
		t.Fatal("the pace of a program that uses the library has changed")
	}
	Pace()
	paced := percent()
	if Expect(short); percent() != paced {
		t.Error("a short function has changed the pace")
	}
	if Expect(long); percent() <= paced {
		t.Errorf("the heap may grow by %d%%, and could by %d%%", percent(), paced)
	}
}
