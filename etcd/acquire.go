package etcd

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
)

// A lockValue is the state of a grant: the value of its key. The key's revision
// would not do, since a stale Java holder overwrites the value in place.
type lockValue string

// acquire decides claims in one transaction, if each has a lease at hand. Those
// that have none look first, so that a skip costs no lease, and no write.
func (p *Provider) acquire(ctx context.Context, cs []shedlock.Claim) []shedlock.BatchAnswer {
	now := time.Now()
	answers, uses := make([]shedlock.BatchAnswer, len(cs)), make([]use, len(cs))
	for i, c := range cs {
		uses[i] = use{holder: holder{c.Name, c.Owner}, end: now.Add(c.For)}
	}
	if !p.leases.share(uses) {
		p.look(ctx, cs, uses, answers)
	}
	added := java.Added(now, "")
	results := p.apply(ctx, uses, &p.streaks.acquire, func(i int, lease clientv3.LeaseID) step {
		return p.take(&cs[i], added+cs[i].Owner, lease)
	})
	for i := range cs {
		a, u := &answers[i], &uses[i]
		switch {
		case u.idle:
		case results[i].err != nil:
			a.Err = results[i].err
		default:
			a.Answer, a.Err = p.taken(ctx, &cs[i], added, u, results[i].GetResponseTxn())
		}
	}
	p.leases.settle(uses)
	return answers
}

// look answers the claims without a lease that cannot win, and makes them idle.
func (p *Provider) look(ctx context.Context, cs []shedlock.Claim, uses []use, answers []shedlock.BatchAnswer) {
	ops := make([]op, 0, len(cs))
	for i := range cs {
		if uses[i].lease == nil {
			ops = p.appendReads(ops, &cs[i])
		}
	}
	results := p.send(ctx, ops)
	for i := range cs {
		if uses[i].lease != nil {
			continue
		}
		a, c := &answers[i], &cs[i]
		e, n := entry{lock: found(results[0].ResponseOp)}, 1
		if !c.Tick.IsZero() {
			e.tick, n = found(results[1].ResponseOp), 2
		}
		if a.Err = firstError(results[:n]); a.Err == nil {
			a.Answer, a.Err = p.judge(ctx, c, e)
		}
		results = results[n:]
		uses[i].idle = a.Err != nil || a.Verdict != 0
	}
}

func (p *Provider) appendReads(ops []op, c *shedlock.Claim) []op {
	ops = append(ops, get(p.locks+c.Name))
	if !c.Tick.IsZero() {
		ops = append(ops, get(p.ticks+c.Name))
	}
	return ops
}

// take returns the transaction that writes a claim's keys if it wins, and
// otherwise reads them.
func (p *Provider) take(c *shedlock.Claim, value string, lease clientv3.LeaseID) step {
	lock := p.locks + c.Name
	reads := p.appendReads(nil, c)
	win := write(&pb.PutRequest{Key: []byte(lock), Value: []byte(value), Lease: int64(lease)})
	if !c.Tick.IsZero() {
		tick := p.ticks + c.Name
		mark := write(&pb.PutRequest{Key: []byte(tick), Value: []byte(tickValue(c.Tick, c.Owner)), PrevKv: true})
		win = nest(when(valueIs(tick, pb.Compare_GREATER, tickBound(c.Tick)), reads, win, mark))
	}
	return when(writtenAt(lock, 0), do(win), reads...)
}

// taken reads the reply to take, whose value was added and then the owner.
func (p *Provider) taken(ctx context.Context, c *shedlock.Claim, added string, u *use, reply *pb.TxnResponse) (shedlock.Answer, error) {
	rs := reply.GetResponses()
	if inner := rs[0].GetResponseTxn(); inner != nil {
		rs = inner.GetResponses()
	}
	var tick *pb.ResponseOp
	if len(rs) > 1 {
		tick = rs[1]
	}
	put := rs[0].GetResponsePut()
	if put == nil {
		// The key of a repeat may be on this very lease, if a proxy sent it twice.
		a, err := p.judge(ctx, c, entry{found(rs[0]), found(tick)})
		if err == nil && a.Verdict != shedlock.Granted {
			u.outcome = unused
		}
		return a, err
	}
	last, _, err := parseTick(tick.GetResponsePut().GetPrevKv())
	if err != nil {
		// If this fails too, the executor abandons the claim again.
		_ = p.Release(ctx, shedlock.Release{Grant: shedlock.Grant{Name: c.Name, Owner: c.Owner}, Abandon: true})
		return shedlock.Answer{}, err
	}
	return shedlock.Answer{
		Verdict: shedlock.Granted, Token: put.GetHeader().GetRevision(),
		State: lockValue(added + c.Owner), LastTick: last,
	}, nil
}

// judge answers a claim that found e and wrote nothing. The answer has no
// verdict if the lock is there to be taken.
func (p *Provider) judge(ctx context.Context, c *shedlock.Claim, e entry) (shedlock.Answer, error) {
	r, err := e.record(c.Name)
	if err != nil {
		return shedlock.Answer{}, err
	}
	if !r.Held || r.Owner != c.Owner {
		if a := c.Judge(r); a.Verdict != shedlock.Granted {
			return a, nil
		}
		return shedlock.Answer{}, nil
	}
	a := shedlock.Answer{Verdict: shedlock.Granted, Token: r.Token, State: lockValue(e.lock.Value)}
	if e.tick != nil {
		before, err := p.tickBefore(ctx, p.ticks+c.Name, e.tick)
		if err == nil {
			a.LastTick, _, err = parseTick(before)
		}
		if err != nil {
			return shedlock.Answer{}, err
		}
	}
	return a, nil
}
