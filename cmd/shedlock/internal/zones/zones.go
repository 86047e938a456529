// Package zones finds time zones, on machines without zone files too.
package zones

import (
	"time"
	_ "time/tzdata" // Containers often have no zone files.

	"github.com/shedlock-go/shedlock"
)

// Load is [shedlock.ParseZone] with the zone database built in.
func Load(name string) (*time.Location, error) { return shedlock.ParseZone(name) }
