package kubernetes

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limit{free: 3}
		var mu sync.Mutex
		var order []int
		var running, most int
		var wg sync.WaitGroup
		for i := range 60 {
			wg.Go(func() {
				// Every other caller gives up before the first calls have ended.
				ctx, cancel := context.WithTimeout(t.Context(), []time.Duration{time.Hour, time.Millisecond}[i%2])
				defer cancel()
				_, _ = within(ctx, &l, func() (any, error) {
					mu.Lock()
					running++
					order, most = append(order, i), max(most, running)
					mu.Unlock()
					time.Sleep(time.Second)
					mu.Lock()
					defer mu.Unlock()
					running--
					return nil, nil
				})
			})
			synctest.Wait()
		}
		wg.Wait()
		if len(order) != 31 || most != 3 || l.free != 3 || slices.IsSorted(order[3:]) {
			t.Errorf("calls were made in the order %v, up to %d at once, and left %d free", order, most, l.free)
		}
	})
}
