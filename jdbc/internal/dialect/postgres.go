package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// postgres keeps no state in a session, which a pooler may not preserve.
type postgres struct{}

// postgresMicros is the time at which it is evaluated, after any wait for the
// table. now() would be the time before that wait.
const postgresMicros = "(date_part('epoch', clock_timestamp()) * 1000000)::int8"

func (postgres) Fold(identifier string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, identifier)
}

func (postgres) Quote(name string) string { return quote(`"`, name) }
func (postgres) Clock() string            { return postgresMicros + "::text" }

func (postgres) Types() Types {
	// Room for a second version of every row spares the index when all change at once.
	return Types{Exact: ` COLLATE "C"`, Time: "TIMESTAMP", Options: " WITH (fillfactor = 45)"}
}

func (postgres) Session(_ context.Context, _ *sql.Conn, do func() error) error { return do() }

// onPrimary begins a query that Pgpool-II must not send to a replica.
const onPrimary = "/*NO LOAD BALANCE*/ SELECT "

func (d postgres) Describe(ctx context.Context, conn *sql.Conn, name TableName) (TableName, []Column, error) {
	rows, err := selectRows(ctx, conn, onPrimary+`a.attname::text, format_type(a.atttypid, a.atttypmod),
		(SELECT min(i.indexrelid::regclass::text) FROM pg_index i WHERE i.indrelid = a.attrelid AND i.indisunique AND i.indisvalid
			AND i.indimmediate AND i.indnkeyatts = 1 AND i.indkey[0] = a.attnum AND i.indpred IS NULL),
		(SELECT collname::text FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic), n.nspname::text
		FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE a.attrelid = to_regclass($1::text) AND a.attnum > 0 AND NOT a.attisdropped`, name.SQL(d))
	var columns []Column
	for _, r := range rows {
		c := Column{Name: r.Key, Type: r.Values[0], UniqueIndex: r.Values[1], FoldingCollation: r.Values[2]}
		switch {
		case strings.HasPrefix(c.Type, "timestamp"):
			c.Precision, c.Zoned = precisionOf(sizeOf(c.Type, 6)), strings.HasSuffix(c.Type, "with time zone")
			c.ReadInUTC = c.Zoned
		case strings.HasSuffix(c.Type, "citext"):
			c.FoldingCollation = "citext"
		default:
			c.Length = sizeOf(c.Type, 0)
		}
		columns, name.Schema = append(columns, c), r.Values[3]
	}
	return name, columns, err
}

func (postgres) Survey(ctx context.Context, conn *sql.Conn, name TableName) (s Survey, err error) {
	err = conn.QueryRowContext(ctx, onPrimary+`coalesce(wanted, ''),
		(SELECT source IN ('client', 'session') FROM pg_settings WHERE name = 'search_path'),
		EXISTS (SELECT FROM pg_namespace WHERE nspname = wanted AND has_schema_privilege(oid, 'CREATE'))
		FROM coalesce(nullif($1::text, ''), current_schema()::text) wanted`, name.Schema).Scan(&s.Schema, &s.SchemaChosen, &s.MayCreate)
	if err != nil {
		return s, err
	}
	rows, err := selectRows(ctx, conn, onPrimary+`n.nspname::text, c.relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE lower(c.relname) = lower($2::text) AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
		AND (n.nspname::text, c.relname::text) <> ($1::text, $2::text) ORDER BY 1, 2`, s.Schema, name.Name)
	for _, r := range rows {
		s.Namesakes = append(s.Namesakes, TableName{r.Key, r.Values[0]})
	}
	return s, err
}

// Creating lets one node at a time create a table, since IF NOT EXISTS fails
// beside a creation in progress. The lock's key spells "shedlock".
func (postgres) Creating(ctx context.Context, conn *sql.Conn, do func() error) error {
	return between(ctx, conn, "BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT", func() error {
		if _, err := conn.ExecContext(ctx, onPrimary+"pg_advisory_xact_lock(8316008193929995115)"); err != nil {
			return err
		}
		return do()
	})
}

func postgresRead(column string, kind Kind) string {
	if kind == Time {
		return fmt.Sprintf("least(greatest(coalesce(date_part('epoch', %s) * 1000, 0), -%d), %[2]d)::int8::text", column, MaxTime)
	}
	return "coalesce(" + column + "::text, '')"
}

// postgresValue converts a field of a change from text.
func postgresValue(t *Table) func(field int) string {
	return func(field int) string {
		switch f, value := t.Fields[field], changeColumn(field); {
		case f.Kind == Integer:
			return value + "::int8"
		case f.Kind == Time && f.Zoned:
			return "(" + value + " || '+00')::timestamptz"
		case f.Kind == Time:
			return value + "::timestamp"
		default:
			return value
		}
	}
}

// postgresArray writes an array as text, the one form that every driver takes.
func postgresArray(texts []string) string {
	var array strings.Builder
	array.Grow(len(texts) * (len(texts[0]) + 8))
	opening := `{"`
	for _, text := range texts {
		array.WriteString(opening)
		array.WriteString(strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`))
		opening = `","`
	}
	array.WriteString(`"}`)
	return array.String()
}

func (d postgres) Select(ctx context.Context, conn *sql.Conn, t *Table, keys []string) (Snapshot, error) {
	const state = "CASE current_setting('transaction_read_only') WHEN 'off' THEN '" + stateWritable + "' ELSE '" + stateReadOnly + "' END"
	if len(keys) == 0 {
		return selectSnapshot(ctx, conn, t, onPrimary, "", d.Clock(), state)
	}
	rows := t.selectList(d, postgresRead) + " FROM " + t.Name + " WHERE " + d.Quote(t.Key.Name) + " = ANY($1)"
	return selectSnapshot(ctx, conn, t, onPrimary, rows, d.Clock(), state, postgresArray(keys))
}

func (d postgres) Page(ctx context.Context, conn *sql.Conn, t *Table, prefix, after string) ([]Row, error) {
	return selectRows(ctx, conn, fmt.Sprintf("%s%s FROM %s t WHERE %[4]s LIKE $1 ESCAPE '!' AND %[4]s > $2 ORDER BY t.%[4]s LIMIT %[5]d",
		onPrimary, t.selectList(d, postgresRead), t.Name, d.Quote(t.Key.Name), PageSize), startsWith(prefix), after)
}

// changeList returns the changes as a table for FROM, and its arguments.
func (postgres) changeList(changes []Change) (string, []any) {
	arrays := "$1::text[], $2::text[]"
	args := []any{postgresArray(keysOf(changes)), postgresArray(versionsOf(changes))}
	for i := range changes[0].Values {
		args = append(args, postgresArray(valuesOf(changes, i)))
		arrays += fmt.Sprintf(", $%d::text[]", len(args))
	}
	return "unnest(" + arrays + ") v (" + changeColumns(len(changes[0].Values)) + ")", args
}

// unchanged joins a list of changes with those rows of the table t that still
// have their versions and that nobody else has locked.
func (d postgres) unchanged(t *Table) string {
	return ", LATERAL (SELECT tableoid, ctid FROM " + t.Name + " WHERE " + d.Quote(t.Key.Name) + " = shedlock_key AND " +
		strings.Join(t.versionList(d, postgresRead), " || ") + " = shedlock_version FOR UPDATE SKIP LOCKED) locked" +
		" WHERE t.ctid = locked.ctid AND t.tableoid = locked.tableoid"
}

func (d postgres) Update(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, when Condition) (bool, error) {
	list, args := d.changeList(changes)
	from, to := when.bounds()
	return writeAll(ctx, conn, changes, fmt.Sprintf("UPDATE %s t SET %s FROM %s%s AND %s BETWEEN $%d::int8 AND $%d::int8",
		t.Name, t.assignments(d, postgresValue(t)), list, d.unchanged(t), postgresMicros, len(args)+1, len(args)+2), append(args, from, to)...)
}

// Insert cannot skip a row that another transaction is adding. It waits for it
// up to 400 ms, and not past the deadline.
func (d postgres) Insert(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, deadline time.Time) (bool, error) {
	list, args := d.changeList(changes)
	left := fmt.Sprintf("($%d::int8 - %s) / 1000", len(args)+1, postgresMicros)
	all, err := writeAll(ctx, conn, changes, "INSERT "+t.into(d)+" SELECT "+t.insertList(d, "shedlock_key", postgresValue(t))+" FROM "+list+
		" WHERE set_config('lock_timeout', least(greatest("+left+", 0), 400)::text, true) <> '0'"+
		" ON CONFLICT ("+d.Quote(t.Key.Name)+") DO NOTHING", append(args, micros(deadline))...)
	return all, mayWaitForRow(Insert, err)
}

func (d postgres) Delete(ctx context.Context, conn *sql.Conn, t *Table, changes []Change) (bool, error) {
	list, args := d.changeList(changes)
	return writeAll(ctx, conn, changes, "DELETE FROM "+t.Name+" t USING "+list+d.unchanged(t), args...)
}
