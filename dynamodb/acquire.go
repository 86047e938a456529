package dynamodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
)

// The changes of a claim. DynamoDB evaluates the right side of each assignment
// on the item as it was.
const (
	take     = "SET lockUntil=:until,lockedAt=:at,lockedBy=:me,tokenOwner=:me,lockToken=if_not_exists(lockToken,:seed)+:one"
	takeOnly = take + " REMOVE releasedAt,previousTick"
	takeTick = take + ",lastTick=:tick,previousTick=if_not_exists(lastTick,:none) REMOVE releasedAt"
)

// The conditions of a claim. A comparison with a missing attribute is false.
const (
	isNew = "attribute_not_exists(lockUntil)"
	// isExpired holds only for times of Java's width, which can be compared as text.
	isExpired = "size(lockUntil)=:width AND lockUntil<=:now"
	// isReleased lets no late copy of a claim take the lock again after its release.
	isReleased = "lockUntil=releasedAt AND lockedBy<>:me"
	tickOpen   = "NOT lastTick>=:tick"
)

// maxClaims bounds the writes of one acquisition, each of which was refused by
// a lock that was then found free.
const maxClaims = 4

// Acquire implements [shedlock.Provider]. The token counts up from the
// microsecond at which the item was first taken.
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	now, err := p.now(ctx, c.Name)
	if err != nil {
		return shedlock.Answer{}, err
	}
	var it item
	var o outcome
	readFirst := p.busy.has(c.Name) || c.Judge(it.record(c.Name, now)).Verdict == shedlock.TickAhead
	for try := range maxClaims {
		if try > 0 || !readFirst {
			if o, err = p.update(ctx, c.Name, claim(c, now, try == 0 && p.taken.has(c.Name), it.rawUntil)); err != nil {
				return shedlock.Answer{}, err
			} else if o.written {
				p.taken.set(c.Name, true)
				return p.granted(ctx, c, o.attributes, now)
			}
		}
		if it, err = p.obstacle(ctx, c.Name, o); err != nil {
			return shedlock.Answer{}, err
		}
		if now, err = p.now(ctx, c.Name); err != nil {
			return shedlock.Answer{}, err
		}
		if it.owner == c.Owner && it.live(now) {
			return shedlock.Answer{Verdict: shedlock.Granted, Token: it.token, LastTick: it.previousTick}, nil
		} else if it.owner == c.Owner && o.retried {
			return shedlock.Answer{}, errors.New("the lock was granted, but it ended before the SDK's retry learnt so; use a longer lock")
		}
		a := c.Judge(it.record(c.Name, now))
		if p.busy.set(c.Name, a.Verdict == shedlock.Held); a.Verdict != shedlock.Granted {
			return a, nil
		}
	}
	return shedlock.Answer{}, shedlock.Transient(fmt.Errorf("item %q of table %q looks free, but refuses to be taken", c.Name, p.table))
}

// claim is the write that takes a lock. It leaves out the test for a new lock
// if the item is thought to exist. If an earlier write was refused, seen is the
// lockUntil that was then found to be over, whatever its format.
func claim(c shedlock.Claim, now span, exists bool, seen string) update {
	u := update{set: takeOnly, returning: types.ReturnValueAllOld, values: attributes{
		":until": stamp(now.latest.Add(c.For)), ":at": stamp(now.latest), ":now": stamp(now.earliest),
		":me": text(c.Owner), ":seed": number(firstToken(now) - 1), ":one": number(1), ":width": number(timeWidth),
	}}
	ways := []string{isExpired, isReleased}
	if !exists {
		ways = slices.Insert(ways, 0, isNew)
	}
	if seen != "" {
		ways, u.values[":seen"] = append(ways, "lockUntil=:seen"), text(seen)
	}
	if !c.Tick.IsZero() {
		u.set, u.values[":tick"], u.values[":none"] = takeTick, stamp(c.Tick), stamp(noTick)
		// Parentheses would do, but dynalite takes several times as long to parse them.
		for i, way := range ways {
			ways[i] = tickOpen + " AND " + way
		}
	}
	u.when = strings.Join(ways, " OR ")
	return u
}

func firstToken(now span) int64 { return now.likely().UnixMicro() }

// granted answers a claim from the item that it replaced. If the clock outran
// the claim, its expiry is too early and must be made good.
func (p *Provider) granted(ctx context.Context, c shedlock.Claim, replaced attributes, now span) (shedlock.Answer, error) {
	it, err := p.parse(c.Name, replaced)
	if err != nil {
		return shedlock.Answer{}, errors.Join(err, p.putBack(ctx, c, replaced))
	}
	if p.clock.outran(now) {
		err = p.Extend(ctx, shedlock.Extension{Grant: shedlock.Grant{Name: c.Name, Owner: c.Owner}, For: c.For})
		if errors.Is(err, shedlock.ErrLost) {
			err = errClockJumped
		}
	}
	if err != nil {
		return shedlock.Answer{}, err
	}
	a := shedlock.Answer{Verdict: shedlock.Granted, Token: it.token + 1, LastTick: it.lastTick}
	if it.token == 0 {
		a.Token = firstToken(now)
	}
	return a, nil
}

// putBack undoes a claim that replaced a malformed item, which no condition can
// rule out. The item is then an error for the next claim too.
func (p *Provider) putBack(ctx context.Context, c shedlock.Claim, replaced attributes) error {
	u := update{when: "lockedBy=:me", values: attributes{":me": text(c.Owner)}}
	clauses := map[string][]string{}
	for _, name := range []string{"lockUntil", "lockedAt", "lockedBy", "tokenOwner", "lockToken", "lastTick", "previousTick", "releasedAt"} {
		if value, had := replaced[name]; had {
			clauses["SET"], u.values[":"+name] = append(clauses["SET"], name+"=:"+name), value
		} else {
			clauses["REMOVE"] = append(clauses["REMOVE"], name)
		}
	}
	for verb, parts := range clauses {
		u.set += verb + " " + strings.Join(parts, ",") + " "
	}
	_, err := p.update(ctx, c.Name, u)
	return err
}
