package pool

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
)

// A Session is the connection that one call uses.
type Session struct {
	Conn    *sql.Conn
	Dialect dialect.Dialect
}

// Find returns the rows of each key, and the snapshot that they came from. A
// table that is nil has none. A key has several only if it is no longer unique.
//
// A collation may give the key "JOB" the row "job", and the result of a query
// for many keys does not tell which key a row is for. So the keys that no row
// spells exactly are asked for again, until a query has one key or finds nothing.
func (s Session) Find(ctx context.Context, t *dialect.Table, keys []string) (map[string][]dialect.Row, dialect.Snapshot, error) {
	if t == nil {
		keys = nil
	}
	snapshot, err := s.Dialect.Select(ctx, s.Conn, t, keys)
	if len(snapshot.Rows) == 0 {
		return nil, snapshot, err
	}
	if len(keys) == 1 {
		return map[string][]dialect.Row{keys[0]: snapshot.Rows}, snapshot, nil
	}
	found := make(map[string][]dialect.Row, len(keys))
	for i, r := range snapshot.Rows {
		found[r.Key] = append(snapshot.Rows[i:i+1:i+1], found[r.Key]...)
	}
	var rest []string
	for _, key := range keys {
		if found[key] == nil {
			rest = append(rest, key)
		}
	}
	for part := range slices.Chunk(rest, len(keys)-1) {
		more, _, err := s.Find(ctx, t, part)
		if err != nil {
			return nil, snapshot, err
		}
		for _, key := range part {
			found[key] = more[key]
		}
	}
	return found, snapshot, nil
}

// Write tries the changes, with a statement for each kind, and reports which are
// known to be applied. Only a read can tell of the others.
func (s Session) Write(ctx context.Context, t *dialect.Table, changes []dialect.Change, when dialect.Condition) ([]bool, error) {
	applied := make([]bool, len(changes))
	for _, op := range []dialect.Op{dialect.Update, dialect.Delete, dialect.Insert} {
		if !slices.ContainsFunc(changes, func(c dialect.Change) bool { return c.Op() == op }) {
			continue
		}
		part := slices.DeleteFunc(slices.Clone(changes), func(c dialect.Change) bool { return c.Op() != op })
		var all bool
		var err error
		switch op {
		case dialect.Update:
			all, err = s.Dialect.Update(ctx, s.Conn, t, part, when)
		case dialect.Delete:
			all, err = s.Dialect.Delete(ctx, s.Conn, t, part)
		case dialect.Insert:
			// One order on all nodes keeps their inserts from deadlocking.
			slices.SortFunc(part, func(a, b dialect.Change) int { return strings.Compare(a.Key, b.Key) })
			all, err = s.Dialect.Insert(ctx, s.Conn, t, part, when.Deadline)
		}
		if err != nil {
			return applied, err
		}
		for i, c := range changes {
			applied[i] = applied[i] || all && c.Op() == op
		}
	}
	return applied, nil
}

// Deadline returns ctx's deadline by the clock of a server that has just
// answered that it is now, or zero if there is none. The answer took time to
// come, so the result is early rather than late.
func Deadline(ctx context.Context, now time.Time) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return now.Add(time.Until(deadline))
	}
	return time.Time{}
}

// MaxRounds is how many times a call may read a row and try to write it.
const MaxRounds = 8

// ErrContended is for a call that has used up its rounds.
var ErrContended = shedlock.Transient(errors.New("the row keeps changing, or another session's transaction has it locked"))

// Backoff waits before a round, counted from zero, for the transaction that had
// a row locked. The second round mostly finds that row changed, so only the later
// ones wait, about an eighth of a second in all.
func Backoff(round int) {
	if round > 1 {
		time.Sleep(time.Millisecond << round / 4)
	}
}
