package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/schedule"
)

// runsAround is how many runs to show before the kill, and after it.
const runsAround = 4

// A watcher follows a cluster's runs, and prints a line for each.
type watcher struct {
	*cluster
	out io.Writer
	// seen has the starts by tick and attempt, and the successes by tick.
	seen map[report]bool
	// killed is the start at which a node was killed, and finished says that its
	// tick has succeeded since.
	killed   *report
	finished bool
	// before and after count the successes around the killed tick.
	before, after int
}

// watch prints the table, kills a node at work, and checks what the others do.
func watch(ctx context.Context, c *cluster, out io.Writer) error {
	w := &watcher{cluster: c, out: out, seen: make(map[report]bool)}
	fmt.Fprintf(out, "Three processes schedule one job each second, on a lease of %v.\n\n", lease)
	w.print("tick", [nodeCount]string{"node 1", "node 2", "node 3"})
	for w.after < runsAround || w.killed.retries && !w.finished {
		r := <-c.reports
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := w.handle(r); err != nil {
			return err
		}
	}
	fate := "another node finished it"
	if !w.finished {
		fate = "this store keeps no run records, so no node could finish it"
	}
	fmt.Fprintf(out, "\nNode %d was killed during tick %s, and %s. No other tick ran twice.\n", w.killed.node+1, clock(w.killed.tick), fate)
	return nil
}

func (w *watcher) handle(r report) error {
	if r.kind == "" {
		if w.killed == nil || r.node != w.killed.node {
			return fmt.Errorf("node %d ended by itself", r.node+1)
		}
		return nil
	}
	once := report{kind: r.kind, tick: r.tick}
	if r.kind == schedule.EventStart {
		once.attempt = r.attempt
	}
	if w.seen[once] {
		return fmt.Errorf("tick %s ran twice: the nodes do not exclude each other on this store", clock(r.tick))
	}
	w.seen[once] = true
	if r.kind == schedule.EventStart {
		return w.started(r)
	}
	w.succeeded(r)
	return nil
}

// started lets a run finish, or kills its node if that is due.
func (w *watcher) started(r report) error {
	p := w.nodes[r.node]
	if w.killed == nil && w.before >= runsAround {
		w.row(r, "KILLED")
		w.killed = &r
		return p.Process.Kill()
	}
	_, _ = fmt.Fprintln(p.input) // A node that has ended is reported as such.
	return nil
}

func (w *watcher) succeeded(r report) {
	switch {
	case w.killed == nil || r.tick < w.killed.tick:
		w.before++
	case r.tick == w.killed.tick:
		w.finished = true
	default:
		w.after++
	}
	if r.attempt > 1 {
		w.row(r, fmt.Sprint("ran attempt ", r.attempt))
	} else {
		w.row(r, "ran")
	}
}

func (w *watcher) row(r report, text string) {
	cells := [nodeCount]string{"-", "-", "-"}
	if w.killed != nil {
		cells[w.killed.node] = "dead"
	}
	cells[r.node] = text
	w.print(clock(r.tick), cells)
}

func (w *watcher) print(first string, cells [nodeCount]string) {
	fmt.Fprintln(w.out, strings.TrimSpace(fmt.Sprintf("%-10s%-15s%-15s%s", first, cells[0], cells[1], cells[2])))
}

func clock(tick int64) string { return time.Unix(tick, 0).Format(time.TimeOnly) }
