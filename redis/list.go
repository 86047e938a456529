package redis

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// scanCount is about how many keys the server looks at for one page.
const scanCount = 1000

// Inspect implements [shedlock.Provider]. Redis keeps no token, and no owner of
// a lock that is free.
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	calls := []call{p.inspection(name)}
	if err := p.send(ctx, inspectScript, calls); err != nil {
		return shedlock.Record{}, err
	}
	return calls[0].record(name)
}

func (p *Provider) inspection(name string) call { return call{key: p.keys.lock(name), extra: 1} }

// record reads a reply of lua/inspect.lua.
func (c *call) record(name string) (shedlock.Record, error) {
	if c.err != nil {
		return shedlock.Record{}, c.err
	}
	numbers, value, ok := fields(c.reply)
	if !ok {
		return shedlock.Record{}, oddReply(c)
	}
	r := shedlock.Record{
		Name: name, Held: value != "",
		Now: time.UnixMicro(numbers[0]), Left: millis(numbers[1]), LastTick: storeutil.FromMillis(numbers[2]),
	}
	if r.Since, r.Owner, ok = java.ParseAdded(value); r.Held && !ok {
		return shedlock.Record{}, foreignError(c.key)
	}
	return r, nil
}

// List implements [shedlock.Lister], over every shard. It gives the locks that
// are held or have a last tick. Like SCAN, it may give one twice if the server's
// keys change meanwhile. A key that ShedLock did not write is an error, which
// comes after all the records.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	nodes, err := p.primaries(ctx)
	if err != nil {
		return err
	}
	l := listing{p: p, prefix: prefix, page: page}
	for _, node := range nodes {
		if err := l.scan(ctx, node); err != nil {
			return err
		}
	}
	return l.foreign
}

type listing struct {
	p      *Provider
	prefix string
	page   func([]shedlock.Record) error
	// foreign is the error for the first key that could not be read.
	foreign error
}

func (l *listing) scan(ctx context.Context, node *goredis.Client) error {
	for cursor := uint64(0); ; {
		var keys []string
		err := l.p.do(ctx, func(ctx context.Context) (err error) {
			keys, cursor, err = node.Scan(ctx, cursor, l.p.keys.pattern(l.prefix), scanCount).Result()
			return err
		})
		if err == nil {
			err = l.page(nil)
		}
		if err != nil {
			return err
		}
		for part := range slices.Chunk(keys, batchSize) {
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
	calls := make([]call, len(keys))
	for i, key := range keys {
		name, _ := l.p.keys.name(key)
		calls[i] = l.p.inspection(name)
	}
	if err := l.p.send(ctx, inspectScript, calls); err != nil {
		return err
	}
	records := make([]shedlock.Record, 0, len(calls))
	for i, key := range keys {
		name, isTick := l.p.keys.name(key)
		r, err := calls[i].record(name)
		if _, foreign := err.(foreignError); foreign { //nolint:errorlint // It is never wrapped.
			l.foreign = cmp.Or(l.foreign, err)
			continue
		} else if err != nil {
			return err
		}
		if ticked := !r.LastTick.IsZero(); isTick == ticked && (ticked || r.Held) && strings.HasPrefix(name, l.prefix) {
			records = append(records, r)
		}
	}
	return l.page(records)
}
