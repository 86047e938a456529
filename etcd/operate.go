package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Unlock implements [shedlock.Unlocker]. It deletes the key and leaves its
// lease, which other locks may share.
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	return p.update(ctx, seen.Name, func(k keys) (ops []clientv3.Op, err error) {
		r, err := k.record(seen.Name)
		switch {
		case err != nil:
			return nil, err
		case r.Held && !sameAcquisition(r, seen):
			return nil, shedlock.ErrHeld
		case r.Held:
			ops = append(ops, clientv3.OpDelete(p.locks+seen.Name))
		}
		if forgetTick {
			ops = append(ops, clientv3.OpDelete(p.ticks+seen.Name))
		}
		return ops, nil
	})
}

// sameAcquisition compares more than the owner, which for Java is only a host
// name. What seen leaves zero matches anything.
func sameAcquisition(r, seen shedlock.Record) bool {
	return r.Owner == seen.Owner && (seen.Token == 0 || r.Token == seen.Token) && (seen.Since.IsZero() || r.Since.Equal(seen.Since))
}

// Prunable implements [shedlock.Pruner]. All that etcd keeps of a free lock is its
// last tick, which Java does not use.
func (*Provider) Prunable(shedlock.Record) bool { return true }

// Prune implements [shedlock.Pruner]. A run without a tick leaves no trace once it
// has ended, and so does not keep a record from being deleted.
func (p *Provider) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	return inParts(ctx, seen, func(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
		responses, err := p.commit(ctx, storeutil.Map(seen, func(r shedlock.Record) clientv3.Op {
			tick := p.ticks + r.Name
			asListed := clientv3.Compare(clientv3.Value(tick), "=", tickValue(r.LastTick, r.Owner))
			return when(all(writtenAt(p.locks+r.Name, 0), asListed), then(clientv3.OpDelete(tick)))
		})...)
		return storeutil.Map(responses, succeeded), err
	})
}
