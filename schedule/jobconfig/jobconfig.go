// Package jobconfig lets a service keep its jobs' schedules in its own YAML or
// JSON, with the keys and values of the jobs file of "shedlock schedule".
//
// Decode a [Job] with the library that reads the rest of the configuration, and
// have that refuse unknown keys, so that a misspelled one is noticed. Unlike in
// the jobs file, keys are written only as at_most_for, not as atMostFor.
package jobconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

// A Job is a [schedule.Job] without its task, in a form that can be decoded.
type Job struct {
	Name         string   `json:"name" yaml:"name"`
	Cron         string   `json:"cron,omitempty" yaml:"cron,omitempty"`
	Zone         Zone     `json:"zone,omitzero" yaml:"zone,omitempty"`
	FixedRate    Duration `json:"fixed_rate,omitempty" yaml:"fixed_rate,omitempty"`
	FixedDelay   Duration `json:"fixed_delay,omitempty" yaml:"fixed_delay,omitempty"`
	AtMostFor    Duration `json:"at_most_for,omitempty" yaml:"at_most_for,omitempty"`
	AtLeastFor   Duration `json:"at_least_for,omitempty" yaml:"at_least_for,omitempty"`
	KeepAlive    Duration `json:"keep_alive,omitempty" yaml:"keep_alive,omitempty"`
	InitialDelay Duration `json:"initial_delay,omitempty" yaml:"initial_delay,omitempty"`
	Jitter       Duration `json:"jitter,omitempty" yaml:"jitter,omitempty"`
	CatchUp      int      `json:"catch_up,omitempty" yaml:"catch_up,omitempty"`
	Overlap      int      `json:"overlap,omitempty" yaml:"overlap,omitempty"`
	Retries      int      `json:"retries,omitempty" yaml:"retries,omitempty"`
	RetryDelay   Duration `json:"retry_delay,omitempty" yaml:"retry_delay,omitempty"`
	Local        bool     `json:"local,omitempty" yaml:"local,omitempty"`
	// Enabled, if false, makes the job [schedule.Disabled]. Nil is true.
	Enabled *bool `json:"enabled,omitempty" yaml:"enabled,omitempty"`
}

// WithTask returns the job that runs task. [schedule.Scheduler.Add] checks that
// its settings fit together.
func (j Job) WithTask(task func(context.Context) error) schedule.Job {
	if j.Enabled != nil && !*j.Enabled {
		j.Cron, j.FixedRate, j.FixedDelay = schedule.Disabled, 0, 0
	}
	return schedule.Job{
		Name: j.Name, Task: task, Cron: j.Cron, Zone: j.Zone.Location,
		FixedRate: time.Duration(j.FixedRate), FixedDelay: time.Duration(j.FixedDelay),
		AtMostFor: time.Duration(j.AtMostFor), AtLeastFor: time.Duration(j.AtLeastFor), KeepAlive: time.Duration(j.KeepAlive),
		InitialDelay: time.Duration(j.InitialDelay), Jitter: time.Duration(j.Jitter),
		CatchUp: j.CatchUp, Overlap: j.Overlap, Local: j.Local,
		Retries: j.Retries, RetryDelay: time.Duration(j.RetryDelay),
	}
}

// A Duration is written as [shedlock.ParseDuration] reads it: 90s, 1d, PT20M, or
// a number of milliseconds.
type Duration time.Duration

// MarshalText writes d as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := shedlock.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// UnmarshalJSON reads a string or a number.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	return d.UnmarshalText([]byte(text))
}

// A Zone is written as [shedlock.ParseZone] reads it: Asia/Shanghai or GMT+8.
type Zone struct {
	// Location is nil if no zone is given.
	Location *time.Location
}

// MarshalText writes the zone's name.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.Location.String()), nil }

// UnmarshalText reads a zone.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	if z.Location, err = shedlock.ParseZone(string(text)); err != nil {
		return fmt.Errorf("shedlock: %w", err)
	}
	return nil
}
