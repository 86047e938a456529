package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// leftoverGrace lets what a command leaves behind, such as a tee that still
	// writes its log, end by itself.
	leftoverGrace = time.Second
	// endingPoll is how often a group that is ending is polled. Only a parent is
	// told of a process's end, and a cancelled context tells of no later loss.
	endingPoll = 20 * time.Millisecond
	never      = time.Duration(math.MaxInt64)
)

// A change is news of the command's own process: it stopped, or else it ended.
type change struct {
	stopped syscall.Signal
	// err is nil for an exit code of 0.
	err error
}

// A supervisor sees one run of a command to its end.
type supervisor struct {
	*Command
	group *group
	// lock is nil for a command that runs without one.
	lock *shedlock.Lock
	// signals are passed on to the group.
	signals <-chan os.Signal

	// guarded is the deadline that the watchdog knows.
	guarded time.Time
	// exited is when the command's own process ended, and result is how.
	exited time.Time
	result error
	// asked is when the group was first asked to end.
	asked  time.Time
	killed bool
	// lockEnded is set if the lock's end is why the command ended.
	lockEnded bool
	// cause is why the group was asked to end, if not for the lock's end.
	cause error
}

// lease returns the longest time for which the lock is ever granted at once,
// apart from a first term that covers AtLeastFor.
func lease(c shedlock.Config) time.Duration {
	switch {
	case c.KeepAlive > 0 && c.AtMostFor > 0:
		return min(c.KeepAlive, c.AtMostFor)
	case c.KeepAlive > 0 || c.AtMostFor > 0:
		return max(c.KeepAlive, c.AtMostFor)
	}
	return shedlock.DefaultKeepAlive
}

// notice returns how long before the lock's deadline the group gets TERM. A
// renewal is due with over half of the lease left, so a fifth leaves it time to
// be slow or to be repeated, and leaves a short lock mostly to the command.
func (c *Command) notice() time.Duration { return min(c.Grace, lease(c.Lock)/5) }

// left returns the time to the lock's deadline.
func (s *supervisor) left() time.Duration {
	if s.lock == nil {
		return never
	}
	return time.Until(s.lock.Deadline())
}

func (s *supervisor) lost() bool {
	return s.lock != nil && shedlock.AssertLocked(s.lock.Context()) != nil
}

func (s *supervisor) supervise(ctx context.Context) error {
	var interrupts <-chan os.Signal
	if s.Attached {
		interrupts = again
	}
	for done := ctx.Done(); s.exited.IsZero() || s.group.alive(); {
		select {
		case <-time.After(s.enforce()):
		case c := <-s.group.changes:
			s.note(c)
		case sig := <-s.signals:
			s.pass(sig)
		case sig := <-interrupts:
			s.pass(sig)
		case <-done:
			done = nil
			if s.cause == nil {
				s.cause = fmt.Errorf("%w: %w", ErrCutShort, context.Cause(ctx))
			}
			interrupt := Interrupt{syscall.SIGTERM}
			errors.As(context.Cause(ctx), &interrupt)
			s.ask(interrupt.Signal)
		}
	}
	return s.outcome(ctx)
}

// outcome returns how the run ended. One that had to be ended is no success,
// whatever its exit code.
func (s *supervisor) outcome(ctx context.Context) error {
	switch {
	case !s.lockEnded && s.cause != nil && s.result != nil:
		return fmt.Errorf("%w (%w)", s.cause, s.result)
	case !s.lockEnded:
		return cmp.Or(s.cause, s.result)
	case s.lost():
		// Extending a lost lock only returns the reason for the loss.
		return fmt.Errorf("%w; the command was ended", s.lock.Extend(ctx, time.Millisecond))
	}
	return fmt.Errorf("%w: %q: its time was about to run out, so the command was ended", shedlock.ErrLost, s.lock.Name())
}

// enforce sends the signals that are due and returns the time to its next call.
func (s *supervisor) enforce() time.Duration {
	running := s.exited.IsZero()
	if s.lost() {
		s.lockEnded = s.lockEnded || running
		s.kill()
		return endingPoll
	}
	s.guard()
	untilNotice := s.left() - s.notice()
	switch {
	case !s.asked.IsZero():
		if time.Since(s.asked) >= s.Grace {
			s.kill()
		}
	case !running && (untilNotice <= 0 || time.Since(s.exited) >= min(leftoverGrace, s.Grace)):
		s.cause = ErrLeftovers
		s.ask(syscall.SIGTERM)
	case untilNotice <= 0:
		s.lockEnded = true
		s.ask(syscall.SIGTERM)
	case running:
		// The watchdog must hear of a renewal long before the old deadline.
		return min(untilNotice, lease(s.Lock)/10)
	}
	return endingPoll
}

// guard tells the watchdog of a deadline that has moved.
func (s *supervisor) guard() {
	if s.lock == nil || s.lock.Deadline().Equal(s.guarded) {
		return
	}
	s.guarded = s.lock.Deadline()
	if err := s.group.guard(time.Until(s.guarded)); err != nil {
		s.Log.Warn("the command has no watchdog, and would outlive this process", "lock", s.Lock.Name, "error", err)
	}
}

func (s *supervisor) note(c change) {
	if c.stopped != 0 {
		s.group.stopped(c.stopped)
		return
	}
	s.exited, s.result = time.Now(), c.err
	// While this process was stopped, the watchdog may have acted.
	if exit, ok := errors.AsType[*ExitError](c.err); ok && exit.Signal == syscall.SIGKILL && s.lock != nil {
		s.lockEnded = s.lockEnded || !s.exited.Before(s.guarded)
	}
}

// pass never lets a signal, which may be CONT, wake a group whose lock is lost.
func (s *supervisor) pass(sig os.Signal) {
	if !s.lost() {
		s.group.pass(sig.(syscall.Signal))
	}
}

// ask asks the group to end, and starts the grace period.
func (s *supervisor) ask(sig syscall.Signal) {
	if s.asked.IsZero() {
		s.asked = time.Now()
	}
	if !s.lost() {
		s.group.interrupt(sig)
	}
}

// kill comes before its log line, which may block.
func (s *supervisor) kill() {
	s.group.kill()
	if !s.killed && !s.lost() {
		s.Log.Warn("the command's processes did not end within the grace period, and were killed", "lock", s.Lock.Name, "grace", s.Grace)
	}
	s.killed = true
}
