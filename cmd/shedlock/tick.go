package main

import (
	"errors"
	"time"

	"github.com/shedlock-go/shedlock/schedule"
)

// maxEarly is the most that a start may precede the tick that it is meant for.
const maxEarly = 5 * time.Second

// parseOncePer reads the schedule of --once-per. Of an expression's two meanings
// it takes the wider, which has each tick that the caller may be started for.
func parseOncePer(expr, zone string) (schedule.Trigger, error) {
	trigger, err := parseTrigger(expr, zone)
	if ambiguous, ok := errors.AsType[*schedule.AmbiguousCronError](err); ok {
		trigger, err = parseTrigger(ambiguous.Either, zone)
	}
	return trigger, inFlagTerms(err)
}

// tickToServe returns the tick that a start at now is meant for. That is the
// latest one, unless the next is very near: whatever started this process may
// have a clock that is ahead. It is zero for a schedule that is switched off.
func tickToServe(trigger schedule.Trigger, now time.Time) time.Time {
	latest, next := trigger.Latest(now), trigger.Next(now)
	if next.Sub(now) <= min(next.Sub(latest)/10, maxEarly) {
		return next
	}
	return latest
}
