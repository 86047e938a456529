package servers

import "context"

// Redis is Redis 8 without a password. By default it keeps its data in memory,
// so a restart empties it.
var Redis = &Store{Name: "redis", url: func(addr string) string { return "redis://" + addr }, local: startRedis}

var redisReady = answers("PING\r\n", "PONG|NOAUTH|NOPERM")

func startRedis(ctx context.Context, s *Server, args []string) error {
	return runRedis(ctx, s, "", args)
}

// runRedis starts a server with a configuration file. Sentinel rewrites that, so
// a role that is set there survives a restart.
func runRedis(ctx context.Context, s *Server, config string, args []string) error {
	prefix, err := conda(ctx, "redis-server=8")
	if err != nil {
		return err
	}
	if err := s.write("redis.conf", config); err != nil {
		return err
	}
	return s.run(ctx, command{
		path:  prefix + "/bin/redis-server",
		args:  append([]string{s.path("redis.conf"), "--bind", "127.0.0.1", "--port", s.Port()}, args...),
		ready: redisReady,
	})
}
