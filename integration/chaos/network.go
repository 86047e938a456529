package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// network applies a toxic to the requests or the replies of some processes or all.
func network(name, toxic, attributes string) fault {
	return fault{name, func(t *trial, ctx context.Context, rng *rand.Rand) error {
		chosen, stream := victims(rng, t.processes, len(t.processes)), []string{"upstream", "downstream"}[rng.IntN(2)]
		defer heal(ctx, chosen)
		err := poison(chosen, fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": {%s}}`, toxic, stream, attributes))
		pause(ctx, between(rng, lease/8, lease+lease/4))
		return err
	}}
}

// deliverLate holds all requests until their impatient senders have given up, or
// exited, and then delivers them.
func (t *trial) deliverLate(ctx context.Context, _ *rand.Rand) error {
	defer heal(ctx, t.processes)
	err := holdRequests(t.processes, 1)
	t.outlastSenders(ctx)
	return err
}

// overtake is deliverLate for half of the connections, so that a retry or a
// release can reach the store before the claim that it follows.
func (t *trial) overtake(ctx context.Context, _ *rand.Rand) error {
	defer heal(ctx, t.processes)
	err := holdRequests(t.processes, 0.5)
	pause(ctx, 3*impatience)
	return err
}

// outlastSenders is called while no write can land. It waits until the claims
// sent so far have run out of time, and notes that they must not spend their ticks.
func (t *trial) outlastSenders(ctx context.Context) {
	from := now()
	pause(ctx, 3*impatience)
	if t.store.heedsDeadline {
		t.record(event{Kind: blocked, At: from, Until: now()})
	}
	// A batch's deadline can be later than that of its first claim.
	pause(ctx, impatience)
}

// holdRequests keeps back the requests on a share of the connections until [heal].
func holdRequests(chosen []*process, share float64) error {
	return poison(chosen, fmt.Sprintf(`{"type": "latency", "stream": "upstream", "toxicity": %g, "attributes": {"latency": %d}}`,
		share, time.Hour.Milliseconds()))
}

func poison(chosen []*process, toxic string) error {
	return forEach(chosen, func(p *process) (err error) {
		for _, link := range p.links {
			_, failure := link.Toxics.AddToxicJson(strings.NewReader(toxic))
			err = errors.Join(err, failure)
		}
		return err
	})
}

func heal(ctx context.Context, chosen []*process) {
	for _, p := range chosen {
		for _, link := range p.links {
			link.Toxics.ResetToxics(ctx)
		}
	}
}
