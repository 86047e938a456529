package rules_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
)

// at returns a time so many seconds after noon.
func at(seconds int) time.Time { return time.Date(2027, 1, 2, 12, 0, seconds, 0, time.UTC) }

// now is known to two seconds.
var now = rules.Now{Earliest: at(10), Likely: at(11), Latest: at(12)}

var (
	live = rules.Entry{Owner: "a", Since: at(0), Until: at(20), Token: 7, LastTick: at(0), PreviousTick: at(-60)}
	// doubtful ends within the bounds of now, and so is live.
	doubtful = *with(live, func(e *rules.Entry) { e.Until = at(11) })
	expired  = *with(live, func(e *rules.Entry) { e.Until = at(10) })
	// released was freed by a node whose estimate of the time was later than ours.
	released = *with(doubtful, func(e *rules.Entry) { e.Released = true })
	freed    = with(expired, func(e *rules.Entry) { e.Released = true })
)

func with(e rules.Entry, change func(*rules.Entry)) *rules.Entry {
	change(&e)
	return &e
}

func until(seconds int) *rules.Entry {
	return with(live, func(e *rules.Entry) { e.Until = at(seconds) })
}

func TestAcquire(t *testing.T) {
	seed := now.Likely.UnixMicro()
	taken := func(token int64, lastTick, previousTick time.Time) *rules.Entry {
		return &rules.Entry{Owner: "b", Since: at(11), Until: at(72), Token: token, LastTick: lastTick, PreviousTick: previousTick}
	}
	granted := func(token int64, lastTick time.Time) shedlock.Answer {
		return shedlock.Answer{Verdict: shedlock.Granted, Token: token, LastTick: lastTick}
	}
	var none time.Time
	for name, c := range map[string]struct {
		entry rules.Entry
		owner string
		tick  time.Time
		want  shedlock.Answer
		next  *rules.Entry
	}{
		"new":           {rules.Entry{}, "b", at(5), granted(seed, none), taken(seed, at(5), none)},
		"expired":       {expired, "b", at(5), granted(seed, at(0)), taken(seed, at(5), at(0))},
		"released":      {released, "b", none, granted(seed, at(0)), taken(seed, at(0), at(0))},
		"high token":    {rules.Entry{Token: 2 * seed}, "b", none, granted(2*seed+1, none), taken(2*seed+1, none, none)},
		"repeat":        {live, "a", at(0), granted(7, at(-60)), nil},
		"late repeat":   {expired, "a", at(0), shedlock.Answer{Verdict: shedlock.TickDone, LastTick: at(0)}, nil},
		"doubtful":      {doubtful, "b", at(5), shedlock.Answer{Verdict: shedlock.Held, Left: time.Second, LastTick: at(0)}, nil},
		"done and live": {live, "b", at(0), shedlock.Answer{Verdict: shedlock.TickDone, LastTick: at(0)}, nil},
		"ahead":         {live, "b", at(612), shedlock.Answer{Verdict: shedlock.TickAhead, Now: at(11), LastTick: at(0)}, nil},
	} {
		got, next := rules.Acquire(c.entry, now, shedlock.Claim{Name: "job", Owner: c.owner, For: time.Minute, Tick: c.tick})
		if got != c.want || !reflect.DeepEqual(next, c.next) {
			t.Errorf("%s: got %+v and %+v, want %+v and %+v", name, got, next, c.want, c.next)
		}
	}
}

func TestChanges(t *testing.T) {
	type change func(rules.Entry) (*rules.Entry, error)
	extend := func(owner string, d time.Duration) change {
		return func(e rules.Entry) (*rules.Entry, error) {
			return rules.Extend(e, now, shedlock.Extension{Owner: owner, For: d})
		}
	}
	release := func(owner string, hold time.Duration, abandon bool) change {
		return func(e rules.Entry) (*rules.Entry, error) {
			return rules.Release(e, now, shedlock.Release{Owner: owner, Hold: hold, Abandon: abandon})
		}
	}
	unlock := func(owner string, since time.Time, forgetTick bool) change {
		return func(e rules.Entry) (*rules.Entry, error) {
			return rules.Unlock(e, now, shedlock.Record{Owner: owner, Since: since}, forgetTick)
		}
	}
	reopen := func(e *rules.Entry) { e.LastTick = at(-60) }
	forget := func(e *rules.Entry) { e.LastTick, e.PreviousTick = time.Time{}, time.Time{} }
	for name, c := range map[string]struct {
		entry  rules.Entry
		change change
		next   *rules.Entry
		err    error
	}{
		"extend":              {live, extend("a", time.Minute), until(72), nil},
		"extend in doubt":     {doubtful, extend("a", time.Minute), nil, shedlock.ErrLost},
		"hold in doubt":       {doubtful, release("a", time.Minute, false), nil, shedlock.ErrLost},
		"release in doubt":    {doubtful, release("a", 0, false), freed, nil},
		"extend by less":      {live, extend("a", time.Second), nil, nil},
		"extend another's":    {live, extend("b", time.Minute), nil, shedlock.ErrLost},
		"extend expired":      {expired, extend("a", time.Minute), nil, shedlock.ErrLost},
		"extend released":     {released, extend("a", time.Minute), nil, shedlock.ErrLost},
		"release":             {live, release("a", 0, false), freed, nil},
		"shorter hold":        {live, release("a", time.Second, false), until(13), nil},
		"longer hold":         {live, release("a", time.Minute, false), until(72), nil},
		"release another's":   {live, release("b", 0, false), nil, shedlock.ErrLost},
		"hold after expiry":   {expired, release("a", time.Minute, false), nil, shedlock.ErrLost},
		"abandon":             {live, release("a", 0, true), with(*freed, reopen), nil},
		"abandon expired":     {expired, release("a", 0, true), with(expired, reopen), nil},
		"abandon again":       {*with(*freed, reopen), release("a", 0, true), nil, nil},
		"abandon another's":   {expired, release("b", 0, true), nil, shedlock.ErrLost},
		"unlock":              {live, unlock("a", at(0), false), freed, nil},
		"unlock with no time": {live, unlock("a", time.Time{}, true), with(*freed, forget), nil},
		"unlock another's":    {live, unlock("b", at(0), true), nil, shedlock.ErrHeld},
		"unlock taken again":  {live, unlock("a", at(-1), false), nil, shedlock.ErrHeld},
		"unlock free":         {expired, unlock("b", at(0), false), nil, nil},
		"forget the tick":     {expired, unlock("b", at(0), true), with(expired, forget), nil},
		"unlock no record":    {rules.Entry{}, unlock("", time.Time{}, true), nil, nil},
	} {
		if next, err := c.change(c.entry); !errors.Is(err, c.err) || !reflect.DeepEqual(next, c.next) {
			t.Errorf("%s: got %+v and error %v, want %+v and %v", name, next, err, c.next, c.err)
		}
	}
}

func TestPrune(t *testing.T) {
	seen := expired.Record("job", now)
	for entry, want := range map[*rules.Entry]bool{
		&expired: true, &released: true, &doubtful: false,
		with(expired, func(e *rules.Entry) { e.Owner = "b" }):   false,
		with(expired, func(e *rules.Entry) { e.Since = at(1) }): false,
		with(expired, func(e *rules.Entry) { e.Token++ }):       false,
	} {
		if got := rules.Prune(*entry, now, seen); got != want {
			t.Errorf("%+v may be pruned: %t, want %t", entry, got, want)
		}
	}
}

func ExampleAcquire() {
	var stored rules.Entry // as read from the store, with the store's time
	now := rules.At(time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC))

	answer, next := rules.Acquire(stored, now, shedlock.Claim{Name: "report", Owner: "node-1", For: time.Minute})
	if next != nil {
		stored = *next // on condition that the record is as it was read
	}
	fmt.Println(answer.Verdict == shedlock.Granted, stored.Until.Format(time.TimeOnly))

	answer, _ = rules.Acquire(stored, now, shedlock.Claim{Name: "report", Owner: "node-2", For: time.Minute})
	fmt.Println(answer.Verdict == shedlock.Held, answer.Left)
	// Output:
	// true 12:01:00
	// true 1m0s
}
