package providertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// broken is a client of the memory store, with batches and a limit on names, and with one defect or none.
type broken struct {
	*memory.Provider
	defect string
	gate   *gate
	// client is the test that closes this client.
	client *testing.T
}

func (p broken) name(name string) string {
	switch p.defect {
	case "names cut short":
		return name[:min(len(name), 64)]
	case "names without case":
		return strings.ToLower(name)
	}
	return name
}

func (p broken) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	return storeutil.Await(ctx, func() (shedlock.Answer, error) {
		p.gate.pass(c.Owner)
		return p.acquire(ctx, c)
	})
}

func (p broken) acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	if c.Name = p.name(c.Name); len(c.Name) > 800 {
		if p.defect == "a long name with a plain error" {
			return shedlock.Answer{}, errors.New("the limit is 800 bytes")
		}
		return shedlock.Answer{}, fmt.Errorf("%w: the limit is 800 bytes", shedlock.ErrConfig)
	}
	switch p.defect {
	case "a claim without its deadline", "an abandon that a claim overtakes", "a stalled claim that lands":
		ctx = context.WithoutCancel(ctx)
	case "locks that end with their client":
		p.client.Cleanup(func() {
			_ = p.Release(context.WithoutCancel(ctx), shedlock.Release{Grant: grantOf(c, shedlock.Answer{})})
		})
	case "a refusal that rests on a prefetch":
		if seen, ok := c.Prefetched.(shedlock.Record); ok && seen.Held {
			return c.Judge(seen), nil
		}
	case "a forgotten tick":
		c.Tick = time.Time{}
	case "early expiry":
		c.For /= 100
	case "a check-then-write race":
		if r, _ := p.Inspect(ctx, c.Name); !r.Held {
			time.Sleep(20 * time.Millisecond)
			r, _ = p.Inspect(ctx, c.Name)
			_ = p.Unlock(ctx, r, false)
		}
	}
	a, err := p.Provider.Acquire(ctx, c)
	if p.defect == "a token that does not rise" {
		a.Token = 1
	}
	return a, err
}

func (p broken) Prefetch(ctx context.Context, names []string) ([]any, error) {
	if p.defect != "a refusal that rests on a prefetch" {
		return p.Provider.Prefetch(ctx, names)
	}
	seen, err := p.Inspect(ctx, names[0])
	return []any{seen}, err
}

func (p broken) grant(ctx context.Context, g shedlock.Grant, anyOwner bool) shedlock.Grant {
	if g.Name = p.name(g.Name); anyOwner {
		r, _ := p.Inspect(ctx, g.Name)
		g.Owner = r.Owner
	}
	return g
}

func (p broken) Extend(ctx context.Context, e shedlock.Extension) error {
	e.Grant = p.grant(ctx, e.Grant, p.defect == "no owner check on extension")
	return p.Provider.Extend(ctx, e)
}

func (p broken) Release(ctx context.Context, r shedlock.Release) error {
	r.Grant = p.grant(ctx, r.Grant, p.defect == "no owner check on release")
	switch p.defect {
	case "no at-least hold":
		r.Hold = 0
	case "a century cut to a day":
		r.Hold = min(r.Hold, 24*time.Hour)
	case "a tick that stays shut":
		r.Abandon = false
	}
	return p.Provider.Release(ctx, r)
}

func each[Q, R any](ctx context.Context, qs []Q, do func(context.Context, Q) R) (results []R, _ error) {
	for _, q := range qs {
		results = append(results, do(ctx, q))
	}
	return results, nil
}

func (p broken) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	answers, err := each(ctx, cs, func(ctx context.Context, c shedlock.Claim) (a shedlock.BatchAnswer) {
		a.Answer, a.Err = p.Acquire(ctx, c)
		return a
	})
	if p.defect == "a batch out of order" {
		answers[0], answers[1] = answers[1], answers[0]
	}
	return answers, err
}

func (p broken) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return each(ctx, es, p.Extend)
}

func (p broken) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return each(ctx, rs, p.Release)
}

func (broken) BatchLimits() (size, inFlight int) { return 50, 1 }

func (p broken) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	r, err := p.Provider.Inspect(ctx, name)
	if p.defect == "a forgotten owner" && !r.Held {
		r.Owner = ""
	}
	return r, err
}

func (p broken) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	records, err := p.Provider.InspectBatch(ctx, names)
	if p.defect == "readings out of order" {
		records[1], records[3] = records[3], records[1]
	}
	return records, err
}

func (p broken) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	if p.defect == "an unlock that ignores the time" {
		seen.Since = time.Time{}
	}
	return p.Provider.Unlock(ctx, seen, forgetTick)
}

func (p broken) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	if p.defect == "a prune of what was used since" {
		seen, _ = each(ctx, seen, func(ctx context.Context, r shedlock.Record) shedlock.Record {
			r, _ = p.Inspect(ctx, r.Name)
			return r
		})
	}
	return p.Provider.Prune(ctx, seen)
}

func (p broken) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	records, _ = each(ctx, records, func(ctx context.Context, r shedlock.RunRecord) shedlock.RunRecord {
		switch p.defect {
		case "run records cut short":
			r.Data = r.Data[:min(len(r.Data), 4000)]
		case "run records without case":
			r.Name = strings.ToLower(r.Name)
		case "a swap that ignores the version":
			current, _ := p.ReadRuns(ctx, []string{r.Name})
			r.Version = current[0].Version
		case "a run record that is listed":
			_, _ = p.Acquire(ctx, newClaim(r.Name+":runs", long, time.Time{}))
		}
		return r
	})
	return p.Provider.SwapRuns(ctx, records)
}

// A gate is a Link that claims pass.
type gate struct {
	mu     sync.Mutex
	text   string
	do     func()
	healed chan struct{} // nil unless requests are held
}

func (g *gate) OnRequest(text string, do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.text, g.do = text, do
}

func (g *gate) HoldRequests() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.healed = make(chan struct{})
}

func (g *gate) Heal() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.healed != nil {
		close(g.healed)
		g.healed = nil
	}
}

// pass returns once the request may go on.
func (g *gate) pass(request string) {
	g.mu.Lock()
	text, do := g.text, g.do
	g.mu.Unlock()
	if request == text {
		do()
	}
	g.mu.Lock()
	healed := g.healed
	g.mu.Unlock()
	if healed != nil {
		<-healed
	}
}
