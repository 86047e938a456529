package kubernetes

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/shedlock-go/shedlock"
)

func notFound(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	w.WriteHeader(http.StatusNotFound)
	fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404}`)
}

func openURL(t *testing.T, rawURL, account string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	store, err := open(t.Context(), u, account)
	if err != nil {
		return err
	}
	return store.Close()
}

func TestPodNeedsNoSettings(t *testing.T) {
	var got atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got.Store(r.Header.Get("Authorization") + " " + r.URL.Path)
		notFound(w)
	}))
	defer server.Close()
	account := t.TempDir()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for file, text := range map[string]string{"token": "pod-token\n", "namespace": "billing\n", "ca.crt": string(authority)} {
		if err := os.WriteFile(filepath.Join(account, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	host, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)

	for rawURL, namespace := range map[string]string{"kubernetes:": "billing", "kubernetes://": "billing", "kubernetes://Other/": "other"} {
		want := "Bearer pod-token /apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases/shedlock-shedlock-probe"
		if err := openURL(t, rawURL, account); err != nil || got.Load() != want {
			t.Errorf("%s: error %v, request %q; want %q", rawURL, err, got.Load(), want)
		}
	}
	if err := openURL(t, "kubernetes:", t.TempDir()); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), "automountServiceAccountToken") {
		t.Errorf("a pod without an account: %v", err)
	}
}

func TestBadURLs(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for rawURL, want := range map[string]string{
		"kubernetes:":                                   "no pod",
		"kubernetes:billing":                            "kubernetes://NAMESPACE",
		"kubernetes://127.0.0.1:6443":                   "server=",
		"kubernetes://user:password@billing":            "kubernetes://NAMESPACE",
		"kubernetes:?namespace=billing":                 "unknown parameter",
		"kubernetes:?context=absent":                    "absent",
		"kubernetes:?kubeconfig=" + empty:               "no configuration",
		"kubernetes:?kubeconfig=" + empty + "-absent":   "no such file",
		"kubernetes:?server=http://127.0.0.1":           "name the namespace",
		"kubernetes://billing?server=127.0.0.1:8001":    "must be a URL",
		"kubernetes://bill_ing?server=http://127.0.0.1": "inner hyphens",
	} {
		u, err := url.Parse(rawURL)
		if err != nil {
			t.Fatal(err)
		}
		config, namespace, err := parseURL(u, t.TempDir())
		if err == nil {
			_, err = New(config, namespace)
		}
		if !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a configuration error with %q", rawURL, err, want)
		}
	}
	if _, err := New(&rest.Config{}, "billing"); !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("a configuration without a host: %v", err)
	}
}

// A handler is a transport that needs no network.
type handler http.HandlerFunc

func (h handler) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h(reply, r)
	return reply.Result(), nil
}

// over returns a provider whose configuration allows one request a minute.
func over(t *testing.T, h handler) *Provider {
	p, err := New(&rest.Config{Host: "http://127.0.0.1", Transport: h, RateLimiter: flowcontrol.NewTokenBucketRateLimiter(1.0/60, 1)}, "billing")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestOnlyTheServerThrottles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, requests := time.Now(), 0
		p := over(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests++; requests > 2 {
				notFound(w)
				return
			}
			w.Header().Set("Retry-After", "2")
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		})
		for range 50 {
			if _, err := p.Inspect(t.Context(), "job"); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took != 4*time.Second || requests != 52 {
			t.Errorf("%d requests in %v, want 52 in 4s", requests, took)
		}

		requests = 0
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := p.Inspect(ctx, "job"); err == nil || requests != 1 || time.Since(start) != 5*time.Second {
			t.Errorf("with little time: error %v after %d requests, at %v", err, requests, time.Since(start))
		}
	})
}

func TestWriteThatMayHaveLandedIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, writes := time.Now(), 0
		p := over(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				notFound(w)
				return
			}
			writes++
			w.Header().Set("Retry-After", "3")
			http.Error(w, "timeout", http.StatusGatewayTimeout)
		})
		_, err := p.SwapRuns(t.Context(), []shedlock.RunRecord{{Name: "job", Data: "text"}})
		if err == nil || writes != 1 || time.Since(start) != 3*time.Second {
			t.Errorf("error %v after %d writes and %v", err, writes, time.Since(start))
		}
	})
}

func TestAnotherServersNotFoundIsNoFreeLock(t *testing.T) {
	p := over(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		http.NotFound(w, r)
	})
	if record, err := p.Inspect(t.Context(), "job"); err == nil {
		t.Errorf("got %+v, want an error", record)
	}
}

// An API server that has just started refuses everyone until it has read its accounts and roles.
func TestARefusalOfWhatWasAllowedIsTriedAgain(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1)%2 == 1 {
				w.WriteHeader(status)
			} else {
				notFound(w)
			}
		}))
		defer server.Close()
		p, err := New(&rest.Config{Host: server.URL}, "billing")
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		exec := shedlock.New(p, shedlock.WithStoreTimeout(time.Minute))
		for i, wantError := range []bool{true, false, false} {
			if _, err := exec.Inspect(t.Context(), "job"); (err != nil) != wantError {
				t.Errorf("status %d, call %d: got error %v", status, i, err)
			}
		}
	}
}
