package jdbc

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// MySQL's UPDATE returns no rows, but it does return the one number that was
// last given to LAST_INSERT_ID. For a refusal that is twice the microseconds
// left, or twice the last tick plus one. For a grant it is the token.
//
// A grant of a tick must tell the previous tick as well, so there the number is
// the distance between the ticks, followed by tokenBits that place the token in
// a window around our estimate of the clock. If either does not fit, the
// statement takes nothing.
const (
	tokenBits   = 26
	maxTickStep = 1<<(63-tokenBits) - 1
)

type mysqlShortcut struct {
	// ending is how a mark with this offset ends.
	ending                                   string
	look, take, takeTick, extend, hold, free string
}

func (m *mysqlQueries) shortcut(offset int) shortcut {
	now := "UTC_TIMESTAMP(3)"
	if offset != 0 {
		now = fmt.Sprintf("(%s + INTERVAL %d MINUTE)", now, offset)
	}
	ending := string(appendOffset(nil, offset))
	tick := fmt.Sprintf("SUBSTRING({by}, -%d, %d)", tickAt, tickWidth)
	// digits is true if a field has only digits, and the first is below limit. A
	// cast would pass a sign or a space at either end, so a digit goes there.
	digits := func(at, width, limit int) string {
		zeros := strings.Repeat("0", width)
		return fmt.Sprintf("CAST(CONCAT('1', SUBSTRING({by}, -%d, %d), '1') AS SIGNED) BETWEEN 10%s AND %d%[3]s", at, width, zeros, 10+limit)
	}
	expand := func(statement string) string {
		return m.expand(statement,
			"{update}", m.updateVerb,
			"{now}", now, "{guard}", m.guard, "{ending}", "'"+ending+"'", "{tick}", tick, "{lastTick}", "CAST("+tick+" AS SIGNED)",
			"{token}", fmt.Sprintf("GREATEST(CAST(SUBSTRING({by}, -%d, %d) AS SIGNED) + 1, %s)", tokenAt, tokenWidth, mysqlMicros),
			"{sound}", digits(tokenAt, tokenWidth, 9)+" AND "+digits(tickAt, tickWidth, 10)+" AND "+digits(previousAt, tickWidth, 10),
			"{micros}", mysqlMicros, "{window}", fmt.Sprint(1<<tokenBits), "{maxStep}", fmt.Sprint(maxTickStep),
			"{another's}", "{by} LIKE '%"+markShape+ending+"' AND {by} NOT LIKE ? ESCAPE '!'",
			"{held}", "LAST_INSERT_ID(TIMESTAMPDIFF(MICROSECOND, "+now+", {until}) * 2) * 0",
			"{ours}", "{name} = ? AND "+m.guard+" AND {until} > "+now+" AND {by} LIKE ? ESCAPE '!'")
	}
	// Strict mode takes time to set, and the present fits any DATETIME.
	freeVerb := m.updateVerb
	if !m.zoned {
		freeVerb = m.laxUpdateVerb
	}
	return &mysqlShortcut{
		ending: ending,
		look: m.selectVerb + m.by + " b, " + mysqlDigits(m.until) + " u, " + mysqlMicros + " c, " + mysqlDigits(m.at) + " a FROM " + m.table.table +
			" t WHERE " + m.guard + " AND " + m.name + " = ?",
		take: expand(`{update}{table} SET {until} = {now} + INTERVAL ? MICROSECOND, {at} = {now},
			{by} = CONCAT(?, LAST_INSERT_ID({token}), '|', {tick}, '|', {tick}, {ending})
			WHERE {name} = ? AND {guard} AND IF({another's}, IF({until} > {now}, {held}, {sound}), 0)`),
		takeTick: expand(`{update}{table} SET {until} = {now} + INTERVAL ? MICROSECOND, {at} = {now},
			{by} = CONCAT(?, {token}, ?, {tick}, {ending})
			WHERE {name} = ? AND {guard} AND CASE
			WHEN ({another's} AND {micros} >= ?) IS NOT TRUE THEN 0
			WHEN {lastTick} >= ? THEN LAST_INSERT_ID({lastTick} * 2 + 1) * 0
			WHEN {until} > {now} THEN {held}
			WHEN {sound} AND {token} - ? BETWEEN 0 AND {window} - 1 AND ({lastTick} = 0 OR ? - {lastTick} <= {maxStep})
			THEN LAST_INSERT_ID(IF({lastTick} = 0, 0, ? - {lastTick}) * {window} + ({token} - ?)) + 1 END`),
		extend: expand(`{update}{table} SET {until} = GREATEST({until}, {now} + INTERVAL LAST_INSERT_ID(?) MICROSECOND), {at} = {at} WHERE {ours}`),
		hold:   expand(`{update}{table} SET {until} = {now} + INTERVAL ? MICROSECOND, {at} = {at} WHERE {ours}`),
		free:   freeVerb + expand(`{table} SET {until} = {now}, {at} = {at} WHERE {ours}`),
	}
}

func (s *mysqlShortcut) peek(ctx context.Context, p *Provider, name string) (r row, clock time.Time, err error) {
	var by sql.NullString
	var micros number
	found := func() { r.by, clock = by.String, time.UnixMicro(micros.value) }
	err = eachRow(ctx, p.statements.querier(p.db), s.look, []any{name}, found, &by, &r.until, &micros, &r.at)
	return r, clock, err
}

// exec returns whether a row was hit, and the statement's number.
func (s *mysqlShortcut) exec(ctx context.Context, p *Provider, query string, args ...any) (hit bool, n int64, err error) {
	result, err := p.statements.querier(p.db).ExecContext(ctx, query, args...)
	if err != nil {
		return false, 0, err
	}
	rows, err := result.RowsAffected()
	if err != nil {
		return false, 0, err
	}
	n, err = result.LastInsertId()
	return rows > 0, n, err
}

func (s *mysqlShortcut) acquire(ctx context.Context, p *Provider, c *shedlock.Claim) (a shedlock.Answer, err error) {
	var won bool
	var n int64
	head := c.Owner + "|"
	ours := startsWith(head)
	if c.Tick.IsZero() {
		won, n, err = s.exec(ctx, p, s.take, c.For.Microseconds(), head, c.Name, ours)
		a.Token = n
	} else {
		tick, base := c.Tick.UnixMilli(), p.clock.micros()-1<<(tokenBits-1)
		won, n, err = s.exec(ctx, p, s.takeTick, c.For.Microseconds(), head, string(appendField(nil, tick, tickWidth))+"|",
			c.Name, ours, c.Tick.Add(-shedlock.MaxTickLead).UnixMicro(), tick, base, tick, tick, base)
		a.Token = base + n&(1<<tokenBits-1)
		if step := n >> tokenBits; step > 0 {
			a.LastTick = storeutil.FromMillis(tick - step)
		}
	}
	switch {
	case won:
		a.Verdict = shedlock.Granted
		return a, err
	case n == 0:
		return shedlock.Answer{}, err
	case n%2 == 1:
		return shedlock.Answer{Verdict: shedlock.TickDone, LastTick: storeutil.FromMillis(n / 2)}, err
	}
	return shedlock.Answer{Verdict: shedlock.Held, Left: time.UnixMicro(n / 2).Sub(time.UnixMicro(0))}, err
}

func (s *mysqlShortcut) retime(ctx context.Context, p *Provider, g *shedlock.Grant, millis int64, extend bool) (bool, error) {
	query, args := s.hold, []any{millis * 1000, g.Name, startsWith(g.Owner+"|") + s.ending}
	if extend {
		query = s.extend
	} else if millis == 0 {
		query, args = s.free, args[1:]
	}
	// An extension that changes nothing hits no row, but gives its number.
	hit, n, err := s.exec(ctx, p, query, args...)
	return hit || n != 0, err
}
