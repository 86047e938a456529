package jdbc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// The fields of the table of run records, by position.
const (
	versionField = iota
	dataField
)

// describeRuns finds the table of run records beside that of the locks, so that
// nodes that share the one share the other, whatever their default schemas.
func (c config) describeRuns(ctx context.Context, s pool.Session, create bool) (*dialect.Table, error) {
	locks := c.lockSetup(s.Dialect)
	name, columns, err := locks.Describe(ctx, s, create)
	if err != nil {
		return nil, err
	}
	locks.Name = name
	setup, err := runSetup(s.Dialect, locks)
	if err == nil && columns != nil {
		_, columns, err = setup.Describe(ctx, s, create)
	}
	if err != nil || columns == nil {
		return nil, err
	}
	key, _ := dialect.FindColumn(columns, "name")
	version, hasVersion := dialect.FindColumn(columns, "version")
	data, hasData := dialect.FindColumn(columns, "data")
	if key.UniqueIndex == "" || !hasVersion || !hasData || data.Length != 0 && data.Length < shedlock.MaxRunRecordBytes {
		return nil, fmt.Errorf("%w: table %s is not fit for run records; rename it, or make it as follows:\n%s",
			errors.ErrUnsupported, setup.Name.Typed(s.Dialect), setup.Definition)
	}
	return &dialect.Table{Name: setup.Name.SQL(s.Dialect), Key: key, Fields: []dialect.Field{
		versionField: {Column: version, Kind: dialect.Integer, Versioned: true},
		dataField:    {Column: data, Kind: dialect.Text},
	}}, nil
}

// doRuns is [pool.Pool.Do] on the table of run records.
func (p *Provider) doRuns(ctx context.Context, create bool, do func(pool.Session, *dialect.Table) error) error {
	err := p.runs.Do(ctx, create, do)
	if errors.Is(err, pool.ErrNoTable) || dialect.Classify(err) == dialect.Denied {
		return fmt.Errorf("%w: run records cannot be kept: %w", errors.ErrUnsupported, err)
	}
	return err
}

// ReadRuns implements [shedlock.RunStore].
func (p *Provider) ReadRuns(ctx context.Context, names []string) (records []shedlock.RunRecord, err error) {
	err = p.doRuns(ctx, false, func(s pool.Session, t *dialect.Table) (err error) {
		records, _, err = readRuns(ctx, s, t, names)
		return err
	})
	return records, err
}

func readRuns(ctx context.Context, s pool.Session, t *dialect.Table, names []string) ([]shedlock.RunRecord, dialect.Snapshot, error) {
	found, snapshot, err := s.Find(ctx, t, names)
	if err != nil {
		return nil, snapshot, err
	}
	records := make([]shedlock.RunRecord, len(names))
	for i, name := range names {
		records[i].Name = name
		if r := first(found[name]); r != nil {
			records[i].Data = r.Values[dataField]
			if records[i].Version, _ = strconv.ParseInt(r.Values[versionField], 10, 64); records[i].Version == 0 {
				return nil, snapshot, fmt.Errorf("the run record of %q has the bad version %.30q; delete it", name, r.Values[versionField])
			}
		}
	}
	return records, snapshot, nil
}

// A swap is one record on its way through [Provider.SwapRuns].
type swap struct {
	shedlock.RunRecord
	index int
	// next is the version that the record has once it is swapped. It is random,
	// so that it tells our write from a rival's, or zero for a deletion.
	next int64
	sent bool
}

func (w *swap) change() dialect.Change {
	c := dialect.Change{Key: w.Name}
	if w.Version != 0 {
		c.Version = strconv.FormatInt(w.Version, 10)
	}
	if w.next != 0 {
		c.Values = []string{versionField: strconv.FormatInt(w.next, 10), dataField: w.Data}
	}
	return c
}

// SwapRuns implements [shedlock.RunStore]. As after a lost reply, a record of a
// batch may be reported as not stored if a rival has at once replaced it.
func (p *Provider) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	b := swapBatch{swapped: make([]bool, len(records))}
	for i, r := range records {
		w := &swap{RunRecord: r, index: i}
		if r.Data != "" {
			w.next = 1 + rand.Int64N(math.MaxInt64)
		}
		b.pending = append(b.pending, w)
	}
	creates := slices.ContainsFunc(b.pending, func(w *swap) bool { return w.Version == 0 && w.next != 0 })
	// Only a read before it tells a deletion from a record that was gone already.
	readFirst := slices.ContainsFunc(b.pending, func(w *swap) bool { return w.next == 0 })
	err := p.doRuns(ctx, creates, func(s pool.Session, t *dialect.Table) error {
		for round := 0; len(b.pending) > 0; round++ {
			if pool.Backoff(round); round > 0 || readFirst || t == nil {
				if err := b.read(ctx, s, t); err != nil || len(b.pending) == 0 {
					return err
				}
			}
			if round == pool.MaxRounds {
				return pool.ErrContended
			}
			if err := b.write(ctx, s, t); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return b.swapped, nil
}

// A swapBatch is the state of [Provider.SwapRuns].
type swapBatch struct {
	pending []*swap
	swapped []bool
}

// read reads the pending records, and keeps those that can still be swapped.
func (b *swapBatch) read(ctx context.Context, s pool.Session, t *dialect.Table) error {
	stored, snapshot, err := readRuns(ctx, s, t, storeutil.Map(b.pending, func(w *swap) string { return w.Name }))
	if err != nil {
		return err
	} else if snapshot.ReadOnly {
		return dialect.ErrReadOnly
	}
	var left []*swap
	for i, w := range b.pending {
		switch version := stored[i].Version; {
		case version == w.next && (w.sent || version == w.Version):
			b.swapped[w.index] = true
		case version == w.Version:
			left = append(left, w)
		}
	}
	b.pending = left
	return nil
}

// write tries the pending swaps, and keeps those whose outcome is unknown.
func (b *swapBatch) write(ctx context.Context, s pool.Session, t *dialect.Table) error {
	for _, w := range b.pending {
		if err := t.Key.Fits("name", w.Name); err != nil {
			return err
		}
		w.sent = true
	}
	// The version makes a late write harmless, so there is no deadline.
	applied, err := s.Write(ctx, t, storeutil.Map(b.pending, (*swap).change), dialect.Condition{})
	for i, w := range b.pending {
		b.swapped[w.index] = applied[i]
	}
	b.pending = slices.DeleteFunc(b.pending, func(w *swap) bool { return b.swapped[w.index] })
	return err
}
