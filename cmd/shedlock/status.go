package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
)

// unlimited is the time left above which a lock counts as having no end, like
// one that is held until the year 9999.
const unlimited = 50 * 365 * 24 * time.Hour

// known reports whether the store has any record of the name.
func known(s shedlock.Status) bool {
	return s.Held || s.Owner != "" || !s.LastTick.IsZero() || len(s.Runs) > 0
}

func state(s shedlock.Status) string {
	switch {
	case s.Paused():
		return "paused"
	case s.Pause != nil && s.Held:
		return "pausing"
	case s.Waiting:
		return "waiting"
	case s.Held:
		return "held"
	}
	return "free"
}

// endless reports whether a lock lasts until somebody unlocks it.
func endless(s shedlock.Status) bool {
	// A TIMESTAMP column of MySQL ends in 2038, and so does a pause without end in it.
	return s.Left > unlimited || s.Paused() && s.Pause != nil && s.Pause.Until.IsZero()
}

// lastOutcome is empty if the last run is not recorded, as when an older release
// has run a tick since the newest recorded one.
func lastOutcome(s shedlock.Status) string {
	if !slices.ContainsFunc(s.Runs, func(r shedlock.Run) bool { return r.Manual || !r.Tick.Before(s.LastTick) }) {
		return ""
	}
	return string(s.Runs[0].Outcome)
}

func pauseReason(s shedlock.Status) string {
	if s.Pause == nil {
		return ""
	}
	return s.Pause.Reason
}

// holder describes who holds a lock, as far as the store knows.
func holder(r shedlock.Record) string {
	who := "someone"
	if r.Owner != "" {
		who = fmt.Sprintf("%q", r.Owner)
	}
	if r.Left > 0 && r.Left <= unlimited {
		who += fmt.Sprintf(" (%s left)", roughly(r.Left))
	}
	return who
}

// rfc3339 returns t in UTC, or nothing for the zero time.
func rfc3339(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// stamp is [rfc3339] for a table's cell.
func stamp(t time.Time) string { return cmp.Or(rfc3339(t), "-") }

func timeLeft(d time.Duration) string {
	if d <= 0 {
		return "-"
	}
	return roughly(d)
}

func roughly(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
