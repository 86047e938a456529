package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

var commandPath = filepath.Join(os.TempDir(), fmt.Sprint("shedlock-bench-", os.Getpid()))

var buildCommand = sync.OnceValue(func() error {
	out, err := exec.Command("go", "build", "-o", commandPath, "github.com/shedlock-go/shedlock/cmd/shedlock").CombinedOutput()
	if err != nil {
		return fmt.Errorf("build the command: %w\n%s", err, out)
	}
	return nil
})

func removeCommand() { _ = os.Remove(commandPath) }

func (t *target) prepareCommand(ctx context.Context, serverURL string, args ...string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, commandPath, args...)
	cmd.Env = append(os.Environ(), "SHEDLOCK_URL="+t.ourURL(serverURL))
	return cmd, buildCommand()
}

// command runs shedlock, and returns how long that took and what it printed.
func (t *target) command(ctx context.Context, serverURL string, args ...string) (time.Duration, string, error) {
	cmd, err := t.prepareCommand(ctx, serverURL, args...)
	if err != nil {
		return 0, "", err
	}
	start := time.Now()
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return time.Since(start), string(out), err
}

func runCommand(ctx context.Context, t *target, url string) (string, error) {
	times := make([]time.Duration, 21)
	for i := range times {
		var err error
		if times[i], _, err = t.command(ctx, url, "run", "--name", "command", "--", "true"); err != nil {
			return "", err
		}
	}
	cached, _, err := t.commandMemory(ctx, url)
	if err != nil {
		return "", err
	}
	if err := exec.CommandContext(ctx, "dd", "of="+commandPath, "oflag=nocache", "conv=notrunc,fdatasync", "count=0").Run(); err != nil {
		return "", fmt.Errorf("drop the command from the page cache: %w", err)
	}
	read, private, err := t.commandMemory(ctx, url)
	return fmt.Sprintf("%s; %.1f MB, %.1f MB, %.1f MB", short(quantile(times, 0.5)), cached, read, private), err
}

// commandMemory returns megabytes. The peak is mostly the program's file, which
// all its processes share, and of which the kernel maps more the larger its
// pieces in the page cache are.
func (t *target) commandMemory(ctx context.Context, url string) (peak, private float64, err error) {
	// A child's own peak would count this process, from which it was forked.
	_, status, err := t.command(ctx, url, "run", "--name", "command", "--", "sh", "-c", "grep -E 'VmHWM|RssAnon' /proc/$PPID/status")
	if err != nil {
		return 0, 0, err
	}
	_, err = fmt.Sscanf(status, "VmHWM: %f kB\nRssAnon: %f kB", &peak, &private)
	return peak * 1024 / 1e6, private * 1024 / 1e6, err
}
