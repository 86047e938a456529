package storeclock_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// The store's clock is off by any amount and runs at a slightly wrong rate. Its
// servers lag it by up to 100 ms, and show it only in a Date header.
func TestBoundsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
		for range 100 {
			start, offset, rate := time.Now(), upTo(48*time.Hour)-24*time.Hour, 1+(random.Float64()-0.5)*0.95/1000
			store := func(at time.Time) time.Time { return start.Add(offset + time.Duration(float64(at.Sub(start))*rate)) }
			pause := []time.Duration{10 * time.Millisecond, 3 * time.Second, storeclock.MaxAge}[random.IntN(3)]
			var c storeclock.Clock
			for range 50 {
				sent := time.Now()
				time.Sleep(upTo(50 * time.Millisecond))
				date := store(time.Now()).Add(-upTo(100 * time.Millisecond)).UTC().Format(http.TimeFormat)
				time.Sleep(upTo(50 * time.Millisecond))
				c.ObserveDate(http.Header{"Date": {date}}, sent)

				time.Sleep(upTo(pause))
				now, ok := c.Now()
				truth := store(time.Now())
				if !ok || truth.Before(now.Earliest) || truth.After(now.Latest) || now.Latest.Sub(now.Earliest) > 1501*time.Millisecond ||
					now.Likely.Before(now.Earliest) || now.Likely.After(now.Latest) {
					t.Fatalf("at %v the bounds are %+v", truth, now)
				}
				end := time.Now().Add(upTo(time.Minute))
				ctx, cancel := context.WithDeadline(t.Context(), end)
				deadline, ok := c.Deadline(ctx)
				cancel()
				if early := store(end).Sub(deadline); !ok || early < 0 || early > 1600*time.Millisecond {
					t.Fatalf("the deadline is %v early", early)
				}
			}
		}
	})
}

func TestReadingsNarrowTheBoundsUntilTheClockJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c storeclock.Clock
		for _, offset := range []time.Duration{0, time.Hour, -time.Hour} {
			for range 20 {
				time.Sleep(1050 * time.Millisecond)
				c.Observe(time.Now().Add(offset).Truncate(time.Second), time.Second, time.Now())
			}
			truth := time.Now().Add(offset)
			if now, _ := c.Now(); truth.Before(now.Earliest) || truth.After(now.Latest) || now.Latest.Sub(now.Earliest) > 100*time.Millisecond {
				t.Errorf("at %v the bounds are %+v", truth, now)
			}
		}
	})
}

func TestUnknownTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var c storeclock.Clock
		check := func(when string, want bool) {
			_, hasNow := c.Now()
			if _, hasDeadline := c.Deadline(ctx); hasNow != want || hasDeadline != want {
				t.Errorf("%s, Now says %t and Deadline %t", when, hasNow, hasDeadline)
			}
			if deadline, ok := c.Deadline(t.Context()); !ok || !deadline.IsZero() {
				t.Errorf("%s, no deadline became %v, %t", when, deadline, ok)
			}
		}
		c.ObserveDate(http.Header{}, time.Now())
		check("with no reading", false)
		c.Observe(time.Now(), 0, time.Now())
		time.Sleep(storeclock.MaxAge)
		check("with a reading", true)
		time.Sleep(time.Second)
		check("with an old reading", false)
	})
}

func ExampleClock() {
	var clock storeclock.Clock

	sent := time.Now()
	reply := http.Header{"Date": {"Sat, 02 Jan 2027 03:04:05 GMT"}} // from any request to the store
	clock.ObserveDate(reply, sent)

	now, ok := clock.Now()
	fmt.Println(now.Earliest.Format("15:04"), ok)
	// Output: 03:04 true
}
