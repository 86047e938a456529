package hazelcast

import (
	"context"
	"fmt"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/storeurl"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// checkFormat refuses a map whose members would deserialize a lock, and so drop
// its trailer. A cluster that does not show its settings is trusted.
func (s *session) checkFormat(ctx context.Context) error {
	if replies, err := s.conn.Call(ctx, s.lockMap.Config()); err == nil && replies[0].MapConfig().Objects {
		return storeurl.Invalid("map %s has the in-memory-format OBJECT; set it to BINARY, the default", s.lockMap.Name)
	}
	return nil
}

// Check implements [shedlock.Checker]. It reads the settings of the maps.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	name := p.store.config.Map
	var maps []protocol.Map
	replies, err := on(ctx, p.store.connected, func(s *session) ([]protocol.Reply, error) {
		maps = []protocol.Map{s.lockMap, s.tickMap, s.runMap}
		return s.conn.Call(ctx, s.lockMap.Config(), s.tickMap.Config(), s.runMap.Config())
	})
	if err != nil {
		return []shedlock.Finding{{
			Check: "maps", Severity: shedlock.Warning, Detail: fmt.Sprintf("their settings cannot be read: %v", err),
			Remedy: fmt.Sprintf("make sure that the maps %s* are BINARY, have a backup, and neither expire nor evict entries", name),
		}}
	}
	eviction := storeutil.Healthy("eviction", "entries neither expire nor are evicted")
	backups := storeutil.Healthy("backups", "a write waits for a backup, if there is a second member")
	for i, m := range maps {
		c := replies[i].MapConfig()
		if (c.Expires || c.Evicts) && eviction.Remedy == "" {
			eviction.Severity, eviction.Detail = shedlock.Danger, fmt.Sprintf("map %s expires or evicts entries, so locks and ticks can vanish", m.Name)
			eviction.Remedy = fmt.Sprintf("give the maps %s* no time-to-live-seconds, max-idle-seconds or eviction", name)
		}
		if c.Backups == 0 && backups.Remedy == "" {
			backups.Severity, backups.Detail = shedlock.Danger, fmt.Sprintf("map %s has no synchronous backup, so a member's crash loses entries", m.Name)
			backups.Remedy = fmt.Sprintf("give the maps %s* a backup-count of 1 or more", name)
		}
	}
	return []shedlock.Finding{eviction, backups, {
		Check: "split brain", Severity: shedlock.Warning,
		Detail: "each side of a divided cluster grants locks unless the maps have split-brain protection, which a client cannot see",
		Remedy: fmt.Sprintf("with several members, give the maps %s* a split-brain-protection-ref that needs a majority", name),
	}}
}
