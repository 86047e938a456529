package jdbc

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// mysqlDialect is MySQL's and MariaDB's. Its statements carry their values as
// literals: that takes one round trip, whatever the driver's settings.
type mysqlDialect struct{ mariaDB bool }

const (
	mysqlEpoch  = "TIMESTAMP'1970-01-01 00:00:00'"
	mysqlMicros = "TIMESTAMPDIFF(MICROSECOND, " + mysqlEpoch + ", UTC_TIMESTAMP(6))"
	// mysqlStrict keeps a value from being cut short or zeroed.
	mysqlStrict = "sql_mode='STRICT_ALL_TABLES'"
)

// mysqlPrimary is false on a replica, where an administrator could write locks
// that bind nobody.
const mysqlPrimary = "CONCAT(@@read_only) IN ('0', 'OFF')"

func mysqlDigits(column string) string {
	return "TIMESTAMPDIFF(MICROSECOND, " + mysqlEpoch + ", t." + column + ") DIV 1000"
}

// mysqlText selects text as UTF-8, whatever the connection's character set.
func mysqlText(value string) string { return "CAST(CONVERT(" + value + " USING utf8mb4) AS BINARY)" }

var mysqlZoneSyntax = regexp.MustCompile(`^[\w/:+-]+$`)

func probeMySQL(ctx context.Context, db *sql.DB, version string) (server, error) {
	s := server{dialect: mysqlDialect{mariaDB: strings.Contains(version, "MariaDB")}}
	var sessionZone string
	err := db.QueryRowContext(ctx, `SELECT NOT @@autocommit, @@time_zone, @@global.time_zone,
		@@character_set_client <> 'utf8mb4' OR @@character_set_connection <> 'utf8mb4'`).
		Scan(&s.manualCommit, &sessionZone, &s.defaultZone, &s.narrow)
	if sessionZone == s.defaultZone || !mysqlZoneSyntax.MatchString(s.defaultZone) {
		s.defaultZone = ""
	}
	return s, err
}

func (d mysqlDialect) types() (name, time, tableOptions string) {
	// Unlike utf8mb4_bin, these heed trailing spaces.
	collation := "utf8mb4_0900_bin"
	if d.mariaDB {
		collation = "utf8mb4_nopad_bin"
	}
	return "VARCHAR(64) CHARACTER SET utf8mb4 COLLATE " + collation, "DATETIME(3)", " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
}

func (mysqlDialect) create(ctx context.Context, q querier, definition string) error {
	_, err := q.ExecContext(ctx, definition)
	return err
}

func (d mysqlDialect) describe(ctx context.Context, q querier, c *config) ([]column, error) {
	table := c.names(d).table
	fields, err := show(ctx, q, "SHOW FULL COLUMNS FROM "+table)
	// A user without rights is not told whether the table exists.
	if err != nil && (classify(err) == noTableFault || classify(err) == deniedFault) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	keyParts, err := show(ctx, q, "SHOW INDEX FROM "+table)
	if err != nil {
		return nil, err
	}
	keySize, key := map[string]int{}, map[string]string{}
	for _, part := range keyParts {
		keySize[part["Key_name"]]++
	}
	for _, part := range keyParts {
		if part["Non_unique"] == "0" && keySize[part["Key_name"]] == 1 {
			key[part["Column_name"]] = part["Key_name"]
		}
	}
	var columns []column
	for _, field := range fields {
		c := column{name: field["Field"], typ: field["Type"], key: key[field["Field"]]}
		c.unique = c.key != ""
		c.zoned, c.binary = strings.HasPrefix(c.typ, "timestamp"), strings.Contains(c.typ, "binary")
		if c.zoned || strings.HasPrefix(c.typ, "datetime") {
			c.grain = grainOf(sizeOf(c.typ, 0))
		} else {
			c.length = sizeOf(c.typ, 0)
		}
		if strings.HasSuffix(field["Collation"], "_ci") {
			c.folds = field["Collation"]
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// show runs a SHOW statement, whose columns differ between versions.
func show(ctx context.Context, q querier, statement string) ([]map[string]string, error) {
	rows, err := q.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	headings, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	dest := make([]any, len(headings))
	for i := range dest {
		dest[i] = new(sql.NullString)
	}
	var found []map[string]string
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		values := map[string]string{}
		for i, heading := range headings {
			values[heading] = dest[i].(*sql.NullString).String
		}
		found = append(found, values)
	}
	return found, rows.Err()
}

type mysqlQueries struct {
	*table
	// These begin a statement and fix its settings; the lax one leaves the SQL mode.
	selectVerb, updateVerb, laxUpdateVerb, insertVerb string
	// guard is true on a connection whose writes count.
	guard string
	// columns, clock and version are the parts of the statements that never vary.
	columns, clock, version string
}

func (d mysqlDialect) queries(t *table) queries {
	// A TIMESTAMP converts digits by the session's zone, so that must be the one
	// Java has.
	var reading []string
	if t.defaultZone != "" {
		reading = []string{"time_zone='" + t.defaultZone + "'"}
	}
	writing := append([]string{mysqlStrict}, reading...)
	sessionFits := "@@autocommit"
	if t.zoned {
		sessionFits += " AND @@time_zone = @@global.time_zone"
	}
	return &mysqlQueries{
		table:      t,
		selectVerb: d.verb("SELECT", reading), updateVerb: d.verb("UPDATE", writing), insertVerb: d.verb("INSERT", writing),
		laxUpdateVerb: d.verb("UPDATE", reading),
		guard:         sessionFits + " AND " + mysqlPrimary,
		columns:       mysqlText("t."+t.name) + ", " + mysqlDigits(t.until) + ", " + mysqlDigits(t.at) + ", " + mysqlText("t."+t.by) + " FROM " + t.table + " t",
		clock: fmt.Sprintf("NULL, %s, CASE WHEN NOT (%s) THEN %d WHEN %s AND NOT @@innodb_read_only THEN %d ELSE %d END, NULL",
			mysqlMicros, sessionFits, sessionChanged, mysqlPrimary, writable, readOnly),
		version: "CONCAT(COALESCE(" + mysqlDigits(t.until) + ", 0), '|', COALESCE(t." + t.by + ", ''))",
	}
}

// verb begins a statement that runs with the given variables.
func (d mysqlDialect) verb(verb string, settings []string) string {
	switch {
	case len(settings) == 0:
		return verb + " "
	case d.mariaDB:
		return "SET STATEMENT " + strings.Join(settings, ", ") + " FOR " + verb + " "
	}
	return verb + " /*+ SET_VAR(" + strings.Join(settings, ") SET_VAR(") + ") */ "
}

// appendLiteral writes text so that it means the same in every SQL mode and
// character set.
func appendLiteral(b []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '\'' || c == '\\' {
			return append(hex.AppendEncode(append(b, "_utf8mb4 X'"...), []byte(text)), '\'')
		}
	}
	return append(append(append(b, "_utf8mb4'"...), text...), '\'')
}

func literal(text string) string { return string(appendLiteral(nil, text)) }

// literals joins the text of each item with commas.
func literals[T any](items []T, text func(T) string) string {
	b := make([]byte, 0, 64*len(items))
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendLiteral(b, text(item))
	}
	return string(b)
}

func (m *mysqlQueries) read(names []string) (string, []any) {
	if len(names) == 0 {
		return m.selectVerb + m.clock, nil
	}
	list := literals(names, func(name string) string { return name })
	return m.selectVerb + m.columns + " WHERE t." + m.name + " IN (" + list + ") UNION ALL SELECT " + m.clock, nil
}

// mysqlStartsWith returns the condition that a column starts with prefix.
func mysqlStartsWith(column, prefix string) string {
	// With most collations, the index range for LIKE misses the names that have
	// an emoji right after the prefix. So the range is that of a shorter prefix.
	stem := prefix[:max(0, strings.LastIndexFunc(prefix, func(r rune) bool { return r < unicode.ReplacementChar }))]
	return column + " LIKE " + literal(startsWith(stem)) + " ESCAPE '!' AND CONCAT(" + column + ") LIKE " + literal(startsWith(prefix)) + " ESCAPE '!'"
}

func (m *mysqlQueries) page(prefix, after string) (string, []any) {
	query := m.selectVerb + m.columns + " WHERE " + mysqlStartsWith("t."+m.name, prefix)
	if after != "" {
		query += " AND t." + m.name + " > " + literal(after)
	}
	return query + " ORDER BY t." + m.name + " LIMIT " + strconv.Itoa(pageSize), nil
}

func (m *mysqlQueries) swap(ctx context.Context, q querier, changes []*change, wait bool) (sql.Result, error) {
	value := func(text func(*change) string) string {
		first := text(changes[0])
		if !slices.ContainsFunc(changes[1:], func(c *change) bool { return text(c) != first }) {
			return literal(first)
		}
		return "ELT(v.i, " + literals(changes, text) + ")"
	}
	list := literals(changes, func(c *change) string { return c.name })
	tables, match := m.table.table+" t", "t."+m.name+" = "+list
	if !wait {
		// MySQL does not notice that a client has left while it waits for a row,
		// and would keep the other rows locked. A scan would meet rows that are
		// not in the batch, and without LIMIT the subquery is merged and waits too.
		byKey := " FORCE INDEX (" + quote(m.dialect, `"`+m.nameColumn.key+`"`) + ")"
		tables = "(SELECT " + m.name + " AS name, FIELD(" + m.name + ", " + list + ") AS i FROM " + m.table.table + byKey +
			" WHERE " + m.name + " IN (" + list + ") LIMIT " + strconv.Itoa(len(changes)) + " FOR UPDATE SKIP LOCKED) v STRAIGHT_JOIN " + tables + byKey
		match = "t." + m.name + " = v.name"
	}
	set := " SET t." + m.until + " = " + value(func(c *change) string { return formatDigits(c.until) })
	if changes[0].at != 0 {
		set += ", t." + m.at + " = " + value(func(c *change) string { return formatDigits(c.at) })
	} else {
		// A time that is not assigned may update itself.
		set += ", t." + m.at + " = t." + m.at
	}
	if slices.ContainsFunc(changes, func(c *change) bool { return c.by != c.old.by }) {
		set += ", t." + m.by + " = " + value(func(c *change) string { return c.by })
	}
	return q.ExecContext(ctx, m.updateVerb+tables+set+
		" WHERE "+match+" AND "+m.guard+" AND "+m.version+" = "+
		value(func(c *change) string { return strconv.FormatInt(c.old.until.value, 10) + "|" + c.old.by }))
}

func (m *mysqlQueries) insert(ctx context.Context, q querier, changes []*change) error {
	values := make([]string, len(changes))
	for i, c := range changes {
		head, tail := c.aroundToken()
		values[i] = fmt.Sprintf("(%s, '%s', '%s', CONCAT(%s, %s, %s))",
			literal(c.name), formatDigits(c.until), formatDigits(c.at), literal(head), mysqlMicros, literal(tail))
	}
	insert := func(q querier) error {
		_, err := q.ExecContext(ctx, m.insertVerb+"INTO "+m.table.table+" ("+m.name+", "+m.until+", "+m.at+", "+m.by+") VALUES "+
			strings.Join(values, ", ")+" ON DUPLICATE KEY UPDATE "+m.until+" = "+m.until)
		return err
	}
	if len(changes) == 1 {
		return insert(q)
	}
	// An insert cannot skip what is locked.
	return briefWait(ctx, q, insert)
}

// briefWait calls do on a MySQL connection that waits as little as it can, one
// second, for rows that others have locked.
func briefWait(ctx context.Context, q querier, do func(querier) error) error {
	return borrow(ctx, q, "SET @shedlock_wait = @@innodb_lock_wait_timeout, innodb_lock_wait_timeout = 1",
		"SET innodb_lock_wait_timeout = @shedlock_wait", do)
}
