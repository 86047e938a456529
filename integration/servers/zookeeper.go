package servers

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// ZooKeeper is a standalone server from Debian's package; it needs Java.
// Arguments are lines for zoo.cfg.
var ZooKeeper = &Store{
	Name:  "zookeeper",
	url:   func(addr string) string { return "zookeeper://" + addr + "/shedlock" },
	local: startZooKeeper,
}

// ZooKeeperEnsemble is three members of [ZooKeeper]. Its URL lists them all, and
// its Addr is empty.
var ZooKeeperEnsemble = &Store{Name: "zookeeper-ensemble", local: startZooKeeperEnsemble}

// ZooKeeperAhead is [ZooKeeper] with a clock that is an hour ahead of this
// machine's, by Debian's libfaketime. The file "offset" in its Dir holds that
// distance as "+1h", and is read again every second or two.
var ZooKeeperAhead = &Store{Name: "zookeeper-ahead", url: ZooKeeper.url, local: startZooKeeperAhead}

var zooKeeperReady = answers("srvr", "Mode: ")

func startZooKeeper(ctx context.Context, s *Server, args []string) error {
	return runZooKeeper(ctx, s, args, nil)
}

func startZooKeeperAhead(ctx context.Context, s *Server, args []string) error {
	root, err := debian(ctx, "libfaketime")
	if err != nil {
		return err
	}
	found, _ := filepath.Glob(root + "/usr/lib/*/faketime/libfaketime.so.1")
	if len(found) == 0 {
		return fmt.Errorf("%w: libfaketime has no library", ErrUnavailable)
	}
	if err := s.write("offset", "+1h"); err != nil {
		return err
	}
	return runZooKeeper(ctx, s, args, []string{
		"LD_PRELOAD=" + found[0], "FAKETIME_TIMESTAMP_FILE=" + s.path("offset"), "FAKETIME_CACHE_DURATION=1",
		"FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0",
	})
}

func runZooKeeper(ctx context.Context, s *Server, args, env []string) error {
	java, err := exec.LookPath("java")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	root, err := debian(ctx, "libzookeeper-java")
	if err != nil {
		return err
	}
	config := append([]string{
		"dataDir=" + s.Dir, "clientPortAddress=127.0.0.1", "clientPort=" + s.Port(),
		"tickTime=2000", "maxClientCnxns=0", "admin.enableServer=false", "4lw.commands.whitelist=*",
	}, args...)
	if err := s.write("zoo.cfg", strings.Join(config, "\n")+"\n"); err != nil {
		return err
	}
	// A jar is in root unless the machine had its package already.
	var classPath []string
	for jar := range strings.FieldsSeq(`zookeeper zookeeper-jute slf4j-api slf4j-simple metrics-core snappy-java commons-io
		netty-buffer netty-codec netty-common netty-handler netty-resolver netty-transport
		netty-transport-native-epoll netty-transport-native-unix-common`) {
		path := "/usr/share/java/" + jar + ".jar"
		classPath = append(classPath, root+path, path)
	}
	return s.run(ctx, command{path: java, env: env, ready: zooKeeperReady, args: []string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", strings.Join(classPath, ":"), "org.apache.zookeeper.server.quorum.QuorumPeerMain", "zoo.cfg",
	}})
}

func startZooKeeperEnsemble(ctx context.Context, s *Server, args []string) error {
	config := append([]string{"initLimit=30", "syncLimit=5"}, args...)
	var addrs []string
	for i := range 3 {
		m, err := newServer(ZooKeeper)
		if err != nil {
			return err
		}
		s.Members, addrs = append(s.Members, m), append(addrs, m.Addr)
		quorum, err1 := FreeAddr()
		election, err2 := FreeAddr()
		if err := errors.Join(err1, err2, m.write("myid", fmt.Sprint(i+1))); err != nil {
			return err
		}
		config = append(config, fmt.Sprintf("server.%d=%s%s", i+1, quorum, election[strings.LastIndex(election, ":"):]))
	}
	s.Addr, s.URL = "", ZooKeeper.url(strings.Join(addrs, ","))
	return each(s.Members, func(_ int, m *Server) error { return startZooKeeper(ctx, m, config) })
}

// ZooKeeperLeader waits until a member of a [ZooKeeperEnsemble] leads it, and
// returns that member.
func ZooKeeperLeader(ctx context.Context, ensemble *Server) (*Server, error) {
	leads := answers("srvr", "Mode: leader")
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		for _, m := range ensemble.Members {
			if leads(m.Addr) == nil {
				return m, nil
			}
		}
	}
	return nil, fmt.Errorf("the ensemble has no leader: %w", ctx.Err())
}
