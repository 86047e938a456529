// Command container runs one container with testcontainers-go, prints its log,
// and removes it on TERM.
//
//	container IMAGE ADDRESS PORT [-env KEY=VALUE]... [-sql FILE] [-- ARG...]
//
// ADDRESS, on the host, leads to PORT in the container. It is a program of its
// own so that package servers treats a container as any other process, and so
// that no test has to link a Docker client.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

func main() {
	request, err := parse(os.Args[1:])
	if err == nil {
		err = run(request)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parse(args []string) (testcontainers.ContainerRequest, error) {
	r := testcontainers.ContainerRequest{Env: map[string]string{}}
	if len(args) < 3 {
		return r, errors.New("usage: container IMAGE ADDRESS PORT [-env KEY=VALUE]... [-sql FILE] [-- ARG...]")
	}
	flags := flag.NewFlagSet("container", flag.ContinueOnError)
	flags.Func("env", "a variable for the container", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		r.Env[key] = value
		return nil
	})
	flags.Func("sql", "a script that the database runs when it is created", func(path string) error {
		r.Files = []testcontainers.ContainerFile{{HostFilePath: path, ContainerFilePath: "/docker-entrypoint-initdb.d/setup.sql", FileMode: 0o644}}
		return nil
	})
	addr, addrErr := netip.ParseAddrPort(args[1])
	port, portErr := network.ParsePort(args[2] + "/tcp")
	if err := errors.Join(addrErr, portErr, flags.Parse(args[3:])); err != nil {
		return r, err
	}
	r.Image, r.Cmd, r.ExposedPorts = args[0], flags.Args(), []string{port.String()}
	r.HostConfigModifier = func(c *container.HostConfig) {
		c.PortBindings = network.PortMap{port: {{HostIP: addr.Addr(), HostPort: strconv.Itoa(int(addr.Port()))}}}
	}
	r.LogConsumerCfg = &testcontainers.LogConsumerConfig{Consumers: []testcontainers.LogConsumer{printer{}}}
	return r, nil
}

func run(request testcontainers.ContainerRequest) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	c, err := testcontainers.GenericContainer(ctx, testcontainers.GenericContainerRequest{ContainerRequest: request, Started: true})
	defer func() { err = errors.Join(err, testcontainers.TerminateContainer(c, testcontainers.StopTimeout(0))) }()
	for err == nil && ctx.Err() == nil {
		var state *container.State
		if state, err = c.State(context.Background()); err == nil && !state.Running {
			err = fmt.Errorf("the container ended with status %d", state.ExitCode)
		}
		time.Sleep(500 * time.Millisecond)
	}
	return err
}

type printer struct{}

func (printer) Accept(l testcontainers.Log) { fmt.Print(string(l.Content)) }
