package protocol

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/shedlock-go/shedlock"
)

// A Login is what a connection needs besides an address.
type Login struct {
	Cluster, Username, Password string
	// TLS is nil for a plain connection.
	TLS *tls.Config
}

// Dial connects to a member and authenticates.
func Dial(ctx context.Context, addr string, login Login) (*Conn, error) {
	dialer := &net.Dialer{Timeout: silenceLimit}
	dial := dialer.DialContext
	if login.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: login.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	if _, err := socket.Write([]byte("CP2")); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	c := newConn(socket)
	if err := c.authenticate(ctx, login); err != nil {
		c.Close()
		return nil, fmt.Errorf("%s: %w", addr, err)
	}
	c.pings.Reset(pingEvery)
	return c, nil
}

func (c *Conn) authenticate(ctx context.Context, login Login) error {
	text := func(s string) frame { return frame{content: []byte(s)} }
	username, password := frame{flags: flagNull}, frame{flags: flagNull}
	if login.Username != "" {
		username, password = text(login.Username), text(login.Password)
	}
	// A null flag and the client's UUID, then the version of the serialization.
	fixed := make([]byte, 18)
	rand.Read(fixed[1:17])
	fixed[17] = 1
	replies, err := c.Call(ctx, Request{kind: kindAuthenticate, partition: -1, fixed: fixed, frames: []frame{
		text(login.Cluster), username, password,
		text("GOO"), text("5.0"), text("shedlock"), // the client's language, version and name
		{flags: flagBegin}, {flags: flagEnd}, // no labels
	}})
	if err != nil {
		return err
	}
	const accepted, wrongCredentials = 0, 1
	switch reply := replies[0].fixed; reply[0] {
	case accepted:
		c.Partitions, c.ClusterID = int32(le.Uint32(reply[19:])), [16]byte(reply[24:40])
	case wrongCredentials:
		return fmt.Errorf("the member refuses the login to cluster %q; check the cluster's name, the user and the password "+
			"(only Hazelcast Enterprise takes a user)", login.Cluster)
	default:
		return shedlock.Transient(fmt.Errorf("the member does not admit this client (status %d)", reply[0]))
	}
	if c.Partitions <= 0 {
		return errMalformed
	}
	return nil
}
