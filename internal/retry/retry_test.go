package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errBusy   = Transient(errors.New("busy"))
	errDenied = errors.New("denied")
)

func TestDo(t *testing.T) {
	// hang stands for a client that reports the end of its context in its own words.
	hang := errors.New("interrupted")
	for name, c := range map[string]struct {
		maxTries int
		// results are those of the tries; the last one repeats.
		results []error
		want    error
		tries   int
	}{
		"success":                        {0, []error{nil}, nil, 1},
		"transient errors are retried":   {0, []error{errBusy, io.EOF, &net.OpError{Err: errDenied}, nil}, nil, 4},
		"others are not":                 {0, []error{errBusy, errDenied}, errDenied, 2},
		"tries are limited":              {2, []error{errBusy}, errBusy, 2},
		"a time-out keeps its own error": {0, []error{hang}, hang, 1},
		"an earlier error says more":     {0, []error{errBusy, hang}, errBusy, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries, start := 0, time.Now()
			err := Policy{Timeout: time.Second, MaxTries: c.maxTries}.Do(t.Context(), start, func(ctx context.Context) error {
				tries++
				err := c.results[min(tries, len(c.results))-1]
				if errors.Is(err, hang) {
					<-ctx.Done()
				}
				return err
			})
			if !errors.Is(err, c.want) || tries != c.tries {
				t.Errorf("%s: got %v after %d tries", name, err, tries)
			}
			if timedOut := time.Since(start) == time.Second; timedOut != strings.Contains(fmt.Sprint(err), "within 1s") || timedOut && !IsTransient(err) {
				t.Errorf("%s: got %v after %v", name, err, time.Since(start))
			}
		})
	}
}

func TestDoEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		err := Policy{Timeout: time.Hour}.Do(ctx, start, func(context.Context) error { return errBusy })
		if !errors.Is(err, errBusy) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	b := Backoff{First: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, most := range []time.Duration{1, 2, 4, 5, 5} {
			if d := b.Next(); d < most*time.Second/2 || d > most*time.Second {
				t.Errorf("got %v, want half of %d s to all of it", d, most)
			}
		}
		b.Reset()
	}
}
