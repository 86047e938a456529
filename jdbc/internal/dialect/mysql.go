package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// MySQL is the dialect of MySQL and MariaDB. Its statements carry their values
// as literals, which takes one round trip whatever the driver's settings.
type MySQL struct {
	mariaDB bool
	// manualCommit is set if the pool's connections have autocommit off.
	manualCommit bool
	// statementLog is set if replicas run our writes again, rather than copy their rows.
	statementLog bool
	// serverZone is the server's default time zone, which Java's sessions have.
	serverZone string
	// Zone is the time zone in which statements run. It is serverZone unless changed.
	Zone string
}

const (
	mysqlEpoch        = "TIMESTAMP'1970-01-01 00:00:00'"
	mysqlStatementLog = "(@@log_bin AND @@binlog_format = 'STATEMENT')"
)

var mysqlZoneSyntax = regexp.MustCompile(`^[\w/:+-]+$`)

func detectMySQL(ctx context.Context, conn *sql.Conn, version string) (Dialect, error) {
	d := MySQL{mariaDB: strings.Contains(version, "MariaDB")}
	err := conn.QueryRowContext(ctx, "SELECT NOT @@autocommit, "+mysqlStatementLog+", @@global.time_zone").
		Scan(&d.manualCommit, &d.statementLog, &d.serverZone)
	if d.Zone = d.serverZone; err == nil && !mysqlZoneSyntax.MatchString(d.Zone) {
		err = fmt.Errorf("the server's time zone has the unexpected name %q", d.Zone)
	}
	return d, err
}

// Fold implements [Dialect].
func (MySQL) Fold(identifier string) string { return identifier }

// Quote implements [Dialect].
func (MySQL) Quote(name string) string { return quote("`", name) }

// Clock implements [Dialect]. It is the time at which the statement began.
func (MySQL) Clock() string {
	return "TIMESTAMPDIFF(MICROSECOND, " + mysqlEpoch + ", UTC_TIMESTAMP(6))"
}

// Types implements [Dialect].
func (d MySQL) Types() Types {
	// Unlike utf8mb4_bin, these heed trailing spaces.
	collation := "utf8mb4_0900_bin"
	if d.mariaDB {
		collation = "utf8mb4_nopad_bin"
	}
	return Types{Exact: " CHARACTER SET utf8mb4 COLLATE " + collation, Time: "DATETIME(3)", Options: " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"}
}

// Session implements [Dialect].
func (d MySQL) Session(ctx context.Context, conn *sql.Conn, do func() error) error {
	if !d.manualCommit {
		return do()
	}
	return between(ctx, conn, "SET @shedlock_autocommit = @@autocommit, autocommit = 1", "SET autocommit = @shedlock_autocommit", do)
}

// Transaction calls do, for a write that may have to wait for a row. The server
// does not notice that a client has left while it waits, and would go on to
// commit. So the wait is cut to a second, and the commit is a statement of its
// own, which fails after the deadline. If the client falls silent before that,
// wait_timeout frees its rows.
func (d MySQL) Transaction(ctx context.Context, conn *sql.Conn, deadline time.Time, do func() error) error {
	const begin = "SET @shedlock_row = @@innodb_lock_wait_timeout, @shedlock_table = @@lock_wait_timeout, @shedlock_idle = @@wait_timeout, " +
		"innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = 3, autocommit = 0"
	// Turning autocommit on commits, and setting it to NULL is an error.
	commit := fmt.Sprintf("SET innodb_lock_wait_timeout = @shedlock_row, lock_wait_timeout = @shedlock_table, wait_timeout = @shedlock_idle, "+
		"autocommit = IF(%s <= %d, 1, NULL)", d.Clock(), micros(deadline))
	return between(ctx, conn, begin, commit, do)
}

// Creating implements [Dialect].
func (d MySQL) Creating(ctx context.Context, conn *sql.Conn, do func() error) error {
	return d.Transaction(ctx, conn, time.Time{}, do)
}

// Verb begins a statement that runs in d.Zone, waits at most a second for a
// locked table, and fails rather than cut a value short.
func (d MySQL) Verb(verb string) string {
	settings := []string{"time_zone='" + d.Zone + "'", "lock_wait_timeout=1"}
	if verb != "SELECT" {
		settings = append(settings, "sql_mode='STRICT_ALL_TABLES'")
	}
	if d.mariaDB {
		return "SET STATEMENT " + strings.Join(settings, ", ") + " FOR " + verb + " "
	}
	return verb + " /*+ SET_VAR(" + strings.Join(settings, ") SET_VAR(") + ") */ "
}

// Literal writes text so that it means the same in every SQL mode and character set.
func (MySQL) Literal(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'"
	}
	return "'" + text + "'"
}

func (d MySQL) literals(texts []string) string {
	return strings.Join(storeutil.Map(texts, d.Literal), ",")
}

// Describe implements [Dialect]. A user without rights gets an error, whether
// or not the table exists.
func (d MySQL) Describe(ctx context.Context, conn *sql.Conn, name TableName) (TableName, []Column, error) {
	headings, fields, err := selectWithHeadings(ctx, conn, "SHOW FULL COLUMNS FROM "+name.SQL(d))
	if Classify(err) == NoTable {
		return name, nil, nil
	} else if err != nil {
		return name, nil, err
	}
	keyHeadings, keyParts, err := selectWithHeadings(ctx, conn, "SHOW INDEX FROM "+name.SQL(d)+" WHERE Non_unique = 0")
	keys := map[string][]string{}
	for _, part := range keyParts {
		key := part.Values[slices.Index(keyHeadings, "Key_name")]
		keys[key] = append(keys[key], part.Values[slices.Index(keyHeadings, "Column_name")])
	}
	var columns []Column
	for _, field := range fields {
		c := Column{Name: field.Key, Type: field.Values[slices.Index(headings, "Type")]}
		c.Zoned, c.Binary = strings.HasPrefix(c.Type, "timestamp"), strings.Contains(c.Type, "binary")
		if c.Zoned {
			c.Latest = time.Date(2038, 1, 1, 0, 0, 0, 0, time.UTC)
		}
		if c.Zoned || strings.HasPrefix(c.Type, "datetime") {
			c.Precision = precisionOf(sizeOf(c.Type, 0))
		} else {
			c.Length = sizeOf(c.Type, 0)
		}
		if collation := field.Values[slices.Index(headings, "Collation")]; strings.HasSuffix(collation, "_ci") {
			c.FoldingCollation = collation
		}
		for key, parts := range keys {
			if slices.Equal(parts, []string{c.Name}) {
				c.UniqueIndex = key
			}
		}
		columns = append(columns, c)
	}
	return name, columns, err
}

// Survey implements [Dialect].
func (d MySQL) Survey(ctx context.Context, conn *sql.Conn, name TableName) (Survey, error) {
	var current sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&current); err != nil {
		return Survey{}, err
	}
	s := Survey{Schema: cmp.Or(name.Schema, current.String)}
	// Preparing a statement checks the right to run it.
	statement, err := conn.PrepareContext(ctx, "CREATE TABLE IF NOT EXISTS "+name.SQL(d)+" (n INT PRIMARY KEY)")
	if s.MayCreate = Classify(err) != Denied; err == nil {
		_ = statement.Close()
	}
	tables, err := selectRows(ctx, conn, "SELECT "+mysqlRead("table_name", Text)+" FROM information_schema.tables WHERE table_schema = "+
		d.Literal(s.Schema)+" AND LOWER(table_name) = "+d.Literal(strings.ToLower(name.Name))+" AND @@lower_case_table_names = 0")
	for _, table := range tables {
		if table.Key != name.Name {
			s.Namesakes = append(s.Namesakes, TableName{name.Schema, table.Key})
		}
	}
	return s, err
}

func mysqlRead(column string, kind Kind) string {
	switch kind {
	case Time:
		return "COALESCE(TIMESTAMPDIFF(MICROSECOND, " + mysqlEpoch + ", " + column + ") DIV 1000, 0)"
	case Integer:
		return "COALESCE(" + column + " + 0, '')"
	}
	// As bytes, text is UTF-8 whatever the connection's character set.
	return "CAST(CONVERT(COALESCE(" + column + ", '') USING utf8mb4) AS BINARY)"
}

// Select implements [Dialect].
func (d MySQL) Select(ctx context.Context, conn *sql.Conn, t *Table, keys []string) (Snapshot, error) {
	if len(keys) == 0 {
		return d.SelectWhere(ctx, conn, t, "")
	}
	return d.SelectWhere(ctx, conn, t, d.Quote(t.Key.Name)+" IN ("+d.literals(keys)+")")
}

// SelectWhere is Select for the rows that meet a condition, or for none if that
// is empty. It also checks that the connection is as d expects.
func (d MySQL) SelectWhere(ctx context.Context, conn *sql.Conn, t *Table, condition string) (Snapshot, error) {
	rows := ""
	if condition != "" {
		rows = t.selectList(d, mysqlRead) + " FROM " + t.Name + " WHERE " + condition
	}
	return selectSnapshot(ctx, conn, t, d.Verb("SELECT"), rows, d.Clock(), d.state())
}

// state is the expression for a snapshot's State. It has the server's id, so that
// a write that asks for it is applied by no replica that runs it again, as after
// a change to binlog_format=STATEMENT.
func (d MySQL) state() string {
	return fmt.Sprintf("CASE WHEN NOT @@autocommit OR %s <> %t OR @@global.time_zone <> '%s' THEN '%s' "+
		"WHEN CONCAT(@@read_only) IN ('0', 'OFF') AND NOT @@innodb_read_only THEN CONCAT('%s ', @@server_id) ELSE '%s' END",
		mysqlStatementLog, d.statementLog, d.serverZone, stateChanged, stateWritable, stateReadOnly)
}

// StartsWith returns the condition that a column starts with prefix.
func (d MySQL) StartsWith(column, prefix string) string {
	// With most collations, the index range for LIKE misses the names that have
	// an emoji right after the prefix. So the range is that of a shorter prefix.
	stem := prefix[:max(0, strings.LastIndexFunc(prefix, func(r rune) bool { return r < unicode.ReplacementChar }))]
	return column + " LIKE " + d.Literal(startsWith(stem)) + " ESCAPE '!' AND CONCAT(" + column + ") LIKE " + d.Literal(startsWith(prefix)) + " ESCAPE '!'"
}

// Page implements [Dialect].
func (d MySQL) Page(ctx context.Context, conn *sql.Conn, t *Table, prefix, after string) ([]Row, error) {
	key := d.Quote(t.Key.Name)
	return d.PageWhere(ctx, conn, t, d.StartsWith(key, prefix)+" AND "+key+" > "+d.Literal(after))
}

// PageWhere is Page for the rows that meet a condition.
func (d MySQL) PageWhere(ctx context.Context, conn *sql.Conn, t *Table, condition string) ([]Row, error) {
	return selectRows(ctx, conn, fmt.Sprintf("%s%s FROM %s WHERE %s ORDER BY %s LIMIT %d",
		d.Verb("SELECT"), t.selectList(d, mysqlRead), t.Name, condition, d.Quote(t.Key.Name), PageSize))
}

// pick returns the text that belongs to a row, given its position among the changes.
func (d MySQL) pick(position string, texts []string) string {
	if !slices.ContainsFunc(texts, func(text string) bool { return text != texts[0] }) {
		return d.Literal(texts[0])
	}
	return "ELT(" + position + ", " + d.literals(texts) + ")"
}

// among returns the condition that a row has a change, and the position of that change.
func (d MySQL) among(t *Table, changes []Change) (condition, position string) {
	key, keys := d.Quote(t.Key.Name), d.literals(keysOf(changes))
	return key + " IN (" + keys + ")", "FIELD(" + key + ", " + keys + ")"
}

// version is the expression for a row's version.
func (d MySQL) version(t *Table) string {
	return "CAST(CONCAT(" + strings.Join(t.versionList(d, mysqlRead), ", ") + ") AS BINARY)"
}

// Update implements [Dialect]. It takes one round trip by SKIP LOCKED and
// SYSDATE, but those would come out differently on a replica that ran them
// again. So under binlog_format=STATEMENT it is a plain UPDATE in a transaction,
// which may wait a second for a row, and cannot ask for a State.
func (d MySQL) Update(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, when Condition) (bool, error) {
	if d.statementLog && when.State != "" {
		return false, nil
	}
	set := func(position, version string) string {
		return " SET " + t.assignments(d, func(field int) string { return d.pick(position, valuesOf(changes, field)) }) +
			" WHERE " + version + " = " + d.pick(position, versionsOf(changes))
	}
	// A scan would meet, and lock, rows that have no change.
	byKey, key := t.Name+" FORCE INDEX ("+d.Quote(t.Key.UniqueIndex)+")", d.Quote(t.Key.Name)
	among, position := d.among(t, changes)
	if d.statementLog {
		return d.writeInTransaction(ctx, conn, changes, when.Deadline, d.Verb("UPDATE")+byKey+set(position, d.version(t))+" AND "+among)
	}
	// Without LIMIT, the subquery would be merged into the UPDATE, and wait. If it
	// read only the key, it would scan a small table's index despite the hint.
	locked := fmt.Sprintf("(SELECT %s AS shedlock_key, %s AS shedlock_position, %s AS shedlock_version FROM %s WHERE %s LIMIT %d FOR UPDATE SKIP LOCKED) v",
		key, position, d.version(t), byKey, among, len(changes))
	statement := d.Verb("UPDATE") + locked + " STRAIGHT_JOIN " + byKey + set("shedlock_position", "shedlock_version") + " AND " + key + " = shedlock_key"
	if !when.Deadline.IsZero() {
		// Only SYSDATE moves on while a statement waits for the table.
		statement += fmt.Sprintf(" AND %s + TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6)) <= %d", d.Clock(), micros(when.Deadline))
	}
	if !when.NotBefore.IsZero() {
		statement += fmt.Sprintf(" AND %s >= %d", d.Clock(), when.NotBefore.UnixMicro())
	}
	if when.State != "" {
		statement += " AND " + d.state() + " = " + d.Literal(when.State)
	}
	return writeAll(ctx, conn, changes, statement)
}

// Insert implements [Dialect].
func (d MySQL) Insert(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, deadline time.Time) (bool, error) {
	statement := d.Verb("INSERT") + t.into(d) + " VALUES " + strings.Join(storeutil.Map(changes, func(c Change) string {
		return "(" + t.insertList(d, d.Literal(c.Key), func(field int) string { return d.Literal(c.Values[field]) }) + ")"
	}), ", ")
	if len(changes) > 1 {
		// Depending on the driver's settings, this counts the duplicates too.
		key := d.Quote(t.Key.Name)
		_, err := d.writeInTransaction(ctx, conn, changes, deadline, statement+" ON DUPLICATE KEY UPDATE "+key+" = "+key)
		return false, err
	}
	all, err := d.writeInTransaction(ctx, conn, changes, deadline, statement)
	if Classify(err) == Duplicate {
		return false, nil
	}
	return all, err
}

// Delete implements [Dialect].
func (d MySQL) Delete(ctx context.Context, conn *sql.Conn, t *Table, changes []Change) (bool, error) {
	among, position := d.among(t, changes)
	return d.writeInTransaction(ctx, conn, changes, time.Time{}, d.Verb("DELETE")+"FROM "+t.Name+" WHERE "+among+" AND "+d.version(t)+" = "+d.pick(position, versionsOf(changes)))
}

func (d MySQL) writeInTransaction(ctx context.Context, conn *sql.Conn, changes []Change, deadline time.Time, statement string) (all bool, err error) {
	err = d.Transaction(ctx, conn, deadline, func() error {
		all, err = writeAll(ctx, conn, changes, statement)
		return err
	})
	return all, mayWaitForRow(changes[0].Op(), err)
}
