package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shedlock-go/shedlock"
)

// MaxIdentifier is the length in bytes beyond which PostgreSQL cuts a name short.
const MaxIdentifier = 63

// Unquote removes any double quotes or backticks around an identifier.
func Unquote(identifier string) string {
	if strings.HasPrefix(identifier, `"`) || strings.HasPrefix(identifier, "`") {
		return identifier[1 : len(identifier)-1]
	}
	return identifier
}

// Resolve returns the name that an identifier, as the user typed it, stands for.
func Resolve(d Dialect, identifier string) string {
	if name := Unquote(identifier); name != identifier {
		return name
	}
	return d.Fold(identifier)
}

func quote(mark, name string) string { return mark + strings.ReplaceAll(name, mark, mark+mark) + mark }

// A TableName names a table. The schema may be empty.
type TableName struct{ Schema, Name string }

// Resolve is [Resolve] for both parts.
func (n TableName) Resolve(d Dialect) TableName {
	return TableName{Resolve(d, n.Schema), Resolve(d, n.Name)}
}

// SQL returns the name for a statement.
func (n TableName) SQL(d Dialect) string { return n.join(d.Quote) }

var bareName = regexp.MustCompile(`^[\pL\pN_$-]+$`)

// Typed returns the name as a user would type it, with quotes only where needed.
func (n TableName) Typed(d Dialect) string {
	return n.join(func(name string) string {
		if bareName.MatchString(name) && d.Fold(name) == name {
			return name
		}
		return quote(`"`, name)
	})
}

func (n TableName) join(format func(string) string) string {
	if n.Schema == "" {
		return format(n.Name)
	}
	return format(n.Schema) + "." + format(n.Name)
}

// A Column is an entry of the database's catalog.
type Column struct {
	Name, Type string
	// Length is the most characters, or bytes if Binary is set; zero if unlimited.
	Length int
	Binary bool
	// Precision is the step between a time column's values; zero for other columns.
	Precision time.Duration
	// Zoned is set if a session's time zone converts the column's values, as it
	// does for MySQL's TIMESTAMP and PostgreSQL's timestamptz.
	Zoned bool
	// ReadInUTC is set for a zoned column that the dialect reads and writes in
	// UTC, rather than in the server's default zone.
	ReadInUTC bool
	// Latest, unless zero, is the last instant that a time column holds in any zone.
	Latest time.Time
	// UniqueIndex names an index that makes this column alone unique, if any does.
	UniqueIndex string
	// FoldingCollation names the collation if it takes different letters for the same.
	FoldingCollation string
}

// FindColumn returns the column with that name or, failing that, with that
// name in another letter case.
func FindColumn(columns []Column, name string) (Column, bool) {
	i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if i < 0 {
		return Column{}, false
	}
	return columns[i], true
}

// Fits returns an error that wraps [shedlock.ErrConfig] if the column would cut
// text short. The error calls the text what.
func (c Column) Fits(what, text string) error {
	length, unit := utf8.RuneCountInString(text), "characters"
	if c.Binary {
		length, unit = len(text), "bytes"
	}
	if c.Length > 0 && length > c.Length {
		return fmt.Errorf("%w: the %s has %d %s, over the limit of %d that column %s has; shorten it or widen the column",
			shedlock.ErrConfig, what, length, unit, c.Length, c.Name)
	}
	return nil
}

// End returns the end to store for a lock. One that is over 90 years away stands
// for never, as in an open-ended pause. If the column cannot hold it, its latest
// time will do while that is a year or more away. Any other end is never cut.
func (c Column) End(now, end time.Time) time.Time {
	if end.After(now.AddDate(90, 0, 0)) && c.Latest.After(now.AddDate(1, 0, 0)) {
		return c.Latest
	}
	return end
}

var typeSize = regexp.MustCompile(`\((\d+)\)`)

// sizeOf returns the number in a type such as varchar(64), or fallback.
func sizeOf(typ string, fallback int) int {
	if size := typeSize.FindStringSubmatch(typ); size != nil {
		fallback, _ = strconv.Atoi(size[1])
	}
	return fallback
}

// precisionOf returns the step of times with so many fraction digits, down to
// the millisecond that we write.
func precisionOf(digits int) time.Duration {
	return [...]time.Duration{1000, 100, 10, 1}[min(digits, 3)] * time.Millisecond
}
