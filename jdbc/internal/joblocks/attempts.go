package joblocks

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

// attempts stands in for the owner that a row has no room for. It has the
// versions that each claim tried to write, so that a claim whose reply was lost
// can know its own lock. Two claims try the same version only if the server
// hands out 255 serials within one stamp.
type attempts struct {
	mu      sync.Mutex
	byOwner map[string]attempt
	// pruneAt is the size at which old entries are dropped.
	pruneAt int
}

type attempt struct {
	versions []int64
	// until is well after the executor has stopped asking.
	until time.Time
}

func (a *attempts) add(c shedlock.Claim, version int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if a.byOwner == nil {
		a.byOwner = map[string]attempt{}
	}
	if len(a.byOwner) >= a.pruneAt {
		maps.DeleteFunc(a.byOwner, func(_ string, old attempt) bool { return old.until.Before(now) })
		a.pruneAt = 2*len(a.byOwner) + 64
	}
	a.byOwner[c.Owner] = attempt{append(a.byOwner[c.Owner].versions, version), now.Add(c.For).Add(time.Minute)}
}

func (a *attempts) made(owner string, version int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.byOwner[owner].versions, version)
}

// undo drops a version that is known not to have been written.
func (a *attempts) undo(owner string, version int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	own := a.byOwner[owner]
	i := slices.Index(own.versions, version)
	if i < 0 {
		return
	}
	own.versions = slices.Delete(own.versions, i, i+1)
	if a.byOwner[owner] = own; len(own.versions) == 0 {
		delete(a.byOwner, owner)
	}
}

func (a *attempts) forget(owner string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byOwner, owner)
}
