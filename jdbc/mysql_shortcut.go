package jdbc

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/shedlock-go/shedlock"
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
	unicode                               bool
	look, take, takeTick, extend, release string
}

func (m *mysqlQueries) shortcut(offset int) shortcut {
	now := "UTC_TIMESTAMP(3)"
	if offset != 0 {
		now = fmt.Sprintf("(%s + INTERVAL %d MINUTE)", now, offset)
	}
	ending := string(appendOffset(nil, offset))
	tick := fmt.Sprintf("SUBSTRING({by}, -%d, %d)", tickAt, tickWidth)
	blank := func(width int) string { return "|" + strings.Repeat("_", width) }
	expand := func(statement string) string {
		return m.updateVerb + m.expand(statement,
			"{now}", now, "{guard}", m.guard, "{ending}", "'"+ending+"'", "{tick}", tick, "{lastTick}", "CAST("+tick+" AS SIGNED)",
			"{token}", fmt.Sprintf("GREATEST(CAST(SUBSTRING({by}, -%d, %d) AS SIGNED) + 1, %s)", tokenAt, tokenWidth, mysqlMicros),
			// In strict mode a cast fails on a damaged number.
			"{previous}", fmt.Sprintf("CAST(SUBSTRING({by}, -%d, %d) AS SIGNED)", previousAt, tickWidth),
			"{micros}", mysqlMicros, "{window}", fmt.Sprint(1<<tokenBits), "{maxStep}", fmt.Sprint(maxTickStep),
			"{another's}", "{by} LIKE '%"+blank(tokenWidth)+blank(tickWidth)+blank(tickWidth)+ending+"' AND LOCATE(?, {by}) <> 1",
			"{held}", "LAST_INSERT_ID(TIMESTAMPDIFF(MICROSECOND, "+now+", {until}) * 2) * 0",
			"{ours}", "{name} = ? AND "+m.guard+" AND {until} > "+now+" AND LOCATE(?, {by}) = 1 AND {by} LIKE '%"+ending+"'")
	}
	return &mysqlShortcut{
		unicode: m.unicode,
		look: m.selectVerb + m.by + " b, " + mysqlDigits(m.until) + " u, " + mysqlMicros + " c, " + mysqlDigits(m.at) + " a FROM " + m.table.table +
			" t WHERE " + m.guard + " AND " + m.name + " = ?",
		take: expand(`{table} SET {until} = {now} + INTERVAL ? MICROSECOND, {at} = {now},
			{by} = CONCAT(?, LAST_INSERT_ID({token}), '|', {tick}, '|', {tick}, {ending})
			WHERE {name} = ? AND {guard} AND IF({another's}, IF({until} > {now}, {held}, {lastTick} + {previous} >= 0), 0)`),
		takeTick: expand(`{table} SET {until} = {now} + INTERVAL ? MICROSECOND, {at} = {now},
			{by} = CONCAT(?, {token}, ?, {tick}, {ending})
			WHERE {name} = ? AND {guard} AND CASE
			WHEN ({another's} AND {micros} >= ?) IS NOT TRUE THEN 0
			WHEN {lastTick} >= ? THEN LAST_INSERT_ID({lastTick} * 2 + 1) * 0
			WHEN {until} > {now} THEN {held}
			WHEN {previous} >= 0 AND {token} - ? BETWEEN 0 AND {window} - 1 AND ({lastTick} = 0 OR ? - {lastTick} <= {maxStep})
			THEN LAST_INSERT_ID(IF({lastTick} = 0, 0, ? - {lastTick}) * {window} + ({token} - ?)) + 1 END`),
		extend:  expand(`{table} SET {until} = GREATEST({until}, {now} + INTERVAL LAST_INSERT_ID(?) MICROSECOND), {at} = {at} WHERE {ours}`),
		release: expand(`{table} SET {until} = {now} + INTERVAL ? MICROSECOND, {at} = {at} WHERE {ours}`),
	}
}

// takes allows for a parameter being read in the connection's character set.
func (s *mysqlShortcut) takes(name string) bool {
	return s.unicode || !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
}

func (s *mysqlShortcut) peek(ctx context.Context, p *Provider, name string) (r row, clock number, err error) {
	err = eachRow(ctx, preparing{p.db, &p.statements}, s.look, []any{name}, func() {}, &r.by, &r.until, &clock, &r.at)
	return r, clock, err
}

// exec returns whether a row was hit, and the statement's number.
func (s *mysqlShortcut) exec(ctx context.Context, p *Provider, query string, args ...any) (hit bool, n int64, err error) {
	result, err := preparing{p.db, &p.statements}.ExecContext(ctx, query, args...)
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
	if c.Tick.IsZero() {
		won, n, err = s.exec(ctx, p, s.take, c.For.Microseconds(), head, c.Name, head)
		a.Token = n
	} else {
		tick, base := c.Tick.UnixMilli(), p.clock.micros()-1<<(tokenBits-1)
		won, n, err = s.exec(ctx, p, s.takeTick, c.For.Microseconds(), head, string(appendField(nil, tick, tickWidth))+"|",
			c.Name, head, c.Tick.Add(-shedlock.MaxTickLead).UnixMicro(), tick, base, tick, tick, base)
		a.Token = base + n&(1<<tokenBits-1)
		if step := n >> tokenBits; step > 0 {
			a.LastTick = time.UnixMilli(tick - step)
		}
	}
	switch {
	case won:
		a.Verdict = shedlock.Granted
		return a, err
	case n == 0:
		return shedlock.Answer{}, err
	case n%2 == 1:
		return shedlock.Answer{Verdict: shedlock.TickDone, LastTick: time.UnixMilli(n / 2)}, err
	}
	return shedlock.Answer{Verdict: shedlock.Held, Left: time.UnixMicro(n / 2).Sub(time.UnixMicro(0))}, err
}

func (s *mysqlShortcut) retime(ctx context.Context, p *Provider, g *shedlock.Grant, millis int64, extend bool) (bool, error) {
	query := s.release
	if extend {
		query = s.extend
	}
	// An extension that changes nothing hits no row, but gives its number.
	hit, n, err := s.exec(ctx, p, query, millis*1000, g.Name, g.Owner+"|")
	return hit || n != 0, err
}
