package zookeeper

import (
	"context"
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
