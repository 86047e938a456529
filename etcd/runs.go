package etcd

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// ReadRuns implements [shedlock.RunStore]. A record's version is the revision of
// its last write.
func (p *Provider) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	responses, err := p.commitRuns(ctx, storeutil.Map(names, func(name string) clientv3.Op { return clientv3.OpGet(p.runs + name) }))
	if err != nil {
		return nil, err
	}
	records := make([]shedlock.RunRecord, len(names))
	for i, r := range responses {
		kv := found(r)
		records[i] = shedlock.RunRecord{Name: names[i], Data: string(kv.GetValue()), Version: kv.GetModRevision()}
	}
	return records, nil
}

// SwapRuns implements [shedlock.RunStore].
func (p *Provider) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	responses, err := p.commitRuns(ctx, storeutil.Map(records, func(r shedlock.RunRecord) clientv3.Op {
		key := p.runs + r.Name
		if r.Data == "" {
			return when(all(writtenAt(key, r.Version)), then(clientv3.OpDelete(key)))
		}
		return when(all(writtenAt(key, r.Version)), then(clientv3.OpPut(key, r.Data)))
	}))
	return storeutil.Map(responses, succeeded), err
}

// commitRuns runs ops on run records. A user may have rights to the locks alone.
func (p *Provider) commitRuns(ctx context.Context, ops []clientv3.Op) ([]response, error) {
	responses, err := inParts(ctx, ops, func(ctx context.Context, ops []clientv3.Op) ([]response, error) { return p.commit(ctx, ops...) })
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return nil, fmt.Errorf("%w: to keep run records, etcd's user needs readwrite on the prefix %q", errors.ErrUnsupported, p.runs)
	}
	return responses, err
}
