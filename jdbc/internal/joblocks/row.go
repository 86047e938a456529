package joblocks

import (
	"fmt"
	"strconv"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
)

// A lock taken by Go has its expiry in update_time, and a version of three
// fields, from high to low:
//
//	stamp   39 bits  when it was taken; above the stamp of the version before
//	serial   8 bits  differs between claims that read the row at the same moment;
//	                 zero for a pause
//	count   16 bits  zero
//
// The scheme's own code adds one to version when it takes a job, so its locks
// have a count, and no expiry. So that they still have none when the count wraps
// around, an expiry counts only if it is after the stamp, and a release sets
// update_time back to the stamp.
//
// The version is also the fencing token.
const (
	countBits  = 16
	serialBits = 8
	stampBits  = 39

	stampShift = countBits + serialBits
	lastSerial = 1<<serialBits - 1

	// Stamps count steps of 2 ms from 2020 to 2054.
	epochMilli = 1_577_836_800_000
	stepMilli  = 2
	// firstStamp, in 2025, is far above any version that was reached by counting.
	firstStamp = 80_000_000_000
)

// A state is the columns of a row that Go writes.
type state struct {
	running bool
	version int64
	// updated is update_time in Unix milliseconds, and zero for NULL.
	updated int64
}

func (s state) stamp() int64 { return s.version >> stampShift }

func (s state) since() time.Time { return time.UnixMilli(epochMilli + s.stamp()*stepMilli).UTC() }

// byGo reports whether this is a lock taken by Go, live or expired.
func (s state) byGo() bool {
	return s.running && s.version%(1<<countBits) == 0 && s.stamp() >= firstStamp && s.updated > s.since().UnixMilli()
}

// endingIn returns s with an expiry at least d after now: a whole second, and
// after the stamp.
func (s state) endingIn(now time.Time, d time.Duration) state {
	s.updated = max(now.Add(d).Add(time.Second-1).Unix(), s.since().Unix()+1) * 1000
	return s
}

// A row is a row of the table, at a time by the database's clock.
type row struct {
	state
	// stored is the row as it was read, and name is its column of that name.
	stored *dialect.Row
	name   string
	now    time.Time
	// serial is for the next version.
	serial int64
}

func (r *row) live() bool { return r.running && (!r.byGo() || r.updated > r.now.UnixMilli()) }

// left is zero for a lock that has no expiry.
func (r *row) left() time.Duration {
	if !r.byGo() {
		return 0
	}
	return max(0, time.UnixMilli(r.updated).Sub(r.now))
}

// taken returns the state of a lock for d that follows the row's version.
func (r *row) taken(d time.Duration, pause bool) (state, error) {
	stamp := max(r.stamp()+1, (r.now.UnixMilli()-epochMilli)/stepMilli)
	switch {
	case r.since().Sub(r.now) > shedlock.MaxTickLead:
		return state{}, fmt.Errorf("the row of %q has version %d, which stands for a time far ahead of the database's clock, %s; "+
			"correct the clock or, if it is right, set the version to 0", r.name, r.version, r.now.Format(time.RFC3339))
	case stamp < firstStamp || stamp >= 1<<stampBits:
		return state{}, fmt.Errorf("the database's clock reads %s, and a job_locks version holds only times from 2025 to 2054", r.now.Format(time.RFC3339))
	}
	next := state{running: true, version: stamp << stampShift}
	if !pause {
		next.version |= r.serial << countBits
	}
	return next.endingIn(r.now, d), nil
}

// freed returns the state of the row once it is idle.
func (r *row) freed() state {
	next := state{version: r.version + 1, updated: r.updated}
	switch {
	case r.byGo():
		next.updated = r.since().Unix() * 1000
	case r.updated == 0:
		next.updated = r.now.Unix() * 1000
	}
	return next
}

// record names a holder by its kind and version, which tell one lock from the next.
func (r *row) record() shedlock.Record {
	record := shedlock.Record{Name: r.name, Held: r.live(), Left: r.left(), Now: r.now}
	switch version := strconv.FormatInt(r.version, 10); {
	case r.byGo():
		record.Owner, record.Since, record.Token = "go:"+version, r.since(), r.version
		if r.version%(1<<stampShift) == 0 {
			record.Owner += ":pause"
		}
	case r.running:
		record.Owner = "other:" + version
	}
	return record
}
