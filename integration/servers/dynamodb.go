package servers

import (
	"context"
	"errors"
	"os"
)

// DynamoDB is the emulator dynalite, whose table is made by the first node that
// opens its URL; it needs Node.js.
//
// Starting it replaces the AWS credentials in this process's environment with
// dummies and turns off the instance metadata service, so that clients here and
// in child processes reach nothing but the emulator.
var DynamoDB = &Store{
	Name: "dynamodb",
	url: func(addr string) string {
		return "dynamodb://shedlock?region=us-east-1&create=true&endpoint=http://" + addr
	},
	local: startDynalite,
}

func startDynalite(ctx context.Context, s *Server, args []string) error {
	dir, err := installed("dynalite-4.0.0", func(dir string) error {
		return tool(ctx, dir, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "dynalite@4.0.0")
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		os.Setenv("AWS_ACCESS_KEY_ID", "dummy"), os.Setenv("AWS_SECRET_ACCESS_KEY", "dummy"),
		os.Unsetenv("AWS_SESSION_TOKEN"), os.Unsetenv("AWS_PROFILE"), os.Setenv("AWS_EC2_METADATA_DISABLED", "true"),
	)
	if err != nil {
		return err
	}
	// dynalite exits when a client hangs up in mid-request. It also closes a connection
	// after five idle seconds, which fails a request that is just leaving.
	const survive = `process.on("uncaughtException", e => { if (e.code !== "ECONNRESET") throw e })
		const server = require("http").Server.prototype, listen = server.listen
		server.listen = function (...args) { this.keepAliveTimeout = 0; return listen.apply(this, args) }`
	if err := os.WriteFile(s.path("survive.cjs"), []byte(survive), 0o644); err != nil {
		return err
	}
	return s.run(ctx, command{path: "node", ready: answersHTTP("/", "^HTTP/"), args: append([]string{
		"--require", s.path("survive.cjs"), dir + "/node_modules/dynalite/cli.js",
		"--host", "127.0.0.1", "--port", s.Port(), "--path", "data", "--createTableMs", "0", "--deleteTableMs", "0",
	}, args...)})
}
