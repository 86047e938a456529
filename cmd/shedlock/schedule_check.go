package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
)

// check prints the file's jobs, and warns of likely mistakes.
func (o *scheduleOptions) check(ctx context.Context) error {
	if err := o.load(); err != nil {
		return err
	}
	if o.url != "" {
		// With a context that has ended, an opener reads the URL and then gives up.
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		store, err := o.open(ctx)
		if code, _ := exitCode(err); code == exitUsage {
			return err
		} else if err == nil {
			store.Close()
		}
	}
	var t table
	t.add("NAME", "SCHEDULE", "NEXT TICK", "DURATIONS")
	now := time.Now()
	for _, j := range slices.SortedFunc(slices.Values(o.file.Jobs), func(a, b *jobsfile.Job) int { return strings.Compare(a.Name, b.Name) }) {
		when, next := describeSchedule(j, now)
		t.add(j.Name, when, next, describeDurations(j))
	}
	err := t.flush(stdout)
	if err == nil && o.file.ShutdownGrace >= 0 {
		_, err = fmt.Fprintf(stdout, "\nshutdown_grace: %s\n", inWords(o.file.ShutdownGrace))
	}
	for _, warning := range o.file.Warnings() {
		fmt.Fprintln(stderr, "shedlock: warning:", warning)
	}
	return err
}

func describeSchedule(j *jobsfile.Job, now time.Time) (when, next string) {
	when, next = j.Cron, "-"
	if trigger := j.Trigger(); trigger != nil {
		when, next = trigger.String(), trigger.Next(now).Format(time.RFC3339Nano)
	}
	if j.FixedRate > 0 {
		when = "every " + inWords(j.FixedRate)
	} else if j.FixedDelay > 0 {
		when = inWords(j.FixedDelay) + " after each run"
	}
	if !j.Enabled {
		next = "disabled"
	}
	return when, next
}

// describeDurations leaves out the one that is the job's schedule.
func describeDurations(j *jobsfile.Job) string {
	var parts []string
	for key, d := range j.Durations {
		if !strings.HasPrefix(key, "fixed_") {
			parts = append(parts, key+": "+inWords(d))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// inWords writes d as in "1 hour 30 minutes" or "3.6 seconds".
func inWords(d time.Duration) string {
	var parts []string
	add := func(amount float64, unit string) {
		if amount != 1 {
			unit += "s"
		}
		parts = append(parts, strconv.FormatFloat(amount, 'f', -1, 64)+" "+unit)
	}
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"day", 24 * time.Hour}, {"hour", time.Hour}, {"minute", time.Minute}} {
		if d >= unit.length {
			add(float64(d/unit.length), unit.name)
			d %= unit.length
		}
	}
	if d > 0 || parts == nil {
		add(float64(d)/float64(time.Second), "second")
	}
	return strings.Join(parts, " ")
}
