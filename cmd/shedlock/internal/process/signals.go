package process

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// An Interrupt is a signal that asked this process to end.
type Interrupt struct{ Signal syscall.Signal }

func (i Interrupt) Error() string {
	return fmt.Sprintf("got signal %d (%v)", int(i.Signal), i.Signal)
}

// again carries the interrupts after the first.
var again = make(chan os.Signal, 8)

// Again returns the interrupts after the one that ended the context of
// [Interruptible], for a process that attaches no command.
func Again() <-chan os.Signal { return again }

// Interruptible returns a context that the first TERM, INT or HUP cancels, with
// an [Interrupt] as its cause. Later ones go to an attached command. A process
// calls it once.
func Interruptible(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	interrupts := notify(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	// Dying on a closed standard error would take the commands along. Ignoring
	// the signal instead would make them ignore it too.
	notify(syscall.SIGPIPE)
	go func() {
		cancel(Interrupt{(<-interrupts).(syscall.Signal)})
		for sig := range interrupts {
			select {
			case again <- sig:
			default:
			}
		}
	}()
	return ctx
}

// notify leaves out signals that this process was started to ignore, as by
// nohup, so that commands inherit that.
func notify(signals ...os.Signal) chan os.Signal {
	c := make(chan os.Signal, 8)
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
	return c
}
