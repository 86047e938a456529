package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// pageSize is about how many keys the server examines for one page, and the most
// that a script reads. Lua can pass 8,000 values to one command.
const pageSize = 1000

// InspectBatch implements [volatile.Store]. Redis keeps no token, and of a free
// lock only the last tick and its owner.
func (s *store) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	calls, err := s.inspect(ctx, names)
	if err != nil {
		return nil, err
	}
	records := make([]shedlock.Record, len(names))
	for i, name := range names {
		if records[i], err = calls[i].record(name); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (s *store) inspect(ctx context.Context, names []string) ([]call, error) {
	calls := make([]call, len(names))
	for i, name := range names {
		calls[i] = call{key: s.keys.lock(name), withTick: true}
	}
	return calls, s.send(ctx, inspectOp, calls)
}

// record reads a reply of lua/inspect.lua.
func (c *call) record(name string) (shedlock.Record, error) {
	if err := c.failure(); err != nil {
		return shedlock.Record{}, err
	}
	r := shedlock.Record{Name: name, Now: c.eval.now, Left: millis(c.number(0)), LastTick: storeutil.FromMillis(c.number(1)), Owner: c.text(2)}
	if value := c.text(3); value != "" {
		if r.Since, r.Owner, r.Held = java.ParseAdded(value); !r.Held {
			return shedlock.Record{}, foreignError(c.key)
		}
	}
	return r, nil
}

// List implements [shedlock.Lister], over every shard. It gives the locks that
// are held or have a last tick. Like SCAN, it may give one twice if the server's
// keys change meanwhile. A key that ShedLock did not write is an error, which
// comes after all the records.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	primaries, err := p.store.allPrimaries(ctx)
	if err != nil {
		return err
	}
	l := listing{store: p.store, prefix: prefix, page: page}
	for _, primary := range primaries {
		if err := l.scan(ctx, primary); err != nil {
			return err
		}
	}
	return l.foreign
}

type listing struct {
	store  *store
	prefix string
	page   func([]shedlock.Record) error
	// foreign is the error for the first key that could not be read.
	foreign error
}

func (l *listing) scan(ctx context.Context, p *primary) error {
	if err := p.awaitGate(ctx); err != nil {
		return err
	}
	for cursor := uint64(0); ; {
		var keys []string
		err := await(ctx, func() (err error) {
			keys, cursor, err = p.client.Scan(ctx, cursor, l.store.keys.pattern(l.prefix), pageSize).Result()
			return err
		})
		if err == nil {
			err = l.page(nil)
		}
		if err != nil {
			return err
		}
		for part := range slices.Chunk(keys, pageSize) {
			if err := l.read(ctx, part); err != nil {
				return err
			}
		}
		if cursor == 0 {
			return nil
		}
	}
}

// read passes on the records of keys. A lock with two keys is listed for its
// tick key, which stays, so that SCAN cannot miss it.
func (l *listing) read(ctx context.Context, keys []string) error {
	names, isTick := make([]string, len(keys)), make([]bool, len(keys))
	for i, key := range keys {
		names[i], isTick[i] = l.store.keys.name(key)
	}
	calls, err := l.store.inspect(ctx, names)
	if err != nil {
		return err
	}
	records := make([]shedlock.Record, 0, len(calls))
	for i, name := range names {
		r, err := calls[i].record(name)
		if _, foreign := errors.AsType[foreignError](err); foreign {
			l.foreign = cmp.Or(l.foreign, err)
			continue
		} else if err != nil {
			return err
		}
		if ticked := !r.LastTick.IsZero(); isTick[i] == ticked && (ticked || r.Held) && strings.HasPrefix(name, l.prefix) {
			records = append(records, r)
		}
	}
	return l.page(records)
}
