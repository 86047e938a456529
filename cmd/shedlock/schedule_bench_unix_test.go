//go:build unix

package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func writeJobs(b *testing.B, text string) string {
	path := filepath.Join(b.TempDir(), "jobs.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// BenchmarkOutput times a whole "shedlock schedule" that logs one run's output as
// JSON, with a copy for a hook, and reports its peak memory.
func BenchmarkOutput(b *testing.B) {
	for _, c := range [][2]string{
		{"100000 lines", "seq 100000"},
		{"1 GB in lines", "yes " + strings.Repeat("x", 999) + " | head -c 1000000000"},
		{"1 GB in one line", `head -c 1000000000 /dev/zero | tr "\0" x`},
	} {
		b.Run(c[0], func(b *testing.B) {
			path := writeJobs(b, `{url: "memory:", jobs: [{name: job, fixed_delay: 1h, on_success: kill $PPID, command: '`+c[1]+`'}]}`)
			var peak int64
			for b.Loop() {
				cmd := exec.Command("shedlock", "schedule", "--log-format", "json", path)
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			if runtime.GOOS == "linux" { // Other systems have other units.
				b.ReportMetric(float64(peak)/1024, "peak-MiB")
			}
		})
	}
}

func BenchmarkReloadTenThousandJobs(b *testing.B) {
	var text strings.Builder
	text.WriteString("defaults: {zone: Asia/Shanghai, on_failure: ./page}\njobs:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "- {name: job-%d, cron: '0 %d * * * ?', at_most_for: 20m, command: ./job}\n", i, i%60)
	}
	o := scheduleOptions{store: newStoreFlag(new(cobra.Command)), path: writeJobs(b, text.String()), log: slog.New(slog.DiscardHandler)}
	if err := o.load(); err != nil {
		b.Fatal(err)
	}
	n := o.newNode(shedlock.New(memory.New()), o.log)
	for b.Loop() {
		if err := o.reload(n, nil); err != nil {
			b.Fatal(err)
		}
	}
}
