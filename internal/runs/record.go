package runs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// MaxRuns is how many runs a record keeps.
	MaxRuns = 20
	// MaxBytes is the most that a record takes.
	MaxBytes = 8000
	// MaxSlots is the most locks that an overlapping job's runs hold.
	MaxSlots = 100

	format = 1
)

// A Time is milliseconds since the Unix epoch. Zero stands for no time.
type Time int64

// At returns t as a Time.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Time returns t in UTC.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Until returns the time from t to end, or zero if end is not later.
func (t Time) Until(end Time) time.Duration { return max(0, end.Time().Sub(t.Time())) }

// A Record is what the store keeps beside a job's lock. The zero value is that
// of a name that has none.
type Record struct {
	Format int `json:"v"`
	// Schedule describes the job's ticks. Changed is when it replaced another
	// schedule; no tick up to then was missed.
	Schedule string `json:"schedule,omitzero"`
	Changed  Time   `json:"changed,omitzero"`
	// Begun is when a scheduler first took up a job that had no last tick.
	Begun Time `json:"begun,omitzero"`
	// Slots is how many locks the runs of an overlapping job choose from.
	Slots int `json:"slots,omitzero"`
	// Floor is the latest tick that may have had a run which is not in Runs,
	// because it was dropped or is older than the record.
	Floor Time `json:"floor,omitzero"`
	// Runs is the latest runs, oldest first.
	Runs  []Run  `json:"runs,omitempty"`
	Hold  Hold   `json:"hold,omitzero"`
	Pause *Pause `json:"pause,omitzero"`
	// Unpaused has the owners under which the lock was kept for the last pause, if
	// that was ended. A slow call may take the lock for it once more.
	Unpaused []string `json:"unpaused,omitempty"`
	Missed   Missed   `json:"missed,omitzero"`
}

// A Run is one attempt at a tick.
type Run struct {
	Tick    Time   `json:"tick"`
	Attempt int    `json:"n"`
	Owner   string `json:"owner"`
	// Previous is the tick that was granted before Tick.
	Previous Time `json:"previous,omitzero"`
	// Slot says which lock Owner holds; see [LockName].
	Slot    int     `json:"slot,omitzero"`
	Started Time    `json:"start"`
	Ended   Time    `json:"end,omitzero"`
	Outcome Outcome `json:"outcome"`
	Error   string  `json:"error,omitzero"`
	Manual  bool    `json:"manual,omitzero"`

	// Open is set on the latest scheduled attempt of a tick that has neither
	// succeeded nor been given up.
	Open    bool `json:"open,omitzero"`
	GivenUp bool `json:"gaveUp,omitzero"`
	// Retried is how many retries the tick had used when this attempt began.
	Retried int `json:"retried,omitzero"`
	// Shutdown says that a shutdown cut the run short, which uses no retry.
	Shutdown bool `json:"shutdown,omitzero"`

	// Unreported is what has yet to be reported of this run. Reporter has taken
	// that on, and anyone may from ReportBy.
	Unreported Events `json:"report,omitzero"`
	Reporter   string `json:"reporter,omitzero"`
	ReportBy   Time   `json:"reportBy,omitzero"`
}

// Exists reports whether the record is stored, or has been begun by a rule.
func (r *Record) Exists() bool { return r.Format != 0 }

// Decode reads a stored record. Empty data is the zero Record.
func Decode(data string) (Record, error) {
	var r Record
	if data == "" {
		return r, nil
	}
	if err := json.Unmarshal([]byte(data), &r); err != nil {
		return Record{}, err
	}
	switch {
	case r.Format != format:
		return Record{}, fmt.Errorf("its format is %d, not %d", r.Format, format)
	case r.Slots < 0 || r.Slots > MaxSlots || slices.ContainsFunc(r.Runs, Run.invalid):
		return Record{}, errors.New("it has a value that no run writes")
	}
	return r, nil
}

func (run Run) invalid() bool {
	return run.Slot < 0 || run.Slot > MaxSlots || run.Attempt < 1 || run.Retried < 0 ||
		!slices.Contains([]Outcome{Running, Succeeded, Failed, Interrupted}, run.Outcome)
}

// Encode returns the record in at most [MaxBytes]. To fit, the oldest runs lose
// their error text, and then are dropped.
func (r *Record) Encode() string {
	for len(r.Runs) > MaxRuns {
		r.dropRun()
	}
	for {
		var data strings.Builder
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(r) // A Record has nothing that JSON cannot express.
		if data.Len() <= MaxBytes || len(r.Runs) == 0 {
			return strings.TrimSuffix(data.String(), "\n")
		}
		if i := slices.IndexFunc(r.Runs, func(run Run) bool { return run.Error != "" }); i >= 0 {
			r.Runs[i].Error = ""
		} else {
			r.dropRun()
		}
	}
}

// dropRun drops the oldest run that nothing more is owed for or, failing that,
// the oldest.
func (r *Record) dropRun() {
	i := max(0, slices.IndexFunc(r.Runs, func(run Run) bool {
		return !run.Open && run.Unreported == 0 && run.Outcome != Running
	}))
	if !r.Runs[i].Manual {
		r.Floor = max(r.Floor, r.Runs[i].Tick)
	}
	r.Runs = slices.Delete(r.Runs, i, i+1)
}

// latest returns the latest run that matches, or nil.
func (r *Record) latest(match func(*Run) bool) *Run {
	for i := len(r.Runs) - 1; i >= 0; i-- {
		if match(&r.Runs[i]) {
			return &r.Runs[i]
		}
	}
	return nil
}

func (r *Record) runOf(owner string) *Run {
	return r.latest(func(run *Run) bool { return run.Owner == owner })
}

// scheduled returns the latest attempt at tick that was not started by hand.
func (r *Record) scheduled(tick Time) *Run {
	return r.latest(func(run *Run) bool { return run.Tick == tick && !run.Manual })
}
