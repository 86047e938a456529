package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// ErrInterrupted and ErrLost are those of package shedlock.
var (
	ErrInterrupted = errors.New("shedlock: run was interrupted")
	ErrLost        = errors.New("shedlock: lock was lost")
)

// An Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Running     Outcome = "running"
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Judge returns the outcome and the error of a run whose task has just returned
// err. A run is interrupted if ctx, its caller's context, has ended: a task that
// returns nil when it is told to stop has not done its work.
func Judge(ctx context.Context, err error) (Outcome, error) {
	switch {
	case errors.Is(err, ErrInterrupted):
		return Interrupted, err
	case ctx.Err() != nil:
		return Interrupted, fmt.Errorf("%w: %w", ErrInterrupted, cmp.Or(err, context.Cause(ctx)))
	case errors.Is(err, ErrLost):
		return Interrupted, err
	case err != nil:
		return Failed, err
	}
	return Succeeded, nil
}
