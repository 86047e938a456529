package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/shedlock-go/shedlock"
)

type postgresShortcut struct {
	*table
	look, take, takeTick, extend, release, releaseMany string
}

func (g *postgresQueries) shortcut(offset int) shortcut {
	now := "date_trunc('milliseconds', statement_timestamp() AT TIME ZONE interval '" + strconv.Itoa(offset) + " minutes')"
	if g.zoned {
		now = "date_trunc('milliseconds', statement_timestamp())"
	}
	ending := string(appendOffset(nil, offset))
	expand := func(statement string) string {
		return g.expand(statement, "{now}", now, "{end}", now+" + $3::float8 * interval '1 ms'", "{micros}", postgresMicros, "{ending}", "'"+ending+"'",
			"{tick}", fmt.Sprintf("left(right({by}, %d), %d)", tickAt, tickWidth),
			"{token}", fmt.Sprintf("greatest(left(right({by}, %d), %d)::int8 + 1, %s::int8)::text", tokenAt, tokenWidth, postgresMicros),
			"{marked}", fmt.Sprintf("right({by}, %d) ~ '^[|][0-8][0-9]{%d}[|][0-9]{%d}[|][0-9]{%[3]d}[|][%c]%s$'", tokenAt+1, tokenWidth-1, tickWidth, ending[1], ending[2:]),
			"{answer}", "SELECT {by}::text, NULL::float8, NULL::float8 FROM won UNION ALL SELECT {by}::text, "+
				postgresDigits("{until}")+", "+postgresMicros+" FROM {table} WHERE {name} = $1 LIMIT 1",
			"{ours}", "{name} = $1 AND {until} > "+now+" AND starts_with({by}, $2::text) AND {by} LIKE '%"+ending+"'")
	}
	return &postgresShortcut{
		table: g.table,
		look: expand("SELECT {by}::text, " + postgresDigits("{until}") + ", {micros}, " + postgresDigits("{at}") +
			" FROM {table} WHERE {name} = $1 AND current_setting('transaction_read_only') = 'off'"),
		take: expand(`WITH won AS (UPDATE {table} SET {until} = {end}, {at} = {now},
			{by} = $2::text || {token} || '|' || {tick} || '|' || {tick} || {ending}
			WHERE {name} = $1 AND {until} <= {now} AND {marked} RETURNING {by}) {answer}`),
		takeTick: expand(`WITH won AS (UPDATE {table} SET {until} = {end}, {at} = {now},
			{by} = $2::text || {token} || '|' || $4::text || '|' || {tick} || {ending}
			WHERE {name} = $1 AND {until} <= {now} AND {marked} AND {tick} COLLATE "C" < $4::text AND {micros} >= $5::float8
			RETURNING {by}) {answer}`),
		extend:  expand("UPDATE {table} SET {until} = greatest({until}, {end}) WHERE {ours}"),
		release: expand("UPDATE {table} SET {until} = {end} WHERE {ours}"),
		releaseMany: expand(`UPDATE {table} t SET {until} = {now} + v.hold * interval '1 ms'
			FROM unnest($1::text[], $2::text[], $3::float8[]) WITH ORDINALITY v (name, head, hold, i), LATERAL (
				SELECT tableoid, ctid FROM {table} WHERE {name} = v.name AND {until} > {now} AND starts_with({by}, v.head)
				AND right({by}, ` + strconv.Itoa(len(ending)) + `) = {ending} FOR NO KEY UPDATE SKIP LOCKED) locked
			WHERE t.ctid = locked.ctid AND t.tableoid = locked.tableoid RETURNING v.i`),
	}
}

// acquire gets the new mark if it won, and otherwise the row as it was when the
// statement began, with the clock.
func (s *postgresShortcut) acquire(ctx context.Context, p *Provider, c *shedlock.Claim) (shedlock.Answer, error) {
	query, args := s.take, append(make([]driver.Value, 0, 5), c.Name, c.Owner+"|", c.For.Milliseconds())
	if !c.Tick.IsZero() {
		query = s.takeTick
		args = append(args, string(appendDigits(nil, c.Tick.UnixMilli(), tickWidth)), c.Tick.Add(-shedlock.MaxTickLead).UnixMicro())
	}
	r, clock, err := queryOne(ctx, p.db, query, args)
	if err != nil {
		return shedlock.Answer{}, err
	}
	m, err := parseMark(r.by)
	switch {
	case err != nil:
		return shedlock.Answer{}, nil
	case clock.value == 0:
		return m.granted(), nil
	}
	return s.withoutWrite(c, &r, time.UnixMicro(clock.value)), nil
}

func (*postgresShortcut) takes(string) bool { return true }

func (s *postgresShortcut) peek(ctx context.Context, p *Provider, name string) (row, number, error) {
	return queryOne(ctx, p.db, s.look, []driver.Value{name})
}

func (s *postgresShortcut) retime(ctx context.Context, p *Provider, g *shedlock.Grant, millis int64, extend bool) (bool, error) {
	query := s.release
	if extend {
		query = s.extend
	}
	result, err := p.db.ExecContext(ctx, query, g.Name, g.Owner+"|", millis)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// releaseAll serves releases that abandon nothing in one statement. It leaves
// those that it did not apply to be sent alone.
func (s *postgresShortcut) releaseAll(ctx context.Context, p *Provider, rs []shedlock.Release) ([]error, error) {
	errs := slices.Repeat([]error{shedlock.ErrSendAlone}, len(rs))
	var i int
	return errs, eachRow(ctx, p.db, s.releaseMany, []any{
		textArray(rs, func(r shedlock.Release) string { return r.Name }),
		textArray(rs, func(r shedlock.Release) string { return r.Owner + "|" }),
		intArray(rs, func(r shedlock.Release) int64 { return r.Hold.Milliseconds() }),
	}, func() { errs[i-1] = nil }, &i)
}

// queryOne reads at most one row of locked_by and, as far as they are selected,
// lock_until, the clock and locked_at. It goes to the driver, since [sql.Rows]
// starts a goroutine, which takes a third as long as a round trip on loopback.
func queryOne(ctx context.Context, db *sql.DB, query string, args []driver.Value) (r row, clock number, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return r, clock, err
	}
	defer conn.Close()
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	err = conn.Raw(func(raw any) error {
		direct, ok := raw.(driver.QueryerContext)
		if !ok {
			return driver.ErrSkip
		}
		rows, err := direct.QueryContext(ctx, query, named)
		if err != nil {
			return err
		}
		var by sql.NullString
		values := make([]driver.Value, len(rows.Columns()))
		// Only the end of the rows says that the statement committed.
		for err = rows.Next(values); err == nil; err = rows.Next(values) {
			for i, dest := range []sql.Scanner{&by, &r.until, &clock, &r.at}[:len(values)] {
				_ = dest.Scan(values[i]) // These take any value.
			}
			r.by = by.String
		}
		if closeErr := rows.Close(); err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection.
			return closeErr
		}
		return err
	})
	return r, clock, err
}
