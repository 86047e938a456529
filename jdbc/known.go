package jdbc

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/rules"
)

// knownFor is how long after a read a call may do without another. For so short a
// time, the estimate of the database's clock is off by a few milliseconds at most.
const knownFor = 5 * time.Second

// A knownRow is a lock's row as it was last read, or has been written since. A
// call that has one tries its conditional write at once; the row decides nothing
// by itself. It is the State of a grant, and the value of a prefetch.
type knownRow struct {
	atomic.Pointer[rowVersion]
}

// A rowVersion is a row, and the read that it goes back to.
type rowVersion struct {
	// name is the lock's, and key is how the table spells it.
	name, key string
	row       row
	reading   *reading
}

// A reading has what the rows of one read share.
type reading struct {
	table *lockTable
	// at is on this process's clock.
	at time.Time
	// state is that of the [dialect.Snapshot].
	state string
}

func newKnownRow(v rowVersion) *knownRow {
	k := new(knownRow)
	k.Store(&v)
	return k
}

// stored returns the row as a read would.
func (v *rowVersion) stored() *dialect.Row {
	return &dialect.Row{Key: v.key, Values: []string{
		untilField: strconv.FormatInt(v.row.until, 10), atField: strconv.FormatInt(v.row.at, 10), byField: v.row.by,
	}}
}

// Prefetch implements [shedlock.Prefetcher].
func (p *Provider) Prefetch(ctx context.Context, names []string) ([]any, error) {
	known := make([]any, len(names))
	err := p.do(ctx, false, func(s pool.Session, t *lockTable) error {
		found, snapshot, err := p.find(ctx, s, t, names)
		if err != nil || snapshot.ReadOnly {
			return err
		}
		read := &reading{t, time.Now(), snapshot.State}
		for i, name := range names {
			if l, err := t.decode(first(found[name]), rules.At(snapshot.Now)); err == nil && l.stored != nil && !l.Live(l.now) {
				known[i] = newKnownRow(rowVersion{name, l.stored.Key, l.row, read})
			}
		}
		return nil
	})
	return known, err
}
