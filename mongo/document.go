package mongo

import (
	"fmt"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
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
	// stampField is a random number that tells which write last changed the
	// document, other than a claim.
	stampField = "stamp"

	// These two occur only in replies.
	clockField = "serverTime"
	foundField = "found"
)

// maxToken is far above any clock's microseconds, and far from overflow.
const maxToken = 1 << 62

// A document is a stored lock.
type document struct {
	rules.Entry
	name string
	// err says why the document is not a lock. It is set for all whose types fail
	// [isFree].
	err error
}

// parseDocument is strict about the fields that decide a claim. It ignores
// the others if they are odd, since the next winner replaces them. Nil is a name
// without a document.
func parseDocument(raw bson.Raw) (d document) {
	if raw == nil {
		return d
	}
	elements, err := raw.Elements()
	dated, tokenOwner := false, ""
	for _, e := range elements {
		v, ok := e.Value(), true
		switch e.Key() {
		case "_id":
			d.name, ok = v.StringValueOK()
		case untilField:
			d.Until, ok = timeOf(v)
			dated = true
		case sinceField:
			d.Since, _ = timeOf(v)
		case ownerField:
			d.Owner, _ = v.StringValueOK()
		case tokenField:
			d.Token, ok = v.AsInt64OK()
			size, _ := v.AsFloat64OK()
			ok = ok && math.Abs(size) < maxToken || v.Type == bson.TypeNull
		case tokenOwnerField:
			tokenOwner, _ = v.StringValueOK()
		case tickField:
			d.LastTick, ok = timeOf(v)
			ok = ok || v.Type == bson.TypeNull
		case previousTickField:
			d.PreviousTick, _ = timeOf(v)
		}
		if !ok {
			err = fmt.Errorf("its %s is an unusable %v", e.Key(), v.Type)
		}
	}
	if tokenOwner != d.Owner {
		d.Token = 0 // Java has taken the lock since.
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

// answer tells the outcome of c from the document as c's write left it. A claim
// that won now counts as a repeat. One that would win now was too late, or the lock
// was freed between its write and the read.
func (d document) answer(c shedlock.Claim, serverTime time.Time) (shedlock.Answer, error) {
	if d.err != nil {
		return shedlock.Answer{}, d.err
	}
	a, next := rules.Acquire(d.Entry, rules.At(serverTime), c)
	if next != nil {
		return shedlock.Answer{}, errUndecided
	}
	return a, nil
}
