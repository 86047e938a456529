package zookeeper

import (
	"strconv"
	"strings"
)

// details are what a lock has beyond Java's data. They are the name of an empty
// child of the lock's node, replaced in the same transaction as the data. So
// one listing of children reads the whole lock, and a write that deletes the
// child that it saw cannot hit a node that was made anew.
//
// Times are in milliseconds since the Unix epoch, or zero.
type details struct {
	// version is that of the lock's node. Any other write, such as Java's,
	// raises it and so voids all details but the last tick.
	version int32
	// term is how many milliseconds the lock lasts from the node's
	// modification time, which the server sets. Zero is a released lock.
	term int64
	// token and since are written as zero by the acquisition itself: they are
	// its transaction's id and time.
	token, since int64
	// previousTick is the last tick as the owner's claim found it.
	lastTick, previousTick int64
	owner                  string
}

// maxMillis is the year 9999, beyond which a stored time is nonsense.
const maxMillis = 253402300799999

// String returns the child's name.
func (d details) String() string {
	text := []byte(detailsPrefix)
	for _, n := range [...]int64{int64(d.version), d.term, d.token, d.since, d.lastTick, d.previousTick} {
		text = append(strconv.AppendInt(text, n, 10), ',')
	}
	return string(text) + d.owner
}

func parseDetails(child string) (d details, ok bool) {
	rest, ok := strings.CutPrefix(child, detailsPrefix)
	var version int64
	for _, field := range [...]*int64{&version, &d.term, &d.token, &d.since, &d.lastTick, &d.previousTick} {
		digits, after, found := strings.Cut(rest, ",")
		n, err := strconv.ParseInt(digits, 10, 64)
		*field, rest, ok = n, after, ok && found && err == nil
	}
	d.version, d.owner = int32(version), rest
	return d, ok && int64(d.version) == version &&
		min(d.term, d.token, d.since, d.lastTick, d.previousTick) >= 0 &&
		max(d.term, d.since, d.lastTick, d.previousTick) <= maxMillis
}
