package main

import (
	"encoding/json"
	"log"
	"os"
	"time"
)

type eventKind string

// What nodes record of their tasks and themselves.
const (
	started eventKind = "start"
	// alive says that a task's context was live at or after At.
	alive eventKind = "alive"
	// wrote is a write to the fenced resource, which sees them in the history's order.
	wrote   eventKind = "write"
	lost    eventKind = "lost"
	sampled eventKind = "usage"
)

// What nodes record of a scheduled job's ticks.
const (
	// asked precedes a claim. If the node lives, refused, unanswered or started follows.
	asked      eventKind = "ask"
	refused    eventKind = "refuse"
	unanswered eventKind = "store error"
	// finished says that a task is about to return nil.
	finished eventKind = "finish"
	// These are the scheduler's reports. The first is for Count ticks.
	missed    eventKind = "miss"
	succeeded eventKind = "succeed"
	gaveUp    eventKind = "give up"
)

// What the trial records of its own doings.
const (
	exited eventKind = "exit"
	killed eventKind = "kill"
	// blocked and wiped last from At to Until; see [history].
	blocked eventKind = "block"
	wiped   eventKind = "wipe"
	// paused lasts from when a job's pause was accepted until its end was asked for.
	paused eventKind = "pause"
	// recorded is a success that was read from the store's run record.
	recorded eventKind = "record"
)

// A runID names one claim and its task, and says when its node began to ask.
type runID struct {
	Job  string
	PID  int
	Sent time.Duration
}

// An event is one line of the history.
type event struct {
	Kind       eventKind
	Run        runID         `json:",omitzero"`
	At, Until  time.Duration `json:",omitzero"`
	Token      int64         `json:",omitzero"`
	Tick       time.Time     `json:",omitzero"`
	Attempt    int           `json:",omitzero"`
	Count      int           `json:",omitzero"`
	OneShot    bool          `json:",omitzero"`
	Heap       int           `json:",omitzero"`
	Goroutines int           `json:",omitzero"`
}

// A recorder appends to the history, which all processes share.
type recorder struct{ file *os.File }

func newRecorder(path string) (recorder, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	return recorder{file}, err
}

// record appends in one write, which keeps lines whole and in one order.
func (r recorder) record(e event) {
	if err := json.NewEncoder(r.file).Encode(e); err != nil {
		log.Fatal(err)
	}
}
