package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

// confirmWithin is how recently an epoch must have been seen for a write to be sent
// in it. It is below the grace period, so no new epoch can have granted a claim yet.
const confirmWithin = volatile.Grace - time.Second

var (
	errLostBucket = shedlock.Transient(errors.New("the bucket was lost, as in a restart"))
	errClosed     = shedlock.Transient(errors.New("the bucket is new, and waits for running processes to put their locks back"))
)

// An epoch is one life of a bucket's contents. Whoever finds epochKey missing writes
// it, and the time of that message names the epoch. The stream's own creation time
// would not do: in a cluster, a stream in memory comes back empty with the old one.
//
// Revisions start again in each epoch, so an old one may match somebody else's lock.
type epoch struct {
	bucket *bucket
	// start is on the server's clock. opens, the end of the grace period, and seen
	// are on this process's.
	start, opens time.Time
	seen         atomic.Pointer[time.Time]
}

// get reads keys along with epochKey, and fails with errLostBucket if e is over.
func (e *epoch) get(ctx context.Context, keys []string) ([]message, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	messages, err := e.bucket.get(ctx, append(slices.Clip(keys), epochKey))
	if hasCode(err, jetstream.JSErrCodeStreamNotFound) || err == nil && !e.confirm(messages[len(keys)]) {
		e.seen.Store(nil)
		return nil, errLostBucket
	}
	if err != nil {
		return nil, err
	}
	return messages[:len(keys)], nil
}

// confirm reports whether a message of epochKey, which has just been read, is e's.
func (e *epoch) confirm(m message) bool {
	if e == nil || !m.time.Equal(e.start) {
		return false
	}
	e.seen.Store(new(time.Now()))
	return true
}

// currentEpoch returns the epoch that was restored last, unless it is known to be over.
func (s *store) currentEpoch(ctx context.Context, gated bool) (*epoch, error) {
	if e := s.epoch.Load(); e == nil || e.seen.Load() == nil {
		if err := s.Probe(ctx); err != nil {
			return nil, err
		}
	}
	e := s.epoch.Load()
	if gated && time.Now().Before(e.opens) {
		return nil, errClosed
	}
	return e, nil
}

// confirmedEpoch is currentEpoch for a write, which cannot check the epoch itself.
func (s *store) confirmedEpoch(ctx context.Context, gated bool) (*epoch, error) {
	if e := s.epoch.Load(); e != nil {
		if seen := e.seen.Load(); seen != nil && time.Since(*seen) > confirmWithin {
			e.seen.CompareAndSwap(seen, nil)
		}
	}
	return s.currentEpoch(ctx, gated)
}

// awaitOpen waits until the grace period of the current epoch is over.
func (s *store) awaitOpen(ctx context.Context) error {
	e, err := s.currentEpoch(ctx, false)
	if err != nil || !time.Now().Before(e.opens) {
		return err
	}
	select {
	case <-time.After(time.Until(e.opens)):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", errClosed, ctx.Err())
	}
}

// whenOpen makes a call that must wait for the grace period, again if it meets a new epoch.
func whenOpen[T any](ctx context.Context, s *store, call func() (T, error)) (result T, err error) {
	for {
		if err := s.awaitOpen(ctx); err != nil {
			return result, err
		}
		if result, err = call(); !errors.Is(err, errLostBucket) && !errors.Is(err, errClosed) {
			return result, err
		}
	}
}

// Probe implements [volatile.Store].
func (s *store) Probe(ctx context.Context) error {
	if e := s.epoch.Load(); e != nil {
		messages, err := s.bucket.get(ctx, []string{epochKey})
		if err == nil && e.confirm(messages[0]) {
			return nil
		}
		if err != nil && !hasCode(err, jetstream.JSErrCodeStreamNotFound) {
			return err
		}
		e.seen.Store(nil)
	}
	select {
	case s.entering <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A restore outlives its caller, whose time limit may be too short for it.
	done := make(chan error, 1)
	go func() {
		defer func() { <-s.entering }()
		done <- s.enterEpoch(context.WithoutCancel(ctx))
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// enterEpoch makes the bucket's epoch the current one, after restoring it if it is new.
func (s *store) enterEpoch(ctx context.Context) error {
	marker, err := s.bucket.beginEpoch(ctx)
	if err != nil || s.epoch.Load().confirm(marker) {
		return err
	}
	now, _ := s.bucket.clock.Now()
	graceEnd := marker.time.Add(volatile.Grace)
	// The bound is for a server's clock that was set back.
	wait := min(graceEnd.Sub(now.Earliest), volatile.Grace)
	e := &epoch{bucket: s.bucket, start: marker.time, opens: time.Now().Add(wait)}
	e.confirm(marker)
	if err := s.guard.Restore(ctx, volatile.Restart{Late: !now.Latest.Before(graceEnd), Write: e.restore}); err != nil {
		return fmt.Errorf("put back what the bucket lost: %w", err)
	}
	s.epoch.Store(e)
	return nil
}

// beginEpoch returns the message of epochKey. It creates the key and the bucket
// where they are missing.
func (b *bucket) beginEpoch(ctx context.Context) (message, error) {
	// One round may create the bucket, one the key, and one reads it.
	for range 3 {
		b.clockRead.Store(nil) // This may be another server.
		messages, err := b.get(ctx, []string{epochKey})
		switch {
		case hasCode(err, jetstream.JSErrCodeStreamNotFound):
			err = b.create(ctx)
		case err != nil:
		case messages[0].revision != 0:
			return messages[0], nil
		default:
			var acks []ack
			if acks, err = b.put(ctx, write{key: epochKey}); err == nil && !errors.Is(acks[0].err, cas.ErrConflict) {
				err = acks[0].err
			}
		}
		if err != nil {
			return message{}, err
		}
	}
	return message{}, shedlock.Transient(fmt.Errorf("bucket %s is not ready", b.bucket))
}
