package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
)

// The fields of the table of locks, by position.
const (
	untilField = iota
	atField
	byField
)

// A lockTable is the table of locks as the catalog described it at one time.
type lockTable struct {
	dialect.Table
	described time.Time
	// zone is that of the times in the table. Unless zoneStated is set, it holds
	// only for the rows that Go wrote.
	zone       zone
	zoneStated bool
}

// sql returns the table for a dialect, or nil if it is not created yet.
func (t *lockTable) sql() *dialect.Table {
	if t == nil {
		return nil
	}
	return &t.Table
}

func (c config) describeLocks(ctx context.Context, s pool.Session, create bool) (*lockTable, error) {
	described, setup := time.Now(), c.lockSetup(s.Dialect)
	_, columns, err := setup.Describe(ctx, s, create)
	if err != nil || columns == nil {
		return nil, err
	}
	table, err := c.fitLocks(s.Dialect, setup.Name.SQL(s.Dialect), columns)
	if err != nil {
		return nil, fmt.Errorf("table %s is not fit for locks: %w", setup.Name.Typed(s.Dialect), err)
	}
	t := &lockTable{Table: table, described: described, zone: zoneOf(cmp.Or(c.zone, time.UTC)), zoneStated: c.zone != nil}
	switch until := table.Fields[untilField]; {
	case until.Zoned && c.sessionZone != nil:
		t.zone = t.zone.storedBy(zoneOf(c.sessionZone))
	case until.ReadInUTC:
		// A JVM on its own clock sends its offset, so the column has the true instant.
		t.zone = zoneOf(time.UTC)
	}
	return t, nil
}

// fitLocks finds the four columns and checks them.
func (c config) fitLocks(d dialect.Dialect, table string, columns []dialect.Column) (dialect.Table, error) {
	var found []dialect.Column
	for _, identifier := range c.columns.list() {
		name := dialect.Resolve(d, identifier)
		column, ok := dialect.FindColumn(columns, name)
		if !ok {
			return dialect.Table{}, fmt.Errorf("it has no column %s; correct the name of the table, or name its columns", name)
		}
		found = append(found, column)
	}
	name, until, at, by := found[0], found[1], found[2], found[3]
	switch {
	case name.UniqueIndex == "":
		return dialect.Table{}, fmt.Errorf("column %s is not unique, so two nodes could hold one lock; remove any duplicates and run "+
			"CREATE UNIQUE INDEX shedlock_name ON %s (%s)", name.Name, table, d.Quote(name.Name))
	case until.Precision == 0 || at.Precision == 0 || until.Zoned != at.Zoned:
		return dialect.Table{}, fmt.Errorf("columns %s and %s are %s and %s; make both %s", until.Name, at.Name, until.Type, at.Type, d.Types().Time)
	}
	return dialect.Table{Name: table, Key: name, Fields: []dialect.Field{
		untilField: {Column: until, Kind: dialect.Time, Versioned: true},
		atField:    {Column: at, Kind: dialect.Time},
		byField:    {Column: by, Kind: dialect.Text, Versioned: true, Stamped: true},
	}}, nil
}
