package common_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// The example counts its own runs, and fails if a tick ran twice or nobody took over.
func TestClusterExample(t *testing.T) {
	program := build(t, "examples/cluster", "-tags=allstores")
	onFewStoresAtATime(t, anyStore, func(t *testing.T, server *servers.Server) {
		demonstrate := func(url, want string) {
			ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, program, "-url", url)
			cmd.WaitDelay = patience
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
				t.Errorf("got %v, want %q in:\n%s", err, want, out)
			}
		}
		demonstrate(server.URL, "another node finished it")
		if server.Store == servers.MySQL {
			demonstrate(server.URL+"?layout=job_locks", "keeps no run records")
		}
	})
}
