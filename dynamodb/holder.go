package dynamodb

import (
	"context"

	"github.com/shedlock-go/shedlock"
)

const (
	// isMine takes the latest bound for :now, so that a lock which any node
	// could see as over is over for its holder.
	isMine = "lockedBy=:me AND lockUntil>:now"
	// isStillMine is for a write that prolongs the lock. A late copy of it has an
	// old :now, and must not undo a release.
	isStillMine = "attribute_not_exists(releasedAt) AND " + isMine
	// free takes the earliest bound for :until, which is past for Java. Other
	// nodes may not be sure of that yet, and go by releasedAt.
	free = "SET lockUntil=:until,releasedAt=:until"
)

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	now, err := p.now(ctx, e.Name)
	if err != nil {
		return err
	}
	until := now.latest.Add(e.For)
	o, err := p.update(ctx, e.Name, update{
		set: "SET lockUntil=:until", when: isStillMine + " AND lockUntil<=:until",
		values: attributes{":me": text(e.Owner), ":now": stamp(now.latest), ":until": stamp(until)},
	})
	if err != nil {
		return err
	}
	if !o.written {
		it, err := p.obstacle(ctx, e.Name, o)
		if err != nil {
			return err
		}
		if it.owner != e.Owner || it.released || it.until.Before(until) {
			return shedlock.ErrLost
		}
	}
	if p.clock.outran(now) {
		return errClockJumped
	}
	return nil
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	now, err := p.now(ctx, r.Name)
	if err != nil {
		return err
	}
	u := update{set: free, when: isMine, values: attributes{":me": text(r.Owner), ":now": stamp(now.latest), ":until": stamp(now.earliest)}}
	switch {
	case r.Abandon:
		u.set, u.when, u.values[":none"] = free+",lastTick=if_not_exists(previousTick,if_not_exists(lastTick,:none))", "lockedBy=:me", stamp(noTick)
		delete(u.values, ":now")
	case r.Hold > 0:
		u.set, u.when, u.values[":until"] = "SET lockUntil=:until", isStillMine, stamp(now.latest.Add(r.Hold))
	}
	o, err := p.update(ctx, r.Name, u)
	switch {
	case err != nil:
		return err
	case !o.written && !o.retried:
		return shedlock.ErrLost
	case r.Hold > 0 && p.clock.outran(now):
		return errClockJumped
	}
	// A retry is refused if the attempt before it freed the lock.
	return nil
}

// Inspect implements [shedlock.Provider].
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	it, now, err := p.look(ctx, name)
	if err != nil {
		return shedlock.Record{}, err
	}
	return it.record(name, now), nil
}

func (p *Provider) look(ctx context.Context, name string) (item, span, error) {
	it, err := p.get(ctx, name)
	if err != nil {
		return it, span{}, err
	}
	now, err := p.now(ctx, name)
	return it, now.agreed(), err
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	for {
		it, now, err := p.look(ctx, seen.Name)
		switch {
		case err != nil:
			return err
		// Java's holders on one host differ only in when they took the lock.
		case it.live(now) && (it.owner != seen.Owner || !it.since.Equal(seen.Since)):
			return shedlock.ErrHeld
		case it.rawUntil == "" || !it.live(now) && !forgetTick:
			return nil
		}
		u := update{set: free, when: "lockUntil=:seen AND (lockedBy=:owner OR attribute_not_exists(lockedBy))", values: attributes{
			":until": stamp(now.earliest), ":seen": text(it.rawUntil), ":owner": text(it.owner),
		}}
		if forgetTick {
			u.set, u.values[":none"] = free+",lastTick=:none,previousTick=:none", stamp(noTick)
		}
		if o, err := p.update(ctx, seen.Name, u); err != nil || o.written {
			return err
		}
	}
}
