package zookeeper

import (
	"context"
	"sync"
	"time"
)

// workerLife is how long a goroutine takes further jobs. A new one would have
// to grow its stack first, which shows in a call as short as a skip.
const workerLife = 50 * time.Millisecond

type job struct {
	run  func() error
	done chan error
}

// idleWorkers is ready while a goroutine waits for a job.
var idleWorkers = make(chan job)

// detached runs f on another goroutine and returns when f or ctx ends, because
// the client's calls take no context. The client ends them when it finds its
// connection dead. After an error, f may still be running.
func detached(ctx context.Context, f func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j := job{f, make(chan error, 1)}
	select {
	case idleWorkers <- j:
	default:
		go work(j)
	}
	// Most calls are over before it would pay to watch their context.
	select {
	case err := <-j.done:
		return err
	case <-soon():
	}
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func work(j job) {
	life, cancel := context.WithTimeout(context.Background(), workerLife)
	defer cancel()
	for {
		j.done <- j.run()
		select {
		case j = <-idleWorkers:
		case <-life.Done():
			return
		}
	}
}

var beat struct {
	sync.Mutex
	next chan struct{}
}

// soon returns a channel, shared by its callers, that is closed within 10 ms.
func soon() <-chan struct{} {
	beat.Lock()
	defer beat.Unlock()
	if beat.next == nil {
		beat.next = make(chan struct{})
		time.AfterFunc(10*time.Millisecond, func() {
			beat.Lock()
			defer beat.Unlock()
			close(beat.next)
			beat.next = nil
		})
	}
	return beat.next
}
