package providertest

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// broken is the memory store, with batches, and with one defect or none.
type broken struct {
	*memory.Provider
	defect string
}

// caughtBy names, for each defect, the check that must fail.
var caughtBy = map[string]string{
	"no owner check on release":   "StaleHolder",
	"no owner check on extension": "StaleHolder",
	"no at-least hold":            "AtLeastFor",
	"a forgotten tick":            "Ticks",
	"a check-then-write race":     "Race",
	"early expiry":                "Expiry",
	"a token that does not rise":  "LockAndUnlock",
	"names cut short":             "LongNames",
	"names without case":          "Names",
	"a tick that stays shut":      "TickAbandoned",
	"a batch out of order":        "Batch",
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
	c.Name = p.name(c.Name)
	switch p.defect {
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

func (broken) BatchLimits() (size, flights int) { return 50, 1 }

const defectVariable = "PROVIDERTEST_DEFECT"

// TestSuite passes, unless TestSuiteCatchesDefects has planted a defect.
func TestSuite(t *testing.T) {
	t.Parallel()
	p := broken{memory.New(), os.Getenv(defectVariable)}
	Run(t, func(*testing.T) shedlock.Provider { return p }, Options{})
}

func TestSuiteCatchesDefects(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	for defect, check := range caughtBy {
		wg.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^TestSuite$/^"+check+"$")
			cmd.Env = append(os.Environ(), defectVariable+"="+defect)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "--- FAIL: TestSuite/"+check+" ") {
				t.Errorf("check %s does not catch %s: %v\n%s", check, defect, err, out)
			}
		})
	}
	wg.Wait()
}
