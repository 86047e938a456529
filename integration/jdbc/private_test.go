package jdbc_test

import (
	"regexp"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// These need a server of their own, so they share one.
func TestPrivateServer(t *testing.T) {
	t.Parallel()
	for _, store := range networked {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			certificate, err := servers.NewCertificate()
			if err != nil {
				t.Fatal(err)
			}
			args := []string{"--ssl-cert=" + certificate.CertFile, "--ssl-key=" + certificate.KeyFile}
			if store == servers.Postgres {
				args = []string{"--ssl=on", "--ssl_cert_file=" + certificate.CertFile, "--ssl_key_file=" + certificate.KeyFile}
			}
			server := servers.Private(t, store, args...)
			t.Run("FreshClientsRace", func(t *testing.T) { newSite(t, server).testFreshClientsRace() })
			t.Run("TLS", func(t *testing.T) { newSite(t, server).testTLS(certificate) })
			t.Run("ReadOnly", func(t *testing.T) { newSite(t, server).testReadOnly() })
		})
	}
}

func (s *site) testFreshClientsRace() {
	before := len(s.server.Log())
	// There is no table at first, and then there is a row.
	for range 2 {
		s.race(func() shedlock.Provider { return s.over(s.pool("")) })
	}
	if log := s.server.Log()[before:]; regexp.MustCompile(`ERROR|FATAL`).MatchString(log) {
		s.Fatalf("the server logged:\n%s", log)
	}
}

func (s *site) testTLS(certificate *servers.Certificate) {
	s.url.RawQuery = ""
	link := proxy.New(s.T, s.server.Addr)
	s.url.Host = link.Addr()
	link.OnRequest(s.table, func() { s.Error("a statement went out in the clear") })
	s.take(s.open("tls_ca="+certificate.CAFile), "job")
	s.held(s.open(s.pick("tls=skip-verify", "sslmode=verify-full&sslrootcert="+certificate.CAFile, "")), "job")
	for _, params := range []string{s.pick("tls=true", "sslmode=verify-full", ""), "tls_ca=" + certificate.CAFile + "&tls_server_name=other"} {
		_, err := providers.Open(s.Context(), s.address(params))
		s.fails(err, "certificate")
	}
}

func (s *site) testReadOnly() {
	p := s.open()
	s.release(p, s.take(p, "free"))
	s.winsBatch(p, "held", "also held")
	setReadOnly := func(on string) {
		if s.isMySQL() {
			s.exec("SET GLOBAL read_only = " + on)
			return
		}
		s.exec("ALTER SYSTEM SET default_transaction_read_only = " + on)
		s.exec("SELECT pg_reload_conf()")
		s.eventually("the setting applied", func() bool { return s.text("SHOW default_transaction_read_only") == on })
	}
	setReadOnly("on")
	s.eventually("claims failed", func() bool { _, err := p.Acquire(s.Context(), claim("held", long)); return err != nil })
	for _, name := range []string{"free", "held", "also held", "new"} {
		s.refuses(p, name, "read-only", "primary", "proxy")
	}
	_, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), claims("held", "also held"))
	s.fails(err, "read-only")
	s.finds(s.open(), "read-only", shedlock.Danger, "primary")
	if r, err := p.Inspect(s.Context(), "held"); err != nil || !r.Held {
		s.Fatalf("got %+v, %v", r, err)
	}
	setReadOnly("off")
	s.take(p, "free")
}
