package dynamodb

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/rules"
)

const (
	sortSuffix = "_SortKey"
	// maxSortKey is DynamoDB's limit, in bytes. A partition key takes any name.
	maxSortKey = 1024
)

// epoch is stored where there must be a time and there is none. It sorts before all.
var epoch = time.Unix(0, 0)

type (
	value      = types.AttributeValue
	attributes = map[string]value
)

func text(s string) value { return &types.AttributeValueMemberS{Value: s} }

func stamp(t time.Time) value { return text(java.Time(t)) }

func number(n int64) value {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// newVersion returns a number that a record has never had, even before a deletion.
func newVersion() value { return number(1 + rand.Int64N(math.MaxInt64-1)) }

func (s *store) key(name string) (attributes, error) {
	key := attributes{s.partitionKey: text(name)}
	if s.sortKey != "" {
		if limit := maxSortKey - len(sortSuffix); len(name) > limit {
			return nil, fmt.Errorf("%w: the name has %d bytes; in a table with a sort key the limit is %d", shedlock.ErrConfig, len(name), limit)
		}
		key[s.sortKey] = text(name + sortSuffix)
	}
	return key, nil
}

// A version is what a write needs to know of the item that it replaces.
type version struct {
	// guards are the attributes that must be unchanged; nil stands for an absent one.
	// Our writes change lockVersion, and those of others lockUntil or lockedBy.
	guards attributes
	// token is the latest one that was given out, even if Java has run since.
	token      int64
	tokenOwner string
}

// decode reads an item. Java writes lockUntil, lockedAt and lockedBy and leaves
// the other attributes as they are, so these count only while they match its three:
// lockToken while tokenOwner is lockedBy, and releasedAt while it is lockUntil.
func (s *store) decode(name string, found attributes) (item, error) {
	if len(found) == 0 {
		return item{Name: name}, nil
	}
	r := reader{found: found}
	e := rules.Entry{
		Owner: r.text("lockedBy"), Since: r.time("lockedAt"), Until: r.time("lockUntil"),
		Released: r.text("lockUntil") == r.text("releasedAt"), LastTick: r.tick("lastTick"), PreviousTick: r.tick("previousTick"),
	}
	v := &version{guards: guardsOf(found), token: r.positive("lockToken"), tokenOwner: r.text("tokenOwner")}
	if v.tokenOwner == e.Owner {
		e.Token = v.token
	}
	if r.err != nil {
		return item{}, fmt.Errorf("item %q of table %q is no ShedLock record: %w; delete it or use another name", name, s.table, r.err)
	}
	return item{Name: name, Entry: e, Version: v}, nil
}

func guardsOf(found attributes) attributes {
	return attributes{"lockUntil": found["lockUntil"], "lockedBy": found["lockedBy"], "lockVersion": found["lockVersion"]}
}

// encode returns the attributes that store e over old; nil stands for one to remove.
func encode(e rules.Entry, old *version) attributes {
	a := attributes{
		"lockVersion": newVersion(), "lockUntil": stamp(e.Until.Add(time.Millisecond - 1)),
		"releasedAt": nil, "lockedBy": nil, "lockedAt": nil, "lastTick": nil, "previousTick": nil,
	}
	if e.Released {
		a["lockUntil"] = stamp(cmp.Or(e.Until, epoch))
		a["releasedAt"] = a["lockUntil"]
	}
	if e.Owner != "" {
		a["lockedBy"] = text(e.Owner)
	}
	if !e.Since.IsZero() {
		a["lockedAt"] = stamp(e.Since)
	}
	if !e.LastTick.IsZero() {
		a["lastTick"], a["previousTick"] = stamp(e.LastTick), stamp(cmp.Or(e.PreviousTick, epoch))
	}
	token, tokenOwner := old.token, old.tokenOwner
	if e.Token != 0 && (e.Token != token || e.Owner != tokenOwner) {
		token, tokenOwner = max(e.Token, token+1), e.Owner
	}
	if token != 0 {
		a["lockToken"], a["tokenOwner"] = number(token), text(tokenOwner)
	}
	return a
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
		r.err = fmt.Errorf("%s is no time such as %s", name, java.Time(epoch))
	}
	return t
}

func (r *reader) tick(name string) time.Time {
	if t := r.time(name); t.After(epoch) {
		return t
	}
	return time.Time{}
}

func (r *reader) positive(name string) int64 {
	value, present := r.found[name]
	if n, ok := value.(*types.AttributeValueMemberN); ok {
		if i, err := strconv.ParseInt(n.Value, 10, 64); err == nil && i > 0 && i < math.MaxInt64 {
			return i
		}
	}
	if present {
		r.err = fmt.Errorf("%s is no positive whole number", name)
	}
	return 0
}
