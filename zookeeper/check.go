package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
)

const configNode = "/zookeeper/config"

type topology struct {
	session    int64
	standalone bool
}

// voters counts the voting members of the ensemble; a standalone server has none.
func (p *Provider) voters() (int, error) {
	config, _, err := p.conn.Get(configNode)
	return strings.Count(string(config), ":participant"), err
}

// catchUp makes the next reads show all that was written so far. A member of
// an ensemble may lag, and would then refuse a lock that has been released.
func (p *Provider) catchUp() error {
	t := p.topology.Load()
	if session := p.conn.SessionID(); t == nil || t.session != session {
		voters, err := p.voters()
		if err != nil && !isAny(err, zk.ErrNoNode, zk.ErrNoAuth) {
			return explain(configNode, err)
		}
		t = &topology{session, err == nil && voters == 0}
		p.topology.Store(t)
	}
	if t.standalone {
		return nil
	}
	// A transaction, even one that fails, is applied after all earlier ones. A
	// sync is not: the leader answers it before applying what it has committed.
	if _, err := p.conn.Multi(&zk.CheckVersionRequest{Path: p.base, Version: -1}); !errors.Is(err, zk.ErrNoNode) {
		return explain(p.base, err)
	}
	return nil
}

// Check implements [shedlock.Checker]. It reports on the size of the ensemble
// and on who may change the locks.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	return []shedlock.Finding{check(ctx, "ensemble", p.checkEnsemble), check(ctx, "access", p.checkAccess)}
}

// check names and grades what run finds: a finding with a remedy is a warning.
func check(ctx context.Context, name string, run func() (shedlock.Finding, error)) shedlock.Finding {
	var f shedlock.Finding
	if err := detached(ctx, func() (err error) {
		f, err = run()
		return err
	}); err != nil {
		return shedlock.Finding{
			Check: name, Severity: shedlock.Warning, Detail: "not checked: " + err.Error(),
			Remedy: "See that the server is up and that this user may read that node.",
		}
	}
	if f.Check, f.Severity = name, shedlock.Healthy; f.Remedy != "" {
		f.Severity = shedlock.Warning
	}
	return f
}

func (p *Provider) checkEnsemble() (shedlock.Finding, error) {
	voters, err := p.voters()
	if voters >= 3 {
		return shedlock.Finding{Detail: fmt.Sprintf("%d members vote", voters)}, nil
	}
	return shedlock.Finding{
		Detail: "fewer than three servers vote, so no lock can be taken or renewed while one is down",
		Remedy: "Run an ensemble of three or five.",
	}, explain(configNode, err)
}

func (p *Provider) checkAccess() (shedlock.Finding, error) {
	acl, _, err := p.conn.GetACL(p.base)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return shedlock.Finding{}, explain(p.base, err)
	}
	if slices.ContainsFunc(slices.Concat(acl, p.acl), func(a zk.ACL) bool { return a.Scheme == "world" && a.Perms&^zk.PermRead != 0 }) {
		return shedlock.Finding{
			Detail: "anyone who reaches the server can change locks under " + p.base,
			Remedy: "Unless the network is trusted, connect with a user and password, and restrict the node with setAcl -R.",
		}, nil
	}
	return shedlock.Finding{Detail: "only known users can change locks under " + p.base}, nil
}
