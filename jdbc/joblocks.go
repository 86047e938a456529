package jdbc

import (
	"database/sql"
	"errors"

	"github.com/shedlock-go/shedlock/jdbc/internal/joblocks"
)

// JobLocks is a [shedlock.Provider] over a MySQL or MariaDB table of the
// hand-made job_locks scheme: one row a job, with a status and a version. It
// shares the table, unaltered, with the code that was written for it, which
// takes a job by setting status to 1 and adding one to version, and frees it by
// setting status to 0.
//
// The table has no room for ticks, run records or an owner's name, and counts
// whole seconds. JobLocks is a [shedlock.Lister], [shedlock.Unlocker] and
// [shedlock.Checker], and has Ping and Created as [Provider] does. Its Close stops
// its timers, and leaves the [sql.DB] open.
type JobLocks = joblocks.Provider

// NewJobLocks is [New] for a job_locks table. It takes [WithTable], whose
// default here is "job_locks", and [WithoutCreate].
func NewJobLocks(db *sql.DB, options ...Option) (*JobLocks, error) {
	c, err := newConfig("job_locks", options)
	if err := errors.Join(err, checkDB(db)); err != nil {
		return nil, err
	}
	if c.zone != nil || c.sessionZone != nil || c.columns != defaultColumns {
		return nil, invalid("the job_locks layout has fixed columns and needs no time zone; leave those settings out")
	}
	return joblocks.New(db, joblocks.Config{Table: c.table, Chosen: c.tableChosen, NoCreate: c.noCreate}), nil
}
