package gocron_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"github.com/shedlock-go/shedlock"
	shedgocron "github.com/shedlock-go/shedlock/gocron"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// A lateClock is behind the true time.
type lateClock struct {
	clockwork.Clock
	by time.Duration
}

func (c lateClock) Now() time.Time { return c.Clock.Now().Add(-c.by) }

type node struct {
	store shedlock.Provider
	terms shedlock.Config
	late  time.Duration
}

func (n node) start(t *testing.T, when gocron.JobDefinition, task func(), options ...gocron.JobOption) {
	locker, err := shedgocron.NewLocker(shedlock.New(n.store), n.terms)
	if err != nil {
		t.Fatal(err)
	}
	s, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker), gocron.WithLocation(time.UTC),
		gocron.WithClock(lateClock{clockwork.NewRealClock(), n.late}), gocron.WithStopTimeout(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.NewJob(when, gocron.NewTask(task), append(options, gocron.WithName("job"))...); err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() {
		if err := s.Shutdown(); err != nil {
			t.Error(err)
		}
	})
}

func TestShortJobRunsOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		when           gocron.JobDefinition
		late, watching time.Duration
		terms          shedlock.Config
		want           int32
	}{
		"each second":  {when: gocron.CronJob("* * * * * *", true), late: 400 * time.Millisecond, watching: 20500 * time.Millisecond, want: 20},
		"each minute":  {when: gocron.CronJob("* * * * *", false), late: 25 * time.Second, watching: 10 * time.Minute, want: 10},
		"uneven hours": {when: gocron.CronJob("0 9,10 * * *", false), late: 25 * time.Second, watching: 48 * time.Hour, want: 4},
		"duration":     {when: gocron.DurationJob(10 * time.Second), watching: 100 * time.Second, want: 10},
		"own hold": {when: gocron.CronJob("0 * * * *", false), late: 3 * time.Minute, watching: 3*time.Hour + 30*time.Minute,
			terms: shedlock.Config{AtLeastFor: 5 * time.Minute}, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var runs atomic.Int32
				store := memory.New()
				// By now both clocks are past midnight's tick.
				time.Sleep(tc.late + time.Millisecond)
				for _, late := range []time.Duration{0, tc.late} {
					node{store, tc.terms, late}.start(t, tc.when, func() { runs.Add(1) })
					time.Sleep(10 * time.Millisecond)
				}
				time.Sleep(tc.watching)
				if got := runs.Load(); got != tc.want {
					t.Errorf("%d runs, want %d", got, tc.want)
				}
			})
		})
	}
}

func TestLongJobKeepsItsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs, held atomic.Int32
		store := memory.New()
		for range 2 {
			node{store: store, terms: shedlock.Config{Name: "app-"}}.start(t, gocron.CronJob("* * * * *", false), func() {
				runs.Add(1)
				time.Sleep(270 * time.Second)
			}, gocron.WithEventListeners(gocron.AfterLockError(func(_ uuid.UUID, _ string, err error) {
				if errors.Is(err, shedlock.ErrHeld) {
					held.Add(1)
				}
			})))
		}
		time.Sleep(6*time.Minute + time.Second)
		record, _ := store.Inspect(t.Context(), "app-job")
		if runs.Load() != 2 || held.Load() != 10 || !record.Held {
			t.Errorf("%d runs, %d refusals and %+v; want 2, 10 and a held lock", runs.Load(), held.Load(), record)
		}
	})
}

func TestBadTerms(t *testing.T) {
	_, err := shedgocron.NewLocker(shedlock.New(memory.New()), shedlock.Config{AtLeastFor: time.Hour, AtMostFor: time.Minute})
	if !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("NewLocker = %v, want ErrConfig", err)
	}
}

func ExampleNewLocker() {
	locker, err := shedgocron.NewLocker(shedlock.New(memory.New()), shedlock.Config{})
	if err != nil {
		log.Fatal(err)
	}
	s, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker))
	if err != nil {
		log.Fatal(err)
	}
	ran := make(chan string)
	_, err = s.NewJob(gocron.CronJob("0 6 * * *", false), gocron.NewTask(func(context.Context) { ran <- "report" }),
		gocron.WithName("report"), gocron.WithStartAt(gocron.WithStartImmediately()))
	if err != nil {
		log.Fatal(err)
	}
	s.Start()
	fmt.Println(<-ran, s.Shutdown())
	// Output: report <nil>
}
