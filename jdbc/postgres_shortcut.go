package jdbc

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
)

type postgresShortcut struct {
	*table
	look, take, takeTick, retake, retakeTick, extend, hold, free, releaseMany string
	// won has the marks of recent wins, by [slotOf] their names.
	won [slots]atomic.Pointer[mark]
}

// shortcut keeps the statements short, since the server sets up each function
// call anew for every execution, even one that it never reaches.
func (g *postgresQueries) shortcut(offset int) shortcut {
	clock := "(statement_timestamp() AT TIME ZONE interval '" + strconv.Itoa(offset) + " minutes')"
	if g.zoned {
		clock = "statement_timestamp()"
	}
	now, ending := "date_trunc('milliseconds', "+clock+")", string(appendOffset(nil, offset))
	const readings = "{by}::text, date_part('epoch', statement_timestamp()), date_part('epoch', {until})"
	const retake = "UPDATE {table} SET {until} = {end}, {at} = {now}, {by} = $2::text WHERE {name} = $1 AND {by} = $4::text AND {until} <= {clock}"
	const inTime = "date_part('epoch', statement_timestamp()) * 1000::float8 >= $5::float8"
	expand := func(statement string) string {
		return g.expand(statement, "{clock}", clock, "{now}", now, "{end}", now+" + $3::float8 * interval '1 ms'", "{ending}", "'"+ending+"'",
			"{tick}", fmt.Sprintf("left(right({by}, %d), %d)", tickAt+1, tickWidth+1),
			"{token}", fmt.Sprintf("greatest(left(right({by}, %d), %d)::int8 + 1, (date_part('epoch', statement_timestamp()) * 1000000::float8)::int8)", tokenAt, tokenWidth),
			// Counted repeats would take longer than the two tests, and CASE spares
			// a held row both.
			"{free}", "CASE WHEN {until} <= "+clock+" THEN {by} LIKE '%"+markShape+ending+"' AND "+
				fmt.Sprintf("right({by}, %d) ~ '^[|][0-8][0-9]+[|][0-9]+[|][0-9]+[|].[0-9]+$' END", tokenAt+1),
			"{answer}", "SELECT {by}::text, NULL, NULL FROM won UNION ALL SELECT "+readings+" FROM {table} WHERE {name} = $1 LIMIT 1",
			"{ours}", "{name} = $1 AND {until} > "+clock+" AND starts_with({by}, $2::text) AND {by} LIKE '%"+ending+"'")
	}
	return &postgresShortcut{
		table: g.table,
		look:  expand("SELECT " + readings + ", date_part('epoch', {at}) FROM {table} WHERE {name} = $1 AND current_setting('transaction_read_only') = 'off'"),
		take: expand(`WITH won AS (UPDATE {table} SET {until} = {end}, {at} = {now}, {by} = concat($2::text, {token}, repeat({tick}, 2), {ending})
			WHERE {name} = $1 AND {free} RETURNING {by}) {answer}`),
		takeTick: expand(`WITH won AS (UPDATE {table} SET {until} = {end}, {at} = {now}, {by} = concat($2::text, {token}, $4::text, {tick}, {ending})
			WHERE {name} = $1 AND {tick} COLLATE "C" < $4::text AND ` + inTime + ` AND {free}
			RETURNING {by}) {answer}`),
		retake:     expand(retake),
		retakeTick: expand(retake + " AND " + inTime),
		extend:     expand("UPDATE {table} SET {until} = greatest({until}, {end}) WHERE {ours}"),
		hold:       expand("UPDATE {table} SET {until} = {end} WHERE {ours}"),
		free:       expand("UPDATE {table} SET {until} = {now} WHERE {ours}"),
		releaseMany: expand(`UPDATE {table} t SET {until} = {now} + v.hold * interval '1 ms'
			FROM unnest($1::text[], $2::text[], $3::float8[]) WITH ORDINALITY v (name, head, hold, i), LATERAL (
				SELECT tableoid, ctid FROM {table} WHERE {name} = v.name AND {until} > {clock} AND starts_with({by}, v.head)
				AND right({by}, ` + strconv.Itoa(len(ending)) + `) = {ending} FOR NO KEY UPDATE SKIP LOCKED) locked
			WHERE t.ctid = locked.ctid AND t.tableoid = locked.tableoid RETURNING v.i`),
	}
}

// acquire gets the new mark if it won, and otherwise the row as it was when the
// statement began, with the clock.
func (s *postgresShortcut) acquire(ctx context.Context, p *Provider, c *shedlock.Claim) (shedlock.Answer, error) {
	won := &s.won[slotOf(c.Name)]
	if last := won.Load(); last != nil && p.streaks.of(c.Name) == winningStreak {
		if m, err := s.succeed(ctx, p, c, last); err != nil {
			return shedlock.Answer{}, err
		} else if m != nil {
			won.Store(m)
			return m.granted(), nil
		}
	}
	query, args := s.take, append(make([]any, 0, 5), c.Name, c.Owner+"|", c.For.Milliseconds())
	if !c.Tick.IsZero() {
		query = s.takeTick
		args = append(args, string(appendField(nil, c.Tick.UnixMilli(), tickWidth)), c.Tick.Add(-shedlock.MaxTickLead).UnixMilli())
	}
	r, clock, err := queryOne(ctx, p.db, query, args...)
	if err != nil {
		return shedlock.Answer{}, err
	}
	m, err := parseMark(r.by)
	switch {
	case err != nil:
		return shedlock.Answer{}, nil
	case clock.IsZero():
		won.Store(new(m))
		return m.granted(), nil
	}
	return s.withoutWrite(c, &r, clock), nil
}

// succeed takes the lock if it is free and still has the mark last, and returns
// the new mark. Otherwise it writes nothing and returns nil. Tokens that count up
// stay behind the clock, which seeds them again if the row is deleted.
func (s *postgresShortcut) succeed(ctx context.Context, p *Provider, c *shedlock.Claim, last *mark) (*mark, error) {
	m := &mark{owner: c.Owner, token: last.token + 1, tick: last.tick, previous: last.tick, offset: last.offset}
	query, args := s.retake, []any{c.Name, nil, c.For.Milliseconds(), last.String()}
	if !c.Tick.IsZero() {
		if m.tick = c.Tick.UnixMilli(); m.tick <= last.tick {
			return nil, nil
		}
		query, args = s.retakeTick, append(args, c.Tick.Add(-shedlock.MaxTickLead).UnixMilli())
	}
	args[1] = m.String()
	if hit, err := hits(p.db.ExecContext(ctx, query, args...)); !hit {
		return nil, err
	}
	return m, nil
}

func hits(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (s *postgresShortcut) peek(ctx context.Context, p *Provider, name string) (row, time.Time, error) {
	return queryOne(ctx, p.db, s.look, name)
}

func (s *postgresShortcut) retime(ctx context.Context, p *Provider, g *shedlock.Grant, millis int64, extend bool) (bool, error) {
	query, args := s.hold, []any{g.Name, g.Owner + "|", millis}
	if extend {
		query = s.extend
	} else if millis == 0 {
		query, args = s.free, args[:2]
	}
	return hits(p.db.ExecContext(ctx, query, args...))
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

// queryOne reads at most one row of locked_by and, in seconds, the clock,
// lock_until and perhaps locked_at.
func queryOne(ctx context.Context, db *sql.DB, query string, args ...any) (r row, clock time.Time, err error) {
	var by sql.NullString
	var now, until, at sql.NullFloat64
	err = eachRow(ctx, direct{db}, query, args, func() {}, &by, &now, &until, &at)
	if now.Valid {
		clock = time.UnixMicro(nearest(now.Float64 * 1e6))
	}
	return row{by: by.String, until: number{value: nearest(until.Float64 * 1e3)}, at: number{value: nearest(at.Float64 * 1e3)}}, clock, err
}
