package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/schedule"
)

const nodeCount = 3

// A cluster is the node processes.
type cluster struct {
	nodes   []*process
	reports chan report
	reading sync.WaitGroup
}

type process struct {
	*exec.Cmd
	input io.WriteCloser
}

// A report is what a node says of a run. It has no kind if the node has ended.
type report struct {
	node    int
	kind    schedule.EventKind
	tick    int64
	attempt int
	// retries says that the node's job has them.
	retries bool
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
				_, err := fmt.Fscanln(lines, &r.kind, &r.tick, &r.attempt, &r.retries)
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
