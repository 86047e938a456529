package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/shedlock-go/shedlock/integration/proxy"
)

var networkFaults = []fault{
	network("delay", func(p *proxy.Proxy) { p.Delay(400*time.Millisecond, 0) }, func(p *proxy.Proxy) { p.Delay(0, 400*time.Millisecond) }),
	network("hold back", (*proxy.Proxy).HoldRequests, (*proxy.Proxy).HoldReplies),
	network("drop", (*proxy.Proxy).DropRequests, (*proxy.Proxy).DropReplies),
	network("cut", (*proxy.Proxy).Refuse, func(p *proxy.Proxy) { p.CutAfter(0, 1) }),
	network("cut short", func(p *proxy.Proxy) { p.CutAfter(1500, 0) }, func(p *proxy.Proxy) { p.CutAfter(0, 1500) }),
	{"deliver late", (*trial).deliverLate},
	{"overtake", (*trial).overtake},
}

// network is a fault that harms the requests or the replies of some processes or all.
func network(name string, requests, replies func(*proxy.Proxy)) fault {
	return fault{name, func(t *trial, ctx context.Context, rng *rand.Rand) error {
		chosen, harm := victims(rng, t.processes, len(t.processes)), requests
		if rng.IntN(2) == 0 {
			harm = replies
		}
		eachLink(chosen, harm)
		pause(ctx, between(rng, lease/8, lease+lease/4))
		eachLink(chosen, (*proxy.Proxy).Heal)
		return nil
	}}
}

// deliverLate holds all requests until their impatient senders have given up, or
// exited, and then delivers them.
func (t *trial) deliverLate(ctx context.Context, _ *rand.Rand) error {
	eachLink(t.processes, (*proxy.Proxy).HoldRequests)
	t.outlastSenders(ctx)
	eachLink(t.processes, (*proxy.Proxy).Heal)
	return nil
}

// overtake is deliverLate for the open connections alone, so that a retry or a
// release can reach the store before the claim that it follows.
func (t *trial) overtake(ctx context.Context, _ *rand.Rand) error {
	eachLink(t.processes, (*proxy.Proxy).HoldOpenRequests)
	pause(ctx, 3*impatience)
	eachLink(t.processes, (*proxy.Proxy).Heal)
	return nil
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

func eachLink(chosen []*process, do func(*proxy.Proxy)) {
	for _, p := range chosen {
		for _, link := range p.links {
			do(link)
		}
	}
}
