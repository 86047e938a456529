package jdbc

import "time"

// The table's columns hold local times: what a wall clock shows. This package
// counts one in milliseconds, as if that clock were in UTC. An instant is in
// Unix milliseconds.

// Lengths in milliseconds.
const (
	minute = int64(time.Minute / time.Millisecond)
	day    = 24 * 60 * minute
)

// A zone returns how many minutes its local time is ahead of UTC at an instant.
type zone func(instant int64) (offset int64)

func zoneOf(location *time.Location) zone {
	return func(instant int64) int64 {
		_, seconds := time.UnixMilli(instant).In(location).Zone()
		return int64(seconds / 60)
	}
}

// local returns the local time at an instant.
func (z zone) local(instant int64) int64 { return instant + z(instant)*minute }

// instants returns the instants that a local time may mean. They differ only in
// an hour that the zone repeats or skips.
func (z zone) instants(local int64) (early, late int64) {
	before, after := z(local-day), z(local+day)
	first, second := local-before*minute, local-after*minute
	switch firstFits, secondFits := z(first) == before, z(second) == after; {
	case firstFits == secondFits:
		return min(first, second), max(first, second)
	case firstFits:
		return first, first
	}
	return second, second
}

// offsetForEnd returns the offset in which to write the end of a lock. Java
// compares local times, so it would take an end in a repeated hour for the
// earlier one. If clocks go back at 03:00, a lock from 02:50 to the second 02:10
// is therefore written as ending at 03:10.
func (z zone) offsetForEnd(now, end int64) int64 {
	if early, _ := z.instants(z.local(end)); z(now) > z(end) && early < end {
		return z(now)
	}
	return z(end)
}

// storedBy returns the zone of what a column holds, read in UTC, if a session in
// another zone stores z's local times in it. A session in Shanghai that is given
// 12:00 UTC as "12:00" stores 04:00 UTC, so the result is eight hours behind UTC.
func (z zone) storedBy(session zone) zone {
	return func(instant int64) int64 {
		_, stored := session.instants(z.local(instant))
		return (stored - instant) / minute
	}
}
