package common_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// The example counts its own runs and fails if a tick ran twice.
func TestClusterExample(t *testing.T) {
	program := build(t, "examples/cluster", "-tags=allstores")
	t.Parallel()
	onStores(t, anyStore, func(t *testing.T, server *servers.Server) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, program, "-url", server.URL)
		cmd.WaitDelay = patience
		out, err := cmd.CombinedOutput()
		t.Logf("%s", out)
		if err != nil {
			t.Error(err)
		}
	})
}
