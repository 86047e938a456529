package shedlock

import (
	"container/heap"
	"sync"
	"time"
)

// An alarmClock serves many alarms from one timer. Nearly all are cleared long
// before they ring, and a timer for each would often wake an idle thread, which
// on a fast link costs a quarter of a round trip.
type alarmClock struct {
	mu     sync.Mutex
	alarms alarmHeap
	// timer is due at armed, no later than the first alarm, unless armed is zero.
	timer *time.Timer
	armed time.Time
}

// An alarm has its owner's ring method called, on a goroutine of its own.
type alarm struct {
	owner interface{ ring() }
	at    time.Time
	// place is one more than its index in the heap, or zero if it is not set.
	place int
}

// set makes a ring at the time given, and not at any time that was set before.
func (c *alarmClock) set(a *alarm, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.at = at; a.place == 0 {
		heap.Push(&c.alarms, a)
	} else {
		heap.Fix(&c.alarms, a.place-1)
	}
	c.arm()
}

func (c *alarmClock) clear(a *alarm) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.place != 0 {
		heap.Remove(&c.alarms, a.place-1)
	}
}

// arm moves the timer only if it would be late. The caller holds c.mu.
func (c *alarmClock) arm() {
	if len(c.alarms) == 0 || !c.armed.IsZero() && !c.alarms[0].at.Before(c.armed) {
		return
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	c.armed = c.alarms[0].at
	c.timer = time.AfterFunc(time.Until(c.armed), c.ringDue)
}

func (c *alarmClock) ringDue() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for now := time.Now(); len(c.alarms) > 0 && !c.alarms[0].at.After(now); {
		go heap.Pop(&c.alarms).(*alarm).owner.ring()
	}
	c.armed = time.Time{}
	c.arm()
}

type alarmHeap []*alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].at.Before(h[j].at) }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *alarmHeap) Push(a any) {
	*h = append(*h, a.(*alarm))
	a.(*alarm).place = len(*h)
}

func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	a.place, (*h)[last], *h = 0, nil, (*h)[:last]
	return a
}
