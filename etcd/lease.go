package etcd

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const (
	// spare is added to a new lease, so that it can be used again for a moment.
	spare = 500 * time.Millisecond
	// maxExcess is the most that a lease outlasts the time that a key on it needs.
	maxExcess = spare + time.Second
	// idleTime is how long an empty lease is kept for another transaction. A
	// revocation makes etcd flush its database, which holds up all other writes.
	idleTime = time.Second
	// overdue is how long after a lease should have expired it is revoked, in
	// case an election has started it anew.
	overdue = time.Second
	// leaseTimeout limits one grant or revocation.
	leaseTimeout = 5 * time.Second
	// maxRevoking is above the number of transactions in flight, so that revocations
	// keep up. With revokePause it bounds the load on a server that is down.
	maxRevoking = 16
	revokePause = time.Second
	// closeTimeout is how long close waits for revocations.
	closeTimeout = 2 * time.Second
)

var errClosed = errors.New("the provider is closed")

// A lease serves one transaction, for those of its calls that need about the same
// time. It is never renewed.
type lease struct {
	ttl time.Duration
	// end is the earliest time at which the lease can expire.
	end     time.Time
	holders []holder
	// done is closed by finish once the transaction can no longer land, because it
	// was answered or never sent, or the lease is revoked.
	done   chan struct{}
	finish func()

	// The rest is guarded by the table's mutex.

	// id, due and timer are zero until the server has granted the lease.
	id    clientv3.LeaseID
	due   time.Time
	timer *time.Timer
	// users counts the holders whose key is on the lease, or may come to be.
	users int
}

func newLease(ttl time.Duration, end time.Time) *lease {
	done := make(chan struct{})
	return &lease{ttl: ttl, end: end, done: done, finish: sync.OnceFunc(func() { close(done) })}
}

func (l *lease) finished() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// finishAll ignores nil leases.
func finishAll(leases []*lease) {
	for _, l := range leases {
		if l != nil {
			l.finish()
		}
	}
}

// suits reports whether l lasts for d from now, and not much longer. The wall
// clock counts too, as the monotonic one stands still while the machine sleeps.
func (l *lease) suits(now time.Time, d time.Duration) bool {
	excess := min(l.end.Sub(now), l.end.Round(0).Sub(now)) - d
	return excess >= 0 && excess <= maxExcess
}

// A leaseTable grants leases and revokes those that are no longer needed, so that
// a job that runs every second under a lock of a day does not pile them up.
//
// Revoking a lease deletes its keys. So a holder counts as a user from before
// its transaction is sent until a reply shows that its key is elsewhere.
type leaseTable struct {
	client clientv3.Lease
	// ctx ends when the table has been closed.
	ctx      context.Context
	cancel   context.CancelFunc
	revoking chan struct{}
	busy     sync.WaitGroup

	mu      sync.Mutex
	holders map[holder]*holderLeases
	idle    map[*lease]bool
	closed  bool
}

func newLeaseTable(client clientv3.Lease) *leaseTable {
	t := &leaseTable{client: client, revoking: make(chan struct{}, maxRevoking), holders: map[holder]*holderLeases{}, idle: map[*lease]bool{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// A need is how long a holder's key must last. If it is zero, no lease is needed.
type need struct {
	holder
	time time.Duration
}

// grant returns a lease for each need of one transaction, or nil where none is needed.
func (t *leaseTable) grant(ctx context.Context, needs []need) ([]*lease, error) {
	leases, fresh, err := t.assign(needs)
	if err != nil || len(fresh) == 0 {
		return leases, err
	}
	// A grant outlives its caller: only its reply names the lease to revoke.
	results, detached := make(chan error, len(fresh)), context.WithoutCancel(ctx)
	for _, l := range fresh {
		go func() {
			defer t.busy.Done()
			results <- t.request(detached, l)
		}()
	}
	ctx, cancel := oneTry(ctx)
	defer cancel()
	for range fresh {
		select {
		case err = <-results:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			finishAll(leases)
			t.discard(leases...)
			return nil, err
		}
	}
	return leases, nil
}

// assign also returns the leases that are yet to be requested, and counts each as busy.
func (t *leaseTable) assign(needs []need) (leases, fresh []*lease, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, nil, errClosed
	}
	leases = make([]*lease, len(needs))
	var distinct []*lease
	now := time.Now()
	for i, n := range needs {
		if n.time <= 0 {
			continue
		}
		d := min(n.time, clientv3.MaxLeaseTTL*time.Second-spare)
		if at := slices.IndexFunc(distinct, func(l *lease) bool { return l.suits(now, d) }); at >= 0 {
			leases[i] = distinct[at]
		} else if leases[i] = t.reuse(now, d); leases[i] != nil {
			distinct = append(distinct, leases[i])
		} else {
			// A hold runs to its end, so time to spare would only prolong it.
			if !n.released {
				d += spare
			}
			ttl := (d + time.Second - 1).Truncate(time.Second)
			leases[i] = newLease(ttl, now.Add(ttl))
			distinct, fresh = append(distinct, leases[i]), append(fresh, leases[i])
		}
		t.join(n.holder, leases[i])
	}
	t.busy.Add(len(fresh))
	return leases, fresh, nil
}

// reuse takes an idle lease that suits d, if there is one. The caller holds t.mu.
func (t *leaseTable) reuse(now time.Time, d time.Duration) *lease {
	for old := range t.idle {
		if old.suits(now, d) {
			old.timer.Stop()
			delete(t.idle, old)
			l := newLease(old.ttl, old.end)
			t.activate(l, old.id, old.due)
			return l
		}
	}
	return nil
}

// activate notes that the server has l, which is revoked at due if it is still in
// use by then. The caller holds t.mu.
func (t *leaseTable) activate(l *lease, id clientv3.LeaseID, due time.Time) {
	l.id, l.due = id, due
	l.timer = time.AfterFunc(time.Until(due), func() { t.discard(l) })
}

// request asks the server for l.
func (t *leaseTable) request(ctx context.Context, l *lease) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), leaseTimeout)
	defer cancel()
	reply, err := t.client.Grant(ctx, int64(l.ttl/time.Second))
	if err != nil {
		return classify(err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.activate(l, reply.ID, time.Now().Add(l.ttl+overdue)); l.users == 0 {
		t.retire(l)
	}
	return nil
}

// dropUser retires l if that was its last user. The caller holds t.mu.
func (t *leaseTable) dropUser(l *lease) {
	if l.users--; l.users == 0 && l.timer != nil && !t.closed {
		t.retire(l)
	}
}

// retire makes an empty lease idle. It revokes l at once if its transaction could
// still land, or if it is overdue. The caller holds t.mu.
func (t *leaseTable) retire(l *lease) {
	switch {
	case t.closed || !l.finished() || time.Until(l.end) <= 0:
		t.revoke(l)
	default:
		t.idle[l] = true
		l.timer.Stop()
		l.timer = time.AfterFunc(idleTime, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.idle[l] {
				t.revoke(l)
			}
		})
	}
}

// revoke tries in the background until the server answers or the table is closed.
// The caller holds t.mu.
func (t *leaseTable) revoke(l *lease) {
	l.timer.Stop()
	delete(t.idle, l)
	t.busy.Go(func() {
		t.revoking <- struct{}{}
		defer func() { <-t.revoking }()
		defer l.finish()
		for t.ctx.Err() == nil {
			ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(t.ctx), leaseTimeout)
			_, err := t.client.Revoke(ctx, l.id)
			cancel()
			if !transient(err) {
				return
			}
			select {
			case <-time.After(revokePause):
			case <-t.ctx.Done():
			}
		}
	})
}

// close revokes the idle leases, leaves the others to expire, and reports whether
// it was called for the first time.
func (t *leaseTable) close() (first bool) {
	t.mu.Lock()
	first, t.closed = !t.closed, true
	for l := range t.idle {
		t.revoke(l)
	}
	for _, h := range t.holders {
		for _, l := range h.all {
			if l.timer != nil {
				l.timer.Stop()
			}
		}
	}
	t.mu.Unlock()
	defer t.cancel()
	ctx, cancel := context.WithTimeout(t.ctx, closeTimeout)
	defer cancel()
	_, _ = storeutil.Await(ctx, func() (struct{}, error) { t.busy.Wait(); return struct{}{}, nil })
	return first
}
