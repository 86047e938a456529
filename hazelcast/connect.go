package hazelcast

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

// connectLimit bounds the work on one address, a restore included.
const connectLimit = 30 * time.Second

var errClosed = errors.New("the Hazelcast provider is closed")

// A store keeps one session open, and replaces it when it fails.
type store struct {
	config Config
	guard  *volatile.Guard
	// life ends when the provider is closed.
	life context.Context
	end  context.CancelFunc

	mu     sync.Mutex
	latest *dialing

	// These belong to the dialing in progress. next is the index of the address to
	// try, and restored the cluster that has all that the guard remembers.
	next     int
	restored [16]byte
}

// A dialing has its result once done is closed. Callers share it, and
// it outlives their contexts, so that short calls cannot keep it from finishing.
type dialing struct {
	done    chan struct{}
	session *session
	err     error
}

func (a *dialing) failed() bool {
	select {
	case <-a.done:
		return a.err != nil || a.session.conn.Err() != nil
	default:
		return false
	}
}

func newStore(c Config) *store {
	s := &store{config: c, next: rand.N(len(c.Addrs))}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// connected returns a session with a cluster that has what this process remembers.
func (s *store) connected(ctx context.Context) (*session, error) {
	a := s.currentDialing()
	if a == nil {
		return nil, errClosed
	}
	select {
	case <-a.done:
		return a.session, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// admitted is connected, but also waits until other processes have had time to
// put back what they remember.
func (s *store) admitted(ctx context.Context) (*session, error) {
	current, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	return current, current.awaitGrace(ctx)
}

// currentDialing starts a dialing if the latest has failed. It returns nil after close.
func (s *store) currentDialing() *dialing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil
	}
	if s.latest == nil || s.latest.failed() {
		a := &dialing{done: make(chan struct{})}
		s.latest = a
		go func() {
			defer close(a.done)
			a.session, a.err = s.connectToAny()
		}()
	}
	return s.latest
}

func (s *store) connectToAny() (*session, error) {
	var errs []error
	for range s.config.Addrs {
		s.next = (s.next + 1) % len(s.config.Addrs)
		opened, err := s.connect(s.config.Addrs[s.next])
		if err == nil {
			return opened, nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func (s *store) connect(addr string) (*session, error) {
	ctx, cancel := context.WithTimeout(s.life, connectLimit)
	defer cancel()
	c := s.config
	conn, err := protocol.Dial(ctx, addr, protocol.Login{Cluster: c.Cluster, Username: c.Username, Password: c.Password, TLS: c.TLS})
	if err != nil {
		return nil, err
	}
	opened := newSession(conn, c.Map)
	err = opened.checkFormat(ctx)
	if err == nil {
		err = opened.readStart(ctx)
	}
	if err == nil && conn.ClusterID != s.restored {
		err = s.guard.Restore(ctx, volatile.Restart{Late: opened.granting.Load(), Write: opened.restore})
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	s.restored = conn.ClusterID
	return opened, nil
}

func (s *store) close() {
	s.guard.Close()
	s.mu.Lock()
	s.end()
	a := s.latest
	s.mu.Unlock()
	if a == nil {
		return
	}
	if <-a.done; a.session != nil {
		a.session.conn.Close()
	}
}
