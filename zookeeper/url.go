package zookeeper

import (
	"context"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net/url"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

func init() { providers.Register("zookeeper", open) }

// A target is what a URL asks for.
type target struct {
	provider *Provider
	link     *link
	// digest is "user:password", or empty.
	digest string
}

func parseURL(u *url.URL) (*target, error) {
	hosts, err := storeurl.Hosts(u, "2181")
	if err != nil {
		return nil, err
	}
	params := storeurl.Parse(u)
	t := &target{link: &link{
		hosts: hosts, next: rand.N(len(hosts)),
		tls:            params.TLS(params.Bool("tls", false)),
		sessionTimeout: params.Duration("session_timeout", 6*time.Second),
	}}
	access := "open"
	if u.User != nil {
		password, _ := u.User.Password()
		if u.User.Username() == "" || password == "" {
			return nil, storeurl.Invalid("digest authentication needs both a user and a password, as in zookeeper://user:password@host")
		}
		t.digest, access = u.User.Username()+":"+password, "creator"
	}
	access = strings.ToLower(params.String("acl", access))
	if err := params.Done(); err != nil {
		return nil, err
	}
	if d := t.link.sessionTimeout; d < time.Second || d > time.Hour {
		return nil, storeurl.Invalid(`parameter "session_timeout" must be between 1s and 1h, not %v`, d)
	}
	var options []Option
	switch {
	case access == "open":
	case access != "creator":
		return nil, storeurl.Invalid(`parameter "acl" must be open or creator, not %q`, access)
	case t.digest == "" && (t.link.tls == nil || len(t.link.tls.Certificates) == 0):
		return nil, storeurl.Invalid("acl=creator needs a user and password, or a client certificate")
	default:
		options = append(options, WithACL(zk.AuthACL(zk.PermAll)))
	}
	if path := strings.TrimSuffix(u.Path, "/"); path != "" {
		options = append(options, WithPath(path))
	}
	if t.provider, err = configure(options); err != nil {
		return nil, storeurl.Invalid("%v", err)
	}
	return t, nil
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	t, err := parseURL(u)
	if err != nil {
		return nil, err
	}
	p, s, l := t.provider, t.provider.store, t.link
	l.ctx, l.cancel = context.WithCancel(context.Background())
	// The client's log would tell of every reconnection; calls report what matters.
	s.conn, _, err = zk.Connect(l.hosts, l.sessionTimeout,
		zk.WithHostProvider(l), zk.WithDialer(l.dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		l.cancel()
		return nil, err
	}
	p.disconnect = func() {
		// Ending the session is a courtesy, not worth a wait for a server that is gone.
		if s.conn.State() == zk.StateHasSession {
			s.conn.Close()
		} else {
			go s.conn.Close()
		}
		l.cancel()
	}
	_, err = storeutil.Await(ctx, func() (struct{}, error) {
		// One member may drop the connection, as in an election, and the next serve it.
		for {
			if err := t.greet(ctx); !errors.Is(err, zk.ErrConnectionClosed) || ctx.Err() != nil {
				return struct{}{}, err
			}
		}
	})
	if err != nil {
		if s.conn.State() != zk.StateHasSession {
			err = l.withCause(err)
		}
		p.disconnect()
		return nil, err
	}
	return p, nil
}

// greet logs in and writes. The server accepts any password, so only an access
// list can tell a wrong one.
func (t *target) greet(ctx context.Context) error {
	s := t.provider.store
	if t.digest != "" {
		if err := s.conn.AddAuth("digest", []byte(t.digest)); err != nil {
			return err
		}
	}
	if err := s.readClock(ctx); err != nil {
		return err
	}
	_, err := s.inEnsemble()
	return err
}
