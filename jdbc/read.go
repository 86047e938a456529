package jdbc

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
)

// find is [pool.Session.Find] on the table of locks. Like readPage, it shows the
// rows to the check of the time zone, unless they are a replica's and may be behind.
func (p *Provider) find(ctx context.Context, s pool.Session, t *lockTable, names []string) (map[string][]dialect.Row, dialect.Snapshot, error) {
	sent := time.Now()
	found, snapshot, err := s.Find(ctx, t.sql(), names)
	if err != nil || snapshot.ReadOnly {
		return found, snapshot, err
	}
	p.clock.Observe(snapshot.Now, time.Millisecond, sent)
	if t != nil && t.zoneStated {
		for _, name := range names {
			p.zoneCheck.observe(t, name, first(found[name]), snapshot.Now)
		}
	}
	return found, snapshot, nil
}

func first(rows []dialect.Row) *dialect.Row {
	if len(rows) == 0 {
		return nil
	}
	return &rows[0]
}

// A page is some rows of a table, and the database's time just before they were read.
type page struct {
	table *lockTable
	rows  []dialect.Row
	now   time.Time
}

func (p *Provider) readPage(ctx context.Context, s pool.Session, t *lockTable, prefix, after string) (page, error) {
	server, err := s.Dialect.Select(ctx, s.Conn, nil, nil)
	found := page{table: t, now: server.Now}
	if err != nil || t == nil {
		return found, err
	}
	found.rows, err = s.Dialect.Page(ctx, s.Conn, t.sql(), prefix, after)
	if t.zoneStated && !server.ReadOnly {
		p.zoneCheck.observePage(found)
	}
	return found, err
}

// eachPage calls visit with each page of the names that start with prefix, by
// the table's collation, until that returns an error. It keeps no connection meanwhile.
func (p *Provider) eachPage(ctx context.Context, prefix string, visit func(page) error) error {
	for after := ""; ; {
		var found page
		err := p.locks.Do(ctx, false, func(s pool.Session, t *lockTable) (err error) {
			found, err = p.readPage(ctx, s, t, prefix, after)
			return err
		})
		if err == nil {
			err = visit(found)
		}
		if err != nil || len(found.rows) < dialect.PageSize {
			return err
		}
		after = found.rows[len(found.rows)-1].Key
	}
}

// firstPages calls visit with the pages of the first [maxRows] rows.
func (p *Provider) firstPages(ctx context.Context, visit func(page)) error {
	enough, rows := errors.New("enough"), 0
	err := p.eachPage(ctx, "", func(found page) error {
		visit(found)
		if rows += len(found.rows); rows >= maxRows {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}
