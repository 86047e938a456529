package dialect

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A Table says how to read and write the rows of a table. All values travel as
// strings, which every driver takes and none converts.
type Table struct {
	// Name is ready for a statement.
	Name string
	// Key is a unique column.
	Key Column
	// Fields are the other columns to use, at least two.
	Fields []Field
}

// A Field is a column, and how it is used.
type Field struct {
	Column
	// Expression is read in place of the column, if it is set.
	Expression string
	Kind       Kind
	// Versioned makes the field part of a row's version.
	Versioned bool
	// Stamped makes an insert put the server's clock, in Unix microseconds, in
	// place of [Stamp] in a text.
	Stamped bool
}

// Stamp stands for the time of an insert; see [Field.Stamped].
const Stamp = "<clock>"

// A Kind says how a field's values are spelt.
type Kind int

const (
	// Text is UTF-8. NULL reads as the empty string.
	Text Kind = iota
	// Integer is decimal. NULL reads as the empty string.
	Integer
	// Time is a local time. It reads as the milliseconds since 1970 that it would
	// be in UTC, and NULL as 0. It is written as [FormatTime] gives it.
	Time
)

// MaxTime is the end of the year 9999, as a [Time] reads. It also stands for infinity.
const MaxTime = 253402300799999

// FormatTime turns a [Time] from how it reads into how it is written.
func FormatTime(millis int64) string {
	return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000")
}

// PageSize is the most rows in a page.
const PageSize = 1000

// A Row has a value for each of its table's fields.
type Row struct {
	Key    string
	Values []string
}

// A Change is a row to write, on condition that the stored row has Version.
type Change struct {
	Row
	Version string
}

// An Op is a kind of change.
type Op int

// The kinds of change.
const (
	Update Op = iota
	Insert
	Delete
)

// Op returns Insert for a change with no version, and Delete for one with no values.
func (c Change) Op() Op {
	switch {
	case c.Version == "":
		return Insert
	case c.Values == nil:
		return Delete
	}
	return Update
}

// Version returns the version of a row as it was read.
func (t *Table) Version(r *Row) string {
	parts := make([]string, 0, 4)
	for i, f := range t.Fields {
		if f.Versioned {
			parts = append(parts, r.Values[i])
		}
	}
	return strings.Join(parts, "|")
}

// selectList returns the key and the fields, each as read gives it.
func (t *Table) selectList(d Dialect, read func(column string, kind Kind) string) string {
	list := read(d.Quote(t.Key.Name), Text)
	for _, f := range t.Fields {
		list += ", " + read(cmp.Or(f.Expression, d.Quote(f.Name)), f.Kind)
	}
	return list
}

// versionList returns [Table.Version] as expressions to concatenate.
func (t *Table) versionList(d Dialect, read func(column string, kind Kind) string) []string {
	var parts []string
	for _, f := range t.Fields {
		if f.Versioned {
			parts = append(parts, "'|'", read(d.Quote(f.Name), f.Kind))
		}
	}
	return parts[1:]
}

// assignments returns an UPDATE's SET list, given the value of each field.
func (t *Table) assignments(d Dialect, value func(field int) string) string {
	list := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		list[i] = d.Quote(f.Name) + " = " + value(i)
	}
	return strings.Join(list, ", ")
}

// ColumnList returns the key and the fields, for a statement.
func (t *Table) ColumnList(d Dialect) string {
	return t.selectList(d, func(column string, _ Kind) string { return column })
}

// into returns the table and the columns for an INSERT.
func (t *Table) into(d Dialect) string { return "INTO " + t.Name + " (" + t.ColumnList(d) + ")" }

// insertList returns what an INSERT stores, given the key and the value of each field.
func (t *Table) insertList(d Dialect, key string, value func(field int) string) string {
	list := key
	for i, f := range t.Fields {
		if f.Stamped {
			list += ", REPLACE(" + value(i) + ", '" + Stamp + "', " + d.Clock() + ")"
		} else {
			list += ", " + value(i)
		}
	}
	return list
}

// changeColumns names the columns of a list of changes: the key, the version
// and the fields. The prefix keeps them apart from the table's own.
func changeColumns(fields int) string {
	list := "shedlock_key, shedlock_version"
	for i := range fields {
		list += ", " + changeColumn(i)
	}
	return list
}

func changeColumn(field int) string { return "shedlock_" + strconv.Itoa(field) }

func keysOf(changes []Change) []string {
	return storeutil.Map(changes, func(c Change) string { return c.Key })
}

func versionsOf(changes []Change) []string {
	return storeutil.Map(changes, func(c Change) string { return c.Version })
}

func valuesOf(changes []Change, field int) []string {
	return storeutil.Map(changes, func(c Change) string { return c.Values[field] })
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// startsWith returns a pattern for LIKE with the escape "!".
func startsWith(prefix string) string { return likeEscaper.Replace(prefix) + "%" }
