package shedlock_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

var errReset = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

// A fault stands between a node and the store. It sees the operation and the
// names in one round trip, and calls land to let that take effect.
type fault func(ctx context.Context, op string, names []string, land func()) error

// A link is one node's way to a shared store.
type link struct {
	*memory.Provider
	traits shedlock.Traits
	// size is the batch size; zero turns batching off.
	size  int
	fault atomic.Pointer[fault]

	mu    sync.Mutex
	trips []trip
}

type trip struct {
	op    string
	names []string
}

func (l *link) set(f fault) { l.fault.Store(&f) }
func (l *link) heal()       { l.fault.Store(nil) }

func (l *link) roundTrip(ctx context.Context, op string, names []string, land func()) error {
	l.mu.Lock()
	l.trips = append(l.trips, trip{op, names})
	l.mu.Unlock()
	if f := l.fault.Load(); f != nil {
		return (*f)(ctx, op, names, land)
	}
	land()
	return nil
}

// sizes returns the number of calls in each round trip of a kind, or of any.
func (l *link) sizes(op string) (sizes []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.trips {
		if op == "" || t.op == op {
			sizes = append(sizes, len(t.names))
		}
	}
	return sizes
}

func (l *link) Traits() shedlock.Traits { return l.traits }
func (l *link) BatchLimits() (int, int) { return l.size, 1 }

func exchange[Q, R any](ctx context.Context, l *link, op string, qs []Q, name func(Q) string, do func(Q) R) ([]R, error) {
	names, results := make([]string, len(qs)), make([]R, len(qs))
	for i, q := range qs {
		if names[i] = name(q); slices.Contains(names[:i], names[i]) {
			panic("a name is in a batch twice")
		}
	}
	err := l.roundTrip(ctx, op, names, func() {
		for i, q := range qs {
			results[i] = do(q)
		}
	})
	if err != nil {
		return make([]R, len(qs)), err
	}
	return results, nil
}

func (l *link) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return exchange(ctx, l, "acquire", cs, func(c shedlock.Claim) string { return c.Name }, func(c shedlock.Claim) (a shedlock.BatchAnswer) {
		if len(cs) > 1 && c.Name == "alone" {
			return shedlock.BatchAnswer{Err: shedlock.ErrSendAlone}
		}
		a.Answer, a.Err = l.Provider.Acquire(ctx, c)
		return a
	})
}

func (l *link) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return exchange(ctx, l, "extend", es, func(e shedlock.Extension) string { return e.Name },
		func(e shedlock.Extension) error { return l.Provider.Extend(ctx, e) })
}

func (l *link) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return exchange(ctx, l, "release", rs, func(r shedlock.Release) string { return r.Name },
		func(r shedlock.Release) error { return l.Provider.Release(ctx, r) })
}

func (l *link) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	a, err := l.AcquireBatch(ctx, []shedlock.Claim{c})
	return a[0].Answer, errors.Join(err, a[0].Err)
}

func (l *link) Extend(ctx context.Context, e shedlock.Extension) error {
	errs, err := l.ExtendBatch(ctx, []shedlock.Extension{e})
	return errors.Join(err, errs[0])
}

func (l *link) Release(ctx context.Context, r shedlock.Release) error {
	errs, err := l.ReleaseBatch(ctx, []shedlock.Release{r})
	return errors.Join(err, errs[0])
}

func down(context.Context, string, []string, func()) error { return errReset }

func silent(ctx context.Context, _ string, _ []string, _ func()) error {
	<-ctx.Done()
	return ctx.Err()
}

func dropReply(_ context.Context, _ string, _ []string, land func()) error {
	land()
	return errReset
}

// slowReply lands each call at once and answers d later.
func slowReply(d time.Duration) fault {
	return func(ctx context.Context, _ string, _ []string, land func()) error {
		land()
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// once applies f to the first round trip of a kind.
func once(kind string, f fault) fault {
	var used atomic.Bool
	return func(ctx context.Context, op string, names []string, land func()) error {
		if op == kind && !used.Swap(true) {
			return f(ctx, op, names, land)
		}
		land()
		return nil
	}
}

// A world is node a, whose link can fail, and node b, on a fake clock.
type world struct {
	*testing.T
	ctx   context.Context
	store *memory.Provider
	link  *link
	a, b  *shedlock.Executor
	start time.Time

	mu     sync.Mutex
	events []shedlock.Event
}

var quiet = shedlock.WithLogger(slog.New(slog.DiscardHandler))

// inWorld runs test with batching off and on, as the promises hold for both.
func inWorld(t *testing.T, test func(w *world)) {
	t.Run("single", func(t *testing.T) { inWorldOf(t, 0, test) })
	t.Run("batched", func(t *testing.T) { inWorldOf(t, 100, test) })
}

func inWorldOf(t *testing.T, batchSize int, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, ctx: t.Context(), store: memory.New(), start: time.Now()}
		w.link = &link{Provider: w.store, size: batchSize}
		w.a = shedlock.New(w.link, quiet, shedlock.WithObserver(func(ctx context.Context, e shedlock.Event) context.Context {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, e)
			return ctx
		}))
		w.b = shedlock.New(w.store, quiet)
		test(w)
		w.link.heal()
		time.Sleep(time.Minute) // Lets background releases end.
	})
}

func (w *world) now() time.Duration    { return time.Since(w.start) }
func (w *world) until(d time.Duration) { synctest.Sleep(d - w.now()) }

func (w *world) kinds() (kinds []shedlock.EventKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.events {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func (w *world) wantEvents(want ...shedlock.EventKind) {
	w.Helper()
	if got := w.kinds(); !slices.Equal(got, want) {
		w.Fatalf("events are %q, want %q", got, want)
	}
}

func (w *world) record(name string) shedlock.Record {
	w.Helper()
	r, err := w.b.Inspect(w.ctx, name)
	w.is(err, nil)
	return r
}

func (w *world) wantLeft(want time.Duration) {
	w.Helper()
	if got := w.record("job").Left; got != want {
		w.Fatalf("at %v the lock has %v left, want %v", w.now(), got, want)
	}
}

func (w *world) is(err, want error) {
	w.Helper()
	if !errors.Is(err, want) {
		w.Fatalf("at %v got error %v, want %v", w.now(), err, want)
	}
}

func (w *world) isStoreError(err error) {
	w.Helper()
	if _, ok := errors.AsType[*shedlock.StoreError](err); !ok || errors.Is(err, shedlock.ErrHeld) || errors.Is(err, shedlock.ErrLost) {
		w.Fatalf("got error %v, want a store error only", err)
	}
}

func (w *world) acquire(e *shedlock.Executor, c shedlock.Config) *shedlock.Lock {
	w.Helper()
	l, err := e.Acquire(w.ctx, c)
	w.is(err, nil)
	return l
}

// run runs a task that must start, on node a.
func (w *world) run(c shedlock.Config, task func(context.Context) error) error {
	w.Helper()
	ran, err := w.a.Run(w.ctx, c, task)
	if !ran {
		w.Fatalf("the task did not run: %v", err)
	}
	return err
}

// never is a task that must not start.
func (w *world) never(context.Context) error {
	w.Error("a task ran that should not")
	return nil
}

func nothing(context.Context) error { return nil }

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
