//go:build unix

package command

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestCommandsRideOutAStoreThatIsDownAsTheyStart(t *testing.T) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, s *servers.Server) {
		link := proxy.New(t, s.Addr)
		n := newNode(t, link.URL(s.URL))
		n.expect(0, "", "run", "--name", n.name, "--", "true")
		link.Refuse()
		started := []*process{
			n.start("run", "--name", n.name, "--once-per", "18000d", "-c", "echo ran >>runs"),
			n.start("list", "--prefix", n.name),
			n.start("pause", n.name+"-other", "--for", "1s"),
		}
		time.Sleep(1500 * time.Millisecond)
		link.Heal()
		for _, p := range started {
			p.exits(0)
		}
		if runs := len(n.lines("runs")); runs != 1 {
			t.Errorf("%d runs, want 1", runs)
		}
	})
}

func TestWaitOutlastsTheTimeLimitOfOpening(t *testing.T) {
	t.Parallel()
	s := servers.Shared(t, servers.Postgres)
	link := proxy.New(t, s.Addr)
	n := newNode(t, link.URL(s.URL))
	link.Refuse()
	waiter := n.start("run", "--name", n.name, "--wait", "1m", "--", "echo", "ran")
	n.expect(69, "shedlock: open ", "run", "--name", n.name, "--", "echo", "ran")
	time.Sleep(time.Second)
	link.Heal()
	if out := waiter.exits(0); out != "ran\n" {
		t.Errorf("it printed %q", out)
	}
}

func TestRunKeepsNoConnectionToAnSQLServer(t *testing.T) {
	t.Parallel()
	for _, store := range []*servers.Store{servers.MySQL, servers.Postgres} {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			s := servers.Shared(t, store)
			link := proxy.New(t, s.Addr)
			n := newNode(t, link.URL(s.URL))
			holder := n.crowd(1, "run", "--name", n.name, "--once-per", "18000d", "--keep-alive", "6s", "--", "./job")
			closed := func() bool { return link.Open() == 0 }
			n.eventually("the claim's connection to close", closed)
			before := link.RoundTrips()
			n.eventually("a renewal", func() bool { return link.RoundTrips() > before })
			n.eventually("the renewal's connection to close", closed)
			n.write("finish", "")
			holder.exits(0)
		})
	}
}
