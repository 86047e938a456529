package etcd

import (
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// cancelWait is how long an abandon waits for its claim to be cancelled. It can
// take until the other calls of the same transaction have been retried.
const cancelWait = 250 * time.Millisecond

// A holder is one acquisition, as a user of leases. Its hold after a release is
// a holder of its own, so that an extension never mistakes the hold's lease for
// that of a running task.
type holder struct {
	name, owner string
	released    bool
}

// holderLeases are the leases that a holder's key is on or may come to be.
// There are several while a transaction is in flight, or if its reply was lost.
type holderLeases struct {
	all []*lease
	// current is the one that the key was last seen on, if any.
	current *lease
}

// join makes h a user of l. The caller holds t.mu.
func (t *leaseTable) join(h holder, l *lease) {
	if t.holders[h] == nil {
		t.holders[h] = new(holderLeases)
	}
	t.holders[h].all = append(t.holders[h].all, l)
	l.holders = append(l.holders, h)
	l.users++
}

// leave ends h's use of the leases that match. The caller holds t.mu.
func (t *leaseTable) leave(h holder, match func(*lease) bool) {
	own := t.holders[h]
	if own == nil {
		return
	}
	own.all = slices.DeleteFunc(own.all, func(l *lease) bool {
		if !match(l) {
			return false
		}
		if own.current == l {
			own.current = nil
		}
		t.dropUser(l)
		return true
	})
	if len(own.all) == 0 {
		delete(t.holders, h)
	}
}

// current returns the lease that h's key was last seen on, or zeros.
func (t *leaseTable) current(h holder) (id clientv3.LeaseID, end time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if own := t.holders[h]; own != nil && own.current != nil {
		return own.current.id, own.current.end
	}
	return clientv3.NoLease, time.Time{}
}

// seenOn notes that h's key is on the lease id. A key only ever moves to a lease
// that ends later, so h has no more use for those that end sooner.
func (t *leaseTable) seenOn(h holder, id clientv3.LeaseID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.holders[h]
	if own == nil || id == clientv3.NoLease {
		return
	}
	if i := slices.IndexFunc(own.all, func(l *lease) bool { return l.id == id }); i >= 0 {
		own.current = own.all[i]
		own.current.finish()
		end := own.current.end
		t.leave(h, func(l *lease) bool { return l.end.Before(end) })
	}
}

// unused notes that h's call with l was answered and did not write. The key may
// be on l all the same, if a proxy sent the call twice.
func (t *leaseTable) unused(h holder, l *lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if own := t.holders[h]; own != nil && own.current != l {
		t.leave(h, func(other *lease) bool { return other == l })
	}
}

// forget notes that h no longer has a key.
func (t *leaseTable) forget(h holder) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave(h, func(*lease) bool { return true })
}

// discard ends all use of leases that were never written with, or are overdue.
// It ignores nil leases.
func (t *leaseTable) discard(leases ...*lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range leases {
		for i := 0; l != nil && l.users > 0 && i < len(l.holders); i++ {
			t.leave(l.holders[i], func(other *lease) bool { return other == l })
		}
	}
}

// cancelUnanswered keeps h's transactions that got no reply from landing later.
// It gives up their leases and waits a moment for the revocations: etcd refuses
// a transaction that would put a key on a lease that is gone.
func (t *leaseTable) cancelUnanswered(ctx context.Context, h holder) {
	var unanswered []*lease
	t.mu.Lock()
	t.leave(h, func(l *lease) bool {
		if l.finished() {
			return false
		}
		unanswered = append(unanswered, l)
		return true
	})
	t.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	for _, l := range unanswered {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
	}
}
