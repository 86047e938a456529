package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// A jobTable is a job_locks table as it looked at one time, and its statements.
type jobTable struct {
	server
	table      string
	nameColumn column
	// selectRow and insertRow stop before the name, and selectPage before its condition.
	selectRow, selectPage, insertRow string
	takeRow, extendRow, holdRow      string
	freeLive, freeExpired, freeAny   string
}

func (p *JobLocks) definition(d dialect) string {
	nameType, _, tableOptions := d.types()
	return p.names(d).expand(`CREATE TABLE IF NOT EXISTS {table} (
    id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    name ` + strings.Replace(nameType, "(64)", "(255)", 1) + ` NOT NULL UNIQUE,
    status TINYINT NOT NULL DEFAULT 0,
    description VARCHAR(255) NOT NULL DEFAULT '',
    create_time DATETIME NULL,
    update_time DATETIME NULL,
    version BIGINT NOT NULL DEFAULT 0
)` + tableOptions + ";")
}

// load looks at the table, creating it if need be.
func (p *JobLocks) load(ctx context.Context) (*jobTable, error) {
	t, err := p.examine(ctx, !p.noCreate)
	if err == nil || !classify(err).passes() {
		p.table.Store(t)
	}
	return t, err
}

func (p *JobLocks) examine(ctx context.Context, create bool) (*jobTable, error) {
	s, err := probe(ctx, p.db)
	if err != nil {
		return nil, err
	}
	d, ok := s.dialect.(mysqlDialect)
	if !ok {
		return nil, invalid("the job_locks layout works only on MySQL and MariaDB")
	}
	columns, err := s.columns(ctx, p.db, &p.config, p.definition(d), create)
	if err != nil {
		return nil, err
	}
	byName := map[string]column{}
	for _, c := range columns {
		byName[strings.ToLower(c.name)] = c
	}
	if err := fitForJobs(byName); err != nil {
		return nil, fmt.Errorf("table %s is not fit for the job_locks layout: %w", p.tableName, err)
	}
	t := &jobTable{server: s, table: p.names(d).table, nameColumn: byName["name"]}
	t.compose(d, byName)
	return t, nil
}

func fitForJobs(columns map[string]column) error {
	for _, name := range []string{"id", "name", "status", "update_time", "version"} {
		if columns[name].name == "" {
			return fmt.Errorf("it has no column %s; correct the name of the table, or leave out the layout", name)
		}
	}
	switch {
	case !columns["id"].unique:
		return errors.New("column id is not unique; make it the primary key")
	case !strings.HasPrefix(columns["version"].typ, "bigint"):
		return fmt.Errorf("column version is %s; make it BIGINT", columns["version"].typ)
	case columns["update_time"].grain == 0:
		return fmt.Errorf("column update_time is %s; make it TIMESTAMP or DATETIME", columns["update_time"].typ)
	}
	return nil
}

// compose makes the statements. Writes run in UTC, so that a TIMESTAMP gets the
// true instant and a DATETIME gets UTC digits, whatever the connection's zone.
func (t *jobTable) compose(d mysqlDialect, columns map[string]column) {
	const (
		// expiry takes microseconds from now, and the least second that is after the stamp.
		expiry  = mysqlEpoch + " + INTERVAL GREATEST((" + mysqlMicros + " + ? + 999999) DIV 1000000, ?) SECOND"
		live    = "update_time > UTC_TIMESTAMP(6)"
		expired = "update_time <= UTC_TIMESTAMP(6)"
		idle    = "status = 0, version = version + 1, update_time = COALESCE(" + mysqlEpoch + " + INTERVAL ? SECOND, update_time)"
	)
	update := func(set, condition string) string {
		return d.verb("UPDATE", []string{mysqlStrict, "time_zone='+00:00'"}) + t.table + " SET " + set +
			" WHERE id = ? AND version = ? AND @@autocommit AND " + mysqlPrimary + " AND " + condition
	}
	t.takeRow = update("update_time = "+expiry+", status = 1, version = ?", "(status = 0 OR ? AND "+expired+")")
	t.extendRow = update("update_time = GREATEST(update_time, "+expiry+")", "status = 1 AND "+live)
	t.holdRow = update("update_time = "+expiry, "status = 1 AND "+live)
	t.freeLive = update(idle, "status = 1 AND "+live)
	t.freeExpired = update(idle, "status = 1 AND "+expired)
	t.freeAny = update(idle, "status = 1")

	updated := "TIMESTAMPDIFF(SECOND, " + mysqlEpoch + ", update_time)"
	if columns["update_time"].zoned {
		updated = "FLOOR(UNIX_TIMESTAMP(update_time))"
	}
	selecting := func(serial string) string {
		return fmt.Sprintf("id, status + 0 s, version, %s u, %s c, %s n, IF(@@autocommit, IF(%s AND NOT @@innodb_read_only, %d, %d), %d) w FROM %s WHERE ",
			updated, mysqlMicros, serial, mysqlPrimary, writable, readOnly, sessionChanged, t.table)
	}
	// UUID_SHORT counts up with each use on the server.
	t.selectRow = "SELECT " + selecting(fmt.Sprintf("UUID_SHORT() %% %d + 1", jobLastSerial)) + "name = "
	t.selectPage = "SELECT " + mysqlText("name") + ", " + selecting("0")

	into, values := "status, version, update_time", "0, 0, NOW()"
	if columns["create_time"].grain != 0 {
		into, values = into+", create_time", values+", NOW()"
	}
	if columns["description"].name != "" {
		into, values = into+", description", values+", ''"
	}
	t.insertRow = d.verb("INSERT", []string{mysqlStrict}) + "INTO " + t.table + " (" + into + ", name) SELECT " + values + ", "
}
