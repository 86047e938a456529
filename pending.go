package shedlock

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxPending bounds the memory that a long outage can take. Locks beyond it
	// are left to expire.
	maxPending = 10_000
	// abandonWait is how long a caller waits for its claim to be abandoned: long
	// enough on a working store, should the process be about to exit.
	abandonWait = 500 * time.Millisecond
	// reopenTickFor is how long to keep trying to abandon a claim for a tick, which
	// would otherwise stay spent after its lock has expired.
	reopenTickFor = time.Hour
)

// A pendingRelease frees a lock that the store may hold for nobody: its release
// failed, or its claim started no task. It is repeated in the background, so
// that a brief outage does not block a job for the lock's whole length.
type pendingRelease struct {
	e       *Executor
	release Release
	// made is when the release was first due, and giveUp when it is of no more use.
	made, giveUp time.Time
	// claimInFlight, if not nil, is closed when the claim's batch has ended.
	claimInFlight <-chan struct{}
	// rechecks are the waits after which a claim that was not found is looked for
	// again, as it may still be on its way to the store.
	rechecks []time.Duration
	backoff  retry.Backoff
	// landed is set once the store has found the lock. To repeat the release then
	// would cut short a pause that has taken over its hold.
	landed atomic.Bool
	// after, if set, is called once the store has answered.
	after func(context.Context)
}

// pendingReleases holds an executor's pending releases by lock name.
type pendingReleases struct {
	mu     sync.Mutex
	byName map[string][]*pendingRelease
	count  int
}

// add reports whether there was room for p. There always is for a grant that is
// known to be ours and started no task.
func (ps *pendingReleases) add(p *pendingRelease) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.count >= maxPending && (!p.release.Abandon || p.release.Token == 0) {
		return false
	}
	if ps.byName == nil {
		ps.byName = make(map[string][]*pendingRelease)
	}
	ps.byName[p.release.Name] = append(ps.byName[p.release.Name], p)
	ps.count++
	return true
}

func (ps *pendingReleases) remove(p *pendingRelease) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	name := p.release.Name
	if i := slices.Index(ps.byName[name], p); i >= 0 {
		ps.count--
		if ps.byName[name] = slices.Delete(ps.byName[name], i, i+1); len(ps.byName[name]) == 0 {
			delete(ps.byName, name)
		}
	}
}

// of returns the pending releases of a name, and the number of all.
func (ps *pendingReleases) of(name string) ([]*pendingRelease, int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.Clone(ps.byName[name]), ps.count
}

func (e *Executor) newPending(r Release, made, giveUp time.Time) *pendingRelease {
	return &pendingRelease{e: e, release: r, made: made, giveUp: giveUp, backoff: retry.Backoff{First: 500 * time.Millisecond, Max: 5 * time.Second}}
}

// abandon undoes a claim that will start no task, once inFlight, if not nil, is
// closed. The grant has no token if the claim's answer never came. If wait is
// set, it gives the store a moment before it returns.
func (e *Executor) abandon(ctx context.Context, c Claim, g Grant, inFlight <-chan struct{}, wait bool) {
	now := time.Now()
	p := e.newPending(Release{Grant: g, Abandon: true}, now, now.Add(c.For))
	p.claimInFlight = inFlight
	if !c.Tick.IsZero() {
		p.giveUp = now.Add(max(c.For, reopenTickFor))
	}
	if g.Token == 0 {
		// After its time limit the claim can no longer take effect.
		p.rechecks = []time.Duration{250 * time.Millisecond, e.timeout}
	}
	if !e.pending.add(p) {
		return
	}
	tried := make(chan struct{})
	go func() {
		defer close(tried)
		p.run(context.WithoutCancel(ctx))
	}()
	if wait {
		wallclock.Wait(tried, min(abandonWait, e.timeout))
	}
}

// releaseLater takes over a release that failed.
func (e *Executor) releaseLater(r Release, made, expires time.Time, after func(context.Context)) {
	p := e.newPending(r, made, expires)
	if p.after = after; e.pending.add(p) {
		p.runAfter(p.backoff.Next())
	}
}

// finishPending sends the pending releases of a name, within the time limit of a
// call that began at start. A claim does that first: if it met this executor's
// own unreleased lock or tick, it would skip a run that nobody has.
func (e *Executor) finishPending(ctx context.Context, start time.Time, name string) error {
	pending, _ := e.pending.of(name)
	for _, p := range pending {
		if _, err := p.send(ctx, e.releases, start); retry.IsTransient(err) || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// send tries the release, and takes it off the list unless the store could not
// be reached. It reports whether the store had no such lock.
func (p *pendingRelease) send(ctx context.Context, releases operation[Release, error], start time.Time) (absent bool, err error) {
	if p.landed.Load() {
		return false, nil
	}
	if p.claimInFlight != nil {
		select {
		case <-p.claimInFlight:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	r := releases.call(ctx, start, delayedRelease(p.release, start.Sub(p.made)))
	if r.Err == nil && r.Value == nil {
		p.landed.Store(true)
	}
	if r.Err == nil && p.after != nil {
		p.after(ctx)
	}
	if !retry.IsTransient(r.Err) && ctx.Err() == nil {
		p.e.pending.remove(p)
	}
	return r.Value != nil, r.Err
}

// run makes one attempt in the background, and plans the next.
func (p *pendingRelease) run(ctx context.Context) {
	// There may be thousands, so each is content with a second try, in case the
	// first finds a dead connection.
	releases := p.e.releases
	releases.policy.MaxTries = 2
	absent, err := p.send(ctx, releases, time.Now())
	switch {
	case absent && len(p.rechecks) > 0:
		wait := p.rechecks[0]
		p.rechecks = p.rechecks[1:]
		p.runAfter(wait)
	case retry.IsTransient(err) && time.Until(p.giveUp) > 0:
		p.runAfter(p.backoff.Next())
	default:
		p.e.pending.remove(p)
	}
}

func (p *pendingRelease) runAfter(d time.Duration) {
	// The more there are, the longer each waits, which bounds the rate of all.
	_, count := p.e.pending.of(p.release.Name)
	time.AfterFunc(d+time.Duration(count)*time.Millisecond, func() { p.run(context.Background()) })
}
