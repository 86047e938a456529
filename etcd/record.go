package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// keys are the two keys of a name, as of one revision. Either may be nil.
type keys struct {
	lock, tick *mvccpb.KeyValue
}

// readKeys reads the keys of each name.
func (p *Provider) readKeys(ctx context.Context, names []string) ([]keys, error) {
	responses, err := p.commit(ctx, storeutil.Map(names, func(name string) clientv3.Op {
		return when(nil, then(clientv3.OpGet(p.locks+name), clientv3.OpGet(p.ticks+name)))
	})...)
	return storeutil.Map(responses, func(r response) keys { return keysOf(r.GetResponseTxn().GetResponses()) }), err
}

// keysOf takes the responses to a read of the lock and, perhaps, of the tick.
func keysOf(reads []response) keys {
	k := keys{lock: found(reads[0])}
	if len(reads) > 1 {
		k.tick = found(reads[1])
	}
	return k
}

// update reads a name's keys and makes the changes that decide returns for them,
// starting again if the keys were written meanwhile.
func (p *Provider) update(ctx context.Context, name string, decide func(keys) ([]clientv3.Op, error)) error {
	for {
		read, err := p.readKeys(ctx, []string{name})
		if err != nil {
			return err
		}
		k := read[0]
		ops, err := decide(k)
		if err != nil || len(ops) == 0 {
			return err
		}
		unchanged := all(writtenAt(p.locks+name, k.lock.GetModRevision()), writtenAt(p.ticks+name, k.tick.GetModRevision()))
		if responses, err := p.commit(ctx, when(unchanged, ops)); err != nil || succeeded(responses[0]) {
			return err
		}
	}
}

// record decodes k, but for the time that is left. The owner of a free lock is
// that of its last tick.
func (k keys) record(name string) (r shedlock.Record, err error) {
	r.Name = name
	if r.LastTick, r.Owner, err = parseTick(k.tick); err != nil || k.lock == nil {
		return r, err
	}
	if r.Since, r.Owner, r.Held = java.ParseAdded(string(k.lock.Value)); !r.Held {
		return r, foreign(k.lock)
	}
	r.Token = k.lock.CreateRevision
	return r, nil
}

// tickValue sorts by tick, as etcd compares values byte by byte. All values of one
// tick come after java.Time(tick), and before that of the next millisecond.
func tickValue(tick time.Time, owner string) string { return java.Time(tick) + "@" + owner }

// tickReached holds if key has that tick or a later one.
func tickReached(key string, tick time.Time) clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(key), ">", java.Time(tick))
}

// parseTick reads what tickValue writes, and nothing that would sort otherwise.
func parseTick(kv *mvccpb.KeyValue) (tick time.Time, owner string, err error) {
	if kv == nil {
		return time.Time{}, "", nil
	}
	stamp, owner, ok := strings.Cut(string(kv.Value), "@")
	if tick, err = java.ParseTime(stamp); !ok || err != nil || stamp != java.Time(tick) {
		return time.Time{}, "", foreign(kv)
	}
	return tick, owner, nil
}

func foreign(kv *mvccpb.KeyValue) error {
	return fmt.Errorf("key %q holds a value that ShedLock did not write; delete it, or use another name or env", kv.Key)
}

// tickBefore returns what a tick's key held before the write that kv shows, or
// nil. A transaction cannot copy a value, so this comes from etcd's history. If
// that was compacted, the answer is the millisecond before, which reopens the
// tick of kv and no other.
func (p *Provider) tickBefore(ctx context.Context, name string, kv *mvccpb.KeyValue) (*mvccpb.KeyValue, error) {
	if kv == nil || kv.Version == 1 {
		return nil, nil
	}
	responses, err := p.commit(ctx, clientv3.OpGet(p.ticks+name, clientv3.WithRev(kv.ModRevision-1)))
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		tick, _, err := parseTick(kv)
		return &mvccpb.KeyValue{Key: kv.Key, Value: []byte(tickValue(tick.Add(-time.Millisecond), ""))}, err
	case err != nil:
		return nil, err
	}
	return found(responses[0]), nil
}
