package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/shedlocktest"
)

var tick = time.Date(2027, time.January, 1, 2, 0, 0, 0, time.UTC)

// A fakeLedger has customers 1 to 3.
type fakeLedger struct {
	paid    []invoice
	highest int64
}

func (l *fakeLedger) open(_ context.Context, day string, token int64) (unpaid []invoice, _ error) {
	if l.highest = max(l.highest, token); token < l.highest {
		return nil, errStale
	}
	for customer := range int64(3) {
		if inv := (invoice{day, customer + 1, 100}); !slices.Contains(l.paid, inv) {
			unpaid = append(unpaid, inv)
		}
	}
	return unpaid, nil
}

func (l *fakeLedger) markPaid(_ context.Context, inv invoice, token int64) error {
	if token < l.highest {
		return errStale
	}
	l.paid = append(l.paid, inv)
	return nil
}

func TestRetryChargesOnlyWhatIsLeft(t *testing.T) {
	var keys []string
	b := biller{ledger: &fakeLedger{}, charge: func(_ context.Context, key string, _ invoice) error {
		if keys = append(keys, key); len(keys) == 2 {
			return errors.New("the gateway is down")
		}
		return nil
	}}
	ctx := shedlocktest.TickContext(t, tick)
	if first, second := b.bill(ctx), b.bill(ctx); first == nil || second != nil {
		t.Fatalf("the attempts returned %v and %v", first, second)
	}
	if want := []string{"2027-01-01/1", "2027-01-01/2", "2027-01-01/3", "2027-01-01/2"}; !slices.Equal(keys, want) {
		t.Errorf("charged %q, want %q", keys, want)
	}
}

func TestStaleAttemptStops(t *testing.T) {
	ledger, charges := &fakeLedger{}, 0
	b := biller{ledger: ledger, charge: func(context.Context, string, invoice) error {
		charges++
		ledger.highest++ // The node stalls here, and another takes over.
		return nil
	}}
	if err := b.bill(shedlocktest.TickContext(t, tick)); !errors.Is(err, errStale) || charges != 1 {
		t.Errorf("got %v after %d charges, want errStale after one", err, charges)
	}
}
