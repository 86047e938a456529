package sqlurl

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Foreign is the query of a URL that a hosting platform made for another client,
// such as Prisma, Rails or SQLAlchemy. An opener takes that client's parameters
// out, and puts ours in their place.
type Foreign struct{ url.Values }

// unrelated tune another client or label the URL, and mean nothing for locks.
var unrelated = strings.Fields(`pool_max_conns pgbouncer supa workaround pool pool_mode pool_timeout pool_size pool_min_conns
	pool_max_conn_lifetime pool_max_conn_idle_time pool_health_check_period socket_timeout statement_cache_size
	prepared_statements max_connection_lifetime max_idle_connection_lifetime reconnect encoding server_version`)

// NewForeign returns the query of u without the parameters that mean nothing here.
func NewForeign(u *url.URL) Foreign {
	f := Foreign{u.Query()}
	f.TakeAll(unrelated...)
	return f
}

// Apply returns a copy of u with this query.
func (f Foreign) Apply(u *url.URL) *url.URL {
	changed := *u
	changed.RawQuery = f.Encode()
	return &changed
}

// TakeAll removes the named parameters and returns their values. Clients spell
// one name as ssl-mode, ssl_mode, sslMode and sslmode, so all of those match.
func (f Foreign) TakeAll(names ...string) (values []string) {
	for key, found := range f.Values {
		if slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(key) }) {
			values = append(values, found...)
			f.Del(key)
		}
	}
	return values
}

// Rename gives the values of the named parameters to our parameter.
func (f Foreign) Rename(ours string, names ...string) {
	for _, value := range f.TakeAll(names...) {
		f.Add(ours, value)
	}
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(s string) string { return strings.ToLower(separators.Replace(s)) }

// A TLSMode is what a URL asks of TLS. A higher one is stricter.
type TLSMode int

// The modes, which are those of PostgreSQL's sslmode.
const (
	TLSUnset TLSMode = iota
	TLSDisable
	TLSAllow
	TLSPrefer
	TLSRequire
	TLSVerifyCA
	TLSVerifyFull
)

// String returns the mode as a value of sslmode.
func (m TLSMode) String() string {
	return [...]string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}[m]
}

// tlsModes has the values of sslmode, ssl and sslaccept, folded.
var tlsModes = map[string]TLSMode{
	"disable": TLSDisable, "disabled": TLSDisable, "false": TLSDisable, "0": TLSDisable,
	"allow":  TLSAllow,
	"prefer": TLSPrefer, "preferred": TLSPrefer,
	"require": TLSRequire, "required": TLSRequire, "noverify": TLSRequire, "acceptinvalidcerts": TLSRequire,
	`{"rejectunauthorized":false}`: TLSRequire,
	"verifyca":                     TLSVerifyCA,
	"verifyfull":                   TLSVerifyFull, "verifyidentity": TLSVerifyFull, "strict": TLSVerifyFull,
	"true": TLSVerifyFull, "1": TLSVerifyFull, `{"rejectunauthorized":true}`: TLSVerifyFull,
}

// TakeTLSMode takes the parameters that ask for TLS. If they differ, the
// strictest counts.
func (f Foreign) TakeTLSMode() (mode TLSMode, err error) {
	for _, name := range []string{"sslmode", "ssl", "sslaccept"} {
		for _, value := range f.TakeAll(name) {
			m, ok := tlsModes[fold(value)]
			if !ok {
				err = errors.Join(err, fmt.Errorf("%s=%.40q is unknown; write sslmode=disable, prefer, require, verify-ca or verify-full", name, value))
			}
			mode = max(mode, m)
		}
	}
	return mode, err
}

// Socket returns the path that a host such as %2Fvar%2Frun%2Fdb stands for, and
// the port after it, if any. The path is empty for any other host.
func Socket(u *url.URL) (path, port string) {
	escaped, port, _ := strings.Cut(u.Host, ":")
	if path, err := url.PathUnescape(escaped); err == nil && strings.HasPrefix(path, "/") {
		return path, port
	}
	return "", ""
}
