package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
)

// translate rewrites a URL that was made for another client in our form, and
// returns what it asks of TLS.
func translate(u *url.URL) (*url.URL, sqlurl.TLSMode, error) {
	f := sqlurl.NewForeign(u)
	mode, err := f.TakeTLSMode()
	for name, asks := range map[string]sqlurl.TLSMode{"ssl_verify_cert": sqlurl.TLSVerifyCA, "ssl_verify_identity": sqlurl.TLSVerifyFull} {
		for _, value := range f.TakeAll(name) {
			if !strings.EqualFold(value, "false") {
				mode = max(mode, asks)
			}
		}
	}
	if key := f.TakeAll("ssl_key"); key != nil {
		f.Values["tls_key"] = append(f.Values["tls_key"], key...)
		f.Rename("tls_cert", "ssl_cert")
	}
	// Without a key, Prisma means the server's certificate by sslcert.
	f.Rename("tls_ca", "ssl_ca", "ssl_cert")
	f.Rename("socket", "socket", "unix_socket", "socket_path")
	for _, value := range f.TakeAll("connect_timeout") {
		f.Add("timeout", value+"s")
	}
	socket, _ := sqlurl.Socket(u)
	if socket != "" {
		f.Add("socket", socket)
	}
	return f.Apply(u), mode, err
}

// applyTLSMode sets up TLS as MySQL's own client does for its ssl-mode. Any
// certificates that the URL names are in config already.
func applyTLSMode(config *mysql.Config, mode sqlurl.TLSMode) error {
	switch {
	case mode == sqlurl.TLSUnset:
	case config.TLSConfig != "" || config.AllowFallbackToPlaintext:
		return errors.New("give either ssl-mode or the driver's tls parameters, not both")
	case mode == sqlurl.TLSDisable && config.TLS != nil:
		return errors.New("the URL turns TLS off and names certificates; leave out one of them")
	case mode == sqlurl.TLSDisable:
	case mode == sqlurl.TLSVerifyFull:
		config.TLSConfig = "true"
	case mode == sqlurl.TLSVerifyCA || config.TLS != nil && config.TLS.RootCAs != nil:
		config.TLS = withoutHostCheck(config.TLS)
	case config.TLS != nil:
		config.TLS.InsecureSkipVerify = config.TLS.ServerName == ""
	case mode == sqlurl.TLSRequire:
		config.TLSConfig = "skip-verify"
	default:
		config.TLSConfig = "preferred"
	}
	return nil
}

// withoutHostCheck makes c, which may be nil, check who signed the server's
// certificate, and its name only if tls_server_name gave one.
func withoutHostCheck(c *tls.Config) *tls.Config {
	if c == nil {
		c = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	c.InsecureSkipVerify = true
	c.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{DNSName: c.ServerName, Roots: c.RootCAs, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(cert)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return c
}
