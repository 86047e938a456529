package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

type eventKind string

const (
	started eventKind = "start"
	// alive says that a task's context was live at or after At.
	alive eventKind = "alive"
	// wrote is a write to the fenced resource, which sees them in the history's order.
	wrote   eventKind = "write"
	lost    eventKind = "lost"
	failed  eventKind = "error"
	sampled eventKind = "usage"
)

// A runID names one task, and says when its node began to ask for the lock.
type runID struct {
	Job  string
	PID  int
	Sent time.Duration
}

// An event is one line of the history.
type event struct {
	Kind       eventKind
	Run        runID         `json:",omitzero"`
	At         time.Duration `json:",omitzero"`
	Token      int64         `json:",omitzero"`
	Tick       time.Time     `json:",omitzero"`
	Heap       int           `json:",omitzero"`
	Goroutines int           `json:",omitzero"`
}

// A taskRun is one task. It held its lock, as far as it could tell, from start to
// lastAlive, which is zero if it never saw its context live.
type taskRun struct {
	runID
	start, lastAlive time.Duration
	token            int64
	tick             time.Time
	refused          bool
}

func (r *taskRun) String() string {
	return fmt.Sprintf("{pid %d, token %d, tick %s, asked %v, live %v to %v}", r.PID, r.token, r.tick.Format("15:04:05.000"), r.Sent, r.start, r.lastAlive)
}

type jobHistory struct {
	job
	runs []*taskRun
	// aliveAt lists when a task was seen at work, in the history's order.
	aliveAt []time.Duration
	// The fenced resource keeps the highest token that it has seen. newestAsk is
	// the latest Sent among its writers.
	highest   int64
	newestAsk time.Duration
}

// A history is what all nodes have recorded so far.
type history struct {
	jobs       map[string]*jobHistory
	runs       map[runID]*taskRun
	counts     map[eventKind]int
	usage      []event
	fenced     int
	violations []violation

	lines   *bufio.Reader
	partial []byte
}

func newHistory(jobs []job, file io.Reader) *history {
	h := &history{jobs: map[string]*jobHistory{}, runs: map[runID]*taskRun{}, counts: map[eventKind]int{}, lines: bufio.NewReader(file)}
	for _, j := range jobs {
		h.jobs[j.Name] = &jobHistory{job: j}
	}
	return h
}

// catchUp reads the lines that were completed since the last call.
func (h *history) catchUp() error {
	for {
		line, err := h.lines.ReadBytes('\n')
		if h.partial = append(h.partial, line...); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A node that is killed in mid-write can leave the start of a line.
		var e event
		if err := json.Unmarshal(h.partial[max(0, bytes.LastIndex(h.partial, []byte(`{"Kind"`))):], &e); err != nil {
			return fmt.Errorf("history line %q: %w", h.partial, err)
		}
		h.partial = h.partial[:0]
		h.add(e)
	}
}

func (h *history) add(e event) {
	h.counts[e.Kind]++
	j, r := h.jobs[e.Run.Job], h.runs[e.Run]
	switch e.Kind {
	case started:
		r = &taskRun{runID: e.Run, start: e.At, token: e.Token, tick: e.Tick}
		h.runs[e.Run], j.runs = r, append(j.runs, r)
	case alive:
		r.lastAlive, j.aliveAt = e.At, append(j.aliveAt, e.At)
		if r.refused {
			h.violate(fencing, j, "the resource refused %v while its lock was live", r)
		}
	case wrote:
		if r.refused = r.token < j.highest; r.refused {
			h.fenced++
		} else if j.newestAsk > r.start {
			h.violate(fencing, j, "the resource took a write of %v after one of a later holder", r)
		}
		j.highest, j.newestAsk = max(j.highest, r.token), max(j.newestAsk, r.Sent)
	case sampled:
		h.usage = append(h.usage, e)
	}
}

// resumed returns how long after t every job was seen at work again, or else a
// job that has not been. Jobs on their nodes' own clocks do not count: after a
// fast clock has run their ticks, they rightly wait.
func (h *history) resumed(t time.Duration) (after time.Duration, idle *jobHistory) {
	for _, j := range h.jobs {
		if j.ownTick {
			continue
		}
		i := len(j.aliveAt)
		for i > 0 && j.aliveAt[i-1] >= t {
			i--
		}
		if i == len(j.aliveAt) {
			return 0, j
		}
		after = max(after, j.aliveAt[i]-t)
	}
	return after, nil
}
