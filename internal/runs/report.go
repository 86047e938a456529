package runs

import "time"

// reportTime is how long a node has to make a report and note that it did,
// before another takes the report over.
const reportTime = 15 * time.Second

// Events is a set of things to report about a run.
type Events uint8

// What one node reports for the cluster.
const (
	WasInterrupted Events = 1 << iota
	WasGivenUp
	// MayFollowGap: ticks may have been missed between Previous and Tick.
	MayFollowGap
)

// TakeReports makes reporter responsible for the reports that nobody else is,
// and returns their runs. It must call [Record.Reported] once it has made them.
// So a report is lost by no crash, and repeated only by one between the two.
func (r *Record) TakeReports(reporter string, now Time) (taken []Run) {
	for i := range r.Runs {
		run := &r.Runs[i]
		if run.Unreported == 0 {
			continue
		}
		if run.Reporter == "" || run.Reporter != reporter && now >= run.ReportBy {
			run.Reporter, run.ReportBy = reporter, now.Add(reportTime)
		}
		if run.Reporter == reporter {
			taken = append(taken, *run)
		}
	}
	return taken
}

// Reported notes that the reports that [Record.TakeReports] returned were made.
func (r *Record) Reported(taken []Run) {
	for _, made := range taken {
		if run := r.runOf(made.Owner); run != nil && run.Reporter == made.Reporter {
			run.Unreported &^= made.Unreported
			run.Reporter, run.ReportBy = "", 0
		}
	}
}

// Unfinished reports whether a review has anything to do that reporter has not
// taken on: a retry, a pause or a report.
func (r *Record) Unfinished(reporter string) bool {
	return r.Pause != nil || r.latest(func(run *Run) bool {
		return run.Open && run.Outcome != Running || run.Unreported != 0 && run.Reporter != reporter
	}) != nil
}

// TakeUp notes that a scheduler has begun to serve the job. A new job owes the
// ticks from then on, also if every node is down at the first.
func (r *Record) TakeUp(p *Policy, l Lock, now Time) {
	if r.Schedule == "" && l.LastTick == 0 {
		r.Begun = now.Add(p.InitialDelay)
	}
	r.SetSchedule(p, now)
}

// SetSchedule notes the job's schedule. If it differs from the recorded one, it
// has missed nothing up to the time given.
func (r *Record) SetSchedule(p *Policy, since Time) {
	if p.Schedule == "" {
		return
	}
	schedule := clip(p.Schedule)
	if r.Schedule != "" && r.Schedule != schedule {
		r.Changed = max(r.Changed, since)
	}
	r.Schedule, r.Slots = schedule, p.Slots
}

// Missed is the latest report of missed ticks: Reporter reported those after
// From and up to To, of the gap that follows the tick After.
type Missed struct {
	After    Time   `json:"after"`
	From     Time   `json:"from"`
	To       Time   `json:"to"`
	Reporter string `json:"reporter"`
}

// TakeMissed makes reporter responsible for the missed ticks after lastTick and
// up to the time given. It returns the time after which they are its to report,
// which is later than lastTick if the schedule changed, or some ran or were reported.
func (r *Record) TakeMissed(reporter string, lastTick, to Time) (from Time) {
	from = max(lastTick, r.Changed)
	// A winner that was cut off can give its tick back after another node's retry.
	if ran := r.latest(func(run *Run) bool { return !run.Manual && run.Tick <= to }); ran != nil {
		from = max(from, ran.Tick)
	}
	switch m := r.Missed; {
	case m.Reporter == reporter:
		return m.From
	case m.After > lastTick:
		return from // The report of a later gap came first.
	case m.After == lastTick:
		from = max(from, m.To)
	}
	if from < to {
		r.Missed = Missed{After: lastTick, From: from, To: to, Reporter: reporter}
	}
	return from
}
