package mongo

import (
	"fmt"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

// The fields of a lock's document. Java writes the first three and leaves the
// others as they are, even when it takes the lock.
const (
	untilField = "lockUntil"
	sinceField = "lockedAt"
	ownerField = "lockedBy"

	tokenField = "token"
	// tokenOwnerField is the owner that the token was given to.
	tokenOwnerField = "tokenOwner"
	tickField       = "lastTick"
	// previousTickField is the last tick as the token owner's claim found it.
	previousTickField = "previousTick"
	// stampField is a random number that tells which write last extended or
	// released the lock.
	stampField = "stamp"

	// These two occur only in replies.
	clockField = "serverTime"
	foundField = "found"
)

// maxToken is far above any clock's microseconds, and far from overflow.
const maxToken = 1 << 62

// A document is a stored lock.
type document struct {
	name, owner, tokenOwner string
	until, since            time.Time
	lastTick, previousTick  time.Time
	token, stamp            int64
	// err says why the document is not a lock. It is set for all that [mayTake]
	// finds malformed.
	err error
}

// parseDocument is strict about the fields that decide a claim. It passes over
// the others if they are odd, since the next winner replaces them.
func parseDocument(raw bson.Raw) (d document) {
	elements, err := raw.Elements()
	dated := false
	for _, e := range elements {
		v, ok := e.Value(), true
		switch e.Key() {
		case "_id":
			d.name, ok = v.StringValueOK()
		case untilField:
			d.until, ok = timeOf(v)
			dated = true
		case sinceField:
			d.since, _ = timeOf(v)
		case ownerField:
			d.owner, _ = v.StringValueOK()
		case tokenField:
			d.token, ok = v.AsInt64OK()
			size, _ := v.AsFloat64OK()
			ok = ok && math.Abs(size) < maxToken || v.Type == bson.TypeNull
		case tokenOwnerField:
			d.tokenOwner, _ = v.StringValueOK()
		case tickField:
			d.lastTick, ok = timeOf(v)
			ok = ok || v.Type == bson.TypeNull
		case previousTickField:
			d.previousTick, _ = timeOf(v)
		case stampField:
			d.stamp, _ = v.Int64OK()
		}
		if !ok {
			err = fmt.Errorf("its %s is an unusable %v", e.Key(), v.Type)
		}
	}
	// A bare _id is how an upsert starts, so it has to count as free.
	if err == nil && !dated && len(elements) != 1 {
		err = fmt.Errorf("it has no %s", untilField)
	}
	if err != nil {
		d.err = fmt.Errorf("the document with _id %q is not a lock: %w; correct or delete it", d.name, err)
	}
	return d
}

func timeOf(v bson.RawValue) (time.Time, bool) {
	t, ok := v.TimeOK()
	return t.UTC(), ok
}

func (d *document) record(now time.Time) shedlock.Record {
	left := max(0, d.until.Sub(now))
	r := shedlock.Record{Name: d.name, Held: left > 0, Owner: d.owner, Since: d.since, Left: left, LastTick: d.lastTick, Now: now}
	if d.tokenOwner == d.owner {
		r.Token = d.token
	}
	return r
}

// answer tells the outcome of c from the document as c's write left it.
func (d *document) answer(c shedlock.Claim, now time.Time) (shedlock.Answer, error) {
	if d.err != nil {
		return shedlock.Answer{}, d.err
	}
	r := d.record(now)
	if r.Held && r.Owner == c.Owner {
		return d.granted(), nil
	}
	if a := c.Judge(r); a.Verdict != shedlock.Granted {
		return a, nil
	}
	return shedlock.Answer{}, errUndecided
}

func (d *document) granted() shedlock.Answer {
	return shedlock.Answer{Verdict: shedlock.Granted, Token: d.token, LastTick: d.previousTick}
}
