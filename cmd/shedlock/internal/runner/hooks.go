package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
	"github.com/shedlock-go/shedlock/schedule"
)

// maxHooks is how many copies of a job's hook may run at once. It keeps a hook
// that hangs from using up the host's processes.
const maxHooks = 32

// An ending is a run that has ended, or is about to.
type ending struct {
	// job is as it was for that run, whatever a reload has done since.
	job     *jobsfile.Job
	tick    time.Time
	attempt int
	// output is nil if none was kept.
	output *tail
}

type hookKey struct{ job, hook string }

// remember keeps e for its hook. That may come much later, when the last retry is
// given up, or on another node, so only a job's latest runs are kept.
func (r *Runner) remember(e ending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := append(r.endings[e.job.Name], e)
	r.endings[e.job.Name] = slices.Delete(kept, 0, max(0, len(kept)-e.job.Overlap-2))
}

// recall returns and forgets the run that e reports. If that was another node's,
// it has no output. The caller holds r.mu.
func (r *Runner) recall(e schedule.Event) ending {
	kept := r.endings[e.Job]
	// A recorded tick has whole milliseconds.
	i := slices.IndexFunc(kept, func(k ending) bool { return k.tick.UnixMilli() == e.Tick.UnixMilli() && k.attempt == e.Attempt })
	if i < 0 {
		return ending{job: r.jobs[e.Job], tick: e.Tick, attempt: e.Attempt}
	}
	found := kept[i]
	if r.endings[e.Job] = slices.Delete(kept, i, i+1); len(kept) == 1 {
		delete(r.endings, e.Job)
	}
	return found
}

// Observe is for [schedule.Scheduler.Observe]. It starts on_success after a
// success, and on_failure for a tick that is given up.
func (r *Runner) Observe(e schedule.Event) {
	if e.Kind != schedule.EventSuccess && e.Kind != schedule.EventGivenUp {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	end := r.recall(e)
	if end.job == nil {
		return
	}
	key, program, outcome := hookKey{e.Job, "on_success"}, end.job.OnSuccess, shedlock.Succeeded
	if e.Kind == schedule.EventGivenUp {
		key.hook, program, outcome = "on_failure", end.job.OnFailure, e.Outcome
	}
	if !program.Given() {
		return
	}
	r.hooks.Go(func() {
		if err := r.runHook(key, program, end, outcome, e.Err); err != nil {
			r.config.Log.Error("schedule: hook failed", "job", key.job, "hook", key.hook, "tick", e.Tick, "error", err)
		}
	})
}

func (r *Runner) runHook(key hookKey, program jobsfile.Program, end ending, outcome shedlock.Outcome, cause error) error {
	defer r.countHook(key, -1)
	if r.countHook(key, +1) > maxHooks {
		return fmt.Errorf("it was not started, as it is still running for %d earlier ticks", maxHooks)
	}
	reason := ""
	if cause != nil {
		reason = fmt.Sprintf("%.1000s", strings.ReplaceAll(r.config.Mask(cause.Error()), "\x00", ""))
	}
	c := end.job.Hook(program)
	c.Env = append(slices.Clip(c.Env), "SHEDLOCK_OUTCOME="+string(outcome), "SHEDLOCK_ERROR="+reason)
	c.Input, end.output = end.output.String(), nil
	if _, err := os.Stat(c.Dir); err != nil {
		// The missing directory may be the very failure that the hook is to report.
		c.Dir = ""
	}
	limit := end.job.HookTimeout
	ctx, cancel := context.WithTimeoutCause(r.hooksStopped, limit, fmt.Errorf("it ran for its hook_timeout of %v", limit))
	defer cancel()
	return r.runCommand(ctx, c, end, slog.String("job", key.job), slog.String("hook", key.hook))
}

func (r *Runner) countHook(key hookKey, change int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.hooksRunning[key] + change
	if r.hooksRunning[key] = n; n == 0 {
		delete(r.hooksRunning, key)
	}
	return n
}

// Wait follows the scheduler's last event. It lets hooks go on for up to limit,
// then ends them, and returns when none runs.
func (r *Runner) Wait(limit time.Duration) {
	defer time.AfterFunc(limit, func() { r.stopHooks(errors.New("shedlock is exiting")) }).Stop()
	r.hooks.Wait()
}
