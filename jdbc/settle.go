package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// maxRounds bounds how often a call's row may change or be locked under it.
	maxRounds = 8
	// fewLocked is how many calls on locked rows go alone at once. More of them
	// mean that another node's batch is about to commit, which is worth a wait.
	fewLocked = 4
	// shapeAge is how long a look at the table is trusted for adding rows.
	shapeAge = time.Second
)

// A reading is some rows and the server's clock and state.
type reading struct {
	rows  []row
	now   time.Time
	state serverState
}

func (p *Provider) read(ctx context.Context, t *table, q querier, names []string) (reading, error) {
	found := reading{rows: make([]row, 0, len(names))}
	query, args := t.queries.read(names)
	if err := found.scan(ctx, q, query, args); err != nil {
		return reading{}, err
	}
	if found.state == sessionChanged {
		return reading{}, errStale
	}
	return found, nil
}

func (found *reading) scan(ctx context.Context, q querier, query string, args []any) error {
	var name, by sql.NullString
	var until, at number
	return eachRow(ctx, q, query, args, func() {
		if name.Valid {
			found.rows = append(found.rows, row{name.String, by.String, until, at})
		} else {
			found.now, found.state = time.UnixMicro(until.value), serverState(at.value)
		}
	}, &name, &until, &at, &by)
}

// A call is one request on its way through [Provider.settle].
type call struct {
	index int
	name  string
	// tried is the last change that was sent and may have been applied.
	tried *change
	// sent is the last change that was sent.
	sent *change
	err  error
}

// A decider settles a call from the state of its lock, or returns the change
// that will. It is asked again if that change may not have been applied.
type decider func(t *table, c *call, l *lock) (*change, error)

// A settlement is the state of [Provider.settle].
type settlement struct {
	*Provider
	decide  decider
	start   time.Time
	lone    bool
	pending []*call
}

// settle serves calls of any kind on rows of any origin. It reads the rows,
// which locks and writes nothing, decides in Go, and writes the changes in one
// statement, each on condition that its row is still as it was read.
func (p *Provider) settle(ctx context.Context, n int, name func(int) string, decide decider) ([]call, error) {
	calls := make([]call, n)
	s := settlement{p, decide, time.Now(), n == 1, make([]*call, n)}
	for i := range calls {
		calls[i] = call{index: i, name: name(i)}
		s.pending[i] = &calls[i]
	}
	return calls, p.with(ctx, func(t *table, q querier) error {
		for round := 0; len(s.pending) > 0; round++ {
			if err := s.round(ctx, t, q, round); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *settlement) round(ctx context.Context, t *table, q querier, round int) error {
	names := make([]string, len(s.pending))
	for i, c := range s.pending {
		names[i] = c.name
	}
	found, err := s.read(ctx, t, q, names)
	if err != nil {
		return err
	}
	// A replica's rows may be behind, so not even a refusal can rest on them.
	if found.state == readOnly {
		return errReadOnly
	}
	swaps, inserts, locked := s.decideAll(t, &found)
	switch {
	case round == maxRounds && s.lone && len(swaps) > 0:
		return shedlock.Transient(errors.New("the row keeps changing"))
	case round == maxRounds && s.lone && len(inserts) > 0:
		return errors.New("the table does not keep a row of this name; it may have a second unique key, or a trigger")
	case round == maxRounds:
		sendAlone(slices.Concat(swaps, inserts, locked))
		swaps, inserts = nil, nil
	case len(locked) <= fewLocked:
		sendAlone(locked)
	default:
		time.Sleep(time.Millisecond << round / 2)
		swaps = append(swaps, locked...)
	}
	s.pending = slices.Concat(inserts, swaps)
	if len(swaps) > 0 {
		all, err := s.swap(ctx, t, q, swaps)
		if err != nil {
			return err
		} else if all {
			s.pending = s.pending[:len(inserts)]
		}
	}
	if len(inserts) > 0 {
		if err := s.insert(ctx, t, q, inserts); err != nil {
			return err
		}
	}
	s.pending = slices.DeleteFunc(s.pending, func(c *call) bool { return c.err != nil })
	return nil
}

// decideAll returns the pending calls that need a write, and apart from them
// those whose write was passed over because someone has locked their row.
func (s *settlement) decideAll(t *table, found *reading) (swaps, inserts, locked []*call) {
	// A table may take different names for the same. A batch uses only rows that
	// match exactly, so that no two of its calls share one.
	byName := make(map[string]*row, len(found.rows))
	var twice []string
	for i := range found.rows {
		name := found.rows[i].name
		if s.lone {
			name = s.pending[0].name
		}
		if byName[name] != nil {
			twice = append(twice, name)
		}
		byName[name] = &found.rows[i]
	}
	var l lock
	for _, c := range s.pending {
		r, last := byName[c.name], c.sent
		if slices.Contains(twice, c.name) {
			c.err = fmt.Errorf("lock %q has several rows; delete them and make column %s unique", c.name, t.nameColumn.name)
			s.table.Store(nil)
			continue
		}
		if l, c.err = t.decode(r, found.now); c.err == nil {
			c.sent, c.err = s.decide(t, c, &l)
		}
		switch {
		case r == nil && !s.lone && (last != nil || errors.Is(c.err, shedlock.ErrLost)):
			// The row may be there under another spelling.
			c.err = shedlock.ErrSendAlone
		case c.sent == nil || c.err != nil:
		case r == nil:
			c.sent.name = c.name
			inserts = append(inserts, c)
		case !s.lone && last != nil && last.old != nil && *last.old == *r:
			locked = append(locked, c)
		default:
			swaps = append(swaps, c)
		}
	}
	return swaps, inserts, locked
}

func sendAlone(calls []*call) {
	for _, c := range calls {
		c.err = shedlock.ErrSendAlone
	}
}

func changesOf(calls []*call) []*change {
	changes := make([]*change, len(calls))
	for i, c := range calls {
		changes[i] = c.sent
	}
	return changes
}

// swap reports whether all changes were applied. Each one alters its row, so it
// does not matter whether the driver counts rows found or rows changed.
func (s *settlement) swap(ctx context.Context, t *table, q querier, calls []*call) (all bool, err error) {
	result, err := t.queries.swap(ctx, q, changesOf(calls), s.lone)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	if n > 0 {
		for _, c := range calls {
			c.tried = c.sent
		}
	}
	return n == int64(len(calls)), err
}

// insert adds rows; only the next read tells whose they are. It is the one
// write that relies on the unique key and on the length of the name column.
func (s *settlement) insert(ctx context.Context, t *table, q querier, calls []*call) error {
	var fitting []*call
	for _, c := range calls {
		// Even a strict database cuts off trailing spaces without an error.
		err := t.nameColumn.fits("name", c.name)
		doubtful := err != nil || strings.HasSuffix(c.name, " ")
		if age := s.start.Sub(t.seen); age > shapeAge || age > 0 && doubtful {
			for _, c := range calls {
				c.sent = nil
			}
			return errStale
		}
		if c.err = err; err == nil {
			fitting = append(fitting, c)
		}
	}
	if len(fitting) == 0 {
		return nil
	}
	// One order on all nodes keeps their inserts from deadlocking.
	slices.SortFunc(fitting, func(a, b *call) int { return strings.Compare(a.name, b.name) })
	err := t.queries.insert(ctx, q, changesOf(fitting))
	if err != nil && !s.lone && classify(err) == lockWaitFault {
		sendAlone(fitting)
		return nil
	} else if err != nil {
		return err
	}
	for _, c := range fitting {
		c.tried = c.sent
	}
	return nil
}
