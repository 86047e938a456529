//go:build unix

package command

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestRunsAreRecordedOnEveryStore(t *testing.T) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, s *servers.Server) {
		n := newNode(t, s.URL)
		retried := []string{"run", "--name", n.name, "--once-per", "18000d", "--retries", "3", "-c", "test $SHEDLOCK_ATTEMPT = 2 && echo ran"}
		n.expect(1, "", retried...)
		n.expect(0, " failed ", "list", "--prefix", n.name)
		n.expect(0, "ran", retried...)
		n.expect(0, "", retried...)
		byHand := []string{"run", "--name", n.name, "--tick", "2019-04-14T00:00:00Z", "--", "echo", "ran"}
		n.expect(0, "ran", byHand...)

		type run struct {
			Outcome string
			Attempt int
			Manual  bool
		}
		var history []run
		n.check(json.Unmarshal([]byte(n.start("history", n.name, "--json").exits(0)), &history))
		if want := []run{{"succeeded", 3, true}, {"succeeded", 2, false}, {"failed", 1, false}}; !slices.Equal(history, want) {
			t.Errorf("the history is %+v, want %+v", history, want)
		}

		n.expect(0, "until it is unlocked", "pause", n.name, "--reason", "an audit")
		n.expect(0, " unlimited ", "list", "--prefix", n.name)
		n.expect(1, "is paused", byHand...)
		n.expect(0, "deleted: 0", "prune", "--older-than", "1ms", "--prefix", n.name)
		n.expect(0, "Ended the pause", "unlock", n.name)
		n.expect(0, "ran", byHand...)
	})
}
