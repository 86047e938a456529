// Package storeutil has small functions that several providers need.
package storeutil

import (
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Only returns the outcome of a batch of one.
func Only(errs []error, err error) error {
	if err != nil {
		return err
	}
	return errs[0]
}

// Map returns f's result for each element.
func Map[E, R any](elements []E, f func(E) R) []R {
	results := make([]R, len(elements))
	for i, e := range elements {
		results[i] = f(e)
	}
	return results
}

// Healthy returns a finding that needs no action.
func Healthy(check, format string, args ...any) shedlock.Finding {
	return shedlock.Finding{Check: check, Severity: shedlock.Healthy, Detail: fmt.Sprintf(format, args...)}
}

// FromMillis reads a stored time: milliseconds since the Unix epoch, or zero
// for none.
func FromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// Millis is the inverse of [FromMillis].
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
