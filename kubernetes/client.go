package kubernetes

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeclock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const (
	// maxConnections matters for HTTP/1.1, where each request in flight needs one.
	maxConnections = 256
	// networkTimeout bounds a dial, a handshake and the answer to a ping.
	networkTimeout = 5 * time.Second
)

// A client calls the API server for the Leases of one namespace. It stands in for
// client-go's typed client, which links the types of every API group.
type client struct {
	api       *rest.RESTClient
	namespace string
	clock     storeclock.Clock
	// allowed has, as keys, the verbs that the server has served.
	allowed sync.Map
	// own is unused if the configuration has a Transport.
	own *storeutil.Transport
}

func newClient(config *rest.Config, namespace string) (*client, error) {
	scheme := runtime.NewScheme()
	if err := coordination.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.QPS, config.RateLimiter = "/apis", -1, nil
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         &coordination.SchemeGroupVersion,
		ContentType:          runtime.ContentTypeProtobuf,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	if config.UserAgent == "" {
		config.UserAgent = "shedlock"
	}
	own, err := newTransport(config)
	if err != nil {
		return nil, err
	}
	c := &client{namespace: namespace, own: &storeutil.Transport{Transport: own}}
	base := config.Transport
	if base == nil {
		base = c.own
	}
	authenticated, err := rest.HTTPWrappersForConfig(config, clockWatcher{base, &c.clock})
	if err != nil {
		return nil, err
	}
	c.api, err = rest.RESTClientForConfigAndClient(config, &http.Client{Transport: authenticated, Timeout: config.Timeout})
	return c, err
}

// newTransport returns a transport for config. client-go's is shared by the whole
// process, and takes 45 s to give up a dead connection, which a lock may not outlast.
func newTransport(config *rest.Config) (*http.Transport, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	t := &http.Transport{
		Proxy: config.Proxy, DialContext: config.Dial,
		TLSClientConfig: tlsConfig, TLSHandshakeTimeout: networkTimeout,
		MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxClaims,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: networkTimeout, PingTimeout: networkTimeout},
	}
	if t.Proxy == nil {
		t.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if t.DialContext == nil {
		t.DialContext = (&net.Dialer{Timeout: networkTimeout}).DialContext
	}
	return t, nil
}

// A clockWatcher shows the API server's replies to the clock.
type clockWatcher struct {
	next  http.RoundTripper
	clock *storeclock.Clock
}

func (w clockWatcher) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	reply, err := w.next.RoundTrip(request)
	// Other replies may come from a proxy, by its own clock.
	if err == nil && (reply.StatusCode < http.StatusMultipleChoices || reply.StatusCode == http.StatusNotFound) {
		w.clock.ObserveDate(reply.Header, sent)
	}
	return reply, err
}

// leases starts a request for the namespace's Leases.
func (c *client) leases(method string) *rest.Request {
	return c.api.Verb(method).Namespace(c.namespace).Resource("leases")
}

// do sends a request, and waits after a failure for as long as the server asks. It
// repeats only a request that was throttled, since that one had no effect. client-go
// would also repeat a write that may have landed, which then looks like a conflict.
func (c *client) do(ctx context.Context, request *rest.Request) rest.Result {
	// client-go also logs some of the errors that it returns.
	ctx = klog.NewContext(ctx, klog.Logger{})
	for {
		reply := request.MaxRetries(0).Do(ctx)
		err := reply.Error()
		if apierrors.IsUnauthorized(err) {
			// A renewed client certificate is used only by new connections.
			c.own.CloseIdleConnections()
		}
		seconds, asked := apierrors.SuggestsClientDelay(err)
		throttled := apierrors.IsTooManyRequests(err)
		if !asked && !throttled {
			return reply
		}
		select {
		case <-time.After(time.Duration(max(seconds, 1)) * time.Second):
		case <-ctx.Done():
			return reply
		}
		if !throttled {
			return reply
		}
	}
}

// refused marks the refusal of a verb as transient if that was allowed before. A
// server that has just started refuses everyone until it has read its roles.
func (c *client) refused(verb string, err error) error {
	if _, was := c.allowed.Load(verb); was {
		return shedlock.Transient(err)
	}
	return err
}

// call is [client.do] for a request that needs the RBAC verb. It decodes the reply
// into into, unless that is nil.
func (c *client) call(ctx context.Context, verb string, request *rest.Request, into runtime.Object) error {
	reply := c.do(ctx, request)
	err := reply.Error()
	if err == nil || apierrors.IsNotFound(err) {
		c.allowed.LoadOrStore(verb, nil)
	}
	if err == nil && into != nil {
		return reply.Into(into)
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || untrusted:
		return err
	case apierrors.IsForbidden(err):
		return c.refused(verb, fmt.Errorf("the verb %q on leases in namespace %q is denied: %w", verb, c.namespace, err))
	case apierrors.IsUnauthorized(err):
		return c.refused(verb, fmt.Errorf("the API server does not accept the credentials: %w", err))
	case !answered || apierrors.IsTooManyRequests(err) || status.ErrStatus.Code >= http.StatusInternalServerError:
		return shedlock.Transient(err)
	}
	return err
}
