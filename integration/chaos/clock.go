package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// now reads the machine's monotonic clock, which all processes share and no
// fault touches. The history is in its terms.
func now() time.Duration {
	var t unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &t); err != nil {
		panic(err)
	}
	return time.Duration(t.Nano())
}

// buildNode builds this program against a copy of package time whose wall clock
// can be stepped. That reaches the library and every store's client, as a
// machine's wrong clock would; Linux has no namespace for the wall clock.
func buildNode(ctx context.Context, dir string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return "", err
	}
	original := filepath.Join(strings.TrimSpace(string(root)), "src", "time", "time.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	const reading = "\tsec, nsec, mono := runtimeNow()\n"
	if strings.Count(string(source), reading) != 1 {
		return "", errors.New("time.Now has changed in this version of Go; update buildNode")
	}
	patched := strings.Replace(string(source), reading, reading+"\tsec += SkewSeconds\n", 1) + "\nvar SkewSeconds int64\n"
	copied, overlay, binary := filepath.Join(dir, "time.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "node")
	mapping, err := json.Marshal(map[string]any{"Replace": map[string]string{original: copied}})
	if err = errors.Join(err, os.WriteFile(copied, []byte(patched), 0o644), os.WriteFile(overlay, mapping, 0o644)); err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-tags", "chaosclock", "-o", binary,
		"github.com/shedlock-go/shedlock/integration/chaos").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build the node: %w\n%s", err, out)
	}
	return binary, nil
}
