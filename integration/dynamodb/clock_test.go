package dynamodb_test

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
)

// A service whose clock is shifted is a node whose clock is wrong the other way.
func TestWrongNodeClock(t *testing.T) {
	t.Parallel()
	for _, shift := range []time.Duration{-time.Hour, -1700 * time.Millisecond, 600 * time.Millisecond, 3 * time.Minute} {
		t.Run(shift.String(), func(t *testing.T) {
			f := setUp(t)
			service := f.front()
			service.shift.Store(int64(shift))
			p := f.open(service.URL)

			// As the holder, it writes what is right by the service's clock.
			before := service.now()
			g := f.Take(p, "ours")
			if until := f.timeOf("ours", "lockUntil"); until.Before(before.Add(long)) || until.After(service.now().Add(long+30*time.Second)) {
				t.Errorf("a lock of %v, taken at %v, lasts until %v", long, before, until)
			}
			if f.Release(p, g); f.timeOf("ours", "lockUntil").After(service.now()) {
				t.Error("a released lock is live by the service's clock")
			}

			// As the taker, it waits out a lock of a node whose clock is right.
			until := service.now().Add(700 * time.Millisecond).Truncate(time.Millisecond)
			f.put(javaItem("theirs", until))
			for ; ; time.Sleep(10 * time.Millisecond) {
				sent := service.now()
				a, err := p.Acquire(t.Context(), calls.Claim("theirs", long))
				f.OK(err)
				if a.Verdict == shedlock.Granted {
					break
				} else if sent.Sub(until) > p.Traits().Slack {
					t.Fatalf("still refused %v after the lock's end", sent.Sub(until))
				}
			}
			if early := until.Sub(service.now()); early > 0 {
				t.Errorf("took the lock %v before its end", early)
			}

			c := calls.Claim("tick", long)
			c.Tick = service.now().Add(11 * time.Minute).Truncate(time.Second)
			f.Expect(p, c, shedlock.TickAhead)
			c.Tick = c.Tick.Add(-2 * time.Minute)
			f.Expect(p, c, shedlock.Granted)
		})
	}
}

// The node's clocks stood still for five minutes, as in a frozen virtual machine.
func TestFrozenNode(t *testing.T) {
	f := setUp(t)
	service := f.front()
	exec := shedlock.New(f.open(service.URL), shedlock.WithStoreTimeout(time.Minute))
	var l *shedlock.Lock
	for _, step := range []func() error{
		func() (err error) {
			l, err = exec.Acquire(t.Context(), shedlock.Config{Name: "job", AtMostFor: long})
			return err
		},
		func() error { return l.Extend(t.Context(), long+time.Minute) },
	} {
		service.shift.Add(int64(5 * time.Minute))
		before := service.now()
		if f.OK(step()); f.timeOf("job", "lockUntil").Before(before.Add(long)) {
			t.Fatalf("at %v, the lock lasts only until %v", before, f.timeOf("job", "lockUntil"))
		}
	}
}

func TestNoDate(t *testing.T) {
	f := setUp(t)
	f.open(f.endpoint)
	service := f.front()
	service.handle(func(c call) *reply {
		out := service.pass(c)
		out.header["Date"] = nil
		return out
	})
	f.Mentions(f.openError(f.url(service.URL)), "Date header")
}

// A node that polls knows the time well; one that has just started does not.
func TestFreeForOneIsFreeForAll(t *testing.T) {
	f := setUp(t)
	watcher := f.open(f.endpoint)
	f.put(javaItem("job", time.Now().Truncate(time.Second).Add(2300*time.Millisecond)))
	for held := true; held; time.Sleep(10 * time.Millisecond) {
		r, err := watcher.Inspect(t.Context(), "job")
		f.OK(err)
		held = r.Held
	}
	f.Take(f.open(f.endpoint), "job")
}
