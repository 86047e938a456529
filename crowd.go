package shedlock

import (
	"runtime"
	"sync/atomic"
)

// A crowd is the callers of the batch that ended last. They wake one by one,
// and tend to make their next calls at once. If the first of those went alone,
// all the others would wait out its round trip.
type crowd struct{ gone atomic.Pointer[chan struct{}] }

// waking returns nil if the crowd has woken, and else what to pass to [gather].
func (c *crowd) waking() <-chan struct{} {
	gone := c.gone.Load()
	if gone == nil {
		return nil
	}
	select {
	case <-*gone:
		return nil
	default:
		return *gone
	}
}

// gather lets a crowd's next calls queue up. It waits only for goroutines that
// are ready to run, never for a task or a timer.
func gather(gone <-chan struct{}) {
	<-gone
	runtime.Gosched()
}
