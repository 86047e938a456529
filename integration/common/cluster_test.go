package common_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// The example counts its own runs and fails if a tick ran twice.
func TestClusterExample(t *testing.T) {
	program := filepath.Join(t.TempDir(), "cluster")
	if out, err := exec.Command("go", "build", "-tags", "allstores", "-o", program, "github.com/shedlock-go/shedlock/examples/cluster").CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, out)
	}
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
