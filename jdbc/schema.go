package jdbc

import (
	"fmt"

	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
)

// JavaNote says, in SQL comments, what Java ShedLock nodes need in order to
// share a table. It is for printing above the table's definition.
const JavaNote = `-- Before a Java ShedLock node uses this table, tell every Go node the zone in which
-- Java writes: timezone=UTC if Java is set to usingDbTime(), else its JVM's zone.
`

// Schema returns the statement that creates the table of locks on "mysql",
// "mariadb", "postgres" or "sqlite". It heeds [WithTable] and [WithColumns].
func Schema(dialectName string, options ...Option) (string, error) {
	setup, _, err := namedSetup(dialectName, options)
	return setup.Definition, err
}

// RunsSchema is [Schema] for the table of run records. That is named as the
// table of locks is, with "_runs" added.
func RunsSchema(dialectName string, options ...Option) (string, error) {
	locks, d, err := namedSetup(dialectName, options)
	if err != nil {
		return "", err
	}
	runs, err := runSetup(d, locks)
	return runs.Definition, err
}

func namedSetup(dialectName string, options []Option) (pool.Setup, dialect.Dialect, error) {
	d := dialect.Named(dialectName)
	if d == nil {
		return pool.Setup{}, nil, invalid("unknown dialect %q; the known ones are mysql, mariadb, postgres and sqlite", dialectName)
	}
	c, err := newConfig("shedlock", options)
	if err != nil {
		return pool.Setup{}, nil, err
	}
	return c.lockSetup(d), d, nil
}

func (c config) lockSetup(d dialect.Dialect) pool.Setup {
	name, types := c.table.Resolve(d), d.Types()
	column := func(identifier string) string { return d.Quote(dialect.Resolve(d, identifier)) }
	return pool.Setup{Name: name, Chosen: c.tableChosen, NoCreate: c.noCreate, Definition: `CREATE TABLE IF NOT EXISTS ` + name.SQL(d) + ` (
    ` + column(c.columns.Name) + ` VARCHAR(64)` + types.Exact + ` NOT NULL,
    ` + column(c.columns.LockUntil) + ` ` + types.Time + ` NOT NULL,
    ` + column(c.columns.LockedAt) + ` ` + types.Time + ` NOT NULL,
    ` + column(c.columns.LockedBy) + ` VARCHAR(255) NOT NULL,
    PRIMARY KEY (` + column(c.columns.Name) + `)
)` + types.Options + ";"}
}

// runSetup puts the table of run records beside that of the locks.
func runSetup(d dialect.Dialect, locks pool.Setup) (pool.Setup, error) {
	name, types := dialect.TableName{Schema: locks.Name.Schema, Name: locks.Name.Name + "_runs"}, d.Types()
	if len(name.Name) > dialect.MaxIdentifier {
		return pool.Setup{}, fmt.Errorf("table %s %w, as its name is longer than %d bytes; give the table of locks a shorter one",
			name.Typed(d), pool.ErrNoTable, dialect.MaxIdentifier)
	}
	return pool.Setup{Name: name, Chosen: true, NoCreate: locks.NoCreate, Definition: `CREATE TABLE IF NOT EXISTS ` + name.SQL(d) + ` (
    name VARCHAR(255)` + types.Exact + ` NOT NULL,
    version BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (name)
)` + types.Options + ";"}, nil
}
