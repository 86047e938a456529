package main

import (
	"context"
	"net"
	"net/url"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/shedlock-go/shedlock/integration/internal/leases"
	"github.com/shedlock-go/shedlock/integration/servers"
	_ "github.com/shedlock-go/shedlock/kubernetes"
)

func init() {
	targets = append(targets, &target{
		name: "kubernetes", server: servers.KubernetesTLS, slow: true,
		peers: []peer{{"resourcelock's calls", openLeaseLock}},
	})
}

// leaseLock sends the calls that client-go's leader election makes through
// resourcelock.LeaseLock, with the rate limit off. That package itself would
// compile every API group.
type leaseLock struct {
	leases.Client
	dialer *connrotation.Dialer
}

func openLeaseLock(_ context.Context, serverURL string) (locker, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags(u.Query().Get("server"), u.Query().Get("kubeconfig"))
	if err != nil {
		return nil, err
	}
	// With a dialer of its own, each node has its own connections.
	dialer := connrotation.NewDialer(new(net.Dialer).DialContext)
	config.Dial = dialer.DialContext
	client, err := leases.New(config, u.Host)
	return leaseLock{client, dialer}, err
}

func (k leaseLock) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	write, now := k.Update, meta.NowMicro()
	l, err := k.Get(ctx, name)
	switch {
	case apierrors.IsNotFound(err):
		write, l.Name, l.Spec.LeaseTransitions = k.Create, name, new(int32(-1))
	case err != nil:
		return nil, err
	case *l.Spec.HolderIdentity != "" && l.Spec.RenewTime.Add(lockTime).After(now.Time):
		return nil, nil
	}
	l.Spec = coordination.LeaseSpec{
		HolderIdentity: new("host"), LeaseDurationSeconds: new(int32(lockTime / time.Second)),
		AcquireTime: &now, RenewTime: &now, LeaseTransitions: new(*l.Spec.LeaseTransitions + 1),
	}
	if l, err = write(ctx, l); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		l.Spec.HolderIdentity, l.Spec.LeaseDurationSeconds, l.Spec.RenewTime = new(""), new(int32(1)), new(meta.NowMicro())
		_, err := k.Update(ctx, l)
		return err
	}, nil
}

func (k leaseLock) Close() error {
	k.dialer.CloseAll()
	return nil
}
