package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/shedlock-go/shedlock"
)

var (
	errNoTable  = errors.New("does not exist")
	errNoZone   = errors.New("the time zone of its times is unknown")
	errReadOnly = errors.New("the database is read-only")
	// errStale asks for a new look at the table and the connections.
	errStale = errors.New("the table or the settings of the connections keep changing")
)

// A fault is a kind of error from a database or its driver.
type fault int

const (
	otherFault fault = iota
	// passingFault is a deadlock, a restart, a broken connection or the like.
	passingFault
	lockWaitFault
	// busyFault means that someone else has a SQLite file locked.
	busyFault
	readOnlyFault
	noTableFault
	deniedFault
	badTimeFault
)

// faults maps MySQL's error numbers and PostgreSQL's SQLSTATEs and their classes.
var faults = map[string]fault{
	"1020": passingFault, "1040": passingFault, "1047": passingFault, "1053": passingFault, "1180": passingFault,
	"1203": passingFault, "1213": passingFault, "1317": passingFault, "1412": passingFault, "1615": passingFault,
	"1927": passingFault, "3101": passingFault, "4031": passingFault,
	"1205": lockWaitFault,
	"1290": readOnlyFault, "1792": readOnlyFault, "1836": readOnlyFault,
	"1146": noTableFault,
	"1044": deniedFault, "1142": deniedFault, "1143": deniedFault,
	"1292": badTimeFault,

	"08": passingFault, "40": passingFault, "53300": passingFault,
	"57014": passingFault, "57P01": passingFault, "57P02": passingFault, "57P03": passingFault, "57P05": passingFault,
	"55P03": lockWaitFault,
	"25006": readOnlyFault,
	"42P01": noTableFault,
	"42501": deniedFault,
}

// faultTexts maps how the messages of errors without a code begin.
var faultTexts = map[string]fault{
	"invalid connection": passingFault, "conn closed": passingFault,
	"database is locked": busyFault, "database table is locked": passingFault, "locking protocol": passingFault,
	"attempt to write a readonly database": readOnlyFault,
}

// mysqlNumber reads the message, since the error's type would link the driver.
var mysqlNumber = regexp.MustCompile(`^Error (\d+)`)

func classify(err error) fault {
	if errors.Is(err, errReadOnly) {
		return readOnlyFault
	}
	if coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err); ok {
		state := coded.SQLState()
		return max(faults[state], faults[state[:min(2, len(state))]])
	}
	if _, network := errors.AsType[*net.OpError](err); network {
		return passingFault
	}
	for _, passing := range []error{context.Canceled, context.DeadlineExceeded, driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, passing) {
			return passingFault
		}
	}
	for ; err != nil; err = errors.Unwrap(err) {
		text := err.Error()
		if number := mysqlNumber.FindStringSubmatch(text); number != nil {
			return faults[number[1]]
		}
		for start, f := range faultTexts {
			if strings.HasPrefix(text, start) {
				return f
			}
		}
	}
	return otherFault
}

// passes reports whether the same statement may succeed in a moment.
func (f fault) passes() bool { return f == passingFault || f == lockWaitFault || f == busyFault }

// explain marks an error that may pass, and adds the remedy to others.
func explain(err error) error {
	if err == nil || errors.Is(err, errNoTable) {
		return err
	}
	switch f := classify(err); {
	case f.passes():
		return shedlock.Transient(err)
	case f == readOnlyFault:
		return fmt.Errorf("%w; locks need a primary that takes writes", err)
	case f == deniedFault:
		return fmt.Errorf("%w; the user needs SELECT, INSERT and UPDATE on the table", err)
	case f == badTimeFault:
		return fmt.Errorf("%w; a TIMESTAMP column holds no time after 2037, nor one that the server's time zone skips in spring: "+
			"change the time columns to DATETIME(3)", err)
	}
	return err
}
