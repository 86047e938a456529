package storeurl

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestParams(t *testing.T) {
	for query, want := range map[string]string{
		"":                                     "default true 1 1s false <nil>",
		"ENV=+a+&on=False&n=3&wait=PT1M&own=x": "a false 3 1m0s false <nil>",
		"tls_server_name=h":                    "true <nil>",
		"env=a&Env=b":                          "given twice",
		"env=":                                 "is empty",
		"on=maybe":                             "true or false",
		"n=-1":                                 "whole number",
		"wait=soon":                            "a duration",
		"evn=a":                                `unknown parameter "evn"; the known ones are env, n, on, own, tls_ca`,
		"tls_ca=storeurl.go":                   "no PEM certificate",
		"tls_key=storeurl.go":                  "tls_cert and tls_key",
	} {
		p := Parse(&url.URL{RawQuery: query})
		got := fmt.Sprintln(p.String("env", "default"), p.Bool("on", true), p.Int("n", 1), p.Duration("wait", time.Second), p.TLS(false) != nil, p.Done("own"))
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

func TestHosts(t *testing.T) {
	for host, want := range map[string]string{"a,b:2,[::1]": "[a:1 b:2 [::1]:1] <nil>", "": "no host", ":2": "no host", "a:70000": "65535"} {
		if got := fmt.Sprint(Hosts(&url.URL{Host: host}, "1")); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", host, got, want)
		}
	}
}
