package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const (
	// batchSize is also how many requests one call has in flight. The client has no
	// request that reads several nodes, so a batch sends all its reads at once.
	batchSize  = 128
	configNode = "/zookeeper/config"
)

func (s *store) GetBatch(ctx context.Context, names []string) ([]result, error) {
	return storeutil.Await(ctx, func() ([]result, error) {
		if err := s.catchUp(ctx); err != nil {
			return nil, err
		}
		readings, err := s.readAll(ctx, names)
		results := make([]result, len(readings))
		for i, r := range readings {
			results[i] = result{Item: r.node.item(names[i]), Err: r.err}
		}
		return results, err
	})
}

// A reading is the outcome of reading one lock.
type reading struct {
	// node is nil if there is none.
	node *node
	// nested are the children that may be other locks, even if err is set.
	nested []string
	err    error
}

// readAll reads locks, and leaves the clock fit to judge them. An old clock is read
// in the same round trip, which spares a job that runs once an hour another one.
func (s *store) readAll(ctx context.Context, names []string) ([]reading, error) {
	readings := make([]reading, len(names))
	var clockErr error
	first := 0
	if !s.clock.isRecent() {
		first = 1
	}
	storeutil.Parallel(first+len(names), batchSize, func(i int) {
		if i < first {
			clockErr = s.readClock(ctx)
		} else {
			readings[i-first] = s.read(ctx, s.pathOf(names[i-first]))
		}
	})
	if err := cmp.Or(ctx.Err(), clockErr); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(readings, func(r reading) bool { return !s.clock.canJudge(r.node) }) {
		return readings, s.readClock(ctx)
	}
	return readings, nil
}

// read reads the lock at path, in one round trip unless Java wrote it last.
func (s *store) read(ctx context.Context, path string) reading {
	for ctx.Err() == nil {
		children, stat, err := s.conn.Children(path)
		if errors.Is(err, zk.ErrNoNode) {
			return reading{}
		} else if err != nil {
			return reading{err: nodeError(path, err)}
		}
		n, nested, err := parseChildren(children, stat)
		if err == nil && n.foreign {
			var data []byte
			data, stat, err = s.conn.Get(path)
			if errors.Is(err, zk.ErrNoNode) || err == nil && stat.Mzxid != n.stat.Mzxid {
				continue
			} else if err != nil {
				return reading{err: nodeError(path, err)}
			}
			err = n.parseData(data)
		}
		if err != nil {
			return reading{nested: nested, err: &corruptError{path, err}}
		}
		return reading{node: n, nested: nested}
	}
	return reading{err: ctx.Err()}
}

// catchUp makes the next reads show all that was written so far. A member of
// an ensemble may lag, and would then refuse a lock that has been released.
func (s *store) catchUp(ctx context.Context) error {
	if ensemble, err := s.inEnsemble(); err != nil || !ensemble {
		return err
	}
	return s.readClock(ctx)
}

type topology struct {
	session  int64
	ensemble bool
}

// inEnsemble reports whether the server may be one of several. It asks once in a session.
func (s *store) inEnsemble() (bool, error) {
	t := s.topology.Load()
	if session := s.conn.SessionID(); t == nil || t.session != session {
		voters, err := s.voters()
		if err != nil && !isAny(err, zk.ErrNoNode, zk.ErrNoAuth) {
			return false, nodeError(configNode, err)
		}
		t = &topology{session, err != nil || voters > 0}
		s.topology.Store(t)
	}
	return t.ensemble, nil
}

// voters counts the voting members of the ensemble; a standalone server has none.
func (s *store) voters() (int, error) {
	config, _, err := s.conn.Get(configNode)
	return strings.Count(string(config), ":participant"), err
}
