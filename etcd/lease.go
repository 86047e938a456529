package etcd

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// offerTime is how long after its request a lease takes further locks.
	offerTime = 2 * time.Second
	// leaseTimeout limits a grant or a revocation.
	leaseTimeout = 5 * time.Second
	// overdue is how long after a lease should have expired it is revoked, in
	// case an election has started it anew.
	overdue = time.Second
	// revokePause is the time between tries of a revocation.
	revokePause = time.Second
)

// A lease is one that the pool asked for. It is never renewed, so it lasts at
// least ttl from sent. Fields that change are guarded by the pool's mutex.
type lease struct {
	id   clientv3.LeaseID
	sent time.Time
	ttl  time.Duration
	// hold says that the lease is for locks that were released.
	hold bool
	// ready is closed when the grant has ended, with err.
	ready chan struct{}
	err   error

	// users counts, by holder, the calls that may have put a key on the lease.
	users map[holder]int
	// holds counts the holds on the lease, which stay until it expires.
	holds int
	// due is when the lease has surely served its time. It is zero until ready.
	due               time.Time
	offered, revoking bool
	timer             *time.Timer
}

// excess returns how long l will outlast end; it is negative if l may end
// first. The wall clock counts too, as the monotonic one stands still while the
// machine is suspended.
func (l *lease) excess(now, end time.Time) time.Duration {
	age := max(now.Sub(l.sent), now.Round(0).Sub(l.sent.Round(0)))
	return l.ttl - age - end.Sub(now)
}

func (l *lease) empty() bool { return len(l.users) == 0 && l.holds == 0 }

// grant asks the server for l, under no caller's context, as many may wait for it.
func (p *pool) grant(l *lease) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(p.ctx), leaseTimeout)
	defer cancel()
	_, err := p.server.LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: int64(l.id), TTL: int64(l.ttl / time.Second)})
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.finished()
	// The client repeats a grant whose reply was lost, and so finds its own.
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrLeaseExist) {
		l.err = explain(clientv3.ContextError(ctx, err))
		p.withdraw(l)
	}
	l.due = time.Now().Add(l.ttl + overdue)
	close(l.ready)
	p.review(l)
}

// review moves l along its life: offered, kept for its users, revoked. The
// caller holds p.mu.
func (p *pool) review(l *lease) {
	if l.due.IsZero() || l.revoking || p.leases[l.id] != l {
		return
	}
	now, offerEnd := time.Now(), l.sent.Add(offerTime)
	if !now.Before(offerEnd) {
		p.withdraw(l)
	}
	switch {
	case l.offered:
		p.reviewIn(l, offerEnd.Sub(now))
	case l.empty() || !now.Before(l.due):
		l.revoking = true
		p.busy++
		go p.revoke(l)
	default:
		p.reviewIn(l, l.due.Sub(now))
	}
}

// reviewIn sets l's timer. The caller holds p.mu.
func (p *pool) reviewIn(l *lease, d time.Duration) {
	switch {
	case p.closed:
	case l.timer != nil:
		l.timer.Reset(d)
	default:
		l.timer = time.AfterFunc(d, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !p.closed {
				p.review(l)
			}
		})
	}
}

// withdraw keeps further locks off l. The caller holds p.mu.
func (p *pool) withdraw(l *lease) {
	if l.offered {
		l.offered = false
		p.offers = slices.DeleteFunc(p.offers, func(o *lease) bool { return o == l })
	}
}

// revoke ends l, and tries again until l would have expired anyway. A grant
// that failed is revoked too, since it may have landed.
func (p *pool) revoke(l *lease) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(p.ctx), leaseTimeout)
	defer cancel()
	_, err := p.server.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: int64(l.id)})
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.finished()
	l.revoking = false
	limit := l.due
	if l.err != nil {
		// Lest a long outage pile up leases that most likely never were.
		limit = l.sent.Add(time.Minute)
	}
	if err != nil && passes(clientv3.ContextError(ctx, err)) && time.Now().Before(limit) {
		p.reviewIn(l, revokePause)
		return
	}
	l.stopTimer()
	delete(p.leases, l.id)
	for h := range l.users {
		p.leave(h, func(o *lease) bool { return o == l })
	}
}

func (l *lease) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
	}
}
