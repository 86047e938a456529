package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const (
	clusterReplicas = 3

	// The client has no names for these errors of the server.
	codeNoPeers      jetstream.ErrorCode = 10005
	codeNotClustered jetstream.ErrorCode = 10074
)

// create makes the bucket, unless somebody else does so first.
func (b *bucket) create(ctx context.Context) error {
	_, err := onConnection(ctx, b.conn, func(ctx context.Context) (jetstream.KeyValue, error) {
		config := jetstream.KeyValueConfig{Bucket: b.bucket, Storage: jetstream.FileStorage, Replicas: cmp.Or(b.replicas, clusterReplicas)}
		kv, err := b.js.CreateKeyValue(ctx, config)
		if b.replicas == 0 && hasCode(err, codeNotClustered) {
			config.Replicas = 1
			return b.js.CreateKeyValue(ctx, config)
		}
		return kv, err
	})
	switch {
	case err == nil, errors.Is(err, jetstream.ErrBucketExists):
		return nil
	case hasCode(err, codeNoPeers):
		return shedlock.Transient(fmt.Errorf("create bucket %s: %w; start more servers, or ask for fewer replicas", b.bucket, err))
	}
	return fmt.Errorf("create bucket %s: %w", b.bucket, err)
}

func (b *bucket) info(ctx context.Context, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	return onConnection(ctx, b.conn, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		stream, err := b.js.Stream(ctx, b.stream)
		if err != nil {
			return nil, err
		}
		return stream.Info(ctx, options...)
	})
}

// Check implements [shedlock.Checker]. It reports on the bucket's storage, on
// limits that drop keys, and on its replicas.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	info, err := p.store.bucket.info(ctx)
	if err != nil {
		return []shedlock.Finding{{
			Check: "bucket", Severity: shedlock.Danger, Detail: err.Error(),
			Remedy: "See that JetStream is up and that this user may read the stream " + p.store.bucket.stream + ".",
		}}
	}
	return []shedlock.Finding{checkStorage(info.Config), checkRetention(info.Config), checkReplicas(info)}
}

func checkStorage(c jetstream.StreamConfig) shedlock.Finding {
	if c.Storage == jetstream.FileStorage {
		return storeutil.Healthy("storage", "the bucket is on file")
	}
	return shedlock.Finding{
		Check: "storage", Severity: shedlock.Warning,
		Detail: "the bucket is in memory, so a restart loses Java's locks, and the ticks, pauses and run records that no running process knows",
		Remedy: "Stop the jobs, delete the bucket, and let a Go node create it on file.",
	}
}

func checkRetention(c jetstream.StreamConfig) shedlock.Finding {
	f := shedlock.Finding{Check: "retention", Severity: shedlock.Danger}
	switch limited := c.MaxBytes > 0 || c.MaxMsgs > 0; {
	case c.MaxAge > 0:
		f.Detail = fmt.Sprintf("the bucket has a TTL of %v, after which it drops live locks, ticks and run records", c.MaxAge)
		f.Remedy = "Set the TTL to 0."
	case limited && c.Discard == jetstream.DiscardOld:
		f.Detail = "the bucket drops its oldest keys, live locks too, when it is full"
		f.Remedy = "Set the discard policy of the stream " + c.Name + " to new."
	default:
		return storeutil.Healthy(f.Check, "keys stay until they are deleted")
	}
	return f
}

func checkReplicas(info *jetstream.StreamInfo) shedlock.Finding {
	f := shedlock.Finding{Check: "replicas", Severity: shedlock.Warning}
	if info.Config.Replicas < clusterReplicas || info.Cluster == nil {
		f.Detail = "the bucket has fewer than three replicas, so no lock can be taken or renewed while a server that has it is down"
		f.Remedy = "Run a cluster, and give the bucket three or five replicas."
		return f
	}
	for _, replica := range info.Cluster.Replicas {
		if replica.Offline {
			f.Detail, f.Remedy = "the replica on "+replica.Name+" is offline", "Start that server, or replace it."
			return f
		}
	}
	return storeutil.Healthy(f.Check, "the bucket has %d replicas", info.Config.Replicas)
}
