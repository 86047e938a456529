package joblocks

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
)

// The fields that are read, by position. Those before nameField are also written.
const (
	statusField = iota
	versionField
	updatedField
	nameField
	serialField
)

// A table is a job_locks table as the catalog described it at one time.
type table struct {
	// mysql runs in UTC, so that a TIMESTAMP gets the true instant and a DATETIME
	// gets UTC, whatever the connection's zone.
	mysql         dialect.MySQL
	read, written dialect.Table
	// newColumns and newValues are those of a new row, but for its name.
	newColumns, newValues string
}

func (c Config) setup(d dialect.Dialect) pool.Setup {
	name, types := c.Table.Resolve(d), d.Types()
	return pool.Setup{Name: name, Chosen: c.Chosen, NoCreate: c.NoCreate, Definition: `CREATE TABLE IF NOT EXISTS ` + name.SQL(d) + ` (
    id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    name VARCHAR(255)` + types.Exact + ` NOT NULL UNIQUE,
    status TINYINT NOT NULL DEFAULT 0,
    description VARCHAR(255) NOT NULL DEFAULT '',
    create_time DATETIME NULL,
    update_time DATETIME NULL,
    version BIGINT NOT NULL DEFAULT 0
)` + types.Options + ";"}
}

func (c Config) describe(ctx context.Context, s pool.Session, create bool) (*table, error) {
	mysql, ok := s.Dialect.(dialect.MySQL)
	if !ok {
		return nil, fmt.Errorf("%w: the job_locks layout works only on MySQL and MariaDB", shedlock.ErrConfig)
	}
	name, list, err := c.setup(mysql).Describe(ctx, s, create)
	if err != nil || list == nil {
		return nil, err
	}
	columns := map[string]dialect.Column{}
	for _, c := range list {
		columns[strings.ToLower(c.Name)] = c
	}
	if err := checkColumns(columns); err != nil {
		return nil, fmt.Errorf("table %s is not fit for the job_locks layout: %w", name.Typed(mysql), err)
	}
	t := &table{mysql: mysql, newColumns: "status, version, update_time", newValues: "0, 0, NOW()"}
	t.mysql.Zone = "+00:00"
	t.read = dialect.Table{Name: name.SQL(mysql), Key: columns["id"], Fields: []dialect.Field{
		statusField:  {Column: columns["status"], Kind: dialect.Integer, Versioned: true},
		versionField: {Column: columns["version"], Kind: dialect.Integer, Versioned: true},
		updatedField: {Column: columns["update_time"], Kind: dialect.Time, Versioned: true},
		nameField:    {Column: columns["name"], Kind: dialect.Text},
		// UUID_SHORT counts up with each use on the server.
		serialField: {Expression: fmt.Sprintf("UUID_SHORT() %% %d + 1", lastSerial), Kind: dialect.Integer},
	}}
	t.written = t.read
	t.written.Fields = t.read.Fields[:nameField]
	if columns["create_time"].Precision != 0 {
		t.newColumns, t.newValues = t.newColumns+", create_time", t.newValues+", NOW()"
	}
	if columns["description"].Name != "" {
		t.newColumns, t.newValues = t.newColumns+", description", t.newValues+", ''"
	}
	return t, nil
}

func checkColumns(columns map[string]dialect.Column) error {
	for _, name := range []string{"id", "name", "status", "update_time", "version"} {
		if columns[name].Name == "" {
			return fmt.Errorf("it has no column %s; correct the name of the table, or leave out the layout", name)
		}
	}
	switch {
	case columns["id"].UniqueIndex == "":
		return errors.New("column id is not unique; make it the primary key")
	case !strings.HasPrefix(columns["version"].Type, "bigint"):
		return fmt.Errorf("column version is %s; make it BIGINT", columns["version"].Type)
	case columns["update_time"].Precision == 0:
		return fmt.Errorf("column update_time is %s; make it TIMESTAMP or DATETIME", columns["update_time"].Type)
	}
	return nil
}

func parseRow(stored *dialect.Row, now time.Time) (*row, error) {
	r := &row{stored: stored, name: stored.Values[nameField], now: now}
	var err error
	r.version, err = strconv.ParseInt(stored.Values[versionField], 10, 64)
	r.updated, _ = strconv.ParseInt(stored.Values[updatedField], 10, 64)
	r.serial, _ = strconv.ParseInt(stored.Values[serialField], 10, 64)
	status := stored.Values[statusField]
	if r.running = status == "1"; err != nil || !r.running && status != "0" {
		return nil, fmt.Errorf("the row of %q, with id %s, is not a lock; its status must be 0 or 1, and its version a number", r.name, stored.Key)
	}
	return r, nil
}

// find returns the row of a name, or nil if it has none or t is nil.
func (t *table) find(ctx context.Context, s pool.Session, name string) (*row, dialect.Snapshot, error) {
	if t == nil {
		snapshot, err := s.Dialect.Select(ctx, s.Conn, nil, nil)
		return nil, snapshot, err
	}
	snapshot, err := t.mysql.SelectWhere(ctx, s.Conn, &t.read, "name = "+t.mysql.Literal(name))
	switch rows := snapshot.Rows; {
	case err != nil || len(rows) == 0:
		return nil, snapshot, err
	case len(rows) > 1:
		return nil, snapshot, fmt.Errorf("the name %q has several rows, with ids %s and %s, so two nodes could hold it; delete all but one", name, rows[0].Key, rows[1].Key)
	}
	r, err := parseRow(&snapshot.Rows[0], snapshot.Now)
	return r, snapshot, err
}

// write gives r the next state, unless it has changed since it was read.
func (t *table) write(ctx context.Context, s pool.Session, r *row, next state, deadline time.Time) (bool, error) {
	updated := t.written.Fields[updatedField].End(r.now, time.UnixMilli(next.updated))
	values := []string{statusField: "0", versionField: strconv.FormatInt(next.version, 10), updatedField: dialect.FormatTime(updated.UnixMilli())}
	if next.running {
		values[statusField] = "1"
	}
	change := dialect.Change{Key: r.stored.Key, Values: values, Version: t.written.Version(r.stored)}
	return t.mysql.Update(ctx, s.Conn, &t.written, []dialect.Change{change}, dialect.Condition{Deadline: deadline})
}

// addRow adds an idle row unless the name has one. With no unique index, only
// the range locks of REPEATABLE READ keep two nodes from both adding it. A
// deadlock between them is retried.
func (p *Provider) addRow(ctx context.Context, s pool.Session, t *table, name string) error {
	if err := t.read.Fields[nameField].Fits("name", name); err != nil {
		return err
	}
	select {
	case p.adding <- struct{}{}:
		defer func() { <-p.adding }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The new row's times are in the zone that the scheme's own code has.
	mysql := s.Dialect.(dialect.MySQL)
	return mysql.Transaction(ctx, s.Conn, time.Time{}, func() error {
		if _, err := s.Conn.ExecContext(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
			return err
		}
		_, err := s.Conn.ExecContext(ctx, fmt.Sprintf("%sINTO %s (%s, name) SELECT %s, %s FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM %[2]s WHERE name = %[5]s FOR UPDATE)",
			mysql.Verb("INSERT"), t.read.Name, t.newColumns, t.newValues, mysql.Literal(name)))
		return err
	})
}
