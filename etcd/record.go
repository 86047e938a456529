package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
)

// An entry is the two keys of a name, as of one revision. Either may be nil.
type entry struct {
	lock, tick *mvccpb.KeyValue
}

// fetch returns a name's entry.
func (p *Provider) fetch(ctx context.Context, name string) (entry, error) {
	r := p.send(ctx, do(get(p.locks+name), get(p.ticks+name)))
	return entry{found(r[0].ResponseOp), found(r[1].ResponseOp)}, firstError(r)
}

func firstError(results []result) error {
	for _, r := range results {
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// record decodes e, but for the time that is left.
func (e entry) record(name string) (shedlock.Record, error) {
	r := shedlock.Record{Name: name}
	if e.lock != nil {
		if r.Since, r.Owner, r.Held = java.ParseAdded(string(e.lock.Value)); !r.Held {
			return r, foreign(e.lock)
		}
		r.Token = e.lock.CreateRevision
	}
	var err error
	r.LastTick, _, err = parseTick(e.tick)
	return r, err
}

// tickValue sorts by tick, and after tickBound(tick).
func tickValue(tick time.Time, owner string) string { return tickBound(tick) + "@" + owner }

func tickBound(tick time.Time) string { return java.Time(tick) }

// parseTick reads what tickValue writes, and nothing that would sort otherwise.
func parseTick(kv *mvccpb.KeyValue) (tick time.Time, owner string, err error) {
	if kv == nil {
		return time.Time{}, "", nil
	}
	stamp, owner, ok := strings.Cut(string(kv.Value), "@")
	if tick, err = java.ParseTime(stamp); !ok || err != nil || stamp != tickBound(tick) {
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
func (p *Provider) tickBefore(ctx context.Context, key string, kv *mvccpb.KeyValue) (*mvccpb.KeyValue, error) {
	if kv.Version == 1 {
		return nil, nil
	}
	r := p.send(ctx, do(read(&pb.RangeRequest{Key: []byte(key), Revision: kv.ModRevision - 1})))[0]
	if !errors.Is(r.err, rpctypes.ErrCompacted) {
		return found(r.ResponseOp), r.err
	}
	tick, _, err := parseTick(kv)
	return &mvccpb.KeyValue{Key: kv.Key, Value: []byte(tickValue(tick.Add(-time.Millisecond), ""))}, err
}
