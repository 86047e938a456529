package joblocks

import (
	"context"
	"sync"
	"time"
)

// sweepTime limits the call that sets an expired row idle.
const sweepTime = 5 * time.Second

// sweepAfter sets a row idle once its hold of d has expired, unless somebody has
// taken it since. A failure is left alone: the next run by Go has the same effect.
func (p *Provider) sweepAfter(name string, version int64, d time.Duration) {
	// The expiry was rounded up to a second, by a clock that may run a little slower.
	p.sweeper.after(name, d+d/10_000+time.Second, func() {
		ctx, cancel := context.WithTimeout(context.Background(), sweepTime)
		defer cancel()
		_ = p.update(ctx, name, false, func(r *row) (*state, error) {
			if r == nil || r.version != version || !r.running || r.live() {
				return nil, nil
			}
			return new(r.freed()), nil
		})
	})
}

// A sweeper has a timer for each row that this node left with an expiry.
type sweeper struct {
	mu      sync.Mutex
	timers  map[string]*time.Timer
	stopped bool
	// turn keeps timers that fire together to one connection.
	turn sync.Mutex
}

// after calls sweep in d, in place of any earlier plan for the name.
func (w *sweeper) after(name string, d time.Duration, sweep func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	if w.timers == nil {
		w.timers = map[string]*time.Timer{}
	}
	if earlier := w.timers[name]; earlier != nil {
		earlier.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		w.turn.Lock()
		defer w.turn.Unlock()
		w.mu.Lock()
		due := w.timers[name] == timer
		if due {
			delete(w.timers, name)
		}
		w.mu.Unlock()
		if due {
			sweep()
		}
	})
	w.timers[name] = timer
}

func (w *sweeper) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, timer := range w.timers {
		timer.Stop()
	}
	w.timers, w.stopped = nil, true
}
