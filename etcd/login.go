package etcd

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// A login adds a user's token to each call, and renews it when the server has
// forgotten it. The client's own login sends the stale token along when it asks
// for a new one, which etcd 3.4.16 refuses, for ever.
type login struct {
	user, password string
	// token is nil at first, and empty for a server that wants none.
	token atomic.Pointer[string]
	// turn lets one call at a time log in, as that is slow by design.
	turn chan struct{}
}

func newLogin(user, password string) *login {
	return &login{user: user, password: password, turn: make(chan struct{}, 1)}
}

func (l *login) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if _, ok := request.(*pb.AuthenticateRequest); ok {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	call := func(token string) error {
		ctx := ctx
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	old := l.token.Load()
	if old != nil {
		if err := call(*old); !needsLogin(rpctypes.Error(err)) {
			return err
		}
	}
	token, err := l.renew(ctx, conn, old)
	if err != nil {
		return err
	}
	return call(token)
}

// needsLogin reports whether the server refused a call, unmade, for its token.
func needsLogin(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}

// renew returns a token that is newer than old.
func (l *login) renew(ctx context.Context, conn *grpc.ClientConn, old *string) (string, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token := l.token.Load(); token != old {
		return *token, nil
	}
	reply, err := pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: l.user, Password: l.password})
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return "", err
	}
	token := reply.GetToken()
	l.token.Store(&token)
	return token, nil
}
