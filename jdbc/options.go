package jdbc

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

// An Option changes how [New] uses the database.
type Option func(*config)

// WithTable names the table, as "table" or "schema.table". The default is
// "shedlock". Names follow SQL's rules, as in Java: PostgreSQL reads them in
// lower case unless they are in double quotes.
func WithTable(name string) Option { return func(c *config) { c.tableName = name } }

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

// WithoutCreate makes a missing table an error that shows its definition.
func WithoutCreate() Option { return func(c *config) { c.noCreate = true } }

type config struct {
	tableName string
	columns   Columns
	// zone is nil unless it was stated.
	zone     *time.Location
	noCreate bool
}

// An identifier is bare, or in double quotes or backticks.
const identifier = "(\"[^\"\\pC]+\"|`[^`\\pC]+`|[\\pL\\pN_$-]+)"

// maxIdentifier is the length in bytes beyond which PostgreSQL cuts a name short.
const maxIdentifier = 63

var (
	tableSyntax  = regexp.MustCompile(`^(?:` + identifier + `\.)?` + identifier + `$`)
	columnSyntax = regexp.MustCompile(`^` + identifier + `$`)
)

func newConfig(options []Option) (config, error) {
	c := config{tableName: "shedlock"}
	for _, option := range options {
		option(&c)
	}
	tidy := func(name, fallback string) string { return cmp.Or(strings.TrimSpace(name), fallback) }
	c.tableName = strings.TrimSpace(c.tableName)
	c.columns = Columns{
		tidy(c.columns.Name, "name"), tidy(c.columns.LockUntil, "lock_until"),
		tidy(c.columns.LockedAt, "locked_at"), tidy(c.columns.LockedBy, "locked_by"),
	}
	err := checkIdentifier("table", c.tableName, tableSyntax)
	seen := map[string]bool{}
	for _, column := range []string{c.columns.Name, c.columns.LockUntil, c.columns.LockedAt, c.columns.LockedBy} {
		err = errors.Join(err, checkIdentifier("column", column, columnSyntax))
		if seen[column] {
			err = errors.Join(err, invalid("two columns are named %q", column))
		}
		seen[column] = true
	}
	return c, err
}

func checkIdentifier(what, name string, syntax *regexp.Regexp) error {
	parts := syntax.FindStringSubmatch(name)
	if parts == nil {
		return invalid("bad %s name %.200q: use letters, digits, _, $ and -, or put it in double quotes", what, name)
	}
	for _, part := range parts[1:] {
		if len(unquote(part)) > maxIdentifier {
			return invalid("bad %s name %.200q: it is longer than %d bytes", what, name, maxIdentifier)
		}
	}
	return nil
}

func unquote(identifier string) string {
	if strings.HasPrefix(identifier, `"`) || strings.HasPrefix(identifier, "`") {
		return identifier[1 : len(identifier)-1]
	}
	return identifier
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", shedlock.ErrConfig, fmt.Sprintf(format, args...))
}

// names are the identifiers of a table, quoted for one dialect.
type names struct {
	table, name, until, at, by string
}

func (c *config) names(d dialect) names {
	schema, table := c.schemaAndTable()
	if table = quote(d, table); schema != "" {
		table = quote(d, schema) + "." + table
	}
	return names{table, quote(d, c.columns.Name), quote(d, c.columns.LockUntil), quote(d, c.columns.LockedAt), quote(d, c.columns.LockedBy)}
}

// schemaAndTable splits the table's name into identifiers as they were typed.
func (c *config) schemaAndTable() (schema, table string) {
	parts := tableSyntax.FindStringSubmatch(c.tableName)
	return parts[1], parts[2]
}

// expand puts the names into a statement, in place of {table}, {name}, {until},
// {at} and {by}. More placeholders and their values may follow, in pairs.
func (n names) expand(statement string, more ...string) string {
	statement = strings.NewReplacer(more...).Replace(statement)
	return strings.NewReplacer("{table}", n.table, "{name}", n.name, "{until}", n.until, "{at}", n.at, "{by}", n.by).Replace(statement)
}

// Schema returns the statement that creates the table on "mysql", "mariadb",
// "postgres" or "sqlite". It heeds [WithTable] and [WithColumns].
func Schema(dialectName string, options ...Option) (string, error) {
	d := dialects[strings.ToLower(strings.TrimSpace(dialectName))]
	if d == nil {
		return "", invalid("unknown dialect %q; the known ones are mysql, mariadb, postgres and sqlite", dialectName)
	}
	c, err := newConfig(options)
	if err != nil {
		return "", err
	}
	return c.definition(d), nil
}

func (c *config) definition(d dialect) string {
	nameType, timeType, tableOptions := d.types()
	return c.names(d).expand(`CREATE TABLE IF NOT EXISTS {table} (
    {name} ` + nameType + ` NOT NULL,
    {until} ` + timeType + ` NOT NULL,
    {at} ` + timeType + ` NOT NULL,
    {by} VARCHAR(255) NOT NULL,
    PRIMARY KEY ({name})
)` + tableOptions + ";")
}
