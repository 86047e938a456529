package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/shedlock-go/shedlock"
)

const manyJobs = 10_000

// scenarios measure this library alone, at scale.
var scenarios = []struct {
	name, heading string
	// large is set if it makes thousands of calls at once.
	large bool
	run   func(ctx context.Context, t *target, url string) (figure string, err error)
}{
	{"alive", "10,000 locks kept alive: heap and stack for each", true, keepAlive},
	{"command", "`shedlock run -- true`: median; peak memory as the page cache has the file, as read from disk, and private", false, runCommand},
	{"records/few", "A few jobs with run records (library; command)", false, overRecords("few-", new(10))},
	{"records/many", "Many jobs with run records (library; command)", false, overRecords("many-", manyRecords)},
}

// keepAlive holds many locks through more than a whole lease.
func keepAlive(ctx context.Context, t *target, url string) (string, error) {
	const lease = 9 * time.Second
	o, err := t.openOurs(ctx, url)
	if err != nil {
		return "", err
	}
	defer o.Close()
	if err := fill(ctx, o, "warm-", 256); err != nil {
		return "", err
	}
	locks := make([]*shedlock.Lock, manyJobs)
	before := memoryInUse()
	if err := spread(manyJobs, 256, func(i int) (err error) {
		locks[i], err = o.exec.Acquire(ctx, shedlock.Config{Name: fmt.Sprint("alive-", i), KeepAlive: lease})
		return err
	}); err != nil {
		return "", err
	}
	// The mean over the whole time counts renewals in flight too.
	var total, samples int64
	for start := time.Now(); time.Since(start) < lease+time.Second; samples++ {
		time.Sleep(470 * time.Millisecond)
		total += memoryInUse() - before
	}
	err = spread(manyJobs, 256, func(i int) error { return locks[i].Release(ctx) })
	return fmt.Sprintf("%d B", total/samples/manyJobs), err
}

// memoryInUse collects twice, which also empties the pools.
func memoryInUse() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}

// fill leaves n held locks in the store.
func fill(ctx context.Context, o *ours, prefix string, n int) error {
	return spread(n, 256, func(i int) error {
		ran, err := o.exec.Run(ctx, shedlock.Config{Name: fmt.Sprint(prefix, i), AtMostFor: time.Hour, AtLeastFor: time.Hour}, emptyTask)
		if !ran && err == nil {
			return errors.New("a free lock was refused")
		}
		return err
	})
}
