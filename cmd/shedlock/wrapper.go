package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

// openTimeout is how long a store that is down is tried without --wait, as by
// the other commands.
const openTimeout = 10 * time.Second

// A wrapper does the work of "shedlock run", once its flags are read.
type wrapper struct {
	store    *storeFlag
	command  process.Command
	retries  uint16
	skipCode uint8
	// manual says that the command's tick is that of --tick.
	manual bool
}

func (w *wrapper) run(ctx context.Context) error {
	c := &w.command
	// Wrong usage must not pass for an outage, nor wait for one to end.
	if err := shedlock.New(memory.New()).Validate(c.Lock); err != nil {
		return inFlagTerms(err)
	}
	if err := c.Check(); err != nil {
		return err
	}
	ctx = process.Interruptible(ctx)
	if !w.manual {
		// The tick may be a few seconds away; see tickToServe.
		select {
		case <-time.After(time.Until(c.Lock.Tick)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	store, err := w.open(ctx)
	if err != nil {
		return interrupted(ctx, err)
	}
	defer store.Close()

	c.Log = newLogger(false, slog.LevelWarn)
	exec := shedlock.New(store, shedlock.WithLogger(c.Log))
	ran, err := w.try(ctx, exec, func(ctx context.Context) error {
		keepNoIdleConnections(store)
		return c.Run(ctx, c.Lock.Tick, schedule.Attempt(ctx))
	})
	_, refused := errors.AsType[*shedlock.Refusal](err)
	switch {
	case errors.Is(err, process.ErrCutShort) && !errors.Is(err, shedlock.ErrLost):
		return w.afterSignal(err)
	case ran:
		return err
	case refused && w.manual:
		return refusedByHand(err)
	case refused:
		return quietExit(w.skipCode)
	}
	return interrupted(ctx, inFlagTerms(err))
}

// try runs task under the lock, and records the run if it serves a tick.
func (w *wrapper) try(ctx context.Context, exec *shedlock.Executor, task func(context.Context) error) (ran bool, err error) {
	if w.command.Lock.Tick.IsZero() {
		return exec.Try(ctx, w.command.Lock, task)
	}
	return exec.RunTick(ctx, shedlock.TickConfig{Config: w.command.Lock, Retries: int(w.retries), Manual: w.manual}, task)
}

// open connects to the store. With --wait it tries for that long, and leaves what
// remains of the wait for the lock.
func (w *wrapper) open(ctx context.Context) (providers.Store, error) {
	wait := &w.command.Lock.Wait
	giveUp := time.Now().Add(*wait)
	ctx, cancel := context.WithTimeout(ctx, max(*wait, openTimeout))
	defer cancel()
	store, err := w.store.open(ctx, "")
	if *wait = max(0, time.Until(giveUp)); err == nil && *wait > 0 {
		keepNoIdleConnections(store)
	}
	return store, err
}

// keepNoIdleConnections has an SQL store connect anew for each call. A database
// allows few connections, and hundreds of these processes may be running or waiting.
func keepNoIdleConnections(store providers.Store) {
	if pool, ok := store.(interface{ SetMaxIdleConns(n int) }); ok {
		pool.SetMaxIdleConns(0)
	}
}

// afterSignal returns the result of a command that was passed a signal to end.
// Its exit code stands, as it would without this program in between. But a tick
// that was cut short must not pass for done, so 0 then becomes 128 plus the signal.
func (w *wrapper) afterSignal(err error) error {
	if exit, ok := errors.AsType[*process.ExitError](err); ok {
		return exit
	}
	if w.command.Lock.Tick.IsZero() {
		return nil
	}
	return err
}
