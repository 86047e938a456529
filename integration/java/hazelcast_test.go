package java_test

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// TestHazelcast runs node/Hazelcast.java in place of ShedLock's provider. That has
// no keep-alive, and its value has neither an owner nor a start.
func TestHazelcast(t *testing.T) {
	t.Parallel()
	east.process(t) // Without Java, no server is needed.
	s := servers.Shared(t, servers.Hazelcast)
	f := newFleet(t, east.open(t, "Hazelcast", "addr="+s.Addr), s.URL)
	if !t.Run("skip", f.takeTurns) {
		return
	}
	together(t, map[string]func(*testing.T){
		"takeover of Java": func(t *testing.T) { takeover(t, f.java, f.golang) },
		"takeover of Go":   func(t *testing.T) { takeover(t, f.golang, f.java) },
		"at-least of Java": func(t *testing.T) { atLeast(t, f.java, f.golang) },
		"at-least of Go":   func(t *testing.T) { atLeast(t, f.golang, f.java) },
		"keep-alive of Go": func(t *testing.T) { keepAlive(t, f.golang, f.java) },
		"pause":            f.pause,
		"ticks and tokens": f.ticksAndTokens,
		"unlock": func(t *testing.T) {
			name := newName()
			take(t, f.java, shedlock.Config{Name: name, AtMostFor: long})
			_, err := f.golang.Unlock(t.Context(), name, true)
			must(t, err)
			wins(t, f.java, name, time.Time{})
		},
		// Each length of a key has its own path through the hash that finds its partition.
		"names": func(t *testing.T) {
			for _, suffix := range []string{"", "a", "é", "报", "🔒", "@host"} {
				name := newName() + suffix
				take(t, f.golang, shedlock.Config{Name: name, AtMostFor: long})
				skips(t, f.java, name)
			}
		},
		"late unlock of Java": func(t *testing.T) {
			name := newName() + "é🔒"
			release := take(t, f.java, shedlock.Config{Name: name, AtMostFor: time.Second})
			wins(t, f.golang, name, time.Time{})
			release()
			skips(t, f.java, name)
			skips(t, f.golang, name)
		},
	})
}
