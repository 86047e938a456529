package java_test

import (
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestMongoDB(t *testing.T) {
	t.Parallel()
	east.process(t) // Without Java, no server is needed.
	url := servers.Shared(t, servers.Mongo).URL
	newFleet(t, east.open(t, "Mongo", "url="+url), url).check(t)
}
