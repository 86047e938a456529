package etcd

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A lockValue is the state of a grant: the value of its key. The key's revision
// would not do, since a stale Java holder overwrites the value in place.
type lockValue string

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	answers, err := p.acquire(ctx, []shedlock.Claim{c})
	if err != nil {
		return shedlock.Answer{}, err
	}
	return answers[0].Answer, answers[0].Err
}

// AcquireBatch implements [shedlock.Batcher]. It takes one round trip for the
// leases, unless idle ones suit, and one for a transaction that decides all claims.
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return inParts(ctx, cs, p.acquire)
}

func (p *Provider) acquire(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	added := java.Added(time.Now(), "")
	needs := storeutil.Map(cs, func(c shedlock.Claim) need { return need{holder{name: c.Name, owner: c.Owner}, c.For} })
	responses, leases, err := p.commitWithLeases(ctx, needs, func(i int, id clientv3.LeaseID) clientv3.Op {
		return p.take(cs[i], added+cs[i].Owner, id)
	})
	if err != nil {
		return nil, err
	}
	answers := make([]shedlock.BatchAnswer, len(cs))
	var repeats []int
	read := make([]keys, len(cs))
	for i, c := range cs {
		a, h, branch := &answers[i], needs[i].holder, branchTaken(responses[i])
		if branch[0].GetResponsePut() != nil {
			p.leases.seenOn(h, leases[i].id)
			a.Answer, a.Err = p.won(ctx, c, lockValue(added+c.Owner), branch)
			continue
		}
		read[i] = keysOf(branch)
		if a.Answer, a.Err = judge(c, read[i]); a.Verdict == shedlock.Granted {
			p.leases.seenOn(h, clientv3.LeaseID(read[i].lock.Lease))
			repeats = append(repeats, i)
		}
		p.leases.unused(h, leases[i])
	}
	storeutil.Parallel(len(repeats), maxParallel, func(n int) {
		i := repeats[n]
		before, err := p.tickBefore(ctx, cs[i].Name, read[i].tick)
		if answers[i].Err = err; err == nil {
			answers[i].LastTick, _, answers[i].Err = parseTick(before)
		}
	})
	return answers, nil
}

// take returns the transaction that writes a claim's keys if [shedlock.Claim.Judge]
// would grant it, and otherwise reads them. The lock's key comes first.
func (p *Provider) take(c shedlock.Claim, value string, id clientv3.LeaseID) clientv3.Op {
	lock, tick := p.locks+c.Name, p.ticks+c.Name
	free, put := all(writtenAt(lock, 0)), clientv3.OpPut(lock, value, clientv3.WithLease(id))
	if c.Tick.IsZero() {
		return when(free, then(put), clientv3.OpGet(lock))
	}
	// No condition on a value holds for a key that does not exist. So the test is
	// whether the tick is done, and the writes are its other branch.
	reads := then(clientv3.OpGet(lock), clientv3.OpGet(tick))
	unlessDone := when(all(tickReached(tick, c.Tick)), reads, put, clientv3.OpPut(tick, tickValue(c.Tick, c.Owner), clientv3.WithPrevKV()))
	return when(free, then(unlessDone), reads...)
}

// branchTaken returns the responses of the innermost transaction that was run.
func branchTaken(r response) []response {
	branch := r.GetResponseTxn().GetResponses()
	if branch[0].GetResponseTxn() != nil {
		return branchTaken(branch[0])
	}
	return branch
}

// won answers a claim from the responses to its writes.
func (p *Provider) won(ctx context.Context, c shedlock.Claim, value lockValue, puts []response) (shedlock.Answer, error) {
	a := shedlock.Answer{Verdict: shedlock.Granted, Token: puts[0].GetResponsePut().GetHeader().GetRevision(), State: value}
	if c.Tick.IsZero() {
		return a, nil
	}
	var err error
	if a.LastTick, _, err = parseTick(puts[1].GetResponsePut().GetPrevKv()); err != nil {
		// The claim overwrote a foreign value, which abandoning puts back.
		return shedlock.Answer{}, errors.Join(err, p.abandon(ctx, holder{name: c.Name, owner: c.Owner}))
	}
	return a, nil
}

// judge answers a claim that found k and wrote nothing. It is granted only if it
// is a repeat, and then lacks the last tick.
func judge(c shedlock.Claim, k keys) (shedlock.Answer, error) {
	r, err := k.record(c.Name)
	switch {
	case err != nil:
		return shedlock.Answer{}, err
	case r.Held && r.Owner == c.Owner:
		return shedlock.Answer{Verdict: shedlock.Granted, Token: r.Token, State: lockValue(k.lock.Value)}, nil
	}
	if a := c.Judge(r); a.Verdict != shedlock.Granted {
		return a, nil
	}
	return shedlock.Answer{}, errors.New("etcd refused a claim on a free lock")
}
