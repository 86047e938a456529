package storeutil

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		calls, start := make(chan struct{}, 3), time.Now()
		slow := func() (int, error) {
			calls <- struct{}{}
			time.Sleep(2 * time.Second)
			return 7, io.EOF
		}
		if n, err := Await(ctx, slow); n != 7 || !errors.Is(err, io.EOF) {
			t.Errorf("a call that ends in time gave %d, %v", n, err)
		}
		for range 2 {
			if n, err := Await(ctx, slow); n != 0 || !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 3*time.Second {
				t.Errorf("a late call gave %d, %v after %v", n, err, time.Since(start))
			}
		}
		time.Sleep(time.Minute)
		if len(calls) != 2 {
			t.Errorf("%d calls were started, want none after the deadline", len(calls))
		}
	})
}

func TestParallel(t *testing.T) {
	for n, want := range map[int]time.Duration{0: 0, 1: time.Second, 4: time.Second, 9: 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			calls, start := make([]int, n), time.Now()
			Parallel(n, 4, func(i int) {
				time.Sleep(time.Second)
				calls[i]++
			})
			if took := time.Since(start); took != want || !slices.Equal(calls, slices.Repeat([]int{1}, n)) {
				t.Errorf("%d indexes were called %v times in %v, want once each in %v", n, calls, took, want)
			}
		})
	}
}
