package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

type fault int32

const (
	healthy fault = iota
	// broken fails each call at once.
	broken
	// silent never answers a call, even after it heals.
	silent
	// dropsReply lets one claim land, loses its reply and is then broken.
	dropsReply
	// slow answers after a second.
	slow
	// flaky delays requests and replies, and loses a quarter of each.
	flaky
	// dead is broken for good, and loses the replies to calls in progress.
	dead
)

// A link is the store with faults, and with what traits say it lacks.
type link struct {
	*memory.Provider
	traits shedlock.Traits
	// latency is that of a request, and that of a reply.
	latency   time.Duration
	batchSize int
	// delayClaimOf names a lock whose claims take half a second to leave.
	delayClaimOf string
	// losesAbandons makes it fail to give a tick back.
	losesAbandons    bool
	fault            atomic.Int32
	noRuns           atomic.Bool
	claims           atomic.Int32
	prefetchedClaims atomic.Int32
	// dieIn, if set, counts the instants until die is called.
	dieIn atomic.Int32
	die   func()

	mu     sync.Mutex
	calls  []string
	random *rand.Rand
}

var errLink = shedlock.Transient(errors.New("the link is down"))

func (l *link) set(f fault) {
	if fault(l.fault.Load()) != dead {
		l.fault.Store(int32(f))
	}
}

func (l *link) pass(ctx context.Context) error {
	switch fault(l.fault.Load()) {
	case broken, dead:
		return errLink
	case silent:
		<-ctx.Done()
		return ctx.Err()
	case slow:
		time.Sleep(second)
	}
	return nil
}

// round is what a store that counts whole seconds makes of d.
func (l *link) round(d time.Duration) time.Duration {
	if l.traits.Slack == 0 {
		return d
	}
	return (d + second - 1).Truncate(second)
}

func (l *link) Traits() shedlock.Traits { return l.traits }

func (l *link) BatchLimits() (size, inFlight int) { return l.batchSize, 1 }

// call makes one round trip.
func call[R any](ctx context.Context, l *link, op string, land func() (R, error)) (none R, err error) {
	l.mu.Lock()
	l.calls = append(l.calls, op)
	l.mu.Unlock()
	l.instant()
	if err := l.pass(ctx); err != nil {
		return none, err
	}
	if err := l.travel(); err != nil {
		return none, err
	}
	result, err := land()
	l.instant()
	if op == "acquire" && l.fault.CompareAndSwap(int32(dropsReply), int32(broken)) || fault(l.fault.Load()) == dead {
		return none, errLink
	}
	if err := l.travel(); err != nil {
		return none, err
	}
	return result, err
}

// instant is a point at which the node can be made to die: before a call, or
// after it has landed.
func (l *link) instant() {
	if l.dieIn.Load() > 0 && l.dieIn.Add(-1) == 0 {
		l.die()
	}
}

// travel takes a request to the store or a reply back, unless it is lost.
func (l *link) travel() error {
	delay, lost := l.latency, false
	if fault(l.fault.Load()) == flaky {
		l.mu.Lock()
		delay, lost = time.Duration(l.random.IntN(300))*ms, l.random.IntN(4) == 0
		l.mu.Unlock()
	}
	if time.Sleep(delay); lost {
		return errLink
	}
	return nil
}

// takeCalls returns the round trips since it was last called.
func (l *link) takeCalls() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := l.calls
	l.calls = nil
	return calls
}

func (l *link) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	l.claims.Add(1)
	if c.Prefetched != nil {
		l.prefetchedClaims.Add(1)
	}
	if c.Name == l.delayClaimOf {
		time.Sleep(second / 2)
	}
	if len(c.Name) > 64 {
		return shedlock.Answer{}, fmt.Errorf("%w: the limit is 64 characters", shedlock.ErrConfig)
	}
	a, err := call(ctx, l, "acquire", func() (shedlock.Answer, error) { return l.Provider.Acquire(ctx, c) })
	if l.traits.Slack > 0 {
		a.Left = 0
	}
	return a, err
}

func (l *link) Extend(ctx context.Context, e shedlock.Extension) error {
	_, err := call(ctx, l, "extend", func() (any, error) { return nil, l.Provider.Extend(ctx, e) })
	return err
}

func (l *link) Release(ctx context.Context, r shedlock.Release) error {
	if r.Abandon && l.losesAbandons {
		return errLink
	}
	r.Hold = l.round(r.Hold)
	_, err := call(ctx, l, "release", func() (any, error) { return nil, l.Provider.Release(ctx, r) })
	return err
}

func (l *link) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	r, err := call(ctx, l, "inspect", func() (shedlock.Record, error) { return l.Provider.Inspect(ctx, name) })
	if l.traits.Slack > 0 {
		r.Left = r.Left.Truncate(second)
	}
	if l.traits.NoClock {
		r.Now = time.Time{}
	}
	return r, err
}

func (l *link) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	return call(ctx, l, "inspect", func() ([]shedlock.Record, error) { return l.Provider.InspectBatch(ctx, names) })
}

func (l *link) Prefetch(ctx context.Context, names []string) ([]any, error) {
	return call(ctx, l, "prefetch", func() ([]any, error) { return l.Provider.Prefetch(ctx, names) })
}

func (l *link) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	if l.noRuns.Load() {
		return nil, fmt.Errorf("there is no table: %w", errors.ErrUnsupported)
	}
	op := "read"
	if names[0] == "shedlock-handover" {
		op = "handover"
	}
	return call(ctx, l, op, func() ([]shedlock.RunRecord, error) { return l.Provider.ReadRuns(ctx, names) })
}

func (l *link) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	return call(ctx, l, "swap", func() ([]bool, error) { return l.Provider.SwapRuns(ctx, records) })
}

func (l *link) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return call(ctx, l, "acquire", func() ([]shedlock.BatchAnswer, error) { return l.Provider.AcquireBatch(ctx, cs) })
}
