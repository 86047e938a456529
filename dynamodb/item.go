package dynamodb

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
)

const (
	sortSuffix = "_SortKey"
	// maxSortKey is DynamoDB's limit, in bytes. A partition key takes any name.
	maxSortKey = 1024
	timeWidth  = int64(len("2006-01-02T15:04:05.000Z"))
)

// noTick is stored where there is no tick. It sorts before all.
var noTick = time.Unix(0, 0)

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func stamp(t time.Time) types.AttributeValue { return text(java.Time(t)) }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func (p *Provider) key(name string) (attributes, error) {
	key := attributes{p.partitionKey: text(name)}
	if p.sortKey != "" {
		if limit := maxSortKey - len(sortSuffix); len(name) > limit {
			return nil, fmt.Errorf("the name has %d bytes; in a table with a sort key the limit is %d", len(name), limit)
		}
		key[p.sortKey] = text(name + sortSuffix)
	}
	return key, nil
}

// An item is a stored lock. Java writes lockUntil, lockedAt and lockedBy and
// leaves the other attributes as they are, so these count only while they
// match its three: lockToken while tokenOwner is lockedBy, and releasedAt while
// it is lockUntil.
type item struct {
	until, since time.Time
	// rawUntil is lockUntil as stored, or empty.
	rawUntil, owner string
	// ours says that the owner is not Java's.
	ours     bool
	token    int64
	released bool
	// previousTick is the last tick as the owner's claim found it, if that had a tick.
	lastTick, previousTick time.Time
}

// parse reads an item, which is free if it has no attributes.
func (p *Provider) parse(name string, found attributes) (item, error) {
	r := reader{found: found}
	it := item{
		until: r.time("lockUntil"), rawUntil: r.text("lockUntil"), since: r.time("lockedAt"), owner: r.text("lockedBy"),
		token: r.token("lockToken"), lastTick: r.tick("lastTick"), previousTick: r.tick("previousTick"),
	}
	it.released = it.rawUntil == r.text("releasedAt")
	it.ours = it.owner == r.text("tokenOwner")
	if r.err != nil {
		return item{}, fmt.Errorf("item %q of table %q is no ShedLock record: %w; delete it or use another name", name, p.table, r.err)
	}
	return it, nil
}

// live reports whether the lock may still be in force.
func (it *item) live(now span) bool { return !it.released && it.until.After(now.earliest) }

func (it *item) record(name string, now span) shedlock.Record {
	r := shedlock.Record{
		Name: name, Held: it.live(now), Owner: it.owner, Since: it.since,
		LastTick: it.lastTick, Now: now.likely(),
	}
	if it.ours {
		r.Token = it.token
	}
	if r.Held {
		r.Left = it.until.Sub(now.earliest)
	}
	return r
}

// A reader takes attributes that may be absent, and keeps an error for one
// that is malformed.
type reader struct {
	found attributes
	err   error
}

func (r *reader) text(name string) string {
	if s, ok := r.found[name].(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	if _, present := r.found[name]; present {
		r.err = fmt.Errorf("%s is no string", name)
	}
	return ""
}

func (r *reader) time(name string) time.Time {
	if _, present := r.found[name]; !present {
		return time.Time{}
	}
	t, err := java.ParseTime(r.text(name))
	if err != nil {
		r.err = fmt.Errorf("%s is no time such as %s", name, java.Time(noTick))
	}
	return t
}

func (r *reader) tick(name string) time.Time {
	if t := r.time(name); t.After(noTick) {
		return t
	}
	return time.Time{}
}

func (r *reader) token(name string) int64 {
	value, present := r.found[name]
	if n, ok := value.(*types.AttributeValueMemberN); ok {
		if token, err := strconv.ParseInt(n.Value, 10, 64); err == nil && token > 0 && token < math.MaxInt64 {
			return token
		}
	}
	if present {
		r.err = fmt.Errorf("%s is no positive whole number", name)
	}
	return 0
}
