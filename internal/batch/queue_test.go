package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const roundTrip = 10 * time.Millisecond

var errBad = errors.New("bad request")

// A server answers a word with its capitals. The word "bad" fails its whole
// round trip, "stuck" blocks it, and "alone" is not served in a batch.
type server struct {
	mu    sync.Mutex
	sizes []int
}

func (s *server) many(ctx context.Context, words []string) ([]Result[string], error) {
	s.mu.Lock()
	s.sizes = append(s.sizes, len(words))
	s.mu.Unlock()
	time.Sleep(roundTrip)
	if slices.Contains(words, "stuck") {
		<-ctx.Done()
		return nil, ctx.Err()
	} else if slices.Contains(words, "bad") {
		return nil, errBad
	}
	results := make([]Result[string], len(words))
	for i, word := range words {
		if results[i].Value = strings.ToUpper(word); word == "alone" && len(words) > 1 {
			results[i].Err = ErrSendAlone
		}
	}
	return results, nil
}

func (s *server) queue() *Queue[string, string] {
	one := func(ctx context.Context, word string) (string, error) {
		results, err := s.many(ctx, []string{word})
		if err != nil {
			return "", err
		}
		return results[0].Value, nil
	}
	return NewQueue(Config[string, string]{
		One: one, Many: s.many, Key: func(word string) string { return word },
		MaxSize: 100, MaxInFlight: 1, Timeout: 5 * time.Second,
	})
}

func ask(q *Queue[string, string], word string, limit time.Duration) *Reply[string] {
	return q.Do(context.Background(), time.Now().Add(limit), word, 1)
}

func TestEachCallGetsItsOwnResult(t *testing.T) {
	// The first word goes alone, and the rest wait behind it.
	for words, sizes := range map[string][]int{
		"first a b c":       {1, 3},
		"first a alone b":   {1, 3, 1},
		"first a a b":       {1, 2, 1},
		"first a bad b":     {1, 3, 1, 1, 1},
		"first a stuck b":   {1, 3, 1, 1, 1},
		"stuck a b c d e f": {1, 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			var s server
			var wg sync.WaitGroup
			q := s.queue()
			for word := range strings.FieldsSeq(words) {
				wg.Go(func() {
					r, want := ask(q, word, 5*time.Second), map[string]error{"bad": errBad, "stuck": context.DeadlineExceeded}[word]
					if !errors.Is(r.Err, want) || want == nil && r.Value != strings.ToUpper(word) {
						t.Errorf("%s: %s got %+v", words, word, r)
					}
				})
				synctest.Wait()
			}
			if wg.Wait(); !slices.Equal(s.sizes, sizes) {
				t.Errorf("%s: round trips of %v calls, want %v", words, s.sizes, sizes)
			}
		})
	}
}

func TestCallsThatAreReadyTogetherLeaveTogether(t *testing.T) {
	// On more threads it is a race whether the last few are in time.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		var s server
		var wg sync.WaitGroup
		q := s.queue()
		for i := range 250 {
			wg.Go(func() { ask(q, fmt.Sprint(i), roundTrip*2) })
		}
		if wg.Wait(); !slices.Equal(s.sizes, []int{100, 100, 50}) {
			t.Errorf("round trips of %v calls", s.sizes)
		}
	})
}

func TestCallerThatLeavesLearnsWhetherItsCallWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		var wg sync.WaitGroup
		var early, late *Reply[string]
		q, start := s.queue(), time.Now()
		wg.Go(func() { ask(q, "first", time.Second) })
		synctest.Wait()
		wg.Go(func() { early = ask(q, "early", roundTrip/2) })
		wg.Go(func() { late = ask(q, "late", 3*roundTrip/2) })
		stays := ask(q, "stays", time.Second)
		wg.Wait()
		if !early.Unsent || early.InFlight != nil || late.Unsent || late.InFlight == nil || stays.Value != "STAYS" {
			t.Fatalf("got %+v, %+v and %+v", early, late, stays)
		}
		if <-late.InFlight; time.Since(start) != 2*roundTrip || !slices.Equal(s.sizes, []int{1, 2}) {
			t.Errorf("round trips of %v calls ended at %v", s.sizes, time.Since(start))
		}
	})
}
