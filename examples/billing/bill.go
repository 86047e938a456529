package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

var errStale = errors.New("a later attempt has taken over")

type invoice struct {
	Day             string
	Customer, Cents int64
}

// A ledger keeps the invoices. It answers errStale to a token that is lower than
// one it has seen for an invoice.
type ledger interface {
	// open creates the day's missing invoices, and returns the unpaid ones.
	open(ctx context.Context, day string, token int64) ([]invoice, error)
	markPaid(ctx context.Context, inv invoice, token int64) error
}

type biller struct {
	ledger ledger
	// charge takes the money, once for each key however often it is called.
	charge func(ctx context.Context, key string, inv invoice) error
}

// bill charges every customer for the tick's day. It is safe to repeat, wherever
// an earlier attempt stopped.
func (b biller) bill(ctx context.Context) error {
	lock, ok := shedlock.FromContext(ctx)
	if !ok {
		return errors.New("billing must run under its lock")
	}
	unpaid, err := b.ledger.open(ctx, schedule.Tick(ctx).Format(time.DateOnly), lock.Token())
	if err != nil {
		return err
	}
	var failures error
	for _, inv := range unpaid {
		key := fmt.Sprintf("%s/%d", inv.Day, inv.Customer)
		if err := b.charge(ctx, key, inv); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			// One customer's failure must not keep the rest from being billed.
			failures = errors.Join(failures, fmt.Errorf("charge %s: %w", key, err))
		} else if err := b.ledger.markPaid(ctx, inv, lock.Token()); err != nil {
			return err
		}
	}
	return failures
}
