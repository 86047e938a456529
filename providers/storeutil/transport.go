package storeutil

import (
	"net/http"
	"sync/atomic"
)

// A Transport is an [http.Transport] that can be closed for good. A request may
// still come after that, such as a release that is repeated in the background. It
// is served, but its connection is not kept.
type Transport struct {
	*http.Transport
	closed atomic.Bool
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Any request makes the pool take connections again, even one that began just before Close.
	defer func() {
		if t.closed.Load() {
			t.CloseIdleConnections()
		}
	}()
	if t.closed.Load() {
		request = request.Clone(request.Context())
		request.Close = true
	}
	return t.Transport.RoundTrip(request)
}

// Close closes the idle connections and, with HTTP/1, the others once they are idle.
func (t *Transport) Close() {
	t.closed.Store(true)
	t.CloseIdleConnections()
}
