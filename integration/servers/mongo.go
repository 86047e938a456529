package servers

import (
	"context"
	"slices"
)

// Mongo is a standalone MongoDB 8 without a password.
var Mongo = &Store{
	Name:  "mongo",
	url:   func(addr string) string { return "mongodb://" + addr + "/" + Database },
	local: startMongo,
}

var mongoReady = mongoSays("maxWireVersion")

func startMongo(ctx context.Context, s *Server, args []string) error {
	prefix, err := conda(ctx, "mongodb=8")
	if err != nil {
		return err
	}
	ready := mongoReady
	if slices.Contains(args, "requireTLS") {
		ready = answers("", "")
	}
	return s.run(ctx, command{
		path:  prefix + "/bin/mongod",
		args:  append([]string{"--bind_ip", "127.0.0.1", "--port", s.Port(), "--dbpath", s.Dir, "--nounixsocket"}, args...),
		ready: ready,
	})
}
