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
	reply, err := t.Transport.RoundTrip(request)
	if t.closed.Load() {
		// This also closes the connections that become idle before the next request.
		t.CloseIdleConnections()
	}
	return reply, err
}

// Close closes the idle connections, and the others once they are idle.
func (t *Transport) Close() {
	t.closed.Store(true)
	t.CloseIdleConnections()
}
