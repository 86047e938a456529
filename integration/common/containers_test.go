package common_test

import (
	"os"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// TestConformanceInContainers is what "make test-containers" runs. Otherwise
// each store's own package runs the suite.
func TestConformanceInContainers(t *testing.T) {
	if os.Getenv("SHEDLOCK_TEST_SOURCE") != "container" {
		t.Skip("SHEDLOCK_TEST_SOURCE is not container")
	}
	for _, st := range servers.All {
		if !st.HasImage() {
			continue
		}
		t.Run(st.Name, func(t *testing.T) {
			t.Parallel()
			server := servers.Shared(t, st)
			providertest.Run(t, func(t *testing.T) shedlock.Provider { return open(t, server.URL) }, providertest.Options{})
		})
	}
}
