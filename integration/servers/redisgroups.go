package servers

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"time"
)

// RedisSentinel is a primary and two replicas, Members[:3], under the master
// name [Database], and three sentinels, Members[3:], which fail over after two
// seconds. All ask for [Password]. Arguments go to the first three.
var RedisSentinel = &Store{Name: "redis-sentinel", local: startRedisSentinel}

// RedisCluster is three primaries that ask for [Password]. Arguments go to all.
var RedisCluster = &Store{Name: "redis-cluster", local: redisCluster(3)}

// RedisReplicatedCluster is [RedisCluster] with a replica, Members[3+i], for
// each primary. It fails over after three seconds.
var RedisReplicatedCluster = &Store{Name: "redis-replicated-cluster", local: redisCluster(6)}

const redisMemberConfig = "requirepass " + Password + "\nmasterauth " + Password + "\nrepl-diskless-sync-delay 0\n"

func startRedisSentinel(ctx context.Context, s *Server, args []string) error {
	if err := addRedisMembers(s, 6); err != nil {
		return err
	}
	data, sentinels := s.Members[:3], s.Members[3:]
	s.Addr, s.URL = sentinels[0].Addr, redisURL("+sentinel", sentinels)+"/"+Database+"?sentinel_password="+Password
	primary := "127.0.0.1 " + data[0].Port()
	if err := runRedis(ctx, data[0], redisMemberConfig, args); err != nil {
		return err
	}
	return each(s.Members[1:], func(i int, m *Server) error {
		if i < 2 {
			return runRedis(ctx, m, redisMemberConfig+"replicaof "+primary+"\n", args)
		}
		// A sentinel looks for new replicas only every ten seconds.
		if err := redisAwait(ctx, data[0], "INFO replication", "(?s)state=online.*state=online"); err != nil {
			return err
		}
		config := "requirepass " + Password + "\n"
		for _, setting := range []string{
			"monitor %s " + primary + " 2", "auth-pass %s " + Password, "down-after-milliseconds %s 2000", "failover-timeout %s 5000",
		} {
			config += "sentinel " + fmt.Sprintf(setting, Database) + "\n"
		}
		if err := runRedis(ctx, m, config, []string{"--sentinel"}); err != nil {
			return err
		}
		return redisAwait(ctx, m, "INFO sentinel", "status=ok.*slaves=2,sentinels=3")
	})
}

// RedisPrimary waits until the sentinels of a [RedisSentinel] agree on a primary
// that is up, and returns it.
func RedisPrimary(ctx context.Context, s *Server) (*Server, error) {
	for ctx.Err() == nil {
		for _, m := range s.Members[:3] {
			err := each(s.Members[3:], func(_ int, sentinel *Server) error {
				return redisSays(sentinel, "INFO sentinel", "status=ok,address="+m.Addr+",")
			})
			if err == nil && redisSays(m, "INFO replication", "role:master") == nil {
				return m, nil
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, fmt.Errorf("the sentinels have no primary: %w", ctx.Err())
}

func redisCluster(size int) func(context.Context, *Server, []string) error {
	const shards, slots = 3, 1 << 14
	return func(ctx context.Context, s *Server, args []string) error {
		if err := addRedisMembers(s, size); err != nil {
			return err
		}
		s.Addr, s.URL = s.Members[0].Addr, redisURL("+cluster", s.Members)
		config := redisMemberConfig + "cluster-enabled yes\ncluster-node-timeout 3000\n"
		if size == shards {
			// With nothing to fail over to, a busy machine could only bring it down.
			config += "cluster-node-timeout 60000\n"
		}
		if err := each(s.Members, func(_ int, m *Server) error { return runRedis(ctx, m, config, args) }); err != nil {
			return err
		}
		for i, m := range s.Members[:shards] {
			setUp := fmt.Sprintf("CLUSTER SET-CONFIG-EPOCH %d\r\nCLUSTER ADDSLOTSRANGE %d %d", i+1, i*slots/shards, (i+1)*slots/shards-1)
			if err := redisSays(m, setUp, `^(\+OK\r\n){3}$`); err != nil {
				return err
			}
		}
		return each(s.Members, func(i int, m *Server) error {
			for _, other := range s.Members[:i] {
				if err := redisSays(m, "CLUSTER MEET 127.0.0.1 "+other.Port(), `^(\+OK\r\n){2}$`); err != nil {
					return err
				}
			}
			if i >= shards {
				if err := replicateShard(ctx, m, s.Members[i-shards]); err != nil {
					return err
				}
			}
			if err := redisAwait(ctx, m, "CLUSTER NODES", fmt.Sprintf(`(?s)(slave .*){%d}`, size-shards)); err != nil {
				return err
			}
			return redisAwait(ctx, m, "CLUSTER INFO", "cluster_state:ok")
		})
	}
}

func replicateShard(ctx context.Context, replica, primary *Server) error {
	reply, err := redisAsk(primary, "CLUSTER MYID")
	if err != nil {
		return err
	}
	id := regexp.MustCompile("[0-9a-f]{40}").FindString(reply)
	if err := redisAwait(ctx, replica, "CLUSTER REPLICATE "+id, `^(\+OK\r\n){2}$`); err != nil {
		return err
	}
	return redisAwait(ctx, primary, "INFO replication", "state=online")
}

func addRedisMembers(s *Server, n int) error {
	for range n {
		m, err := newServer(Redis)
		if err != nil {
			return err
		}
		m.URL = redisURL("", []*Server{m})
		s.Members = append(s.Members, m)
	}
	return nil
}

func redisURL(topology string, members []*Server) string {
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, m.Addr)
	}
	return "redis" + topology + "://:" + Password + "@" + strings.Join(addrs, ",")
}

// redisAwait repeats commands until their replies match pattern.
func redisAwait(ctx context.Context, m *Server, commands, pattern string) error {
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if err := redisSays(m, commands, pattern); err == nil || ctx.Err() != nil || time.Since(start) > startLimit {
			return err
		}
	}
}

func redisSays(m *Server, commands, pattern string) error {
	reply, err := redisAsk(m, commands)
	if err == nil && !regexp.MustCompile(pattern).MatchString(reply) {
		return fmt.Errorf("%s answers %q with %q", m.Addr, commands, reply)
	}
	return err
}

// redisAsk returns the replies to AUTH and commands.
func redisAsk(m *Server, commands string) (string, error) {
	conn, err := net.DialTimeout("tcp", m.Addr, time.Second)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, "AUTH "+Password+"\r\n"+commands+"\r\n"); err != nil {
		return "", err
	}
	// The server then hangs up after its last reply.
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}
