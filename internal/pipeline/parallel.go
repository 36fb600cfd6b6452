package pipeline

import (
	"sync"
	"sync/atomic"

	"github.com/zrelink/zrelink/internal/lift"
)

// parallel runs do(i) for each i below n, starting them in order. A panic comes back
// on the caller's goroutine.
func (r *run) parallel(n int, do func(int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	var failure atomic.Pointer[any]
	work := func() {
		defer func() {
			if cause := recover(); cause != nil {
				failure.CompareAndSwap(nil, &cause)
			}
		}()
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			do(i)
		}
	}
	for range min(r.Jobs, n) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	if cause := failure.Load(); cause != nil {
		panic(*cause)
	}
}

// calleesFirst visits each unit after those that it calls, so that it knows which
// registers their new code overwrites. In a cycle the first one entered goes last.
func (r *run) calleesFirst(visit func(*lift.Unit)) {
	var order []*lift.Unit
	rank, done := map[*lift.Unit]int{}, map[*lift.Unit]chan struct{}{}
	var enter func(*lift.Unit)
	enter = func(u *lift.Unit) {
		if done[u] != nil {
			return
		}
		done[u] = make(chan struct{})
		for _, callee := range u.Callees {
			enter(callee)
		}
		rank[u], order = len(order), append(order, u)
	}
	for _, u := range r.units {
		enter(u)
	}
	r.parallel(len(order), func(i int) {
		u := order[i]
		defer close(done[u])
		u.Bind(func(callee *lift.Unit) bool {
			if rank[callee] < i {
				<-done[callee]
			}
			return rank[callee] < i
		})
		visit(u)
	})
}
