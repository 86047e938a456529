package hazelcast

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

const (
	batchSize       = 512
	batchesInFlight = 4

	// clockEvery is how old a reading may be before a call brings a new one along.
	// Readings at different points in a second narrow the estimate.
	clockEvery = 300 * time.Millisecond
	clockTTL   = 10 * time.Second
)

var errNoClock = shedlock.Transient(errors.New("the cluster did not show its time"))

// A session is a [cas.BatchStore] and [cas.Deleter] over one connection.
type session struct {
	storeclock.Clock
	conn  *protocol.Conn
	locks *cas.Batcher[*version]

	lockMap, tickMap, runMap, clusterMap protocol.Map

	// graceEnds is when claims may begin, and granting says that they have.
	graceEnds time.Time
	granting  atomic.Bool

	mu         sync.Mutex
	clockAsked time.Time
}

func newSession(conn *protocol.Conn, name string) *session {
	s := &session{
		conn: conn, lockMap: protocol.Map{Name: name}, tickMap: protocol.Map{Name: name + "_ticks"},
		runMap: protocol.Map{Name: name + "_runs"}, clusterMap: protocol.Map{Name: name + "_cluster"},
	}
	s.locks = cas.NewBatcher(s)
	return s
}

func (*session) Traits() shedlock.Traits { return traits }

func (*session) BatchLimits() (size, inFlight int) { return batchSize, batchesInFlight }

// call is a round trip that also reads the cluster's clock, if that is due. The
// protocol has no request for the time, so it stores an entry and asks when that
// expires. All such entries are in one partition, so all nodes read one member's clock.
func (s *session) call(ctx context.Context, requests ...protocol.Request) ([]protocol.Reply, error) {
	if !s.clockIsDue() {
		return s.conn.Call(ctx, requests...)
	}
	n, key, sent := len(requests), protocol.Colocated("clock:"+rand.Text()), time.Now()
	replies, err := s.conn.Call(ctx, append(requests[:n:n], s.clusterMap.Set(key, protocol.String(""), clockTTL), s.clusterMap.View(key))...)
	if err != nil {
		return nil, err
	}
	// The view can overtake the write while the partition moves.
	if expiry, found := replies[n+1].Expiry(); found {
		s.Observe(expiry.Add(-clockTTL), time.Second, sent)
	} else if _, known := s.Now(); !known {
		return nil, errNoClock
	}
	return replies[:n], nil
}

func (s *session) clockIsDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.Now(); known && time.Since(s.clockAsked) < clockEvery {
		return false
	}
	s.clockAsked = time.Now()
	return true
}
