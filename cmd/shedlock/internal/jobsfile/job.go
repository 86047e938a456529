package jobsfile

import (
	"time"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/schedule"
)

const defaultHookTimeout = 30 * time.Second

// A Job is a job without its task, and the command that the task must run.
type Job struct {
	schedule.Job
	Command process.Command
	// Enabled is false for a job that runs only by hand.
	Enabled bool
	// Output is empty if the file leaves the choice to the log's format.
	Output Output
	// OnFailure and OnSuccess are the hooks, which may run for HookTimeout.
	OnFailure, OnSuccess Program
	HookTimeout          time.Duration

	user string
	// unknownUser is set for a disabled job whose account this host lacks.
	unknownUser error
	// lines has the line of each key, which may be in "defaults".
	lines map[string]int
}

// An Output says what becomes of a command's output.
type Output string

// The values of the key "output".
const (
	// OutputLog makes a log record of each line.
	OutputLog Output = "log"
	// OutputRaw passes it on as it is.
	OutputRaw Output = "raw"
)

// A Program is a line for the shell, or a program and its arguments, or neither.
type Program struct {
	Script string
	Args   []string
}

// Given reports whether there is something to run.
func (p Program) Given() bool { return p.Script != "" || len(p.Args) > 0 }

// Hook returns a command that runs p with the job's shell, user, directory and
// variables.
func (j *Job) Hook(p Program) process.Command {
	c := j.Command
	c.Script, c.Args, c.Input = p.Script, p.Args, ""
	return c
}

// A durationKey is a key whose value is a duration.
type durationKey struct {
	name  string
	value *time.Duration
	parse func(string) (time.Duration, error)
}

func (j *Job) durationKeys() []durationKey {
	return []durationKey{
		{"fixed_rate", &j.FixedRate, positive},
		{"fixed_delay", &j.FixedDelay, positive},
		{"at_most_for", &j.AtMostFor, positive},
		{"at_least_for", &j.AtLeastFor, duration},
		{"keep_alive", &j.KeepAlive, positive},
		{"initial_delay", &j.InitialDelay, duration},
		{"jitter", &j.Jitter, duration},
		{"retry_delay", &j.RetryDelay, positive},
		{"grace", &j.Command.Grace, duration},
		{"hook_timeout", &j.HookTimeout, positive},
	}
}

// Durations yields each duration that the file gives the job, with its key.
func (j *Job) Durations(yield func(key string, d time.Duration) bool) {
	for _, key := range j.durationKeys() {
		if j.lines[key.name] != 0 && !yield(key.name, *key.value) {
			return
		}
	}
}

// Trigger returns the job's ticks, or nil if it has none or is not valid.
func (j *Job) Trigger() schedule.Trigger {
	trigger, err := schedule.FixedRate(j.FixedRate)
	if j.Cron != "" {
		trigger, err = schedule.Cron(j.Cron, j.Zone)
	}
	if err != nil || j.Cron == schedule.Disabled {
		return nil
	}
	return trigger
}
