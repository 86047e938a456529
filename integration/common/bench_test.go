package common_test

import (
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// BenchmarkRoundTrips counts them for single calls on an existing record, one call
// straight after another.
func BenchmarkRoundTrips(b *testing.B) {
	for _, store := range servers.All {
		b.Run(store.Name, func(b *testing.B) {
			server := servers.Shared(b, store)
			network := proxy.New(b, server.Addr)
			p, err := providers.Open(b.Context(), network.URL(server.URL))
			if err != nil {
				b.Fatal(err)
			}
			defer p.Close()
			exec, c := shedlock.New(p), shedlock.Config{Name: rand.Text(), AtMostFor: time.Minute}
			trips := map[string]int{}
			count := func(call string, want error, do func() error) {
				before := network.RoundTrips()
				if err := do(); !errors.Is(err, want) {
					b.Fatalf("%s: %v", call, err)
				}
				trips[call] += network.RoundTrips() - before
			}
			round := func() {
				var l *shedlock.Lock
				count("acquire", nil, func() (err error) { l, err = exec.Acquire(b.Context(), c); return err })
				count("skip", shedlock.ErrHeld, func() error { _, err := exec.Acquire(b.Context(), c); return err })
				count("release", nil, func() error { return l.Release(b.Context()) })
			}
			round()
			round()
			clear(trips)
			for b.Loop() {
				round()
			}
			for call, n := range trips {
				b.ReportMetric(float64(n)/float64(b.N), "trips/"+call)
			}
		})
	}
}
