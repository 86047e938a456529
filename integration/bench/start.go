package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
	"github.com/shedlock-go/shedlock/schedule/status"
)

const (
	// maxProbes is how many of a starting node's jobs have missed a tick. The node
	// reads its jobs' records in no order, and reports each such job when it gets to
	// it, so the last report comes when it has read nearly all.
	maxProbes = 100
	// maxFileJobs is about what the size limit of a jobs file allows.
	maxFileJobs = 25_000
	startLimit  = 5 * time.Minute
)

// A nodeRunner runs a node with these jobs until ctx ends. It calls listening with
// the URL of its status page, and after that missed for each report of a missed tick.
type nodeRunner func(ctx context.Context, names []string, listening func(url string), missed func()) error

// start times a scheduler's start, and then its status page.
func (s *jobSet) start(ctx context.Context) (string, error) {
	n, label := len(s.names), "start"
	if n > maxFileJobs {
		label = fmt.Sprintf("start (the command with %d)", maxFileJobs)
	}
	if s.store.Traits().NoClock {
		// Without the store's clock, a node waits before it calls a tick missed.
		label += ", at least 2s as measured"
	}
	inLibrary, libraryPage, err := s.timeNode(ctx, "library", n, s.runScheduler)
	if err != nil {
		return "", err
	}
	inCommand, commandPage, err := s.timeNode(ctx, "command", min(n, maxFileJobs), s.runSchedule)
	return figure(label, inLibrary, inCommand) + "<br>" + figure("status page", libraryPage, commandPage), err
}

func (s *jobSet) timeNode(ctx context.Context, kind string, n int, run nodeRunner) (start, page time.Duration, err error) {
	probes := make([]string, min(maxProbes, n/2))
	for i := range probes {
		probes[i] = fmt.Sprint("probe-", s.prefix, kind, i)
	}
	if err := s.plantJobs(ctx, probes, 1); err != nil {
		return 0, 0, err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var url string
	reports, began := make(chan struct{}, n), time.Now()
	running.Go(func() {
		stop(run(ctx, slices.Concat(s.names[len(probes):n], probes), func(u string) { url = u }, func() { reports <- struct{}{} }))
	})
	for range probes {
		select {
		case <-reports:
		case <-ctx.Done():
			return 0, 0, fmt.Errorf("the %s's node ended: %w", kind, context.Cause(ctx))
		case <-time.After(startLimit):
			return 0, 0, fmt.Errorf("the %s's node has not reported all the missed ticks", kind)
		}
	}
	start = time.Since(began)
	page, err = timePage(ctx, url, min(n, 100))
	return start, page, err
}

// timePage returns the median time to load a status page with so many rows.
func timePage(ctx context.Context, url string, rows int) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	times := make([]time.Duration, 5)
	for i := range times {
		began := time.Now()
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		body, err := io.ReadAll(response.Body)
		times[i] = time.Since(began)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return 0, err
		}
		if shown := strings.Count(string(body), "succeeded on bench"); shown != rows*plantedRuns {
			return 0, fmt.Errorf("the status page shows %d runs, want %d", shown, rows*plantedRuns)
		}
	}
	return quantile(times, 0.5), nil
}

// runScheduler is the library's [nodeRunner].
func (s *jobSet) runScheduler(ctx context.Context, names []string, listening func(string), missed func()) error {
	exec := shedlock.New(s.store)
	scheduler := schedule.New(exec, schedule.WithLogger(slog.New(slog.DiscardHandler)))
	for _, name := range names {
		if err := scheduler.Add(schedule.Job{Name: name, Cron: yearly, Task: emptyTask}); err != nil {
			return err
		}
	}
	scheduler.Observe(func(e schedule.Event) {
		if e.Kind == schedule.EventMissed {
			missed()
		}
	})
	server := httptest.NewServer(status.Handler(scheduler, exec))
	defer server.Close()
	listening(server.URL)
	return scheduler.Run(ctx)
}

// runSchedule is the command's [nodeRunner].
func (s *jobSet) runSchedule(ctx context.Context, names []string, listening func(string), missed func()) error {
	dir, err := os.MkdirTemp("", "shedlock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, jobs := filepath.Join(dir, "jobs.yaml"), []byte("jobs:\n")
	for _, name := range names {
		jobs = fmt.Appendf(jobs, "- {name: %s, cron: %q, command: exit}\n", name, yearly)
	}
	cmd, err := s.prepareCommand(ctx, s.url, "schedule", "--listen", "0", "--log-format", "json", file)
	if err = errors.Join(err, os.WriteFile(file, jobs, 0o600)); err != nil {
		return err
	}
	logs, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	var last string
	for lines := bufio.NewScanner(logs); lines.Scan(); {
		var record struct{ Msg, URL string }
		last, _ = lines.Text(), json.Unmarshal(lines.Bytes(), &record) // Other lines say nothing that is awaited.
		switch record.Msg {
		case "schedule: listening":
			listening(record.URL)
		case "schedule: missed":
			missed()
		}
	}
	return errors.Join(cmd.Wait(), errors.New(last))
}
