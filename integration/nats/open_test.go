package nats_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// private starts a server for a test that connects by itself.
func private(t *testing.T, config ...string) *fixture {
	return &fixture{T: calls.T{T: t}, server: servers.Private(t, servers.NATS, config...)}
}

func (f *fixture) fails(url, want string) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), 6*time.Second)
	defer cancel()
	store, err := providers.Open(ctx, url)
	if err == nil {
		store.Close()
	}
	if f.Mentions(err, want); strings.Contains(err.Error(), servers.Password) {
		f.Errorf("the error shows the password: %v", err)
	}
}

func (f *fixture) file(content []byte) string {
	path := filepath.Join(f.TempDir(), "secret")
	f.OK(os.WriteFile(path, content, 0o600))
	return path
}

func (f *fixture) newKey(kind nkeys.PrefixByte) (pair nkeys.KeyPair, public string, seed []byte) {
	pair, err := nkeys.CreatePair(kind)
	f.OK(err)
	public, err = pair.PublicKey()
	f.OK(err)
	seed, err = pair.Seed()
	f.OK(err)
	return pair, public, seed
}

func TestTLSTokenAndDomain(t *testing.T) {
	t.Parallel()
	cert, err := servers.NewCertificate()
	servers.Require(t, err)
	f := private(t, `jetstream {store_dir: ".", domain: hub}`, fmt.Sprintf("authorization {token: %q, timeout: 30}", servers.Password),
		fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 30}", cert.CertFile, cert.KeyFile, cert.CAFile))
	secured := f.server.Addr + "?domain=hub&tls_ca=" + cert.CAFile + "&tls_cert=" + cert.CertFile + "&tls_key=" + cert.KeyFile
	f.Take(f.openURL("nats://"+secured+"&token="+servers.Password), "job")
	f.Refused(f.openURL("nats://"+servers.Password+"@"+secured), "job")
	f.fails("nats://"+servers.Password+"x@"+secured, "Authorization Violation")
	f.fails("nats://"+f.server.Addr+"?tls=true", "certificate")
}

// The user has the rights that the manual lists.
func TestNKeyWithLeastRights(t *testing.T) {
	t.Parallel()
	f := &fixture{T: calls.T{T: t}}
	_, public, seed := f.newKey(nkeys.PrefixByteUser)
	f = private(t, fmt.Sprintf(`authorization {timeout: 30, users: [{nkey: %s, permissions: {subscribe: "_INBOX.>", publish: [
		"$KV.shedlock-locks.>", "$JS.API.STREAM.*.KV_shedlock-locks", "$JS.API.STREAM.MSG.GET.KV_shedlock-locks", "$JS.API.INFO"]}}]}`, public))
	url := "nats://" + f.server.Addr + "?nkey=" + f.file(seed)
	p := f.openURL(url)
	f.Release(p, f.Take(p, "job"))
	for r, err := range executor(p).List(t.Context(), "") {
		f.OK(err)
		_, err = p.Prune(t.Context(), []shedlock.Record{r})
		f.OK(err)
	}
	if r := f.inspect(p, "job"); r.Owner != "" {
		t.Errorf("after pruning, the lock shows as %+v", r)
	}
	f.fails(url+"&bucket=other", "Permissions Violation")
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	f := &fixture{T: calls.T{T: t}}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		f.OK(err)
		return token
	}
	operator, operatorID, _ := f.newKey(nkeys.PrefixByteOperator)
	account, accountID, _ := f.newKey(nkeys.PrefixByteAccount)
	_, systemID, _ := f.newKey(nkeys.PrefixByteAccount)
	_, userID, seed := f.newKey(nkeys.PrefixByteUser)
	withDisk := jwt.NewAccountClaims(accountID)
	withDisk.Limits.DiskStorage = jwt.NoLimit
	f = private(t, "authorization {timeout: 30}", "operator: "+sign(jwt.NewOperatorClaims(operatorID), operator),
		"system_account: "+systemID, "resolver: MEMORY",
		fmt.Sprintf("resolver_preload {%s: %q, %s: %q}", accountID, sign(withDisk, operator), systemID, sign(jwt.NewAccountClaims(systemID), operator)))
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	f.OK(err)
	f.finds(f.openURL("nats://"+f.server.Addr+"?creds="+f.file(creds)), "storage", shedlock.Healthy, "on file")
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	f := setUp(t)
	f.fails(strings.Replace(f.server.URL, "@", "x@", 1), "Authorization Violation")
	f.fails(f.server.URL+"?replicas=3&bucket="+f.bucket, "non-clustered")
	f.fails(private(t, "jetstream: false").server.URL, "JetStream is not enabled")
}
