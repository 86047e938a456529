package servers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Hazelcast is one member, from Maven; it needs Java. Arguments are elements for
// hazelcast.xml or, if they start with a hyphen, options for Java.
var Hazelcast = &Store{
	Name: "hazelcast",
	url:  func(addr string) string { return "hazelcast://" + addr },
	local: func(ctx context.Context, s *Server, args []string) error {
		return runHazelcast(ctx, s, []string{s.Addr}, args)
	},
}

// HazelcastCluster is three members of [Hazelcast], whose maps need a majority. Its
// URL lists them all, and its Addr is empty.
var HazelcastCluster = &Store{Name: "hazelcast-cluster", local: startHazelcastCluster}

const hazelcastVersion = "5.7.0"

// hazelcastConfig keeps a member on the loopback interface. By default it would
// listen on all, look for members by multicast and in clouds, and report its use.
const hazelcastConfig = `<hazelcast xmlns="http://www.hazelcast.com/schema/config">
  <properties>
    <property name="hazelcast.phone.home.enabled">false</property>
    <property name="hazelcast.socket.bind.any">false</property>
    <property name="hazelcast.local.localAddress">127.0.0.1</property>
    <property name="hazelcast.wait.seconds.before.join">0</property>
    <property name="hazelcast.heartbeat.interval.seconds">1</property>
    <property name="hazelcast.merge.first.run.delay.seconds">5</property>
    <property name="hazelcast.merge.next.run.delay.seconds">5</property>
  </properties>
  <network>
    <port auto-increment="false">%s</port>
    <reuse-address>true</reuse-address>
    <interfaces enabled="true"><interface>127.0.0.1</interface></interfaces>
    <join>
      <auto-detection enabled="false"/>
      <multicast enabled="false"/>
      <tcp-ip enabled="true"><members>%s</members></tcp-ip>
    </join>
    <rest-api enabled="true"><endpoint-group name="HEALTH_CHECK" enabled="true"/></rest-api>
  </network>
  <metrics enabled="false"/>
  %s
</hazelcast>
`

const hazelcastMajority = `<split-brain-protection name="majority" enabled="true"><minimum-cluster-size>2</minimum-cluster-size></split-brain-protection>
  <map name="shedlock_storage*"><split-brain-protection-ref>majority</split-brain-protection-ref><backup-count>2</backup-count></map>`

func runHazelcast(ctx context.Context, s *Server, members, args []string) error {
	java, err := exec.LookPath("java")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	dir, err := installed("hazelcast-"+hazelcastVersion, func(dir string) error {
		return Maven("--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy",
			"-Dartifact=com.hazelcast:hazelcast:"+hazelcastVersion, "-DoutputDirectory="+dir)
	})
	if err != nil {
		return err
	}
	var options, elements []string
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			options = append(options, arg)
		} else {
			elements = append(elements, arg)
		}
	}
	if err := s.write("hazelcast.xml", fmt.Sprintf(hazelcastConfig, s.Port(), strings.Join(members, ","), strings.Join(elements, "\n"))); err != nil {
		return err
	}
	return s.run(ctx, command{path: java, ready: answersHTTP("/hazelcast/health/ready", `^HTTP/1.1 200`), args: append(options,
		"-Xmx1g", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true",
		"-Dhazelcast.config=hazelcast.xml", "-cp", filepath.Join(dir, "*"), "com.hazelcast.core.server.HazelcastMemberStarter",
	)})
}

func startHazelcastCluster(ctx context.Context, s *Server, args []string) error {
	var addrs []string
	for range 3 {
		m, err := newServer(Hazelcast)
		if err != nil {
			return err
		}
		s.Members, addrs = append(s.Members, m), append(addrs, m.Addr)
	}
	s.Addr, s.URL = "", Hazelcast.url(strings.Join(addrs, ","))
	args = append([]string{hazelcastMajority}, args...)
	if err := each(s.Members, func(_ int, m *Server) error { return runHazelcast(ctx, m, addrs, args) }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	_, err := HazelcastSpare(ctx, s)
	return err
}

// HazelcastSpare waits until a [HazelcastCluster] has its three members and every
// entry its backup. It returns a member that can then be lost, picked at random.
func HazelcastSpare(ctx context.Context, cluster *Server) (*Server, error) {
	m := cluster.Members[rand.N(len(cluster.Members))]
	whole := answersHTTP("/hazelcast/health", `"clusterSafe":true.*"clusterSize":3`)
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if whole(m.Addr) == nil {
			return m, nil
		}
	}
	return nil, fmt.Errorf("the cluster is not whole: %w", ctx.Err())
}
