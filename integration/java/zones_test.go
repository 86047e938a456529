package java_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

// A JVM east of UTC finds Go's live lock hours overdue, and takes it.
func TestLockTakenByJavaInAnotherZoneIsLost(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, table table) {
		java, url := sqlSetup{jvm: east, table: table}.open(t)
		const lease = 15 * time.Second
		lock, err := openGo(t, url).Acquire(t.Context(), shedlock.Config{Name: "job", KeepAlive: lease})
		must(t, err)
		take(t, java, shedlock.Config{Name: "job", AtMostFor: long})
		end := lock.Deadline()
		select {
		case <-lock.Context().Done():
		case <-time.After(patience):
		}
		if cause := lock.Release(t.Context()); !errors.Is(cause, shedlock.ErrLost) || !strings.Contains(cause.Error(), "timezone") {
			t.Errorf("the lock ended with %q, want ErrLost and the cause", cause)
		}
		if time.Until(end) < time.Second {
			t.Error("the lock ran out, though a renewal had found it gone")
		}
	})
}

// With timezone=UTC, a JVM west of UTC seems to write locks that ended hours ago.
func TestWrongZoneIsNoticed(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, table table) {
		java, url := sqlSetup{jvm: west, table: table}.open(t)
		c := shedlock.Config{Name: "job", AtMostFor: long}
		take(t, java, c)()
		node := openGo(t, url+"&timezone=UTC")
		_, err := node.Inspect(t.Context(), c.Name)
		must(t, err)
		wins(t, java, c.Name, time.Time{})

		zone, err := time.LoadLocation(west.zone)
		must(t, err)
		want := "timezone=" + time.Now().In(zone).Format("-07:00")
		if _, err := node.Acquire(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("a claim on Java's live lock: %v, want an error with %q", err, want)
		}
		skips(t, openGo(t, url+"&"+want), c.Name)
	})
}

func onBoth(t *testing.T, test func(*testing.T, table)) {
	together(t, map[string]func(*testing.T){
		"mysql":    func(t *testing.T) { test(t, mysqlTimestamp) },
		"postgres": func(t *testing.T) { test(t, pgTimestamp) },
	})
}
