package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/providers"
)

const (
	nodeCount = 3
	// runsAround is how many runs to show before the kill, and after it.
	runsAround = 4
)

// A cluster is the node processes and what they have reported.
type cluster struct {
	out     io.Writer
	nodes   []*process
	reports chan report
	reading sync.WaitGroup

	// runs counts the runs of each tick.
	runs      map[int64]int
	victim    *process
	runsAfter int
	// tick and row are the line of the table that is being filled.
	tick int64
	row  [nodeCount]string
}

type process struct {
	*exec.Cmd
	input io.WriteCloser
}

// A report is a node's word on a tick. It has no outcome if the node has ended.
type report struct {
	node    int
	tick    int64
	outcome string
}

func (c *cluster) start(ctx context.Context, url, job string) error {
	// A bad URL should give one error, not three.
	store, err := providers.Open(ctx, url)
	if err != nil {
		return err
	}
	defer store.Close()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	for i := range nodeCount {
		p := &process{Cmd: exec.CommandContext(ctx, program)}
		p.Env, p.Stderr = append(os.Environ(), jobVariable+"="+job, urlVariable+"="+url), os.Stderr
		if p.input, err = p.StdinPipe(); err != nil {
			return err
		}
		output, err := p.StdoutPipe()
		if err != nil {
			return err
		}
		if err := p.Start(); err != nil {
			return err
		}
		c.nodes = append(c.nodes, p)
		c.reading.Go(func() {
			for lines := bufio.NewReader(output); ; {
				r := report{node: i}
				_, err := fmt.Fscanln(lines, &r.tick, &r.outcome)
				if c.reports <- r; err != nil {
					_ = p.Wait() // watch reports a node that ends by itself.
					return
				}
			}
		})
	}
	return nil
}

// stop shuts the nodes down and waits for them.
func (c *cluster) stop() {
	for _, p := range c.nodes {
		p.input.Close()
	}
	go func() {
		for range c.reports {
		}
	}()
	c.reading.Wait()
	close(c.reports)
}

// watch prints the table, kills a holder, and checks what the nodes do.
func (c *cluster) watch(ctx context.Context) error {
	fmt.Fprintf(c.out, "Three processes schedule one job each second, on a lease of %v.\n\n", lease)
	c.print("tick", [nodeCount]string{"node 1", "node 2", "node 3"})
	// A slow start shortens the first half.
	limit, _ := ctx.Deadline()
	killBy := limit.Add(-4 * lease)
	for ctx.Err() == nil {
		r := <-c.reports
		p := c.nodes[r.node]
		if r.outcome == "" {
			if p != c.victim && ctx.Err() == nil {
				return fmt.Errorf("node %d ended by itself", r.node+1)
			}
			continue
		}
		if r.tick > c.tick {
			if c.runsAfter >= runsAround {
				break
			}
			c.nextRow(r.tick)
		}
		if r.outcome == ran {
			if c.runs[r.tick]++; c.runs[r.tick] > 1 {
				return fmt.Errorf("tick %s ran twice: the nodes do not exclude each other on this store", clock(r.tick))
			}
			if err := c.answer(&r, len(c.runs) > runsAround || time.Now().After(killBy)); err != nil {
				return err
			}
		}
		if r.tick == c.tick {
			c.row[r.node] = r.outcome
		}
	}
	c.nextRow(0)
	if c.runsAfter == 0 {
		return context.Cause(ctx)
	}
	fmt.Fprintf(c.out, "\n%d ticks ran, none twice; %d of them after the holder was killed.\n", len(c.runs), c.runsAfter)
	return nil
}

// answer lets a run finish, or kills its node if that is due and none was killed yet.
func (c *cluster) answer(r *report, due bool) error {
	p := c.nodes[r.node]
	if c.victim != nil {
		c.runsAfter++
	} else if due {
		c.victim, r.outcome = p, ran+", killed"
		return p.Process.Kill()
	}
	_, _ = fmt.Fprintln(p.input) // watch reports a node that has ended.
	return nil
}

func (c *cluster) nextRow(tick int64) {
	if c.tick != 0 {
		c.print(clock(c.tick), c.row)
	}
	c.tick, c.row = tick, [nodeCount]string{}
	for i, p := range c.nodes {
		if p == c.victim {
			c.row[i] = "dead"
		}
	}
}

func (c *cluster) print(first string, cells [nodeCount]string) {
	fmt.Fprintln(c.out, strings.TrimSpace(fmt.Sprintf("%-10s%-13s%-13s%s", first, cells[0], cells[1], cells[2])))
}

func clock(tick int64) string { return time.Unix(tick, 0).Format(time.TimeOnly) }
