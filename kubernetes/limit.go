package kubernetes

import (
	"context"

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

// A limit is a semaphore.
type limit chan struct{}

// within makes a call once l has room for it.
func within[T any](ctx context.Context, l limit, call func() (T, error)) (T, error) {
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return call()
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	return within(ctx, p.claims, func() (shedlock.Answer, error) { return p.locks.Acquire(ctx, c) })
}

// ReadRuns implements [shedlock.RunStore].
func (p *Provider) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	return within(ctx, p.records, func() ([]shedlock.RunRecord, error) { return p.runs.ReadRuns(ctx, names) })
}

// SwapRuns implements [shedlock.RunStore].
func (p *Provider) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	return within(ctx, p.records, func() ([]bool, error) { return p.runs.SwapRuns(ctx, records) })
}
