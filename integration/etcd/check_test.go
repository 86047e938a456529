package etcd_test

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/etcd"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	runAll(t, versions, map[string]serverTest{"Endpoints": testEndpoints, "Full": testFullDatabase, "StatusNeedsRoot": testStatusNeedsRoot})
}

func finds(t *testing.T, c shedlock.Checker, check string, severity shedlock.Severity, text string) {
	t.Helper()
	findings := c.Check(t.Context())
	if !slices.ContainsFunc(findings, func(f shedlock.Finding) bool {
		return f.Check == check && f.Severity == severity && strings.Contains(f.Detail+f.Remedy, text)
	}) {
		t.Fatalf("got %+v, want %s: %s with %q", findings, check, severity, text)
	}
}

func testEndpoints(t *testing.T, shared *servers.Server) {
	one, other := servers.Private(t, shared.Store), servers.Private(t, shared.Store)
	p := open(t, one.URL+","+other.Addr)
	finds(t, p, "cluster", shedlock.Danger, "different clusters")
	finds(t, openWithoutStatus(t, one.URL+","+other.Addr), "cluster", shedlock.Danger, "different clusters")
	ok(t, other.Kill())
	finds(t, p, "member", shedlock.Warning, other.Addr)
	finds(t, p, "member", shedlock.Healthy, one.Addr)
}

// openWithoutStatus returns a provider to which every member refuses its status,
// as etcd 3.6.4 does to all users but root.
func openWithoutStatus(t *testing.T, url string) *etcd.Provider {
	refuse := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if path.Base(method) == "Status" {
			return rpctypes.ErrGRPCPermissionDenied
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	p, err := etcd.New(dial(t, url, func(c *clientv3.Config) { c.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(refuse)} }))
	ok(t, err)
	return p
}

func testStatusNeedsRoot(t *testing.T, s *servers.Server) {
	finds(t, openWithoutStatus(t, s.URL), "member", shedlock.Healthy, "only to root")
}

func testFullDatabase(t *testing.T, shared *servers.Server) {
	s := servers.Private(t, shared.Store, "--quota-backend-bytes=1000000")
	p, client := open(t, s.URL), dial(t, s.URL)
	eventually(t, "the quota is used up", func() bool {
		_, err := client.Put(t.Context(), "filler", strings.Repeat("x", 200_000))
		return errors.Is(err, rpctypes.ErrNoSpace)
	})
	eventually(t, "the alarm is raised", func() bool {
		reply, err := client.AlarmList(t.Context())
		return err == nil && len(reply.Alarms) > 0
	})
	finds(t, p, "member", shedlock.Danger, "alarm disarm")
	finds(t, openWithoutStatus(t, s.URL), "member", shedlock.Danger, "alarm disarm")
	_, err := p.Acquire(t.Context(), claim("job", long))
	mentions(t, err, "alarm disarm")
}

func TestCheckCompaction(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.Etcd34)
	p, client := open(t, s.URL), dial(t, s.URL)
	finds(t, p, "compaction", shedlock.Healthy, "yet")
	together(100, func(int) {
		for range 100 {
			if _, err := client.Put(t.Context(), "filler", ""); err != nil {
				t.Error(err)
			}
		}
	})
	finds(t, p, "compaction", shedlock.Warning, "--auto-compaction-retention")
	_, err := client.Compact(t.Context(), 5000, clientv3.WithCompactPhysical())
	ok(t, err)
	finds(t, p, "compaction", shedlock.Healthy, "are compacted")
}
