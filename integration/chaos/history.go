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

// A taskRun is one task. It held its lock, as far as it could tell, from start to
// lastAlive, which is zero if it never saw its context live.
type taskRun struct {
	runID
	start, lastAlive time.Duration
	token            int64
	tick             time.Time
	fenced           bool
	oneShot          bool
	process          *life
	attempt          int
	finished         bool
}

func (r *taskRun) String() string {
	return fmt.Sprintf("{pid %d, token %d, tick %s, attempt %d, asked %v, live %v to %v}", r.PID, r.token, r.tick.Format("15:04:05.000"), r.attempt, r.Sent, r.start, r.lastAlive)
}

// A life says how a process ended; it is zero while the process lives.
type life struct {
	end    time.Duration
	killed bool
}

// A span is a stretch of the history's time.
type span struct{ from, until time.Duration }

type jobHistory struct {
	job
	runs []*taskRun
	// aliveAt lists when a task was seen at work, in the history's order.
	aliveAt []time.Duration
	// The fenced resource keeps the highest token that it has seen. newestAsk is
	// the latest Sent among its writers.
	highest   int64
	newestAsk time.Duration
	// ticks has what is known of a scheduled job's ticks, by Unix milliseconds.
	ticks  map[int64]*tickHistory
	pauses []span
}

// A history is what all nodes have recorded so far.
type history struct {
	jobs      map[string]*jobHistory
	runs      map[runID]*taskRun
	processes map[int]*life // the living ones, by PID
	counts    map[eventKind]int
	usage     []event
	fenced    int
	// traced counts the conflicts with a run that the store had to forget.
	traced     int
	violations []violation
	// blocks are the spans in which no write could land on a store that heeds a
	// claim's deadline.
	blocks []span
	// wipes are the restarts of a store that forgets, each up to its first grant.
	wipes []span

	lines   *bufio.Reader
	partial []byte
}

func newHistory(jobs []job, file io.Reader) *history {
	h := &history{
		jobs: map[string]*jobHistory{}, runs: map[runID]*taskRun{}, processes: map[int]*life{}, counts: map[eventKind]int{},
		lines: bufio.NewReader(file),
	}
	for _, j := range jobs {
		h.jobs[j.Name] = &jobHistory{job: j, ticks: map[int64]*tickHistory{}}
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
		r = &taskRun{runID: e.Run, start: e.At, token: e.Token, tick: e.Tick, attempt: e.Attempt, oneShot: e.OneShot, process: h.process(e.Run.PID)}
		h.runs[e.Run], j.runs = r, append(j.runs, r)
	case alive:
		r.lastAlive, j.aliveAt = e.At, append(j.aliveAt, e.At)
		if r.fenced {
			h.violate(fencing, j, "the resource refused %v while its lock was live", r)
		}
	case wrote:
		if r.fenced = r.token < j.highest; r.fenced {
			h.fenced++
		} else if j.newestAsk > r.start {
			h.violate(fencing, j, "the resource took a write of %v after one of a later holder", r)
		}
		j.highest, j.newestAsk = max(j.highest, r.token), max(j.newestAsk, r.Sent)
	case finished:
		r.finished = true
	case paused:
		j.pauses = append(j.pauses, span{e.At, e.Until})
	case sampled:
		h.usage = append(h.usage, e)
	case exited, killed:
		*h.process(e.Run.PID) = life{e.At, e.Kind == killed}
		delete(h.processes, e.Run.PID)
	case blocked:
		h.blocks = append(h.blocks, span{e.At, e.Until})
	case wiped:
		h.wipes = append(h.wipes, span{e.At, e.Until})
	}
	if j != nil && j.period > 0 && !e.Tick.IsZero() {
		h.addToTicks(j, e)
	}
}

func (h *history) process(pid int) *life {
	if h.processes[pid] == nil {
		h.processes[pid] = new(life)
	}
	return h.processes[pid]
}

// resumed returns how long after t every job was seen at work again, or else a
// job that has not been. Jobs on their nodes' own clocks do not count: after a
// fast clock has run their ticks, they rightly wait. Nor do long leases, or
// scheduled jobs, whose ticks have a check of their own.
func (h *history) resumed(t time.Duration) (after time.Duration, idle *jobHistory) {
	for _, j := range h.jobs {
		if j.ownTick || j.KeepAlive > lease || j.period > 0 {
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
