package mongo_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

const password = "p@ss:w/rd +%"

func refused(t *testing.T, limit time.Duration, storeURL, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	_, err := providers.Open(ctx, storeURL)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "p@ss") || strings.Contains(err.Error(), "p%40ss") {
		t.Errorf("want an error with %q and no password, got %v", want, err)
	}
}

func TestUnreachableServer(t *testing.T) {
	t.Parallel()
	addr, err := servers.FreeAddr()
	must(t, err)
	refused(t, 3*time.Second, "mongodb://"+url.UserPassword("user", password).String()+"@"+addr+"/db", "connection refused")
}

func TestPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	cert, err := servers.NewCertificate()
	must(t, err)
	s := servers.Private(t, servers.Mongo, "--auth", "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", cert.PairFile, "--tlsCAFile", cert.CAFile)
	ownTLS := url.Values{"tls_ca": {cert.CAFile}, "tls_cert": {cert.CertFile}, "tls_key": {cert.KeyFile}}.Encode()
	driversTLS := url.Values{"tls": {"true"}, "tlsCAFile": {cert.CAFile}, "tlsCertificateKeyFile": {cert.PairFile}}.Encode()
	as := func(user, password, params string) string {
		return with(strings.Replace(s.URL, "//", "//"+url.UserPassword(user, password).String()+"@", 1), params)
	}
	createUser := func(name, role string) bson.D {
		return bson.D{{Key: "createUser", Value: name}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{role}}}
	}
	// A server without users lets a local client make the first.
	admin := connect(t, s.URL, options.Client().SetTLSConfig(cert.Client)).Client().Database("admin")
	must(t, admin.RunCommand(t.Context(), createUser("root", "root")).Err())
	db := connect(t, as("root", password, driversTLS+"&authSource=admin"))
	for _, command := range []bson.D{
		{{Key: "createRole", Value: "locker"}, {Key: "roles", Value: bson.A{}}, {Key: "privileges", Value: bson.A{bson.M{
			"resource": bson.M{"db": db.Name(), "collection": "shedLock"}, "actions": bson.A{"find", "insert", "update"},
		}}}},
		createUser("least", "locker"), createUser("reader", "read"),
	} {
		must(t, db.RunCommand(t.Context(), command).Err())
	}

	for i, params := range []string{ownTLS, driversTLS} {
		store := open(t, as("least", password, params)).(interface {
			shedlock.Provider
			shedlock.Batcher
		})
		c := newClaim(fmt.Sprint(i))
		answers, err := store.AcquireBatch(t.Context(), []shedlock.Claim{c})
		must(t, err)
		must(t, errors.Join(answers[0].Err, store.Release(t.Context(), shedlock.Release{Grant: grantOf(c)})))
	}
	_, err = open(t, as("least", password, ownTLS)).(shedlock.RunStore).ReadRuns(t.Context(), []string{"job"})
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "shedLockRuns") {
		t.Errorf("a user with rights to the locks alone read run records with error %v", err)
	}
	newFixture(t, as("least", password, driversTLS)).finds("collection", shedlock.Warning, "not checked")
	if a, err := open(t, as("reader", password, driversTLS)).Acquire(t.Context(), newClaim("job")); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
		t.Errorf("a user who may only read got %+v and error %v", a, err)
	}
	refused(t, patience, as("least", password+"x", ownTLS), "Authentication failed")
	refused(t, patience, with(s.URL, ownTLS), "requires authentication")
	refused(t, patience, as("least", password, ownTLS+"&collection=other"), "not authorized")
	refused(t, 3*time.Second, as("least", password, "tls=true"), "certificate")
}
