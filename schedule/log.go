package schedule

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxLogBacklog is how many records may wait for a logger that blocks. Later
	// ones are dropped.
	maxLogBacklog = 1 << 16
	// flushWait is how long a shutdown waits for the logger.
	flushWait = time.Second
)

// A logQueue logs in order from a goroutine of its own, so that a logger that
// blocks, as on a pipe that nobody reads, holds no lock and stops no job.
type logQueue struct {
	// logger is nil for the default one.
	logger *slog.Logger

	mu      sync.Mutex
	backlog []slog.Record
	dropped int
	// idle is nil unless the goroutine is at work, and is closed when it ends.
	idle chan struct{}
}

func (q *logQueue) handler() slog.Handler { return cmp.Or(q.logger, slog.Default()).Handler() }

func (q *logQueue) enabled(level slog.Level) bool {
	return q.handler().Enabled(context.Background(), level)
}

func (q *logQueue) write(level slog.Level, message string, attrs ...slog.Attr) {
	if !q.enabled(level) {
		return
	}
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.AddAttrs(attrs...)
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.backlog) == maxLogBacklog {
		q.dropped++
		return
	}
	q.backlog = append(q.backlog, record)
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.drain()
	}
}

func (q *logQueue) drain() {
	for {
		q.mu.Lock()
		records, dropped := q.backlog, q.dropped
		q.backlog, q.dropped = nil, 0
		if len(records) == 0 {
			close(q.idle)
			q.idle = nil
			q.mu.Unlock()
			return
		}
		q.mu.Unlock()
		for _, record := range records {
			_ = q.handler().Handle(context.Background(), record) // As a Logger does.
		}
		if dropped > 0 {
			q.write(slog.LevelWarn, "schedule: the logger was blocked, and records were dropped", slog.Int("records", dropped))
		}
	}
}

// flush waits a moment for the records that have been written to be logged.
func (q *logQueue) flush() {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		wallclock.Wait(idle, flushWait)
	}
}
