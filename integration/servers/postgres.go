package servers

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Postgres is PostgreSQL 18.
var Postgres = &Store{Name: "postgres", url: postgresURL, local: startPostgres}

// PgBouncer is PgBouncer in transaction mode, in front of a [Postgres] that is
// its only member. Arguments are lines for the [pgbouncer] section.
var PgBouncer = &Store{Name: "pgbouncer", url: postgresURL, local: startPgBouncer}

var postgresURL = withAccount("postgres", "?sslmode=disable")

// postgresReady sends a startup message and wants to be asked for a password.
var postgresReady = func() probe {
	body := "\x00\x03\x00\x00user\x00" + User + "\x00database\x00" + Database + "\x00\x00"
	return answers(string(binary.BigEndian.AppendUint32(nil, uint32(4+len(body))))+body, "^R")
}()

func startPostgres(ctx context.Context, s *Server, args []string) error {
	prefix, err := conda(ctx, "postgresql=18")
	if err != nil {
		return err
	}
	initdb := command{path: prefix + "/bin/initdb", unprivileged: true, args: []string{
		"--pgdata=data", "--username=" + User, "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--no-locale", "--no-sync", "--set=timezone=UTC",
	}}
	err = s.seed(ctx, "postgres", fmt.Sprint(initdb.args, Password, Database), func(dir string) error {
		if err := errors.Join(os.WriteFile(dir+"/password", []byte(Password), 0o600), handOver(dir)); err != nil {
			return err
		}
		if _, err := initdb.output(ctx, dir, ""); err != nil {
			return err
		}
		single := command{path: prefix + "/bin/postgres", unprivileged: true, args: []string{"--single", "-D", "data", "postgres"}}
		_, err := single.output(ctx, dir, "CREATE DATABASE "+Database+"\n")
		return err
	})
	if err != nil {
		return err
	}
	return s.run(ctx, command{
		path: prefix + "/bin/postgres",
		args: append([]string{"-D", "data", "-h", "127.0.0.1", "-p", s.Port(), "-k", "", "-N", "500"}, args...),
		// KILL would leave shared memory behind.
		unprivileged: true, ready: postgresReady, stop: syscall.SIGQUIT,
	})
}

func startPgBouncer(ctx context.Context, s *Server, args []string) error {
	root, err := debian(ctx, "pgbouncer")
	if err != nil {
		return err
	}
	backend, err := Postgres.Start(ctx)
	if err != nil {
		return err
	}
	s.Members = []*Server{backend}
	config := append([]string{
		"[databases]", "* = host=127.0.0.1 port=" + backend.Port(),
		"[pgbouncer]", "pool_mode = transaction", "max_client_conn = 500",
		"listen_addr = 127.0.0.1", "listen_port = " + s.Port(), "unix_socket_dir =",
		"auth_type = scram-sha-256", "auth_file = users.txt",
	}, args...)
	err = errors.Join(
		s.write("pgbouncer.ini", strings.Join(config, "\n")+"\n"),
		s.write("users.txt", fmt.Sprintf("%q %q\n", User, Password)),
	)
	if err != nil {
		return err
	}
	return s.run(ctx, command{
		path: root + "/usr/sbin/pgbouncer", args: []string{"pgbouncer.ini"},
		env: debianLibraries(root), unprivileged: true, ready: postgresReady,
	})
}
