package jdbc

import (
	"cmp"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
)

// An Option changes how [New] uses the database.
type Option func(*config)

// WithTable names the table, as "table" or "schema.table". The default is
// "shedlock". Names follow SQL's rules, as in Java: PostgreSQL reads them in
// lower case unless they are in double quotes.
//
// Unless a table is named, none is created while the database has one of the
// default name in another letter case or schema.
func WithTable(name string) Option {
	return func(c *config) { c.tableName, c.tableChosen = name, true }
}

// Columns names the table's columns. An empty field keeps ShedLock's name.
type Columns struct {
	Name, LockUntil, LockedAt, LockedBy string
}

// WithColumns names the columns, by the same rules as [WithTable].
func WithColumns(columns Columns) Option { return func(c *config) { c.columns = columns } }

// WithTimeZone states the zone in which Java nodes write the table's times: UTC
// if they are set to usingDbTime, else that of their JVM. A row does not tell,
// so without this option one that Java wrote is an error.
func WithTimeZone(zone *time.Location) Option { return func(c *config) { c.zone = zone } }

// WithSessionTimeZone states the time zone of Java's database sessions, which on
// PostgreSQL is that of the JVM. It is needed beside [WithTimeZone] where Java
// is set to usingDbTime and the columns are timestamptz: the database then takes
// Java's UTC for a time in that zone. The same goes for a TIMESTAMP on a MySQL
// server in UTC, if Java's connections set another zone.
func WithSessionTimeZone(zone *time.Location) Option {
	return func(c *config) { c.sessionZone = zone }
}

// WithoutCreate makes a missing table an error that shows its definition.
func WithoutCreate() Option { return func(c *config) { c.noCreate = true } }

type config struct {
	tableName string
	// tableChosen is set unless tableName is the default.
	tableChosen bool
	// table is tableName in its parts, as they were typed.
	table   dialect.TableName
	columns Columns
	// The zones are nil unless they were stated.
	zone, sessionZone *time.Location
	noCreate          bool
}

// An identifier is bare, or in double quotes or backticks.
const identifier = "(\"[^\"\\pC]+\"|`[^`\\pC]+`|[\\pL\\pN_$-]+)"

var (
	tableSyntax  = regexp.MustCompile(`^(?:` + identifier + `\.)?` + identifier + `$`)
	columnSyntax = regexp.MustCompile(`^` + identifier + `$`)
)

var defaultColumns = Columns{"name", "lock_until", "locked_at", "locked_by"}

func (c Columns) list() []string { return []string{c.Name, c.LockUntil, c.LockedAt, c.LockedBy} }

func newConfig(defaultTable string, options []Option) (config, error) {
	c := config{tableName: defaultTable}
	for _, option := range options {
		option(&c)
	}
	parts, err := parseIdentifiers("table", strings.TrimSpace(c.tableName), tableSyntax)
	if err != nil {
		return c, err
	}
	c.table = dialect.TableName{Schema: parts[0], Name: parts[1]}
	columns := c.columns.list()
	for i, fallback := range defaultColumns.list() {
		columns[i] = cmp.Or(strings.TrimSpace(columns[i]), fallback)
		if _, err := parseIdentifiers("column", columns[i], columnSyntax); err != nil {
			return c, err
		}
		if slices.Contains(columns[:i], columns[i]) {
			return c, invalid("two columns are named %q", columns[i])
		}
	}
	c.columns = Columns{columns[0], columns[1], columns[2], columns[3]}
	return c, nil
}

// parseIdentifiers returns the groups of syntax in name.
func parseIdentifiers(what, name string, syntax *regexp.Regexp) ([]string, error) {
	parts := syntax.FindStringSubmatch(name)
	if parts == nil {
		return nil, invalid("bad %s name %.200q: use letters, digits, _, $ and -, or put it in double quotes", what, name)
	}
	for _, part := range parts[1:] {
		if len(dialect.Unquote(part)) > dialect.MaxIdentifier {
			return nil, invalid("bad %s name %.200q: it is longer than %d bytes", what, name, dialect.MaxIdentifier)
		}
	}
	return parts[1:], nil
}

func checkDB(db *sql.DB) error {
	if db == nil {
		return invalid("the *sql.DB is nil")
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", shedlock.ErrConfig, fmt.Sprintf(format, args...))
}
