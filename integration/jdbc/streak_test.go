package jdbc_test

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// A node that keeps winning goes by the mark that it wrote last.
func TestWinningStreakSeesWhatChanged(t *testing.T) {
	on(t, []*servers.Store{servers.Postgres}, func(s *site) {
		p, rival := s.open(), s.open()
		tick, token := time.Now().Add(-time.Hour).Truncate(time.Second), int64(0)
		win := func(p shedlock.Provider) shedlock.Grant {
			s.Helper()
			c := tickClaim("job", tick.Add(time.Second))
			a := s.expect(p, c, shedlock.Granted)
			if a.Token <= token || !a.LastTick.Equal(tick) && !a.LastTick.IsZero() {
				s.Fatalf("got %+v after token %d and tick %v", a, token, tick)
			}
			tick, token = c.Tick, a.Token
			return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: a.Token}
		}
		for _, then := range []func(){
			func() { s.expect(p, tickClaim("job", tick), shedlock.TickDone) },
			func() { s.expect(p, tickClaim("job", tick.Add(24*time.Hour)), shedlock.TickAhead) },
			func() { defer s.release(p, win(p)); s.held(p, "job") },
			func() { s.release(p, s.take(p, "job")); s.expect(p, tickClaim("job", tick), shedlock.TickDone) },
			func() { s.release(rival, win(rival)); s.expect(p, tickClaim("job", tick), shedlock.TickDone) },
			func() { s.exec("DELETE FROM TBL"); s.release(p, win(p)) },
			func() {
				s.ok(p.Release(s.Context(), shedlock.Release{Grant: s.grant(p, tickClaim("job", tick.Add(time.Minute))), Abandon: true}))
				s.release(p, win(p))
			},
		} {
			for range 35 {
				s.release(p, win(p))
			}
			then()
		}
	})
}
