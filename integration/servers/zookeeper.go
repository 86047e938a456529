package servers

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// ZooKeeper is a standalone server from Debian's package; it needs Java.
// Arguments are lines for zoo.cfg.
var ZooKeeper = &Store{
	Name:  "zookeeper",
	url:   func(addr string) string { return "zookeeper://" + addr + "/shedlock" },
	local: startZooKeeper,
}

var zooKeeperReady = answers("srvr", "Mode: ")

func startZooKeeper(ctx context.Context, s *Server, args []string) error {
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
	return s.run(ctx, command{path: java, ready: zooKeeperReady, args: []string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", strings.Join(classPath, ":"), "org.apache.zookeeper.server.quorum.QuorumPeerMain", "zoo.cfg",
	}})
}
