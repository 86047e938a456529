package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Check implements [shedlock.Checker]. It reports on the size of the ensemble
// and on who may change the locks.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	return []shedlock.Finding{check(ctx, "ensemble", p.store.checkEnsemble), check(ctx, "access", p.store.checkAccess)}
}

// check names and grades what run finds: a finding with a remedy is a warning.
func check(ctx context.Context, name string, run func() (shedlock.Finding, error)) shedlock.Finding {
	f, err := storeutil.Await(ctx, run)
	if err != nil {
		f = shedlock.Finding{Detail: "not checked: " + err.Error(), Remedy: "See that the server is up and that this user may read that node."}
	}
	if f.Check, f.Severity = name, shedlock.Healthy; f.Remedy != "" {
		f.Severity = shedlock.Warning
	}
	return f
}

func (s *store) checkEnsemble() (shedlock.Finding, error) {
	voters, err := s.voters()
	if voters >= 3 {
		return shedlock.Finding{Detail: fmt.Sprintf("%d members vote", voters)}, nil
	}
	return shedlock.Finding{
		Detail: "fewer than three servers vote, so no lock can be taken or renewed while one is down",
		Remedy: "Run an ensemble of three or five.",
	}, nodeError(configNode, err)
}

func (s *store) checkAccess() (shedlock.Finding, error) {
	acl, _, err := s.conn.GetACL(s.base)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return shedlock.Finding{}, nodeError(s.base, err)
	}
	if slices.ContainsFunc(slices.Concat(acl, s.acl), func(a zk.ACL) bool { return a.Scheme == "world" && a.Perms&^zk.PermRead != 0 }) {
		return shedlock.Finding{
			Detail: "anyone who reaches the server can change locks under " + s.base,
			Remedy: "Unless the network is trusted, connect with a user and password, and restrict the node with setAcl -R.",
		}, nil
	}
	return shedlock.Finding{Detail: "only known users can change locks under " + s.base}, nil
}
