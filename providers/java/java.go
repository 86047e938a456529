// Package java has the formats that Java's ShedLock uses in several stores.
package java

import (
	"strings"
	"time"
)

// Time writes t as Java does: in UTC with three fraction digits, a fixed width
// that sorts as text.
func Time(t time.Time) string {
	// Only the RFC 3339 layouts are fast. The nanosecond keeps trailing zeros.
	s := t.UTC().Truncate(time.Millisecond).Add(1).Format(time.RFC3339Nano)
	return strings.TrimSuffix(s, "000001Z") + "Z"
}

// ParseTime reads what [Time] writes, with any number of fraction digits.
func ParseTime(s string) (time.Time, error) { return time.Parse(time.RFC3339Nano, s) }

// Added returns the value of a lock's key in Redis and etcd.
func Added(since time.Time, owner string) string { return "ADDED:" + Time(since) + "@" + owner }

// ParseAdded reads what [Added] writes. Java's owner is its host name, in Redis
// often followed by a colon and a UUID.
func ParseAdded(value string) (since time.Time, owner string, ok bool) {
	rest, prefixed := strings.CutPrefix(value, "ADDED:")
	stamp, owner, found := strings.Cut(rest, "@")
	since, err := ParseTime(stamp)
	if !prefixed || !found || err != nil {
		return time.Time{}, "", false
	}
	return since, owner, true
}
