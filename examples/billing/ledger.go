package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A postgresLedger checks the token and writes in one statement. A node that
// stalled inside a transaction would block its successor.
type postgresLedger struct{ pool *pgxpool.Pool }

func (l postgresLedger) open(ctx context.Context, day string, token int64) ([]invoice, error) {
	rows, err := l.pool.Query(ctx, `
		INSERT INTO invoices (day, customer_id, cents, token)
		SELECT $1::date, id, cents, $2::bigint FROM customers ORDER BY id
		ON CONFLICT (day, customer_id) DO UPDATE SET token = greatest(invoices.token, $2) WHERE NOT invoices.paid
		RETURNING customer_id, cents, token`, day, token)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (invoice, error) {
		inv, highest := invoice{Day: day}, token
		err := row.Scan(&inv.Customer, &inv.Cents, &highest)
		if highest > token {
			err = errStale
		}
		return inv, err
	})
}

func (l postgresLedger) markPaid(ctx context.Context, inv invoice, token int64) error {
	tag, err := l.pool.Exec(ctx, `UPDATE invoices SET paid = true WHERE day = $1 AND customer_id = $2 AND token = $3`, inv.Day, inv.Customer, token)
	if err == nil && tag.RowsAffected() == 0 {
		return errStale
	}
	return err
}
