package etcd

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
)

const (
	// spare is added to a new lease, so that it suits the calls that follow.
	spare = 500 * time.Millisecond
	// maxExcess is the most that a shared lease outlasts a lock on it.
	maxExcess = spare + time.Second
	// maxUsers bounds the keys on a lease. For each put by a user other than
	// root, etcd checks the rights to all of them.
	maxUsers = 512
	// idSpan is the number of IDs for each kind of lease: 285 years of microseconds.
	idSpan = 1 << 53
	// closeTimeout limits the revocations of close.
	closeTimeout = 2 * time.Second
)

var errClosed = errors.New("the provider is closed")

// A pool shares leases among locks that end at about the same time.
//
// Revoking a lease deletes its keys. So a call counts as a user of its lease
// from before it is sent until a reply shows that its key is not there, and a
// lease is revoked only without users, or after its time.
//
// The pool picks the IDs: a random base plus the lease's end, with those of
// holds above all others. A transaction can thus compare two leases, and a
// grant whose reply was lost can be revoked.
type pool struct {
	server pb.LeaseClient
	base   clientv3.LeaseID
	start  time.Time
	ctx    context.Context
	cancel context.CancelFunc

	mu     sync.Mutex
	leases map[clientv3.LeaseID]*lease
	offers []*lease
	// held has the lease of each call that counts in lease.users.
	held map[holder][]*lease
	// busy counts the grants and revocations under way, and quiet tells of none.
	busy   int
	quiet  sync.Cond
	closed bool
}

// A holder is one acquisition.
type holder struct{ name, owner string }

// A use is one call's need of a lease, and then what came of it.
type use struct {
	holder
	// end is how long the lease must last. If it is zero, none is needed.
	end  time.Time
	hold bool
	// idle says that the call is not sent.
	idle    bool
	lease   *lease
	outcome outcome
}

// An outcome is what a call has shown about the leases of its holder.
type outcome int

const (
	attached outcome = iota // The key is on the call's lease, or may come to be.
	unused                  // The call changed nothing.
	missing                 // The same, because the server lacks a lease of the request.
	extended                // The key is on the call's lease or a later one.
	released                // The key is gone, or on the lease of its hold.
	lost                    // The key is not that of a running holder.
)

func newPool(server pb.LeaseClient) *pool {
	p := &pool{
		server: server, base: clientv3.LeaseID(1 + rand.Int64N(1<<62)), start: time.Now(),
		leases: make(map[clientv3.LeaseID]*lease), held: make(map[holder][]*lease),
	}
	p.quiet.L = &p.mu
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

func (p *pool) firstHoldID() clientv3.LeaseID { return p.base + idSpan }

// share gives uses the leases at hand, and reports whether all have one.
func (p *pool) share(uses []use) bool { return p.assign(uses, false) }

// provide is share, and asks for the leases that are lacking.
func (p *pool) provide(uses []use) { p.assign(uses, true) }

func (p *pool) assign(uses []use, create bool) (all bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, now := true, time.Now()
	for i := range uses {
		u := &uses[i]
		if u.idle || u.lease != nil || u.end.IsZero() {
			continue
		}
		l, frequent := p.find(u, now)
		if l == nil && create && !p.closed {
			l = p.create(u, now, frequent)
		}
		if l == nil {
			all = false
			continue
		}
		if u.lease = l; u.hold {
			l.holds++
		} else {
			l.users[u.holder]++
			p.held[u.holder] = append(p.held[u.holder], l)
		}
	}
	return all
}

// find returns a lease that suits u, or else whether one nearly did.
func (p *pool) find(u *use, now time.Time) (_ *lease, nearly bool) {
	for _, l := range slices.Backward(p.offers) {
		excess := l.excess(now, u.end)
		if l.hold != u.hold || excess.Abs() > maxExcess {
			continue
		}
		if excess >= 0 && len(l.users)+l.holds < maxUsers {
			return l, false
		}
		nearly = true
	}
	return nil, nearly
}

// create starts the grant of a lease for u. A hold runs to its end, unlike most
// locks, so it gets time to spare only when holds are frequent.
func (p *pool) create(u *use, now time.Time, frequent bool) *lease {
	need, id := u.end.Sub(now), p.base
	if u.hold {
		id = p.firstHoldID()
	}
	if !u.hold || frequent {
		need += spare
	}
	ttl := max(time.Second, (need + time.Second - 1).Truncate(time.Second))
	id += clientv3.LeaseID((now.Sub(p.start) + ttl).Microseconds())
	for p.leases[id] != nil {
		id++
	}
	l := &lease{id: id, sent: now, ttl: ttl, hold: u.hold, offered: true, ready: make(chan struct{}), users: make(map[holder]int)}
	p.leases[id], p.offers = l, append(p.offers, l)
	p.busy++
	go p.grant(l)
	return l
}

// await returns the ID of u's lease once the server has granted it.
func (u *use) await(ctx context.Context) (clientv3.LeaseID, error) {
	switch {
	case u.end.IsZero():
		return clientv3.NoLease, nil
	case u.lease == nil:
		return 0, errClosed
	}
	select {
	case <-u.lease.ready:
	default:
		ctx, cancel := oneTry(ctx)
		defer cancel()
		select {
		case <-u.lease.ready:
		case <-ctx.Done():
			return 0, shedlock.Transient(ctx.Err())
		}
	}
	return u.lease.id, u.lease.err
}

// settle records the outcomes of uses.
func (p *pool) settle(uses []use) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range uses {
		u := &uses[i]
		l := u.lease
		if u.outcome == missing && l != nil {
			p.withdraw(l)
		}
		switch u.outcome {
		case attached:
		case extended:
			p.leave(u.holder, func(o *lease) bool { return o.id < l.id })
		case released, lost:
			p.leave(u.holder, func(*lease) bool { return true })
		case unused, missing:
			first := true
			p.leave(u.holder, func(o *lease) bool {
				match := first && o == l
				first = first && !match
				return match
			})
		}
		if u.hold && l != nil && u.outcome != attached && u.outcome != released {
			l.holds--
			p.review(l)
		}
	}
}

// leave ends those uses by h whose lease matches. The caller holds p.mu.
func (p *pool) leave(h holder, match func(*lease) bool) {
	rest := slices.DeleteFunc(p.held[h], func(l *lease) bool {
		if !match(l) {
			return false
		}
		if l.users[h]--; l.users[h] == 0 {
			delete(l.users, h)
		}
		if !l.offered && l.empty() {
			p.review(l)
		}
		return true
	})
	if len(rest) == 0 {
		delete(p.held, h)
	} else {
		p.held[h] = rest
	}
}

// finished ends a grant or a revocation. The caller holds p.mu.
func (p *pool) finished() {
	if p.busy--; p.busy == 0 {
		p.quiet.Broadcast()
	}
}

// close revokes the leases without users, leaves the others to expire, and
// reports whether it was called for the first time.
func (p *pool) close() (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, p.closed = !p.closed, true
	for _, l := range p.leases {
		l.stopTimer()
		p.withdraw(l)
		p.review(l)
	}
	defer p.cancel()
	defer time.AfterFunc(closeTimeout, p.cancel).Stop()
	for p.busy > 0 {
		p.quiet.Wait()
	}
	return first
}
