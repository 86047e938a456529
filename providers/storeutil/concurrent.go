package storeutil

import (
	"context"
	"sync"
	"sync/atomic"
)

// Await returns what call returns, or ctx's error as soon as ctx ends. It is for
// clients that cannot cancel a request. It does not start call if ctx has ended.
//
// After a cancellation call goes on in the background until its client gives up,
// so it should hand over its results by returning them, not through variables
// that the caller reads.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var zero T
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// Parallel calls f with each index below n, at most limit at a time, and waits
// for all of them. It lets requests that cannot be batched share the wire.
func Parallel(n, limit int, f func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
			f(i - 1)
		}
	}
	var wg sync.WaitGroup
	for range min(n, limit) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
}
