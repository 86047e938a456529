package servers

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"
)

// NATS is one server with JetStream, built from the source that go.mod requires.
// Arguments are lines for its configuration file.
var NATS = natsStore("nats", "")

// NATSVolatile is [NATS] that loses all its streams in each restart, as if they
// were in memory.
var NATSVolatile = natsStore("nats-volatile", "rm -rf jetstream")

// NATSCluster is three members of [NATS], which do not tell clients of each other.
// Its URL lists them all, and its Addr is empty.
var NATSCluster = &Store{Name: "nats-cluster", local: startNATSCluster}

// natsBinary asks the go command once, as that takes longer than a server's start.
var natsBinary = sync.OnceValues(func() (string, error) {
	return goTool(context.Background(), "github.com/nats-io/nats-server/v2")
})

func natsURL(addr string) string { return "nats://" + User + ":" + Password + "@" + addr }

// natsStore runs a shell command before each start.
func natsStore(name, beforeStart string) *Store {
	return &Store{Name: name, url: natsURL, local: func(ctx context.Context, s *Server, args []string) error {
		return runNATS(ctx, s, beforeStart, args)
	}}
}

func runNATS(ctx context.Context, s *Server, beforeStart string, args []string) error {
	path, err := natsBinary()
	if err != nil {
		return err
	}
	monitor, err := FreeAddr()
	if err != nil {
		return err
	}
	// A later line replaces an earlier one with the same key.
	config := append([]string{
		"server_name: n" + s.Port(), "listen: " + s.Addr, "http: " + monitor, `jetstream {store_dir: "."}`,
		fmt.Sprintf("authorization {user: %q, password: %q, timeout: 30}", User, Password),
	}, args...)
	if err := s.write("nats.conf", strings.Join(config, "\n")+"\n"); err != nil {
		return err
	}
	return s.run(ctx, command{
		path: "sh", args: []string{"-c", beforeStart + "\n" + `exec "$0" -c nats.conf`, path},
		ready: func(string) error { return answersHTTP("/healthz", `"status":"ok"`)(monitor) },
	})
}

func startNATSCluster(ctx context.Context, s *Server, args []string) error {
	var addrs, routes []string
	for range 3 {
		m, err := newServer(NATS)
		if err != nil {
			return err
		}
		s.Members = append(s.Members, m)
		route, err := FreeAddr()
		if err != nil {
			return err
		}
		addrs, routes = append(addrs, m.Addr), append(routes, route)
	}
	s.Addr, s.URL = "", natsURL(strings.Join(addrs, ","))
	return each(s.Members, func(i int, m *Server) error {
		cluster := fmt.Sprintf(`cluster {name: test, listen: %q, no_advertise: true, routes: ["nats://%s"]}`, routes[i], strings.Join(routes, `", "nats://`))
		return runNATS(ctx, m, "", append([]string{cluster}, args...))
	})
}

var natsLeads = regexp.MustCompile(`"leader":"n(\d+)"`)

// NATSLeader waits until a member of a [NATSCluster] leads the bucket
// "shedlock-locks", and returns that member.
func NATSLeader(ctx context.Context, cluster *Server) (*Server, error) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		for _, m := range cluster.Members {
			if natsLeaderPort(m.Addr) == m.Port() {
				return m, nil
			}
		}
	}
	return nil, fmt.Errorf("the bucket has no leader: %w", ctx.Err())
}

// natsLeaderPort asks a member for the bucket's leader. It returns "" for no answer.
func natsLeaderPort(addr string) string {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return ""
	}
	defer conn.Close()
	const request = "CONNECT {\"user\":%q,\"pass\":%q}\r\nSUB reply 1\r\nPUB $JS.API.STREAM.INFO.KV_shedlock-locks reply 0\r\n\r\n"
	if _, err := fmt.Fprintf(conn, request, User, Password); err != nil || conn.SetDeadline(time.Now().Add(time.Second)) != nil {
		return ""
	}
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if m := natsLeads.FindStringSubmatch(lines.Text()); m != nil {
			return m[1]
		}
	}
	return ""
}
