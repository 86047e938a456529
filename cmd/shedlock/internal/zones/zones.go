// Package zones finds time zones, on machines without zone files too.
package zones

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Containers often have no zone files.
)

// Load returns the zone of that name, or UTC for an empty one.
func Load(name string) (*time.Location, error) {
	if name = strings.TrimSpace(name); strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %.64q; write an IANA name with its capitals, such as Asia/Shanghai or UTC", name)
	}
	return zone, nil
}
