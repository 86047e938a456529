package jdbc

import (
	"time"
)

// Lengths in milliseconds.
const (
	minute = int64(time.Minute / time.Millisecond)
	day    = 24 * 60 * minute
)

// offsetAt returns how many minutes a zone is ahead of UTC at a Unix millisecond.
func offsetAt(zone *time.Location, millis int64) int {
	_, seconds := time.UnixMilli(millis).In(zone).Zone()
	return seconds / 60
}

// instants returns the Unix milliseconds that digits may mean in a zone. They
// differ only in an hour that the zone repeats or skips.
func instants(zone *time.Location, digits int64) (early, late int64) {
	before, after := offsetAt(zone, digits-day), offsetAt(zone, digits+day)
	first, second := digits-int64(before)*minute, digits-int64(after)*minute
	switch firstFits, secondFits := offsetAt(zone, first) == before, offsetAt(zone, second) == after; {
	case firstFits == secondFits:
		return min(first, second), max(first, second)
	case firstFits:
		return first, first
	}
	return second, second
}

// offsetForEnd returns the offset in which to write the end of a lock. Java
// compares digits, so it would take an end in a repeated hour for the earlier one.
func offsetForEnd(zone *time.Location, now, end int64) int {
	offset, current := offsetAt(zone, end), offsetAt(zone, now)
	if current > offset {
		if early, _ := instants(zone, end+int64(offset)*minute); early < end {
			return current
		}
	}
	return offset
}
