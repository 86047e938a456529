package zookeeper

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// jointRounds is how often steps try to share a transaction. One conflict
	// fails all of it, so after that each has its own.
	jointRounds = 2
	// minChecks is how many guesses it takes for one transaction, which the
	// server flushes to disk, to confirm them sooner than reads would.
	minChecks = 8
	// jumpTolerance is how far ahead the server's clock may turn out to be.
	jumpTolerance = 50 * time.Millisecond
	// pipeline is how many requests one call has in flight.
	pipeline = 64
)

// A step is one decision on one lock: read it, decide, and write on condition
// that it has not changed.
type step struct {
	name string
	// decide returns the mark to write, or nil. It sets the step's result, and
	// is called again if the lock turns out to have changed.
	decide func(s *step, n *node, now span) *mark

	answer shedlock.Answer
	err    error

	path string
	node *node
	// current says that node was read after the clock was.
	current bool
	next    *mark
	done    bool
}

// run carries out steps on distinct names. Its error concerns them all, and
// after one the steps may still be in use.
func (p *Provider) run(ctx context.Context, steps []*step) error {
	start := p.clock.now()
	for _, s := range steps {
		s.path, s.node = p.pathOf(s.name), p.guesses.take(s.name, start)
	}
	for round, open := 0, slices.Clone(steps); len(open) > 0; round++ {
		began := time.Now()
		var now span
		if err := detached(ctx, func() (err error) {
			now, err = p.look(ctx, open)
			return err
		}); err != nil {
			return err
		}
		if due := p.decide(open, now); len(due) > 0 {
			if err := detached(ctx, func() error { return p.commit(ctx, due, now, round < jointRounds) }); err != nil {
				return err
			}
			expected := now.latest + (time.Since(began) + jumpTolerance).Milliseconds()
			for _, s := range due {
				s.rewriteIfAfter(expected)
			}
		}
		open = slices.DeleteFunc(open, func(s *step) bool { return s.done })
	}
	return nil
}

// look gives each step a node, or ends it with an error, and returns a time
// that settles them all.
func (p *Provider) look(ctx context.Context, steps []*step) (span, error) {
	now := p.clock.now()
	var unread []*step
	for _, s := range steps {
		if s.current = s.node == nil; s.current {
			unread = append(unread, s)
		}
	}
	if len(unread) > 0 {
		if err := p.catchUp(); err != nil {
			return now, err
		}
	}
	parallel(unread, func(s *step) {
		s.node, _, s.err = p.read(ctx, s.path)
		s.done = s.err != nil
	})
	if err := ctx.Err(); err != nil {
		return now, err
	}
	if !slices.ContainsFunc(steps, func(s *step) bool { return !s.done && !now.settles(s.node) }) {
		return now, nil
	}
	later, err := p.askTime(ctx)
	for _, s := range steps {
		// A lock that has run out since the read may have been extended instead.
		if !s.done && s.node.left(now) > 0 && s.node.left(later) == 0 {
			s.current = false
		}
	}
	return later, err
}

// decide ends the steps that it can, and returns those that need a transaction,
// to write or to confirm a guess. The others must be read.
func (p *Provider) decide(steps []*step, now span) []*step {
	var writes, checks []*step
	for _, s := range steps {
		if s.done {
			continue
		}
		s.err = nil
		switch s.next = s.decide(s, s.node, now); {
		case s.next != nil:
			writes = append(writes, s)
		case s.current:
			if s.done = true; !s.node.foreign && s.node.left(now) > 0 {
				p.guesses.put(s.name, s.node)
			}
		case s.node.foreign:
			s.node = nil
		default:
			checks = append(checks, s)
		}
	}
	if len(checks) >= minChecks {
		return append(writes, checks...)
	}
	for _, s := range checks {
		s.node = nil
	}
	return writes
}

// rewriteIfAfter reopens a step that wrote a live lock later than was expected
// of the server's clock, as after a new leader's election or a freeze of this
// machine. The data that it left for Java ends too early.
func (s *step) rewriteIfAfter(expected int64) {
	if n := s.node; s.done && s.err == nil && s.next != nil && n.term > 0 && n.modifiedAt > expected {
		s.done, s.decide = false, extend(shedlock.Extension{Grant: shedlock.Grant{Owner: n.owner}}).decide
	}
}

// parallel calls f for every item, so that their requests share the wire.
func parallel[T any](items []T, f func(T)) {
	if len(items) == 1 {
		f(items[0])
		return
	}
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(len(items), pipeline) {
		wg.Go(func() {
			for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
				f(items[i-1])
			}
		})
	}
	wg.Wait()
}
