package servers

import "context"

// Redis is Redis 8 without a password. By default it keeps its data in memory,
// so a restart empties it.
var Redis = &Store{Name: "redis", url: func(addr string) string { return "redis://" + addr }, local: startRedis}

var redisReady = answers("PING\r\n", "PONG|NOAUTH")

func startRedis(ctx context.Context, s *Server, args []string) error {
	prefix, err := conda(ctx, "redis-server=8")
	if err != nil {
		return err
	}
	return s.run(ctx, command{
		path:  prefix + "/bin/redis-server",
		args:  append([]string{"--bind", "127.0.0.1", "--port", s.Port()}, args...),
		ready: redisReady,
	})
}
