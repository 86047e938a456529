package storeutil_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

func TestTransportKeepsNoConnectionAfterClose(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("http2=", http2), func(t *testing.T) {
			var open atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				// The client gets its reply before the body has ended.
				w.(http.Flusher).Flush()
				time.Sleep(50 * time.Millisecond)
			}))
			server.EnableHTTP2 = http2
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				switch state {
				case http.StateNew:
					open.Add(1)
				case http.StateClosed:
					open.Add(-1)
				}
			}
			server.StartTLS()
			defer server.Close()

			transport := &storeutil.Transport{Transport: server.Client().Transport.(*http.Transport)}
			transport.Close()
			reply, err := (&http.Client{Transport: transport}).Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadAll(reply.Body); err != nil {
				t.Error(err)
			}
			reply.Body.Close()
			for end := time.Now().Add(20 * time.Second); open.Load() > 0; time.Sleep(10 * time.Millisecond) {
				if time.Now().After(end) {
					t.Fatal("the connection is still open")
				}
			}
		})
	}
}
