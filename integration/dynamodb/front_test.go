package dynamodb_test

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"
)

// A call is one request to a [front].
type call struct {
	// operation is such as "UpdateItem".
	operation string
	header    http.Header
	body      []byte
}

// A reply is the emulator's answer, or one in its place.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func failure(kind string) *reply {
	return &reply{http.StatusBadRequest, http.Header{}, []byte(`{"__type":"com.amazonaws.dynamodb.v20120810#` + kind + `","message":"as the test asks"}`)}
}

// A front stands before the emulator on loopback, and changes what it says.
type front struct {
	*httptest.Server
	upstream string
	// shift is added to the Date header, which makes it the service's clock.
	shift atomic.Int64
	calls atomic.Int64
	// intercept, if set, handles calls in the place of pass. For nil the
	// connection is cut.
	intercept atomic.Pointer[func(call) *reply]
}

func (f *fixture) unstartedFront() *front {
	fr := &front{upstream: f.endpoint}
	fr.Server = httptest.NewUnstartedServer(fr)
	f.Cleanup(fr.Close)
	return fr
}

func (f *fixture) front() *front {
	fr := f.unstartedFront()
	fr.Start()
	return fr
}

func (fr *front) handle(f func(call) *reply) { fr.intercept.Store(&f) }

// once lets f handle the next write.
func (fr *front) once(f func(call) *reply) {
	var used atomic.Bool
	fr.handle(func(c call) *reply {
		if c.operation == "UpdateItem" && !used.Swap(true) {
			return f(c)
		}
		return fr.pass(c)
	})
}

func (fr *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fr.calls.Add(1)
	body, _ := io.ReadAll(r.Body) // The emulator refuses a partial one.
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	pass := fr.pass
	out := (*cmp.Or(fr.intercept.Load(), &pass))(call{operation, r.Header, body})
	if out == nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), out.header)
	w.Header().Del("X-Amz-Crc32")
	w.Header().Del("Content-Length")
	w.WriteHeader(out.status)
	_, _ = w.Write(out.body) // The client may be gone.
}

// pass asks the emulator.
func (fr *front) pass(c call) *reply {
	request, err := http.NewRequest(http.MethodPost, fr.upstream, bytes.NewReader(c.body))
	if err != nil {
		return nil
	}
	request.Header = c.header.Clone()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil
	}
	response.Header.Set("Date", fr.now().Format(http.TimeFormat))
	return &reply{response.StatusCode, response.Header, body}
}

// now is the service's time.
func (fr *front) now() time.Time { return time.Now().Add(time.Duration(fr.shift.Load())).UTC() }
