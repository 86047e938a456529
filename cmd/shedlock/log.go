package main

import (
	"io"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// logBacklog is how many records may wait to be written.
	logBacklog = 256
	// logBatch is the most that a pipe takes in one piece, so that the output of
	// a job cannot land within a record that is shorter.
	logBatch = 4096
	// logPatience is how long a write may block before the log counts as stalled.
	logPatience = time.Second
)

// A logQueue writes records in the background, so that a log which nobody reads
// holds no lock and blocks no shutdown. A slow reader slows the writers down and
// loses nothing. Once it has read nothing for logPatience, records that do not
// fit in the queue are dropped until it reads again, and then counted in the log.
type logQueue struct {
	out     io.Writer
	entries chan logEntry
	stalled atomic.Bool
	dropped atomic.Int64
	// direct writes to out in the log's format.
	direct atomic.Pointer[slog.Logger]
}

// A logEntry is a record, or a request to close written when its turn comes.
type logEntry struct {
	text    string
	written chan struct{}
}

func newLogQueue(out io.Writer) *logQueue {
	q := &logQueue{out: out, entries: make(chan logEntry, logBacklog)}
	q.direct.Store(slog.New(slog.NewTextHandler(out, nil)))
	go q.drain()
	return q
}

// Write queues p as one record. It never fails.
func (q *logQueue) Write(p []byte) (int, error) {
	if !q.add(logEntry{text: string(p)}) {
		q.dropped.Add(1)
	}
	return len(p), nil
}

func (q *logQueue) add(e logEntry) bool {
	select {
	case q.entries <- e:
		return true
	default:
		if q.stalled.Load() {
			return false
		}
	}
	select {
	case q.entries <- e:
		return true
	case <-time.After(logPatience):
		q.stalled.Store(true)
		return false
	}
}

// flush waits for the queued records to be written, but not for a stalled log.
func (q *logQueue) flush() {
	if written := make(chan struct{}); q.add(logEntry{written: written}) {
		select {
		case <-written:
		case <-time.After(2 * logPatience):
		}
	}
}

func (q *logQueue) drain() {
	var batch []byte
	write := func() {
		if len(batch) > 0 {
			_, _ = q.out.Write(batch) // There is nowhere to report a failure.
		}
		batch = batch[:0]
		q.stalled.Store(false)
	}
	for e := range q.entries {
		if len(batch)+len(e.text) > logBatch {
			write()
		}
		if batch = append(batch, e.text...); len(q.entries) > 0 && e.written == nil {
			continue
		}
		write()
		if n := q.dropped.Swap(0); n > 0 {
			q.direct.Load().Warn("the log was not read, so records were dropped", "dropped", n)
		}
		if e.written != nil {
			close(e.written)
		}
	}
}

// newLogger returns a logger to standard error.
func newLogger(json bool, level slog.Level) *slog.Logger {
	to := func(w io.Writer) *slog.Logger {
		options := &slog.HandlerOptions{Level: level}
		if json {
			return slog.New(slog.NewJSONHandler(w, options))
		}
		return slog.New(slog.NewTextHandler(w, options))
	}
	stderr.direct.Store(to(stderr.out))
	return to(stderr)
}
