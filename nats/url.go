package nats

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() { providers.Register("nats", open) }

var validDomain = regexp.MustCompile(`^[^\s.*>]*$`)

// A target is what a URL asks for.
type target struct {
	settings
	hosts   []string
	domain  string
	options []natsgo.Option
}

func parseURL(u *url.URL) (*target, error) {
	hosts, err := storeurl.Hosts(u, "4222")
	if err != nil {
		return nil, err
	}
	if strings.Trim(u.Path, "/") != "" {
		return nil, storeurl.Invalid("a NATS URL has no path; name the bucket with ?bucket=")
	}
	params := storeurl.Parse(u)
	t := &target{
		bucket: params.String("bucket", defaultBucket), replicas: params.Int("replicas", 0),
		hosts:  hosts,
		domain: params.String("domain", ""),
	}
	login, loginErr := parseLogin(u.User, params)
	tlsConfig := params.TLS(params.Bool("tls", false))
	if err := errors.Join(params.Done(), loginErr, t.validate()); err != nil {
		return nil, err
	}
	if !validDomain.MatchString(t.domain) {
		return nil, storeurl.Invalid(`parameter "domain" must have no space, ".", "*" or ">"`)
	}
	t.options = append(login,
		natsgo.Name("shedlock"),
		// Come back soon enough to restore a lost bucket, however long the outage was.
		natsgo.MaxReconnects(-1), natsgo.IgnoreAuthErrorAbort(),
		natsgo.ReconnectWait(200*time.Millisecond), natsgo.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		// A buffered claim would be sent after its caller has given up.
		natsgo.ReconnectBufSize(-1),
		// Leave a silent server within six seconds.
		natsgo.PingInterval(2*time.Second), natsgo.MaxPingsOutstanding(2), natsgo.FlusherTimeout(5*time.Second),
		// The default handler prints; calls report what matters.
		natsgo.ErrorHandler(func(*natsgo.Conn, *natsgo.Subscription, error) {}),
	)
	if tlsConfig != nil {
		t.options = append(t.options, natsgo.Secure(tlsConfig))
	}
	return t, nil
}

// parseLogin returns the option for the URL's way to log in, if it has one.
func parseLogin(user *url.Userinfo, params *storeurl.Params) ([]natsgo.Option, error) {
	token, creds, seed := params.String("token", ""), params.String("creds", ""), params.String("nkey", "")
	var ways []natsgo.Option
	if password, ok := user.Password(); ok {
		ways = append(ways, natsgo.UserInfo(user.Username(), password))
	} else if user != nil {
		// As in every NATS client, a user without a password is a token.
		ways = append(ways, natsgo.Token(user.Username()))
	}
	if token != "" {
		ways = append(ways, natsgo.Token(token))
	}
	if creds != "" {
		if _, err := os.Stat(creds); err != nil {
			return nil, storeurl.Invalid("creds: %w", err)
		}
		ways = append(ways, natsgo.UserCredentials(creds))
	}
	if seed != "" {
		way, err := natsgo.NkeyOptionFromSeed(seed)
		if err != nil {
			return nil, storeurl.Invalid("nkey must name a file with a user's seed: %w", err)
		}
		ways = append(ways, way)
	}
	if len(ways) > 1 {
		return nil, storeurl.Invalid("give only one of a user and password, token, creds and nkey")
	}
	return ways, nil
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	t, err := parseURL(u)
	if err != nil {
		return nil, err
	}
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	js, err := t.jetStream(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	p := newProvider(js, t.settings)
	p.ownsConn = true
	if err := p.store.Probe(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// connect returns when ctx ends, which the client's Connect cannot do.
func (t *target) connect(ctx context.Context) (*natsgo.Conn, error) {
	var conn *natsgo.Conn
	done := make(chan error)
	go func() {
		var err error
		conn, err = natsgo.Connect(strings.Join(t.hosts, ","), t.options...)
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if errors.Is(err, natsgo.ErrNoServers) {
			err = shedlock.Transient(err)
		}
		if err != nil {
			return nil, fmt.Errorf("connect: %w", err)
		}
		return conn, nil
	}
}

func (t *target) jetStream(conn *natsgo.Conn) (jetstream.JetStream, error) {
	if t.domain == "" {
		return jetstream.New(conn)
	}
	return jetstream.NewWithDomain(conn, t.domain)
}
