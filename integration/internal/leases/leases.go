// Package leases sends the requests of client-go's typed Lease client. Importing
// that one would compile the types of every API group.
package leases

import (
	"context"
	"net/http"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// A Client reaches the Leases of one namespace, in protobuf and with no rate limit.
type Client struct {
	api       *rest.RESTClient
	namespace string
}

// New returns a client. It makes no call.
func New(config *rest.Config, namespace string) (Client, error) {
	scheme := runtime.NewScheme()
	if err := coordination.AddToScheme(scheme); err != nil {
		return Client{}, err
	}
	own := *config
	own.APIPath, own.GroupVersion, own.QPS = "/apis", &coordination.SchemeGroupVersion, -1
	own.ContentType, own.NegotiatedSerializer = runtime.ContentTypeProtobuf, serializer.NewCodecFactory(scheme).WithoutConversion()
	api, err := rest.RESTClientFor(&own)
	return Client{api, namespace}, err
}

// Request starts a request for the Leases.
func (c Client) Request(method string) *rest.Request {
	return c.api.Verb(method).Namespace(c.namespace).Resource("leases")
}

// Get reads a Lease.
func (c Client) Get(ctx context.Context, name string) (*coordination.Lease, error) {
	return send(ctx, c.Request(http.MethodGet).Name(name))
}

// Create stores a new Lease.
func (c Client) Create(ctx context.Context, l *coordination.Lease) (*coordination.Lease, error) {
	return send(ctx, c.Request(http.MethodPost).Body(l))
}

// Update replaces a Lease, unless it has changed since it was read.
func (c Client) Update(ctx context.Context, l *coordination.Lease) (*coordination.Lease, error) {
	return send(ctx, c.Request(http.MethodPut).Name(l.Name).Body(l))
}

func send(ctx context.Context, request *rest.Request) (*coordination.Lease, error) {
	var l coordination.Lease
	return &l, request.Do(ctx).Into(&l)
}
