package dialect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// sqlite keeps times as text, in the form of SQLite's own functions. A write
// locks the whole file, so there are no locked rows to skip.
type sqlite struct{}

func detectSQLite(ctx context.Context, db *sql.DB, conn *sql.Conn) (Dialect, error) {
	var file string
	err := conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file)
	if err == nil && file == "" && db.Stats().MaxOpenConnections != 1 {
		err = errors.New("the database is in memory, where each connection may have its own locks; use a file, or SetMaxOpenConns(1)")
	}
	return sqlite{}, err
}

func sqliteMillis(time string) string {
	return "CAST(round((julianday(" + time + ") - 2440587.5) * 86400000) AS INTEGER)"
}

func (sqlite) Fold(identifier string) string { return identifier }
func (sqlite) Quote(name string) string      { return quote(`"`, name) }
func (sqlite) Types() Types                  { return Types{Time: "TIMESTAMP", Options: " WITHOUT ROWID"} }
func (sqlite) Clock() string                 { return sqliteMillis("'now'") + " * 1000" }

func (sqlite) Session(_ context.Context, _ *sql.Conn, do func() error) error  { return do() }
func (sqlite) Creating(_ context.Context, _ *sql.Conn, do func() error) error { return do() }

func (sqlite) Describe(ctx context.Context, conn *sql.Conn, name TableName) (TableName, []Column, error) {
	rows, err := selectRows(ctx, conn, `SELECT c.name, c.type, max(u.name), max(u.coll) FROM pragma_table_info(?1, ?2) c LEFT JOIN (
			SELECT x.name AS col, l.name, x.coll FROM pragma_index_list(?1, ?2) l, pragma_index_xinfo(l.name, ?2) x
			WHERE l."unique" AND NOT l.partial AND x.key AND (SELECT count(*) FROM pragma_index_info(l.name, ?2)) = 1
		) u ON u.col = c.name GROUP BY c.name`, name.Name, sql.NullString{String: name.Schema, Valid: name.Schema != ""})
	var columns []Column
	for _, r := range rows {
		// Any column can hold a time, and none cuts text short. Heeding the length
		// keeps names portable.
		c := Column{Name: r.Key, Type: r.Values[0], Length: sizeOf(r.Values[0], 0), Precision: time.Millisecond, UniqueIndex: r.Values[1]}
		if strings.EqualFold(r.Values[2], "NOCASE") {
			c.FoldingCollation = "NOCASE"
		}
		columns = append(columns, c)
	}
	return name, columns, err
}

// Survey finds no namesakes: SQLite ignores letter case, and searches every schema.
func (sqlite) Survey(_ context.Context, _ *sql.Conn, name TableName) (Survey, error) {
	return Survey{Schema: name.Schema, MayCreate: true}, nil
}

func sqliteRead(column string, kind Kind) string {
	if kind == Time {
		// A column takes anything, so a value may be no time.
		return "CASE typeof(" + column + ") WHEN 'null' THEN 0 WHEN 'text' THEN coalesce(" + sqliteMillis(column) + ", '?') ELSE '?' END"
	}
	return "coalesce(CAST(" + column + " AS TEXT), '')"
}

// repeated returns n times item, with commas between.
func repeated(item string, n int) string { return strings.Repeat(", "+item, n)[2:] }

func appendTexts(args []any, texts ...string) []any {
	for _, text := range texts {
		args = append(args, text)
	}
	return args
}

func (d sqlite) Select(ctx context.Context, conn *sql.Conn, t *Table, keys []string) (Snapshot, error) {
	rows := ""
	if len(keys) > 0 {
		rows = t.selectList(d, sqliteRead) + " FROM " + t.Name + " WHERE " + d.Quote(t.Key.Name) + " IN (" + repeated("?", len(keys)) + ")"
	}
	return selectSnapshot(ctx, conn, t, "SELECT ", rows, d.Clock(), "'"+stateWritable+"'", appendTexts(nil, keys...)...)
}

func (d sqlite) Page(ctx context.Context, conn *sql.Conn, t *Table, prefix, after string) ([]Row, error) {
	return selectRows(ctx, conn, fmt.Sprintf("SELECT %s FROM %s WHERE %[3]s LIKE ? ESCAPE '!' AND %[3]s > ? ORDER BY %[3]s LIMIT %[4]d",
		t.selectList(d, sqliteRead), t.Name, d.Quote(t.Key.Name), PageSize), startsWith(prefix), after)
}

// write runs a statement that has the changes as the table shedlock_changes,
// and ends in a condition. SQLite reads its clock once it has locked the file.
func (d sqlite) write(ctx context.Context, conn *sql.Conn, changes []Change, when Condition, statement, suffix string) (bool, error) {
	var args []any
	for _, c := range changes {
		args = appendTexts(append(args, c.Key, c.Version), c.Values...)
	}
	fields := len(changes[0].Values)
	list := "WITH shedlock_changes (" + changeColumns(fields) + ") AS (VALUES " + repeated("("+repeated("?", 2+fields)+")", len(changes)) + ") "
	from, to := when.bounds()
	return writeAll(ctx, conn, changes, list+statement+" AND "+d.Clock()+" BETWEEN ? AND ?"+suffix, append(args, from, to)...)
}

// unchanged is the condition that a change is for this row, as it is now.
func (d sqlite) unchanged(t *Table) string {
	return d.Quote(t.Key.Name) + " = shedlock_key AND " + strings.Join(t.versionList(d, sqliteRead), " || ") + " = shedlock_version"
}

func (d sqlite) Update(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, when Condition) (bool, error) {
	return d.write(ctx, conn, changes, when,
		"UPDATE "+t.Name+" SET "+t.assignments(d, changeColumn)+" FROM shedlock_changes WHERE "+d.unchanged(t), "")
}

func (d sqlite) Insert(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, deadline time.Time) (bool, error) {
	return d.write(ctx, conn, changes, Condition{Deadline: deadline},
		"INSERT "+t.into(d)+" SELECT "+t.insertList(d, "shedlock_key", changeColumn)+" FROM shedlock_changes WHERE true", " ON CONFLICT DO NOTHING")
}

func (d sqlite) Delete(ctx context.Context, conn *sql.Conn, t *Table, changes []Change) (bool, error) {
	return d.write(ctx, conn, changes, Condition{}, "DELETE FROM "+t.Name+" WHERE "+d.Quote(t.Key.Name)+
		" IN (SELECT shedlock_key FROM shedlock_changes, "+t.Name+" WHERE "+d.unchanged(t)+")", "")
}
