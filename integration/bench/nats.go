package main

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock/integration/servers"
	_ "github.com/shedlock-go/shedlock/nats"
)

func init() {
	targets = append(targets, &target{name: "nats", server: servers.NATS, peers: []peer{{"ShedLock's calls", openNATSJava}}})
}

// natsJava sends the calls of Java's NatsJetStreamLockProvider, on a bucket that
// is on file like ours. All callers share one connection.
type natsJava struct {
	conn *natsgo.Conn
	kv   jetstream.KeyValue
}

func openNATSJava(ctx context.Context, serverURL string) (locker, error) {
	conn, err := natsgo.Connect(serverURL)
	if err != nil {
		return nil, err
	}
	n := natsJava{conn: conn}
	js, err := jetstream.New(conn)
	if err == nil {
		n.kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "java"})
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return n, nil
}

func (n natsJava) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	until := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(lockTime).UnixMilli()))
	entry, err := n.kv.Get(ctx, name)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		_, err = n.kv.Create(ctx, name, until)
	} else if err == nil {
		if int64(binary.BigEndian.Uint64(entry.Value())) > time.Now().UnixMilli() {
			return nil, nil
		}
		_, err = n.kv.Update(ctx, name, until, entry.Revision())
	}
	if errors.Is(err, jetstream.ErrKeyExists) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		if _, err := n.kv.Get(ctx, name); err != nil {
			return err
		}
		return n.kv.Delete(ctx, name)
	}, nil
}

func (n natsJava) Close() error {
	n.conn.Close()
	return nil
}
