package dynamodb

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
)

// DynamoDB evaluates the right side of each assignment on the item as it was.
const (
	take = "SET lockUntil=:until,lockedAt=:at,lockedBy=:me,tokenOwner=:me," +
		"lockToken=if_not_exists(lockToken,:seed)+:one,previousTick=if_not_exists(lastTick,:none)"
	// isFree lets no late copy of a claim take the lock again after its release.
	// Only times of Java's width can be compared as text.
	isFree = "lockUntil=releasedAt AND lockedBy<>:me OR attribute_not_exists(lockUntil) OR " +
		"lockUntil BETWEEN :none AND :now AND size(lockUntil)=:width"
	tickOpen = "lastTick<:tick OR attribute_not_exists(lastTick)"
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
			if o, err = p.update(ctx, c.Name, claim(c, now, it.rawUntil)); err != nil {
				return shedlock.Answer{}, err
			} else if o.written {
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

// claim is the write that takes a lock. If an earlier one was refused, seen is
// the lockUntil that was then found to be over, whatever its format.
func claim(c shedlock.Claim, now span, seen string) update {
	u := update{set: take, when: isFree, returning: types.ReturnValueAllOld, values: attributes{
		":until": stamp(now.latest.Add(c.For)), ":at": stamp(now.latest), ":now": stamp(now.earliest), ":none": stamp(noTick),
		":me": text(c.Owner), ":seed": number(firstToken(now) - 1), ":one": number(1), ":width": number(timeWidth),
	}}
	if seen != "" {
		u.when, u.values[":seen"] = u.when+" OR lockUntil=:seen", text(seen)
	}
	if !c.Tick.IsZero() {
		u.set, u.when, u.values[":tick"] = u.set+",lastTick=:tick", "("+u.when+") AND ("+tickOpen+")", stamp(c.Tick)
	}
	u.set += " REMOVE releasedAt"
	return u
}

func firstToken(now span) int64 { return now.likely().UnixMicro() }

// granted answers a claim from the item that it replaced. If the clock outran
// the claim, its expiry is too early and must be made good.
func (p *Provider) granted(ctx context.Context, c shedlock.Claim, replaced attributes, now span) (shedlock.Answer, error) {
	it, err := p.parse(c.Name, replaced)
	if err == nil && p.clock.outran(now) {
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

// busy guesses which locks were held when this provider last asked. It reads
// those before it writes, since a refused write costs as much as any other and
// several times as much as a read. A wrong guess costs only a round trip.
type busy struct{ hashes [4096]atomic.Uint64 }

var seed = maphash.MakeSeed()

func (b *busy) slot(name string) (*atomic.Uint64, uint64) {
	hash := maphash.String(seed, name)
	return &b.hashes[hash%uint64(len(b.hashes))], hash
}

func (b *busy) has(name string) bool {
	slot, hash := b.slot(name)
	return slot.Load() == hash
}

func (b *busy) set(name string, held bool) {
	if slot, hash := b.slot(name); held {
		slot.Store(hash)
	} else {
		slot.CompareAndSwap(hash, 0)
	}
}
