package nats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A server drops all its pending API requests when it has 10,000, so one node has
// only hundreds of a kind in flight.
const batchSize, batchesInFlight = 128, 4

// A version is what a write needs to know of the message that it replaces.
type version struct {
	// A revision counts only within its epoch.
	epoch    *epoch
	revision uint64
	lastTick time.Time
	// tickCopied says that this process has sent lastTick to the tick's key.
	tickCopied bool
	// deleted says that the message is the marker of a deletion.
	deleted bool
}

type (
	item   = cas.Item[version]
	result = cas.Result[version]
)

// locks is the [cas.BatchStore] of a store.
type locks struct {
	store *store
	// gated makes calls fail with errClosed during the grace period of an epoch.
	gated bool
}

func (locks) BatchLimits() (size, inFlight int) { return batchSize, batchesInFlight }
func (locks) Traits() shedlock.Traits           { return traits }
func (l locks) Now() (rules.Now, bool)          { return l.store.bucket.clock.Now() }

func (l locks) GetBatch(ctx context.Context, names []string) ([]result, error) {
	e, err := l.store.currentEpoch(ctx, l.gated)
	if err != nil {
		return nil, err
	}
	return e.getLocks(ctx, names)
}

func (l locks) SwapBatch(ctx context.Context, items []item, _ rules.Now) ([]result, error) {
	e, err := l.store.confirmedEpoch(ctx, l.gated)
	if err != nil {
		return nil, err
	}
	return e.putLocks(ctx, items)
}

// Delete implements [cas.Deleter]. The marker makes the deletion conditional; what
// is written after it is not purged.
func (l locks) Delete(ctx context.Context, name string, v version) error {
	e, err := l.store.confirmedEpoch(ctx, l.gated)
	if err != nil {
		return err
	}
	if v.epoch != e {
		return cas.ErrConflict
	}
	acks, err := e.bucket.put(ctx, deletion(lockKey(name), v.revision))
	if err != nil {
		return err
	}
	if acks[0].err != nil {
		return acks[0].err
	}
	return e.bucket.purge(ctx, acks[0].revision, encodedKey(tickPrefix, name), lockKey(name))
}

func (l locks) List(ctx context.Context, prefix string, page func([]item) error) error {
	b := l.store.bucket
	info, err := b.info(ctx, jetstream.WithSubjectFilter(b.keyPrefix+">"))
	if err != nil {
		return err
	}
	if err := page(nil); err != nil {
		return err
	}
	var names []string
	for subject := range info.State.Subjects {
		if name, ok := lockName(strings.TrimPrefix(subject, b.keyPrefix)); ok && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	var malformed error // It hides no other lock.
	for chunk := range slices.Chunk(names, batchSize*batchesInFlight) {
		results, err := l.GetBatch(ctx, chunk)
		if err != nil {
			return err
		}
		var items []item
		for _, r := range results {
			if malformed = cmp.Or(malformed, r.Err); r.Version.revision != 0 && (!r.Version.deleted || !r.Entry.LastTick.IsZero()) {
				items = append(items, r.Item)
			}
		}
		if err := page(items); err != nil {
			return err
		}
	}
	return malformed
}

// getLocks takes one round trip, and a second for the ticks of locks that Java wrote last.
func (e *epoch) getLocks(ctx context.Context, names []string) ([]result, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = lockKey(name)
	}
	messages, err := e.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	var tickKeys []string
	for i, m := range messages {
		if isForeign(m) {
			tickKeys = append(tickKeys, encodedKey(tickPrefix, names[i]))
		}
	}
	ticks, err := e.get(ctx, tickKeys)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(names))
	for i, m := range messages {
		entry, err := decodeLock(m)
		if isForeign(m) {
			if err == nil {
				entry.LastTick, err = decodeTick(ticks[0])
			}
			entry.PreviousTick, ticks = entry.LastTick, ticks[1:]
		}
		r := &results[i]
		r.Name, r.Entry = names[i], entry
		if err != nil {
			r.Err = fmt.Errorf("key %s of bucket %s is not a lock: %w", keys[i], e.bucket.bucket, err)
		} else if m.revision != 0 {
			r.Version = version{epoch: e, revision: m.revision, lastTick: entry.LastTick, deleted: !m.hasValue()}
		}
	}
	return results, nil
}

func (e *epoch) putLocks(ctx context.Context, items []item) ([]result, error) {
	results := make([]result, len(items))
	var writes []write
	var written []*result
	for i, it := range items {
		r := &results[i]
		r.Item, r.Entry = it, rounded(it.Entry)
		if it.Version.revision != 0 && it.Version.epoch != e {
			r.Err = cas.ErrConflict
			continue
		}
		header, data := encodeLock(r.Entry)
		writes, written = append(writes, write{lockKey(it.Name), it.Version.revision, header, data}), append(written, r)
	}
	acks, err := e.bucket.put(ctx, writes...)
	if err != nil {
		return nil, err
	}
	var newTicks []item
	for i, r := range written {
		if r.Err = acks[i].err; r.Err != nil {
			continue
		}
		tick, old := r.Entry.LastTick, r.Version
		if !tick.Equal(old.lastTick) || !tick.IsZero() && !old.tickCopied {
			newTicks = append(newTicks, r.Item)
		}
		r.Version = version{epoch: e, revision: acks[i].revision, lastTick: tick, tickCopied: true}
	}
	if !e.bucket.copyTicks(ctx, newTicks) {
		for _, r := range written {
			r.Version.tickCopied = false
		}
	}
	return results, nil
}

// copyTicks sends each last tick to a key of its own, where it outlives the header
// when Java replaces or deletes the lock. Go nodes decide by the header, so the
// reply is not waited for, and after a failure the lock's next write tries again.
func (b *bucket) copyTicks(ctx context.Context, items []item) (sent bool) {
	if len(items) == 0 {
		return true
	}
	sent, _ = storeutil.Await(ctx, func() (bool, error) {
		for _, it := range items {
			if err := b.conn.Publish(b.putPrefix+encodedKey(tickPrefix, it.Name), encodeTick(it.Entry.LastTick)); err != nil {
				return false, err
			}
		}
		return true, nil
	})
	return sent
}
