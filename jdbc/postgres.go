package jdbc

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
)

// postgresDialect keeps no state in a session, which a pooler may not preserve,
// and passes only strings and integers, which every driver takes.
type postgresDialect struct{}

const postgresMicros = "round(date_part('epoch', statement_timestamp()) * 1000000::float8)"

func (postgresDialect) types() (name, time, tableOptions string) {
	// Room for a second version of every row spares the index when all change at once.
	return `VARCHAR(64) COLLATE "C"`, "TIMESTAMP", " WITH (fillfactor = 45)"
}

func (postgresDialect) create(ctx context.Context, q querier, definition string) error {
	// IF NOT EXISTS fails beside a creation in progress. The key spells "shedlock".
	_, err := q.ExecContext(ctx, "SELECT pg_advisory_xact_lock(8316008193929995115); "+definition)
	return err
}

func (d postgresDialect) describe(ctx context.Context, q querier, c *config) (columns []column, err error) {
	var found column
	err = eachRow(ctx, q, `SELECT a.attname::text, format_type(a.atttypid, a.atttypmod),
		EXISTS (SELECT FROM pg_index i WHERE i.indrelid = a.attrelid AND i.indisunique AND i.indisvalid AND i.indimmediate
			AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum AND i.indpred IS NULL),
		coalesce((SELECT collname::text FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic), '')
		FROM pg_attribute a WHERE a.attrelid = to_regclass($1::text) AND a.attnum > 0 AND NOT a.attisdropped`,
		[]any{c.names(d).table}, func() {
			c := found
			switch {
			case strings.HasPrefix(c.typ, "timestamp"):
				c.grain, c.zoned = grainOf(sizeOf(c.typ, 6)), strings.HasSuffix(c.typ, "with time zone")
			case strings.HasSuffix(c.typ, "citext"):
				c.folds = "citext"
			default:
				c.length = sizeOf(c.typ, 0)
			}
			columns = append(columns, c)
		}, &found.name, &found.typ, &found.unique, &found.folds)
	return columns, err
}

type postgresQueries struct {
	*table
	clock, rows, firstPage, nextPage, swapOne, swapMany, insertOne, insertMany string
}

func postgresDigits(column string) string {
	return "round(date_part('epoch', " + column + ") * 1000::float8)"
}

func (postgresDialect) queries(t *table) queries {
	epoch := "timestamp 'epoch'"
	if t.zoned {
		epoch = "timestamptz 'epoch'"
	}
	expand := func(statement string) string {
		return t.expand(statement, "{epoch}", epoch, "{limit}", strconv.Itoa(pageSize), "{micros}", postgresMicros,
			"{select}", "SELECT {name}::text, "+postgresDigits("{until}")+", "+postgresDigits("{at}")+", {by}::text FROM {table}",
			"{changes}", `unnest($1::text[], $2::int8[], $3::int8[], $4::text[], $5::int8[], $6::text[]) v (name, until, at, by, old_until, old_by)`,
			"{unchanged}", fmt.Sprintf("t.{name} = v.name AND coalesce(t.{by}::text, '') = v.old_by AND least(greatest(coalesce(%s, 0), -%d), %[2]d) = v.old_until",
				postgresDigits("t.{until}"), maxDigits))
	}
	clock := fmt.Sprintf("SELECT NULL, %s, CASE current_setting('transaction_read_only') WHEN 'off' THEN %d ELSE %d END, NULL",
		postgresMicros, writable, readOnly)
	const swap = `UPDATE {table} t SET {until} = {epoch} + v.until * interval '1 ms',
		{at} = CASE v.at WHEN 0 THEN t.{at} ELSE {epoch} + v.at * interval '1 ms' END, {by} = v.by FROM `
	const insert = `INSERT INTO {table} ({name}, {until}, {at}, {by})
		SELECT name, {epoch} + until * interval '1 ms', {epoch} + at * interval '1 ms', head || {micros}::int8::text || tail
		FROM unnest($1::text[], $2::int8[], $3::int8[], $4::text[], $5::text[]) v (name, until, at, head, tail) `
	return &postgresQueries{
		table:     t,
		clock:     clock,
		rows:      expand("{select} WHERE {name} = ANY($1) UNION ALL " + clock),
		firstPage: expand("{select} t WHERE {name} LIKE $1 ESCAPE '!' ORDER BY t.{name} LIMIT {limit}"),
		nextPage:  expand("{select} t WHERE {name} LIKE $1 ESCAPE '!' AND {name} > $2 ORDER BY t.{name} LIMIT {limit}"),
		swapOne:   expand(swap + "{changes} WHERE {unchanged}"),
		swapMany: expand(swap + `{changes}, LATERAL (SELECT tableoid, ctid FROM {table} t WHERE {unchanged} FOR NO KEY UPDATE SKIP LOCKED) locked
			WHERE t.ctid = locked.ctid AND t.tableoid = locked.tableoid`),
		insertOne:  expand(insert + "ON CONFLICT ({name}) DO NOTHING"),
		insertMany: expand(insert + "WHERE (SELECT set_config('lock_timeout', '400ms', true)) <> '' ON CONFLICT ({name}) DO NOTHING"),
	}
}

// textArray and intArray write an array as PostgreSQL reads it from text.
func textArray[T any](items []T, text func(T) string) string {
	return array(items, func(b []byte, item T) []byte {
		s := text(item)
		if strings.IndexByte(s, '"') >= 0 || strings.IndexByte(s, '\\') >= 0 {
			s = arrayEscaper.Replace(s)
		}
		return append(append(append(b, '"'), s...), '"')
	})
}

func intArray[T any](items []T, value func(T) int64) string {
	return array(items, func(b []byte, item T) []byte { return strconv.AppendInt(b, value(item), 10) })
}

var arrayEscaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

func array[T any](items []T, appendItem func([]byte, T) []byte) string {
	b := append(make([]byte, 0, 32*len(items)), '{')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, item)
	}
	return string(append(b, '}'))
}

func (g *postgresQueries) read(names []string) (string, []any) {
	if len(names) == 0 {
		return g.clock, nil
	}
	return g.rows, []any{textArray(names, func(name string) string { return name })}
}

func (g *postgresQueries) page(prefix, after string) (string, []any) {
	if after == "" {
		return g.firstPage, []any{startsWith(prefix)}
	}
	return g.nextPage, []any{startsWith(prefix), after}
}

// write runs a statement on the names and times of the changes and on more arrays.
func (*postgresQueries) write(ctx context.Context, q querier, statement string, changes []*change, more ...any) (sql.Result, error) {
	return q.ExecContext(ctx, statement, append([]any{
		textArray(changes, func(c *change) string { return c.name }),
		intArray(changes, func(c *change) int64 { return c.until }),
		intArray(changes, func(c *change) int64 { return c.at }),
	}, more...)...)
}

func (g *postgresQueries) swap(ctx context.Context, q querier, changes []*change, wait bool) (sql.Result, error) {
	statement := g.swapMany
	if wait {
		statement = g.swapOne
	}
	return g.write(ctx, q, statement, changes,
		textArray(changes, func(c *change) string { return c.by }),
		intArray(changes, func(c *change) int64 { return c.old.until.digits() }),
		textArray(changes, func(c *change) string { return c.old.by }))
}

func (g *postgresQueries) insert(ctx context.Context, q querier, changes []*change) error {
	statement := g.insertMany
	if len(changes) == 1 {
		statement = g.insertOne
	}
	_, err := g.write(ctx, q, statement, changes,
		textArray(changes, func(c *change) string { head, _ := c.aroundToken(); return head }),
		textArray(changes, func(c *change) string { _, tail := c.aroundToken(); return tail }))
	return err
}
