package nats_test

import (
	"sync"
	"testing"

	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/nats"
)

// The end of a subscription costs the server a search of all unanswered requests.
func TestCallsInFlightShareASubscription(t *testing.T) {
	f := setUp(t)
	link := proxy.New(t, f.server.Addr)
	f = on(t, &servers.Server{URL: link.URL(f.server.URL)}, f.bucket)
	p, err := nats.New(f.js, nats.WithBucket(f.bucket))
	f.OK(err)
	defer p.Close()
	f.inspect(p, "any")

	const calls = 20
	conn := f.js.Conn()
	idle, sent := conn.NumSubscriptions(), conn.Stats().OutMsgs
	link.HoldReplies()
	var wg sync.WaitGroup
	for range calls {
		wg.Go(func() { _, _ = p.Inspect(t.Context(), "job") }) // It may time out on a busy machine.
	}
	// Each call reads its lock and the epoch.
	f.eventually("the requests have left", func() bool { return conn.Stats().OutMsgs >= sent+2*calls })
	if n := conn.NumSubscriptions() - idle; n > 1 {
		t.Errorf("%d calls have %d subscriptions", calls, n)
	}
	link.Heal()
	wg.Wait()
	f.eventually("the subscription has ended", func() bool { return conn.NumSubscriptions() <= idle })
}
