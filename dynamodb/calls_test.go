package dynamodb

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// A slowConn returns from each write a second late, as on a busy machine.
type slowConn struct{ net.Conn }

func (c slowConn) Write(p []byte) (int, error) {
	defer time.Sleep(time.Second)
	return c.Conn.Write(p)
}

func TestAnEarlyReplyKeepsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dials atomic.Int32
		transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			client, server := net.Pipe()
			go func() {
				defer server.Close()
				if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
					_, _ = io.Copy(io.Discard, request.Body)
					_, _ = io.WriteString(server, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")
					time.Sleep(2 * time.Second)
					_, _ = io.WriteString(server, "{}")
				}
			}()
			return slowConn{client}, nil
		}}
		s := &store{table: "locks", client: dynamodb.New(dynamodb.Options{
			Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1"), HTTPClient: roundTripper{transport},
		})}
		if _, err := s.getItem(t.Context(), attributes{"_id": text("job")}); err != nil || dials.Load() != 1 {
			t.Errorf("got error %v after %d connections, want a reply on the first", err, dials.Load())
		}
		time.Sleep(time.Minute)
	})
}
