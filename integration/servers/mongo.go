package servers

import "context"

// Mongo is a standalone MongoDB 8 without a password.
var Mongo = &Store{
	Name:  "mongo",
	url:   func(addr string) string { return "mongodb://" + addr + "/" + Database },
	local: startMongo,
}

// mongoReady sends {hello: 1, $db: "admin"}.
var mongoReady = answers(
	"\x34\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\xdd\x07\x00\x00"+ // length, two ids, OP_MSG
		"\x00\x00\x00\x00\x00"+ // no flags, one body
		"\x1f\x00\x00\x00\x10hello\x00\x01\x00\x00\x00\x02$db\x00\x06\x00\x00\x00admin\x00\x00",
	"maxWireVersion")

func startMongo(ctx context.Context, s *Server, args []string) error {
	prefix, err := conda(ctx, "mongodb=8")
	if err != nil {
		return err
	}
	return s.run(ctx, command{
		path:  prefix + "/bin/mongod",
		args:  append([]string{"--bind_ip", "127.0.0.1", "--port", s.Port(), "--dbpath", s.Dir, "--nounixsocket"}, args...),
		ready: mongoReady,
	})
}
