package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
)

var (
	// ErrReadOnly is for a decision that would rest on a replica's rows.
	ErrReadOnly = errors.New("the database is read-only")
	// ErrStale means that what is known of the table or the connection is out of
	// date, so that both must be examined again.
	ErrStale = errors.New("the table or the settings of the connections keep changing")
)

// A Fault is a kind of error from a database or its driver.
type Fault int

// The faults.
const (
	Other Fault = iota
	// Interrupted is a deadlock, a restart, a broken connection or the like.
	Interrupted
	// LockWait means that the server gave up waiting for another session.
	LockWait
	// Busy means that someone else has a SQLite file locked.
	Busy
	ReadOnly
	NoTable
	Denied
	Duplicate
	BadTime
)

// Transient reports whether the same statement may succeed in a moment.
func (f Fault) Transient() bool { return f == Interrupted || f == LockWait || f == Busy }

// faultCodes maps MySQL's error numbers, and PostgreSQL's SQLSTATEs and their classes.
var faultCodes = map[string]Fault{
	"1020": Interrupted, "1040": Interrupted, "1047": Interrupted, "1053": Interrupted, "1180": Interrupted,
	"1203": Interrupted, "1213": Interrupted, "1226": Interrupted, "1317": Interrupted, "1412": Interrupted,
	"1615": Interrupted, "1927": Interrupted, "3101": Interrupted, "4031": Interrupted,
	"1205": LockWait,
	"1290": ReadOnly, "1792": ReadOnly, "1836": ReadOnly,
	"1146": NoTable,
	"1044": Denied, "1142": Denied, "1143": Denied,
	"1062": Duplicate,
	"1292": BadTime,

	"08": Interrupted, "40": Interrupted, "53300": Interrupted,
	"57014": Interrupted, "57P01": Interrupted, "57P02": Interrupted, "57P03": Interrupted, "57P05": Interrupted,
	"55P03": LockWait,
	"25006": ReadOnly,
	"42P01": NoTable,
	"42501": Denied,
}

// faultTexts maps how the messages of errors without a code begin.
var faultTexts = map[string]Fault{
	"invalid connection": Interrupted, "conn closed": Interrupted,
	"database is locked": Busy, "database table is locked": Interrupted, "locking protocol": Interrupted,
	"attempt to write a readonly database": ReadOnly,
}

// mysqlNumber reads the message, since the error's type would link the driver.
var mysqlNumber = regexp.MustCompile(`^Error (\d+)`)

// Classify returns the kind of an error, which is [Other] for nil.
func Classify(err error) Fault {
	if errors.Is(err, ErrReadOnly) {
		return ReadOnly
	}
	if coded, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err); ok {
		state := coded.SQLState()
		return max(faultCodes[state], faultCodes[state[:min(2, len(state))]])
	}
	if _, network := errors.AsType[*net.OpError](err); network {
		return Interrupted
	}
	for _, broken := range []error{context.Canceled, context.DeadlineExceeded, driver.ErrBadConn, sql.ErrConnDone, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, broken) {
			return Interrupted
		}
	}
	for ; err != nil; err = errors.Unwrap(err) {
		text := err.Error()
		if number := mysqlNumber.FindStringSubmatch(text); number != nil {
			return faultCodes[number[1]]
		}
		for start, f := range faultTexts {
			if strings.HasPrefix(text, start) {
				return f
			}
		}
	}
	return Other
}

// A RowWaitError is a [LockWait] that may have been for a single row, and not
// for the whole table.
type RowWaitError struct {
	error
	// Op is the kind of the changes that waited. None of them was applied.
	Op Op
}

// Unwrap returns the database's error.
func (e RowWaitError) Unwrap() error { return e.error }

// mayWaitForRow marks the error of a statement that cannot skip locked rows.
func mayWaitForRow(op Op, err error) error {
	if Classify(err) == LockWait {
		return RowWaitError{err, op}
	}
	return err
}
