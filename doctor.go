package shedlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

const (
	doctorLock = "shedlock-doctor"
	// tolerableSkew is the clock difference that Doctor lets pass.
	tolerableSkew = 2 * time.Second
	slowRoundTrip = 250 * time.Millisecond
)

// A Creator is a [Provider] whose first claim creates a table or the like.
// [Executor.Doctor] tries no lock before that, so that it creates nothing.
type Creator interface {
	// Created reports whether the table is there.
	Created(ctx context.Context) (bool, error)
}

// A Watcher is a [Provider] that can learn more of its store's configuration by
// watching other programs write to it, such as the time zone of Java nodes.
type Watcher interface {
	// Watch reads the store for up to d and reports what it saw. It writes nothing.
	Watch(ctx context.Context, d time.Duration) []Finding
}

// Watch adds to [Executor.Doctor] what a provider that is a [Watcher] finds out
// within d. Other providers have nothing to watch, and it returns at once.
func (e *Executor) Watch(ctx context.Context, d time.Duration) []Finding {
	watcher, ok := e.provider.(Watcher)
	if !ok {
		return []Finding{{Check: "watch", Severity: Healthy, Detail: "this store has no setting that needs watching"}}
	}
	ctx, cancel := context.WithTimeout(ctx, d+e.timeout)
	defer cancel()
	return watcher.Watch(ctx, d)
}

// Doctor examines the store: its round trip, its clock, a real lock named
// "shedlock-doctor", and whatever the provider checks if it is a [Checker].
// A finding of [Danger] means that locks do not work or may fail to exclude.
func (e *Executor) Doctor(ctx context.Context) []Finding {
	findings := append(e.checkLink(ctx), e.checkLock(ctx))
	findings = append(findings, e.checkRunRecords(ctx)...)
	if checker, ok := e.provider.(Checker); ok {
		ctx, cancel := context.WithTimeout(ctx, e.timeout)
		defer cancel()
		findings = append(findings, checker.Check(ctx)...)
	}
	return findings
}

func (e *Executor) checkLink(ctx context.Context) []Finding {
	// The first read may have to connect, so the best of three counts.
	roundTrip, skew, hasClock := forever, time.Duration(0), false
	for range 3 {
		sent := time.Now()
		r, err := e.Inspect(ctx, doctorLock)
		if err != nil {
			return []Finding{{"connection", Danger, err.Error(), "Check the address, the credentials and that the server is up."}}
		}
		if took := time.Since(sent); took < roundTrip {
			roundTrip, skew, hasClock = took, sent.Add(took/2).Sub(r.Now), !r.Now.IsZero()
		}
	}
	link := Finding{Check: "connection", Severity: Healthy, Detail: fmt.Sprintf("a read takes %v", roundTrip.Round(time.Microsecond))}
	if roundTrip > slowRoundTrip {
		link.Severity, link.Remedy = Warning, "Use leases of at least twenty times that, or a nearer store."
	}
	if !hasClock {
		return []Finding{link}
	}
	side := "ahead of"
	if skew < 0 {
		side = "behind"
	}
	clock := Finding{Check: "clock", Severity: Healthy, Detail: fmt.Sprintf("this node is %v %s the store", skew.Abs().Round(time.Millisecond), side)}
	switch {
	case skew.Abs() > MaxTickLead:
		clock.Severity, clock.Remedy = Danger, "Synchronize both clocks, with NTP for one: ticks are refused at this distance."
	case skew.Abs() > tolerableSkew+roundTrip:
		clock.Severity, clock.Remedy = Warning, "Synchronize both clocks, with NTP for one: ticks come early or late, and Java nodes that use their own clock can overlap."
	}
	return []Finding{link, clock}
}

func (e *Executor) checkLock(ctx context.Context) Finding {
	created, ran, err := true, false, error(nil)
	if creator, ok := e.provider.(Creator); ok {
		err = retry.Policy{Timeout: e.timeout}.Do(ctx, time.Now(), func(ctx context.Context) (err error) {
			created, err = creator.Created(ctx)
			return err
		})
	}
	if created && err == nil {
		ran, err = e.trialLock(ctx, Config{Name: doctorLock, AtMostFor: time.Minute, Wait: e.timeout})
	}
	switch {
	case err != nil:
		return Finding{"lock", Danger, err.Error(), "Do what the error says; check that the server takes writes and that the user may read and write locks."}
	case !created:
		return Finding{"lock", Warning, "the table for locks does not exist yet, so no lock was tried", "Check that this is the right database, and check again after the first run."}
	case !ran:
		return Finding{"lock", Warning, fmt.Sprintf("%q is held, so no lock was tried", doctorLock), "Try again in a minute."}
	}
	return Finding{Check: "lock", Severity: Healthy, Detail: "a lock was taken, refused to a rival, extended and released"}
}

func (e *Executor) trialLock(ctx context.Context, c Config) (ran bool, err error) {
	l, err := e.Acquire(ctx, c)
	if errors.Is(err, ErrHeld) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	c.Wait = 0
	_, err = e.Run(ctx, c, func(context.Context) error { return errors.New("a held lock was granted to a rival") })
	return true, errors.Join(err, l.Extend(ctx, 2*c.AtMostFor), l.Release(ctx))
}
