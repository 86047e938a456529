// Package storeurl reads the parts of a store URL that all openers have in common.
package storeurl

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Invalid formats an error about a URL that can never work. It wraps
// [shedlock.ErrConfig], which tells a typo from an outage.
func Invalid(format string, args ...any) error { return invalid{fmt.Errorf(format, args...)} }

type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{e.error, shedlock.ErrConfig} }

// Params is a URL's query, from which an opener takes its own parameters. Names
// match in any letter case. Errors are kept for [Params.Rest] or [Params.Done].
type Params struct {
	rest  url.Values
	known []string
	err   error
}

// Parse returns the parameters of u.
func Parse(u *url.URL) *Params { return &Params{rest: u.Query()} }

// String takes a parameter, or returns fallback if it is absent. One that is
// empty or given twice is an error.
func (p *Params) String(name, fallback string) string {
	p.known = append(p.known, name)
	var found []string
	for key, values := range p.rest {
		if strings.EqualFold(strings.TrimSpace(key), name) {
			found = append(found, values...)
			delete(p.rest, key)
		}
	}
	switch {
	case len(found) == 0:
	case len(found) > 1:
		p.fail(fmt.Errorf("parameter %q is given twice", name))
	case strings.TrimSpace(found[0]) == "":
		p.fail(fmt.Errorf("parameter %q is empty; give it a value or leave it out", name))
	default:
		return strings.TrimSpace(found[0])
	}
	return fallback
}

// Bool takes a parameter that is true or false.
func (p *Params) Bool(name string, fallback bool) bool {
	return take(p, name, fallback, "true or false", func(s string) (bool, error) { return strconv.ParseBool(strings.ToLower(s)) })
}

// Int takes a parameter that is a whole number, zero or more.
func (p *Params) Int(name string, fallback int) int {
	return take(p, name, fallback, "a whole number", func(s string) (int, error) {
		n, err := strconv.ParseUint(s, 10, 31)
		return int(n), err
	})
}

// Duration takes a parameter that [shedlock.ParseDuration] reads.
func (p *Params) Duration(name string, fallback time.Duration) time.Duration {
	return take(p, name, fallback, "a duration such as 5s", shedlock.ParseDuration)
}

func take[T any](p *Params, name string, fallback T, want string, parse func(string) (T, error)) T {
	text := p.String(name, "")
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		p.fail(fmt.Errorf("parameter %q must be %s, not %q", name, want, text))
		return fallback
	}
	return value
}

// TLS takes tls_ca, tls_cert and tls_key, which name PEM files, and
// tls_server_name. It returns nil unless on is set or one of them is given.
func (p *Params) TLS(on bool) *tls.Config {
	ca, cert, key := p.String("tls_ca", ""), p.String("tls_cert", ""), p.String("tls_key", "")
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: p.String("tls_server_name", "")}
	if !on && ca+cert+key+config.ServerName == "" {
		return nil
	}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(ca); err != nil {
			p.fail(fmt.Errorf("tls_ca: %w", err))
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			p.fail(fmt.Errorf("tls_ca: %s holds no PEM certificate", ca))
		}
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			p.fail(fmt.Errorf("tls_cert and tls_key must name a certificate and its key: %w", err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

// Rest returns the parameters that were not taken, for a client that checks
// its own, and the first error so far.
func (p *Params) Rest() (url.Values, error) { return p.rest, p.err }

// Done returns the first error so far, or one for a parameter that was not
// taken and is not among those allowed.
func (p *Params) Done(allowed ...string) error {
	for _, key := range slices.Sorted(maps.Keys(p.rest)) {
		if !slices.Contains(allowed, key) {
			known := slices.Sorted(slices.Values(slices.Concat(p.known, allowed)))
			p.fail(fmt.Errorf("unknown parameter %q; the known ones are %s", key, strings.Join(known, ", ")))
		}
	}
	return p.err
}

func (p *Params) fail(err error) {
	if p.err == nil {
		p.err = invalid{err}
	}
}

// Hosts returns the addresses in u as "host:port". A URL without one is an
// error: a silent default of localhost would give each node its own locks.
func Hosts(u *url.URL, defaultPort string) ([]string, error) {
	var addresses []string
	for host := range strings.SplitSeq(u.Host, ",") {
		one := url.URL{Host: host}
		port := one.Port()
		if port == "" {
			port = defaultPort
		}
		if one.Hostname() == "" {
			return nil, Invalid("the URL names no host; write %s://HOST:%s", u.Scheme, defaultPort)
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, Invalid("a port must be between 1 and 65535")
		}
		addresses = append(addresses, net.JoinHostPort(one.Hostname(), port))
	}
	return addresses, nil
}
