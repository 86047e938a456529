package redis

import (
	"context"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Check implements [shedlock.Checker]. For each primary it reports on eviction,
// replication and persistence. It reads INFO, and CONFIG only if that is denied.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	primaries, err := p.store.allPrimaries(ctx)
	if err != nil {
		return []shedlock.Finding{finding("cluster", shedlock.Danger, err.Error(), "Check the cluster with redis-cli --cluster check.")}
	}
	var findings []shedlock.Finding
	for _, primary := range primaries {
		for _, f := range p.store.checkNode(ctx, primary.client) {
			if p.store.cluster != nil {
				f.Detail = primary.client.Options().Addr + ": " + f.Detail
			}
			findings = append(findings, f)
		}
	}
	return findings
}

func (s *store) checkNode(ctx context.Context, node *goredis.Client) []shedlock.Finding {
	var info, config map[string]string
	var noWait bool
	err := await(ctx, func() error {
		noWait = denied(node.Do(ctx, "wait", 0, 1).Err())
		text, err := node.Info(ctx).Result()
		if info = parseInfo(text); info["maxmemory_policy"] == "" && (err == nil || denied(err)) {
			// Without this too, the finding says that the policy is unknown.
			config, _ = node.ConfigGet(ctx, "maxmemory*").Result()
			return nil
		}
		return err
	})
	if err != nil {
		return []shedlock.Finding{finding("server", shedlock.Danger, err.Error(), "Check the address, the credentials and that the server is up.")}
	}
	limit, policy := info["maxmemory"], info["maxmemory_policy"]
	if policy == "" {
		limit, policy = config["maxmemory"], config["maxmemory-policy"]
	}
	findings := []shedlock.Finding{checkEviction(limit, policy), s.checkReplication(info, noWait), checkPersistence(info)}
	if info["cluster_enabled"] == "1" && s.cluster == nil {
		findings = append(findings, finding("cluster", shedlock.Danger, "the server is a node of a Redis Cluster, and has only its own slots",
			"Use a redis+cluster:// URL or a ClusterClient."))
	}
	return findings
}

func checkEviction(limit, policy string) shedlock.Finding {
	const check, remedy = "eviction", "Set maxmemory-policy to noeviction, or keep locks on a server that is not a cache."
	switch {
	case policy == "":
		return finding(check, shedlock.Warning, "the eviction policy is unknown, as neither INFO nor CONFIG GET gives it",
			"Make sure that maxmemory-policy is noeviction, or allow this user INFO.")
	case policy == "noeviction":
		return storeutil.Healthy(check, "maxmemory-policy is noeviction")
	case limit == "0":
		return finding(check, shedlock.Warning, fmt.Sprintf("maxmemory-policy %s will drop live locks if maxmemory is ever set", policy), remedy)
	}
	// The volatile policies too: every lock has a time to live.
	return finding(check, shedlock.Danger, fmt.Sprintf("maxmemory-policy %s drops live locks when memory is full", policy), remedy)
}

func (s *store) checkReplication(info map[string]string, noWait bool) shedlock.Finding {
	const check = "replication"
	replicas := parseReplication(info).need
	switch {
	case info["role"] == "":
		return finding(check, shedlock.Warning, "the replicas are unknown, as INFO does not give them",
			"Allow this user INFO, or set replicas to the number that must confirm a lock.")
	case info["role"] != "master":
		return finding(check, shedlock.Danger, "the server is a replica, which is read-only or keeps its writes to itself",
			"Use the primary's address, or a redis+sentinel:// URL.")
	case replicas < s.replicas:
		return finding(check, shedlock.Danger, fmt.Sprintf("a lock needs %d replicas, and the primary has %d", s.replicas, replicas),
			"Repair replication, or set replicas to a lower number.")
	case replicas == 0:
		return storeutil.Healthy(check, "the primary has no replica to fail over to")
	case noWait && s.replicas != 0:
		return finding(check, shedlock.Danger, "locks fail, as they wait for the primary's replicas and WAIT is not allowed",
			"Allow this user WAIT or, if the server has no such command, set replicas to 0.")
	case noWait:
		return finding(check, shedlock.Warning, "WAIT is not allowed, so a failover can lose the latest locks until their holders put them back",
			"If the server has WAIT, allow it and leave out replicas=0 or WithReplicas(0).")
	case s.replicas == 0:
		return finding(check, shedlock.Danger, "locks do not wait for the primary's replicas, so a failover can lose them",
			"Leave out replicas=0 or WithReplicas(0).")
	case s.replicas == automatic && info["min_slaves_good_slaves"] == "":
		return finding(check, shedlock.Warning, "locks wait for the replicas, but a primary that has lost them all goes on alone, even if another took its place",
			"If that is worse than an outage, set min-replicas-to-write on the servers, or replicas here.")
	}
	return storeutil.Healthy(check, "locks wait for replicas, of which the primary has %d", replicas)
}

func checkPersistence(info map[string]string) shedlock.Finding {
	const check, remedy = "persistence", "Set appendonly to yes, and appendfsync to always if they must outlast a power cut."
	switch info["aof_enabled"] {
	case "1":
		return storeutil.Healthy(check, "appendonly is on")
	case "0":
		return finding(check, shedlock.Warning, "appendonly is off, so a restart loses the ticks, pauses and run records that no running process knows", remedy)
	}
	return finding(check, shedlock.Warning, "whether records outlast a restart is unknown, as INFO does not say", remedy)
}

func finding(check string, severity shedlock.Severity, detail, remedy string) shedlock.Finding {
	return shedlock.Finding{Check: check, Severity: severity, Detail: detail, Remedy: remedy}
}
