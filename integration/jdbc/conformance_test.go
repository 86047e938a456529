package jdbc_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/jdbc"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// An updateLink aims at the next update, for a table where no write has the owner.
type updateLink struct{ *proxy.Proxy }

func (l updateLink) OnRequest(_ string, do func()) { l.Proxy.OnRequest("SKIP LOCKED", do) }

// conform runs the suite on the site's table. open gets the site as a node sees it.
func (s *site) conform(options providertest.Options, open func(s *site, node int) shedlock.Provider) {
	options.Strict, options.ClaimsCarryDeadline = true, true
	options.Delete = func(ctx context.Context, name string) error {
		_, err := s.admin.ExecContext(ctx, s.sql("DELETE FROM TBL WHERE name = ?"), name)
		return err
	}
	options.StallWrites = func(context.Context, string) (func(), error) { return s.stall(s.dump()...), nil }
	if !s.is(servers.SQLite) {
		options.OpenThroughLink = func(t *testing.T) (shedlock.Provider, providertest.Link) {
			linked, link := s.with(t), proxy.New(t, s.server.Addr)
			linked.url.Host = link.Addr()
			p := open(linked, 0)
			if p.Traits().NoOwner {
				return p, updateLink{link}
			}
			return p, link
		}
	}
	var nodes atomic.Int32
	providertest.Run(s.T, func(t *testing.T) shedlock.Provider { return open(s.with(t), int(nodes.Add(1)-1)%3) }, options)
}

func (s *site) conformByURL(options providertest.Options, params ...string) {
	s.conform(options, func(s *site, _ int) shedlock.Provider { return s.open(params...) })
}

// conformOverPools gives each node a pool with its own settings.
func (s *site) conformOverPools(options providertest.Options, settings [3]string, more ...jdbc.Option) {
	s.conform(options, func(s *site, node int) shedlock.Provider { return s.over(s.pool(settings[node]), more...) })
}

func TestConformance(t *testing.T) {
	// MariaDB's default collation takes every emoji for U+FFFD.
	folding := func(s *site) providertest.Options {
		return providertest.Options{FoldsNames: s.isMySQL(), NoEmoji: s.is(servers.MariaDB)}
	}
	cases := []struct {
		name   string
		stores []*servers.Store
		run    func(s *site)
	}{
		{"ours", append(databases[:4:4], servers.PgBouncer), func(s *site) {
			// SQLite flushes thrice for each of thousands of commits, one at a time.
			s.conformByURL(providertest.Options{}, s.pick("", "", "_synchronous=OFF"))
		}},
		{"java", networked, func(s *site) {
			s.javaTable()
			s.conformByURL(folding(s), "timezone=Asia/Shanghai")
		}},
		{"nullable-with-odd-pools", mysqls, func(s *site) {
			s.tableOf("TIMESTAMP(3)")
			s.conformOverPools(folding(s), [3]string{
				"clientFoundRows=true&parseTime=true&loc=Asia%2FTokyo&time_zone=%27Asia%2FTokyo%27&sql_mode=%27%27&charset=latin1",
				"interpolateParams=true&time_zone=%27America%2FLos_Angeles%27&sql_mode=%27ANSI,NO_BACKSLASH_ESCAPES%27",
				"autocommit=0&" + map[bool]string{true: "transaction", false: "tx"}[s.is(servers.MySQL)] + "_isolation=%27SERIALIZABLE%27",
			})
		}},
		{"auto-updating", mysqls, func(s *site) {
			s.exec(`CREATE TABLE TBL (name VARCHAR(64) COLLATE utf8_bin NOT NULL,
				lock_until TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
				locked_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3), locked_by VARCHAR(255) COLLATE utf8_bin NOT NULL,
				PRIMARY KEY (name)) ENGINE=InnoDB DEFAULT CHARSET=utf8 COLLATE=utf8_bin`)
			s.conformByURL(providertest.Options{FoldsNames: true, NoEmoji: true})
		}},
		{"timestamptz-with-odd-pools", []*servers.Store{servers.Postgres}, func(s *site) {
			s.tableOf("TIMESTAMPTZ")
			s.conformOverPools(providertest.Options{}, [3]string{
				"timezone=Asia/Tokyo&default_query_exec_mode=simple_protocol", "timezone=America/Los_Angeles&DateStyle=German", "",
			}, jdbc.WithTimeZone(s.zone("Asia/Shanghai")))
		}},
	}
	// A suite mostly sleeps, so more of them run at once than t.Parallel allows.
	var wg sync.WaitGroup
	slots := make(chan struct{}, 3)
	for _, c := range cases {
		for _, store := range c.stores {
			wg.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				t.Run(c.name+"/"+store.Name, func(t *testing.T) { c.run(newSite(t, servers.Shared(t, store))) })
			})
		}
	}
	wg.Wait()
}
