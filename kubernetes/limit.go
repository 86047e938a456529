package kubernetes

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/shedlock-go/shedlock"
)

// The most calls in flight. If all the claims of a large tick left at once, every
// node would read each lock as free and write it, and the server would throttle them.
// In turns, most of a node's claims find the winner's write, and cost one read.
// Renewals and releases do not wait.
const (
	maxClaims  = 16
	maxRecords = 8
)

// A limit is a semaphore that lets its waiters in at random. In the order of their
// arrival, nodes with the same jobs would all be at the same locks at the same time.
type limit struct {
	mu      sync.Mutex
	free    int
	waiters []chan struct{}
}

// within makes a call once l has room for it.
func within[T any](ctx context.Context, l *limit, call func() (T, error)) (T, error) {
	turn := l.join()
	defer l.leave(turn)
	select {
	case <-turn:
		return call()
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// join returns a channel that is closed when it is the caller's turn.
func (l *limit) join() chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	turn := make(chan struct{})
	if l.free > 0 {
		l.free--
		close(turn)
	} else {
		l.waiters = slices.Insert(l.waiters, rand.N(len(l.waiters)+1), turn)
	}
	return turn
}

// leave stops waiting for a turn, or passes it on.
func (l *limit) leave(turn chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch i := slices.Index(l.waiters, turn); {
	case i >= 0:
		l.waiters = slices.Delete(l.waiters, i, i+1)
	case len(l.waiters) > 0:
		close(l.waiters[0])
		l.waiters = l.waiters[1:]
	default:
		l.free++
	}
}

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	return within(ctx, &p.claims, func() (shedlock.Answer, error) { return p.locks.Acquire(ctx, c) })
}

// Prefetch implements [shedlock.Prefetcher].
func (p *Provider) Prefetch(ctx context.Context, names []string) ([]any, error) {
	return within(ctx, &p.claims, func() ([]any, error) { return p.locks.Prefetch(ctx, names) })
}

// ReadRuns implements [shedlock.RunStore].
func (p *Provider) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	return within(ctx, &p.records, func() ([]shedlock.RunRecord, error) { return p.runs.ReadRuns(ctx, names) })
}

// SwapRuns implements [shedlock.RunStore].
func (p *Provider) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	return within(ctx, &p.records, func() ([]bool, error) { return p.runs.SwapRuns(ctx, records) })
}
