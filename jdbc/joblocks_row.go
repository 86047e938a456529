package jdbc

import (
	"fmt"
	"strconv"
	"time"

	"github.com/shedlock-go/shedlock"
)

// A hold by Go has its expiry in update_time, and a version of three fields,
// from high to low:
//
//	stamp   39 bits  when it was taken; above the stamp of the version before
//	serial   8 bits  differs between claims that read the row at the same moment;
//	                 zero for a pause
//	count   16 bits  zero
//
// The scheme's own code adds one to version when it takes a job, so its holds
// have a count, and no expiry. So that they still have none when the count wraps
// around, an expiry counts only if it is after the stamp, and a release sets
// update_time back to the stamp.
//
// The version is also the fencing token.
const (
	jobCountBits  = 16
	jobSerialBits = 8
	jobStampBits  = 39

	jobStampShift = jobCountBits + jobSerialBits
	jobLastSerial = 1<<jobSerialBits - 1

	// Stamps count steps of 2 ms from 2020 to 2054.
	jobEpochMilli = 1_577_836_800_000
	jobStepMilli  = 2
	// jobFirstStamp, in 2025, is far above any version that was reached by counting.
	jobFirstStamp = 80_000_000_000
)

// A jobMark identifies one hold.
type jobMark struct{ id, version int64 }

func (m jobMark) stamp() int64 { return m.version >> jobStampShift }

func (m jobMark) since() time.Time {
	return time.UnixMilli(jobEpochMilli + m.stamp()*jobStepMilli).UTC()
}

func (m jobMark) granted() shedlock.Answer {
	return shedlock.Answer{Verdict: shedlock.Granted, Token: m.version, State: m}
}

// A jobRow is a row of a job_locks table, and what the server said beside it.
type jobRow struct {
	jobMark
	name    string
	running bool
	// updated is update_time, and zero for NULL.
	updated time.Time
	now     time.Time
	serial  int64
	state   serverState
	// err says why the row is not a lock.
	err error
}

// marked reports whether the row has a hold by Go, live or expired.
func (r *jobRow) marked() bool {
	return r.running && r.version%(1<<jobCountBits) == 0 && r.stamp() >= jobFirstStamp && r.updated.After(r.since())
}

func (r *jobRow) live() bool { return r.running && (!r.marked() || r.updated.After(r.now)) }

// left is zero for a hold that has no expiry.
func (r *jobRow) left() time.Duration {
	if !r.marked() {
		return 0
	}
	return max(0, r.updated.Sub(r.now))
}

// next returns the mark for a hold that follows the row's version.
func (r *jobRow) next(pause bool) (jobMark, error) {
	stamp := max(r.stamp()+1, (r.now.UnixMilli()-jobEpochMilli)/jobStepMilli)
	m := jobMark{r.id, stamp << jobStampShift}
	if !pause {
		m.version |= r.serial << jobCountBits
	}
	switch {
	case r.since().Sub(r.now) > shedlock.MaxTickLead:
		return m, fmt.Errorf("the row of %q has version %d, which stands for a time far ahead of the database's clock, %s; "+
			"correct the clock or, if it is right, set the version to 0", r.name, r.version, r.now.Format(time.RFC3339))
	case stamp < jobFirstStamp || stamp >= 1<<jobStampBits:
		return m, fmt.Errorf("the database's clock reads %s, and a job_locks version holds only times from 2025 to 2054", r.now.Format(time.RFC3339))
	}
	return m, nil
}

// record names a holder by its kind and version, which tell one hold from the next.
func (r *jobRow) record() shedlock.Record {
	record := shedlock.Record{Name: r.name, Held: r.live(), Left: r.left(), Now: r.now}
	switch version := strconv.FormatInt(r.version, 10); {
	case r.marked():
		record.Owner, record.Since, record.Token = "go:"+version, r.since(), r.version
		if r.version%(1<<jobStampShift) == 0 {
			record.Owner += ":pause"
		}
	case r.running:
		record.Owner = "other:" + version
	}
	return record
}
