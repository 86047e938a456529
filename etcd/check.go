package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// longHistory is the number of revisions from which etcd should have compacted.
const longHistory = 10_000

// Check implements [shedlock.Checker]. It reports on each endpoint, on whether
// they are one cluster, and on whether etcd compacts its history.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	endpoints := p.client.Endpoints()
	findings, clusters := make([]shedlock.Finding, len(endpoints)), make([]uint64, len(endpoints))
	var wg sync.WaitGroup
	for i, endpoint := range endpoints {
		wg.Go(func() { findings[i], clusters[i] = p.checkMember(ctx, endpoint) })
	}
	history := p.checkHistory(ctx)
	wg.Wait()
	clusters = slices.DeleteFunc(clusters, func(id uint64) bool { return id == 0 })
	if len(slices.Compact(clusters)) > 1 {
		findings = append(findings, shedlock.Finding{
			Check: "cluster", Severity: shedlock.Danger,
			Detail: "the endpoints belong to different clusters, each of which grants its own locks",
			Remedy: "List the members of one cluster only.",
		})
	}
	return append(findings, history)
}

// checkMember also returns the ID of the member's cluster, or zero.
func (p *Provider) checkMember(ctx context.Context, endpoint string) (shedlock.Finding, uint64) {
	f := shedlock.Finding{Check: "member", Severity: shedlock.Healthy}
	s, err := p.client.Status(ctx, endpoint)
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		s, err = p.statusWithoutRoot(ctx, endpoint)
	}
	if err != nil {
		f.Severity, f.Detail = shedlock.Warning, fmt.Sprintf("%s gives no status: %v", endpoint, err)
		f.Remedy = "Start the member or correct its address; locks work while most members are up."
		return f, 0
	}
	f.Detail = fmt.Sprintf("%s runs etcd %s with %.1f MB of data", endpoint, s.Version, float64(s.DbSize)/1e6)
	if s.Version == "" {
		f.Detail = endpoint + " answers, but tells its version and size only to root"
	}
	if faults := strings.Join(s.Errors, "; "); faults != "" {
		f.Severity, f.Detail = shedlock.Danger, f.Detail+" and reports: "+faults
		f.Remedy = "Bring most members up and in touch with each other, and see etcdctl alarm list."
		if strings.Contains(faults, "NOSPACE") {
			f.Remedy = "No lock can be taken until you " + noSpaceRemedy + "."
		}
	}
	return f, s.Header.GetClusterId()
}

// statusWithoutRoot gets the part of a member's status that any user may ask for
// in other ways: its cluster and, if allowed, the alarms. Some releases of etcd 3.6 give the
// status itself only to root.
func (p *Provider) statusWithoutRoot(ctx context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	conn, err := p.client.Dial(endpoint)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	members, err := clientv3.NewClusterFromClusterClient(etcdserverpb.NewClusterClient(conn), p.client).MemberList(ctx)
	if err != nil {
		return nil, err
	}
	s := &clientv3.StatusResponse{Header: members.Header}
	if reply, err := p.client.AlarmList(ctx); err == nil {
		s.Errors = storeutil.Map(reply.Alarms, (*etcdserverpb.AlarmMember).String)
	}
	return s, nil
}

// checkHistory matters because each run adds revisions, which etcd keeps by
// default until its quota is full.
func (p *Provider) checkHistory(ctx context.Context) shedlock.Finding {
	f := shedlock.Finding{Check: "compaction", Severity: shedlock.Healthy, Detail: "old revisions are compacted"}
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.client.Get(ctx, p.locks, clientv3.WithRev(1))
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
	case err != nil:
		f.Severity, f.Detail = shedlock.Warning, fmt.Sprintf("the history cannot be read: %v", classify(err))
		f.Remedy = "Check that the server answers and that the user may read the locks."
	default:
		f.Detail = fmt.Sprintf("none of %d revisions has been compacted yet", reply.Header.Revision)
		if reply.Header.Revision >= longHistory {
			f.Severity, f.Remedy = shedlock.Warning, "Start etcd with --auto-compaction-retention=1h, or it will fill its quota and refuse locks."
		}
	}
	return f
}
