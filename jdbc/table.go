package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A column is an entry of the database's catalog.
type column struct {
	name, typ string
	// length is the most characters, or bytes if binary is set; zero if unlimited.
	length int
	binary bool
	// grain is the step between a time column's values; zero for other columns.
	grain time.Duration
	// zoned is set for MySQL's TIMESTAMP and PostgreSQL's timestamptz.
	zoned  bool
	unique bool
	// key, on MySQL, names the index that makes the column unique.
	key string
	// folds names the collation if it takes different letters for the same.
	folds string
}

var typeSize = regexp.MustCompile(`\((\d+)\)`)

// sizeOf returns the number in a type such as varchar(64), or fallback.
func sizeOf(typ string, fallback int) int {
	if size := typeSize.FindStringSubmatch(typ); size != nil {
		fallback, _ = strconv.Atoi(size[1])
	}
	return fallback
}

// grainOf returns the step of times with so many fraction digits, down to the
// millisecond that we write.
func grainOf(digits int) time.Duration {
	return [...]time.Duration{1000, 100, 10, 1}[min(digits, 3)] * time.Millisecond
}

// fits returns an error if the column would cut text short.
func (c *column) fits(what, text string) error {
	length, unit := utf8.RuneCountInString(text), "characters"
	if c.binary {
		length, unit = len(text), "bytes"
	}
	if c.length > 0 && length > c.length {
		return fmt.Errorf("the %s has %d %s, over the limit of %d that column %s has; shorten it or widen the column",
			what, length, unit, c.length, c.name)
	}
	return nil
}

// A table is the lock table as it looked at one time.
type table struct {
	server
	names
	seen                 time.Time
	nameColumn, byColumn column
	// grain is that of lock_until, and zoned is true if both times are zoned.
	grain time.Duration
	zoned bool
	// zone is that of the digits in the time columns. Unless zoneStated is set,
	// it holds only for the rows that Go wrote.
	zone       *time.Location
	zoneStated bool
	queries    queries
}

// with calls do on the table, as [withFresh] does.
func (p *Provider) with(ctx context.Context, do func(*table, querier) error) error {
	known := p.table.Load()
	reload := func(ctx context.Context) (_ *table, err error) {
		known, err = p.reload(ctx, known)
		return known, err
	}
	return withFresh(ctx, p.db, known, reload, func(t *table) error {
		if t.dialect == (sqliteDialect{}) {
			return whileBusy(ctx, func() error { return do(t, p.db) })
		}
		return t.session(ctx, p.db, func(q querier) error { return do(t, q) })
	})
}

// reload returns a newer look at the table than stale. Calls that need one
// together share it.
func (p *Provider) reload(ctx context.Context, stale *table) (t *table, err error) {
	select {
	case p.loading <- struct{}{}:
		defer func() { <-p.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t := p.table.Load(); t != nil && t != stale {
		return t, nil
	}
	err = whileBusy(ctx, func() error {
		t, err = p.load(ctx)
		return err
	})
	return t, err
}

// withFresh calls do on a table, which load describes if t is nil. What was
// known of the table or the server may have gone stale, so after an error that
// will not pass it looks again and repeats do, which must allow that.
func withFresh[T any](ctx context.Context, db *sql.DB, t *T, load func(context.Context) (*T, error), do func(*T) error) (err error) {
	for try, failed := 1, false; ; try++ {
		if t == nil {
			if t, err = load(ctx); err != nil {
				return explain(err)
			}
		}
		if err = do(t); err == nil {
			return nil
		}
		f, stale := classify(err), errors.Is(err, errStale)
		if f.passes() || failed && !stale || try == 4 {
			return explain(err)
		}
		if f == readOnlyFault {
			reconnect(ctx, db)
		}
		t, failed = nil, failed || !stale
	}
}

// load looks at the table, creating it if need be, and the first time at its rows.
func (p *Provider) load(ctx context.Context) (*table, error) {
	t, err := p.examine(ctx, !p.noCreate)
	if err == nil && !p.surveyed.Load() {
		err = t.session(ctx, p.db, func(q querier) error { return p.survey(ctx, t, q) })
	}
	if err != nil {
		if !classify(err).passes() {
			p.table.Store(nil)
		}
		return nil, err
	}
	p.surveyed.Store(true)
	p.table.Store(t)
	return t, nil
}

// survey looks for Java's rows in the first page, if their zone is unknown:
// Java nodes may misread our times as well. It also sets the clock.
func (p *Provider) survey(ctx context.Context, t *table, q querier) error {
	if t.zoneStated {
		_, err := p.read(ctx, t, q, nil)
		return err
	}
	found, err := p.readPage(ctx, t, q, "", "")
	for i := range found.rows {
		if _, err := t.decode(&found.rows[i], found.now); errors.Is(err, errNoZone) {
			return err
		}
	}
	return err
}

func (p *Provider) examine(ctx context.Context, create bool) (*table, error) {
	seen := time.Now()
	s, err := probe(ctx, p.db)
	if err != nil {
		return nil, err
	}
	columns, err := s.columns(ctx, p.db, &p.config, p.definition(s.dialect), create)
	if err != nil {
		return nil, err
	}
	t := &table{server: s, names: p.names(s.dialect), seen: seen, zone: p.zone, zoneStated: p.zone != nil}
	if err := t.adopt(&p.config, columns); err != nil {
		return nil, fmt.Errorf("table %s is not fit for locks: %w", p.tableName, err)
	}
	// A timestamptz holds an instant, which we read as digits in UTC.
	if t.zone == nil || t.zoned && s.dialect == (postgresDialect{}) {
		t.zone = time.UTC
	}
	t.queries = s.dialect.queries(t)
	return t, nil
}

// columns describes c's table. If it is missing and create is set, definition
// makes it first.
func (s *server) columns(ctx context.Context, db *sql.DB, c *config, definition string, create bool) (columns []column, err error) {
	err = s.session(ctx, db, func(q querier) (err error) {
		if columns, err = s.dialect.describe(ctx, q, c); err != nil || columns != nil {
			return err
		}
		why := ""
		if create {
			if cause := s.dialect.create(ctx, q, definition); cause != nil && classify(cause).passes() {
				return cause
			} else if cause != nil {
				why = fmt.Sprintf(" and could not be created (%v)", cause)
			}
			if columns, err = s.dialect.describe(ctx, q, c); err != nil || columns != nil {
				return err
			}
		}
		return fmt.Errorf("table %s %w for this user%s; create it, and grant SELECT, INSERT and UPDATE on it:\n%s",
			c.tableName, errNoTable, why, definition)
	})
	return columns, err
}

// adopt finds the four columns and checks them.
func (t *table) adopt(c *config, columns []column) error {
	var found [4]column
	for i, identifier := range []string{c.columns.Name, c.columns.LockUntil, c.columns.LockedAt, c.columns.LockedBy} {
		name := resolve(t.dialect, identifier)
		at := slices.IndexFunc(columns, func(c column) bool {
			return c.name == name || t.dialect != (postgresDialect{}) && strings.EqualFold(c.name, name)
		})
		if at < 0 {
			return fmt.Errorf("it has no column %s; correct the name of the table, or name its columns", name)
		}
		found[i] = columns[at]
	}
	name, until, at, by := found[0], found[1], found[2], found[3]
	switch {
	case !name.unique:
		return fmt.Errorf("column %s is not unique, so two nodes could hold one lock; remove any duplicates and run %s",
			name.name, t.expand("CREATE UNIQUE INDEX shedlock_name ON {table} ({name})"))
	case until.grain == 0 || at.grain == 0 || until.zoned != at.zoned:
		_, want, _ := t.dialect.types()
		return fmt.Errorf("columns %s and %s are %s and %s; make both %s", until.name, at.name, until.typ, at.typ, want)
	}
	t.nameColumn, t.byColumn, t.grain, t.zoned = name, by, until.grain, until.zoned
	return nil
}
