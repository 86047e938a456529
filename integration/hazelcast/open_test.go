package hazelcast_test

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

func TestRefusedLogin(t *testing.T) {
	s := servers.Shared(t, servers.Hazelcast)
	for _, url := range []string{s.URL + "?cluster=other", "hazelcast://app:" + servers.Password + "@" + s.Addr} {
		_, err := providers.Open(t.Context(), url)
		if wantError(t, err, "refuses the login"); strings.Contains(err.Error(), servers.Password) {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

func TestDeadAddressIsPassedOver(t *testing.T) {
	s := servers.Shared(t, servers.Hazelcast)
	dead, err := servers.FreeAddr()
	must(t, err)
	// The first address to try is picked at random.
	for range 8 {
		open(t, "hazelcast://"+dead+","+s.Addr)
	}
}

// Only Hazelcast Enterprise has TLS, so a proxy ends it here.
func TestTLS(t *testing.T) {
	s := servers.Shared(t, servers.Hazelcast)
	c, err := servers.NewCertificate()
	must(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: c.Client.Certificates, ClientCAs: c.Client.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	must(t, err)
	defer listener.Close()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			member, err := net.Dial("tcp", s.Addr)
			if err != nil {
				client.Close()
				continue
			}
			for to, from := range map[net.Conn]net.Conn{client: member, member: client} {
				go func() {
					defer to.Close()
					_, _ = io.Copy(to, from)
				}()
			}
		}
	}()
	url := "hazelcast://" + listener.Addr().String()
	open(t, url+"?tls_ca="+c.CAFile+"&tls_cert="+c.CertFile+"&tls_key="+c.KeyFile)
	_, err = providers.Open(t.Context(), url+"?tls=true")
	wantError(t, err, "unknown authority")
}
