package zookeeper

import (
	"strconv"
	"strings"
)

// A mark is what a lock has beyond Java's data. It is the name of an empty
// child of the lock's node, replaced in the same transaction as the data. So
// one listing of children reads the whole lock, and a write that deletes the
// mark that it saw cannot hit a node that was made anew.
//
// Times are in milliseconds since the Unix epoch, or zero.
type mark struct {
	// version is that of the lock's node. Any other write, such as Java's,
	// raises it and so voids all of the mark but its last tick.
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

// maxMillis is the year 9999, beyond which a mark's times are nonsense.
const maxMillis = 253402300799999

func (m *mark) String() string {
	text := append(make([]byte, 0, 192), markPrefix...)
	for _, n := range [...]int64{int64(m.version), m.term, m.token, m.since, m.lastTick, m.previousTick} {
		text = append(strconv.AppendInt(text, n, 10), ',')
	}
	return string(append(text, m.owner...))
}

func parseMark(child string) (m mark, ok bool) {
	rest, ok := strings.CutPrefix(child, markPrefix)
	var version int64
	for _, field := range [...]*int64{&version, &m.term, &m.token, &m.since, &m.lastTick, &m.previousTick} {
		digits, after, found := strings.Cut(rest, ",")
		n, err := strconv.ParseInt(digits, 10, 64)
		*field, rest, ok = n, after, ok && found && err == nil
	}
	m.version, m.owner = int32(version), rest
	return m, ok && int64(m.version) == version &&
		min(m.term, m.token, m.since, m.lastTick, m.previousTick) >= 0 &&
		max(m.term, m.since, m.lastTick, m.previousTick) <= maxMillis
}
