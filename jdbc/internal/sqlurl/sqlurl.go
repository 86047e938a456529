// Package sqlurl has what the URL openers of the SQL databases share.
package sqlurl

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

// defaultConnections is ample, since calls that come together share a statement.
const defaultConnections = 16

// Settings are the parameters that every SQL URL takes.
type Settings struct {
	options     []jdbc.Option
	jobLocks    bool
	connections int
}

// Take takes the shared parameters from p.
func Take(p *storeurl.Params) (Settings, error) {
	layout := strings.ToLower(p.String("layout", "shedlock"))
	if layout != "shedlock" && layout != "job_locks" {
		return Settings{}, fmt.Errorf("unknown layout %q; the known ones are shedlock and job_locks", layout)
	}
	zone, zoneErr := takeZone(p, "timezone")
	sessionZone, sessionErr := takeZone(p, "session_timezone")
	options := []jdbc.Option{
		jdbc.WithTimeZone(zone), jdbc.WithSessionTimeZone(sessionZone),
		jdbc.WithColumns(jdbc.Columns{
			Name: p.String("name_column", ""), LockUntil: p.String("lock_until_column", ""),
			LockedAt: p.String("locked_at_column", ""), LockedBy: p.String("locked_by_column", ""),
		}),
	}
	if table := p.String("table", ""); table != "" {
		options = append(options, jdbc.WithTable(table))
	}
	if !p.Bool("create", true) {
		options = append(options, jdbc.WithoutCreate())
	}
	connections := cmp.Or(p.Int("connection_limit", 0), defaultConnections)
	return Settings{options, layout == "job_locks", connections}, errors.Join(zoneErr, sessionErr)
}

// takeZone returns nil if the parameter is absent.
func takeZone(p *storeurl.Params, parameter string) (*time.Location, error) {
	name := p.String(parameter, "")
	if name == "" {
		return nil, nil
	}
	zone, err := shedlock.ParseZone(name)
	if err != nil {
		return nil, fmt.Errorf("unknown %s: %w", parameter, err)
	}
	if zone == time.Local {
		return nil, fmt.Errorf("%s=Local would mean something else on each node; name the zone of the Java nodes", parameter)
	}
	return zone, nil
}

// Rest returns the parameters that were not taken. Each must be among those
// allowed, or match variable, if that is not nil, and be left to the server to judge.
func Rest(p *storeurl.Params, variable *regexp.Regexp, allowed ...string) (url.Values, error) {
	rest, _ := p.Rest()
	all := maps.Clone(rest)
	maps.DeleteFunc(rest, func(key string, _ []string) bool {
		return variable != nil && variable.MatchString(key) && !slices.Contains(allowed, key)
	})
	return all, p.Done(allowed...)
}

// Invalid marks err as the fault of the URL.
func Invalid(err error) error {
	if errors.Is(err, shedlock.ErrConfig) {
		return err
	}
	return storeurl.Invalid("%w", err)
}

// Open returns a store that owns db, once the database has answered.
func (s Settings) Open(ctx context.Context, db *sql.DB) (providers.Store, error) {
	if db.Stats().MaxOpenConnections == 0 {
		db.SetMaxOpenConns(s.connections)
		db.SetMaxIdleConns(defaultConnections / 2)
	}
	st, err := s.over(db)
	if err == nil {
		err = st.Ping(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return st, nil
}

type pingStore interface {
	providers.Store
	Ping(context.Context) error
}

func (s Settings) over(db *sql.DB) (pingStore, error) {
	if s.jobLocks {
		p, err := jdbc.NewJobLocks(db, s.options...)
		return &jobStore{p, db}, err
	}
	p, err := jdbc.New(db, s.options...)
	return &store{p, db}, err
}

type jobStore struct {
	*jdbc.JobLocks
	db *sql.DB
}

// SetMaxIdleConns is that of [store].
func (s *jobStore) SetMaxIdleConns(n int) { s.db.SetMaxIdleConns(n) }

// Close stops the timers and closes the connections.
func (s *jobStore) Close() error { return errors.Join(s.JobLocks.Close(), s.db.Close()) }

type store struct {
	*jdbc.Provider
	db *sql.DB
}

// SetMaxIdleConns limits the connections that are kept between calls. With zero,
// a process that runs one long job takes none of the server's meanwhile.
func (s *store) SetMaxIdleConns(n int) { s.db.SetMaxIdleConns(n) }

// Close closes the connections.
func (s *store) Close() error { return s.db.Close() }
