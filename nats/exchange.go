package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// minReplyWait is the least time that a reply is waited for.
const minReplyWait = 2 * time.Second

var (
	errDisconnected = shedlock.Transient(errors.New("not connected to the NATS server"))
	errNoReply      = shedlock.Transient(errors.New("no reply from JetStream"))
)

// exchange sends all requests at once and returns the bodies of their replies.
func (in *inbox) exchange(ctx context.Context, requests []*natsgo.Msg) ([][]byte, error) {
	return onConnection(ctx, in.conn, func(ctx context.Context) ([][]byte, error) {
		answered := make(chan *pending, len(requests))
		pendings, err := in.expect(requests, answered)
		if err != nil {
			return nil, err
		}
		defer in.done(requests)
		for _, request := range requests {
			if err := in.conn.PublishMsg(request); err != nil {
				return nil, err
			}
		}
		for range requests {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case p := <-answered:
				if len(p.reply.Data) == 0 && p.reply.Header.Get("Status") == "503" {
					return nil, natsgo.ErrNoResponders
				}
			}
		}
		bodies := make([][]byte, len(requests))
		for i, p := range pendings {
			bodies[i] = p.reply.Data
		}
		return bodies, nil
	})
}

// onConnection runs call, which makes requests on conn, and marks its transient errors.
//
// NATS never answers a request that was lost with a connection or with a stream's
// leader, and its client waits on. So call's context ends when the connection
// does, or after half of the time that ctx has left, which leaves time to try again.
func onConnection[T any](ctx context.Context, conn *natsgo.Conn, call func(context.Context) (T, error)) (T, error) {
	wait := 2 * minReplyWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = max(minReplyWait, time.Until(deadline)/2)
	}
	// Every method of conn blocks while it dials.
	return storeutil.Await(ctx, func() (result T, err error) {
		disconnected := conn.StatusChanged(natsgo.RECONNECTING, natsgo.CLOSED)
		defer conn.RemoveStatusListener(disconnected)
		if conn.IsReconnecting() {
			return result, errDisconnected
		}
		ctx, cancel := context.WithTimeoutCause(ctx, wait, errNoReply)
		defer cancel()
		ctx, interrupt := context.WithCancelCause(ctx)
		defer interrupt(nil)
		go func() {
			// Removing the listener closes its channel.
			<-disconnected
			interrupt(errDisconnected)
		}()
		if result, err = call(ctx); err == nil || ctx.Err() == nil {
			return result, classify(err)
		}
		// The server tells of a forbidden request only in an error on the connection.
		err = context.Cause(ctx)
		if last := conn.LastError(); errors.Is(err, errNoReply) && errors.Is(last, natsgo.ErrPermissionViolation) {
			err = fmt.Errorf("%w; the connection's last error: %w", err, last)
		}
		return result, err
	})
}

// classify marks the errors that end when a server is back or has a leader.
func classify(err error) error {
	const tooManyRequests, unavailable = 429, 503
	api, isAPI := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, natsgo.ErrNoResponders):
		return shedlock.Transient(fmt.Errorf("JetStream is not enabled, or the bucket is not ready: %w", err))
	case errors.Is(err, natsgo.ErrReconnectBufExceeded), errors.Is(err, natsgo.ErrDisconnected):
		return errDisconnected
	case isAPI && (api.Code == tooManyRequests || api.Code == unavailable):
		return shedlock.Transient(err)
	}
	return err
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}
