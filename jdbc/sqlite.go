package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"
)

// sqliteDialect keeps times as text, in the form of SQLite's own functions.
type sqliteDialect struct{}

func sqliteMillis(time string) string {
	return "CAST(round((julianday(" + time + ") - 2440587.5) * 86400000) AS INTEGER)"
}

// sqliteDigits gives text for a value that is no time, as a column takes anything.
func sqliteDigits(column string) string {
	return "CASE typeof(" + column + ") WHEN 'null' THEN 0 WHEN 'text' THEN coalesce(" + sqliteMillis(column) + ", '?') ELSE '?' END"
}

func probeSQLite(ctx context.Context, db *sql.DB) (server, error) {
	var file string
	err := db.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file)
	if err == nil && file == "" && db.Stats().MaxOpenConnections != 1 {
		err = errors.New("the database is in memory, where each connection may have its own locks; use a file, or SetMaxOpenConns(1)")
	}
	return server{dialect: sqliteDialect{}}, err
}

func (sqliteDialect) types() (name, time, tableOptions string) {
	return "VARCHAR(64)", "TIMESTAMP", " WITHOUT ROWID"
}

func (sqliteDialect) create(ctx context.Context, q querier, definition string) error {
	_, err := q.ExecContext(ctx, definition)
	return err
}

func (sqliteDialect) describe(ctx context.Context, q querier, c *config) (columns []column, err error) {
	schema, table := c.schemaAndTable()
	var name, typ string
	var collation sql.NullString
	err = eachRow(ctx, q, `SELECT c.name, c.type, (
			SELECT max(x.coll) FROM pragma_index_list(?1, ?2) l, pragma_index_xinfo(l.name, ?2) x
			WHERE l."unique" AND NOT l.partial AND x.key AND x.name = c.name
			AND (SELECT count(*) FROM pragma_index_info(l.name, ?2)) = 1
		) FROM pragma_table_info(?1, ?2) c`,
		[]any{unquote(table), sql.NullString{String: unquote(schema), Valid: schema != ""}}, func() {
			// SQLite cuts nothing short; heeding the length keeps names portable.
			c := column{name: name, typ: typ, length: sizeOf(typ, 0), grain: time.Millisecond, unique: collation.Valid}
			if strings.EqualFold(collation.String, "NOCASE") {
				c.folds = "NOCASE"
			}
			columns = append(columns, c)
		}, &name, &typ, &collation)
	return columns, err
}

type sqliteQueries struct {
	// The statements that take a list are in two parts, around it.
	readParts, swapParts, insertParts [2]string
	readOne, nextPage                 string
}

func (sqliteDialect) queries(t *table) queries {
	micros := sqliteMillis("'now'") + " * 1000"
	// A column without an alias is named by its whole text, which the driver copies.
	columns := "SELECT {name}, " + sqliteDigits("{until}") + ` "", ` + sqliteDigits("{at}") + ` "", {by} FROM {table} WHERE `
	parts := func(before, after string) [2]string { return [2]string{t.expand(before), t.expand(after)} }
	read := parts(columns+"{name} IN (", ") UNION ALL SELECT NULL, "+micros+", 0, NULL")
	return &sqliteQueries{
		readParts: read,
		readOne:   around(read, "?", 1),
		nextPage:  t.expand(columns + "{name} LIKE ? ESCAPE '!' AND {name} > ? ORDER BY {name} LIMIT " + strconv.Itoa(pageSize)),
		swapParts: parts("UPDATE {table} AS t SET {until} = v.column2, {at} = coalesce(v.column3, t.{at}), {by} = v.column4 FROM (VALUES ",
			") AS v WHERE t.{name} = v.column1 AND "+sqliteDigits("t.{until}")+" = v.column5 AND coalesce(t.{by}, '') = v.column6"),
		insertParts: parts("INSERT INTO {table} ({name}, {until}, {at}, {by}) SELECT column1, column2, column3, column4 || ("+micros+") || column5 FROM (VALUES ",
			") WHERE true ON CONFLICT DO NOTHING"),
	}
}

// around puts n items between the parts of a statement.
func around(parts [2]string, item string, n int) string {
	return parts[0] + strings.TrimSuffix(strings.Repeat(item+",", n), ",") + parts[1]
}

func (s *sqliteQueries) read(names []string) (string, []any) {
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = name
	}
	if len(names) == 1 {
		return s.readOne, args
	}
	return around(s.readParts, "?", len(names)), args
}

func (s *sqliteQueries) page(prefix, after string) (string, []any) {
	return s.nextPage, []any{startsWith(prefix), after}
}

func (s *sqliteQueries) swap(ctx context.Context, q querier, changes []*change, _ bool) (sql.Result, error) {
	var args []any
	for _, c := range changes {
		var at any
		if c.at != 0 {
			at = formatDigits(c.at)
		}
		args = append(args, c.name, formatDigits(c.until), at, c.by, c.old.until.value, c.old.by)
	}
	return q.ExecContext(ctx, around(s.swapParts, "(?,?,?,?,?,?)", len(changes)), args...)
}

func (s *sqliteQueries) insert(ctx context.Context, q querier, changes []*change) error {
	var args []any
	for _, c := range changes {
		head, tail := c.aroundToken()
		args = append(args, c.name, formatDigits(c.until), formatDigits(c.at), head, tail)
	}
	_, err := q.ExecContext(ctx, around(s.insertParts, "(?,?,?,?,?)", len(changes)), args...)
	return err
}

// whileBusy repeats do while someone else has the SQLite file locked. SQLite's
// own waits grow long enough for a busy node to starve the others.
func whileBusy(ctx context.Context, do func() error) error {
	for ; ; time.Sleep(time.Millisecond) {
		if err := do(); err == nil || classify(err) != busyFault || ctx.Err() != nil {
			return err
		}
	}
}
