package redis_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/redis"
)

// eachClient runs test behind a proxy, on a provider from a URL and on one over a
// client that retries and ignores time limits.
func eachClient(t *testing.T, s *servers.Server, test func(*testing.T, *redis.Provider, *proxy.Proxy)) {
	t.Run("URL", func(t *testing.T) {
		link := proxy.New(t, s.Addr)
		test(t, open(t, link.URL(s.URL)), link)
	})
	t.Run("own client", func(t *testing.T) {
		link := proxy.New(t, s.Addr)
		options := must(goredis.ParseURL(link.URL(s.URL)))(t)
		options.ReadTimeout, options.MaxRetries = -1, 10
		client := goredis.NewClient(options)
		defer client.Close()
		p := must(redis.New(client))(t)
		test(t, p, link)
		ok(t, p.Close())
		link.Heal()
		ok(t, client.Ping(t.Context()).Err())
	})
}

func TestOneRoundTrip(t *testing.T) {
	primary, _ := withReplica(t)
	for name, s := range map[string]*servers.Server{"alone": servers.Shared(t, servers.Redis), "with a replica": primary} {
		t.Run(name, func(t *testing.T) {
			eachClient(t, s, func(t *testing.T, p *redis.Provider, link *proxy.Proxy) {
				// The first round connects, and a check for a restart may fall in another.
				fewest := math.MaxInt
				for range 5 {
					before := link.RoundTrips()
					c, batch := ticked(unique(), 1), many(unique(), 10)
					expect(t, p, c, shedlock.Granted)
					expect(t, p, claim(c.Name), shedlock.Held)
					ok(t, extend(t, p, c))
					ok(t, p.Release(t.Context(), shedlock.Release{Grant: grant(c)}))
					acquireAll(t, p, batch)
					releaseAll(t, p, batch)
					fewest = min(fewest, link.RoundTrips()-before)
				}
				if fewest != 6 {
					t.Errorf("6 calls took %d round trips", fewest)
				}
			})
		})
	}
}

func TestCancelledCallReturnsAndSparesOthers(t *testing.T) {
	eachClient(t, servers.Shared(t, servers.Redis), func(t *testing.T, p *redis.Provider, link *proxy.Proxy) {
		// Both calls have the same deadline, as two under one request would.
		shared, stop := context.WithTimeout(t.Context(), 4*time.Second)
		defer stop()
		cancelled, cancel := context.WithCancel(shared)
		defer cancel()
		for link.Open() < 2 {
			var wg sync.WaitGroup
			for range 2 {
				wg.Go(func() { _, _ = p.Inspect(t.Context(), "warm") })
			}
			wg.Wait()
		}
		link.HoldReplies()
		other, sent, name := make(chan error), make(chan struct{}), unique()
		link.OnRequest(name, func() { close(sent) })
		go func() {
			_, err := p.Inspect(shared, name)
			other <- err
		}()
		<-sent
		time.AfterFunc(50*time.Millisecond, cancel)
		_, err := p.Inspect(cancelled, unique())
		is(t, err, context.Canceled)
		// Had the call sat out the deadline, the other would fail.
		link.Heal()
		ok(t, <-other)
	})
}

func TestClientDoesNotRepeatARelease(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	admin := connect(t, s)
	eachClient(t, s, func(t *testing.T, p *redis.Provider, link *proxy.Proxy) {
		warm := many(unique(), 1)
		acquireAll(t, p, warm)
		releaseAll(t, p, warm)
		l := must(executor(p).Acquire(t.Context(), shedlock.Config{Name: unique(), AtMostFor: long}))(t)
		link.DropReplies()
		released := make(chan error)
		go func() { released <- l.Release(t.Context()) }()
		eventually(t, "the release landed", func() bool { return admin.Exists(t.Context(), keyspace+l.Name()).Val() == 0 && link.Dropped() > 0 })
		link.Heal()
		ok(t, <-released)
	})
}

func testServerClosedAnIdleConnection(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	p := open(t, s.URL)
	expect(t, p, claim("job"), shedlock.Granted)
	ok(t, s.Restart(t.Context()))
	// No executor is there to repeat this, and the server has forgotten the script.
	expect(t, p, claim("other"), shedlock.Granted)
}

func testForbiddenNameFailsAlone(t *testing.T) {
	s := servers.Private(t, servers.Redis, "--user", "default", "on", "nopass", "+@all", "~job-lock:default:ok*")
	exec := executor(open(t, s.URL))
	must(exec.Inspect(t.Context(), "ok"))(t)
	_, err := open(t, s.URL).ReadRuns(t.Context(), []string{"ok"})
	is(t, err, errors.ErrUnsupported)
	var wg sync.WaitGroup
	for i, c := range many("ok", 100) {
		forbidden := i%10 == 5
		if forbidden {
			c.Name = "not-" + c.Name
		}
		wg.Go(func() {
			_, err := exec.Acquire(t.Context(), shedlock.Config{Name: c.Name, AtMostFor: long, Tick: c.Tick})
			if _, failed := errors.AsType[*shedlock.StoreError](err); failed != forbidden || !failed && err != nil {
				t.Errorf("%s: got error %v", c.Name, err)
			}
		})
	}
	wg.Wait()
}

// rights are those in the manual.
const rights = "~job-lock:* +eval +evalsha +time +mget +set +del +exists +pttl +pexpire +scan"

func testLeastRights(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	worksWith(t, rights, "redis://app:pw@"+s.Addr, s)
}

func worksWith(t *testing.T, rights, url string, nodes ...*servers.Server) {
	user := []any{"acl", "setuser", "app", "on", ">pw"}
	for right := range strings.FieldsSeq(rights) {
		user = append(user, right)
	}
	for _, node := range nodes {
		ok(t, connect(t, node).Do(t.Context(), user...).Err())
	}
	p, claims := open(t, with(url, "env", unique())), many("job", 2)
	acquireAll(t, p, claims)
	ok(t, extend(t, p, claims[0]))
	ok(t, p.Release(t.Context(), shedlock.Release{Grant: grant(claims[1]), Abandon: true}))
	record(t, p, claims[0].Name, "running")
	if got := list(t, p, ""); len(got) != 1 {
		t.Errorf("listed %+v", got)
	}
	must(executor(p).Unlock(t.Context(), claims[0].Name, true))(t)
}
