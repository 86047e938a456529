package volatile

import (
	"time"

	"github.com/shedlock-go/shedlock/providers/rules"
)

// Began returns when Owner took the lock.
func (e Entry) Began() time.Time {
	if e.Since.IsZero() {
		return time.UnixMicro(e.Token) // A token is the time of its claim.
	}
	return e.Since
}

// Merge returns a stored lock with what e knows that is later, for a store that
// decides in Go. Processes may restore in any order.
func (e Entry) Merge(stored rules.Entry, now rules.Now) rules.Entry {
	// Another process may have put back a pause that ended before this lock began.
	outdated := !stored.Live(now) || stored.Owner != "" && stored.Since.Before(e.Began().Truncate(time.Millisecond))
	switch holds := e.Owner != "" && stored.HeldBy(e.Owner, now); {
	case holds && e.Left == 0:
		stored.Until, stored.Released = now.Earliest, true
	case !holds && e.Left > 0 && outdated:
		stored.Owner, stored.Token, stored.Since = e.Owner, e.Token, e.Began()
		stored.Until, stored.Released, stored.PreviousTick = now.Latest.Add(e.Left), false, stored.LastTick
	}
	if e.LastTick.After(stored.LastTick) {
		stored.LastTick, stored.PreviousTick = e.LastTick, e.LastTick
		if !stored.Live(now) {
			stored.Owner, stored.Since, stored.Released = e.TickOwner, time.Time{}, true
		}
	}
	if e.OwnsTick && stored.Owner == e.Owner && stored.LastTick.Equal(e.LastTick) && !stored.PreviousTick.Equal(e.PreviousTick) {
		stored.PreviousTick = e.PreviousTick
	}
	return stored
}
