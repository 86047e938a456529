package protocol

import (
	"math"
	"time"
)

// The types of the requests. A reply's is one more.
const (
	kindAuthenticate = 0x000100
	kindPing         = 0x000B00
	kindGet          = 0x010200
	kindReplace      = 0x010500
	kindRemove       = 0x010800
	kindDelete       = 0x010900
	kindPutIfAbsent  = 0x010E00
	kindSet          = 0x010F00
	kindLock         = 0x011000
	kindUnlock       = 0x011300
	kindEntryView    = 0x011D00
	kindFetchEntries = 0x013800
	kindMapConfig    = 0x200300
)

// replySizes has the least that a reply holds. Later versions may add to it.
var replySizes = map[uint32]struct{ fixed, frames int }{
	kindAuthenticate: {fixed: 40},
	kindGet:          {frames: 1},
	kindReplace:      {fixed: 1},
	kindRemove:       {fixed: 1},
	kindPutIfAbsent:  {frames: 1},
	kindEntryView:    {frames: 1},
	kindFetchEntries: {frames: 3},
	kindMapConfig:    {fixed: 33},
}

// Ping asks for a sign of life.
func Ping() Request { return Request{kind: kindPing, partition: -1} }

// A Map makes the requests for an IMap. A write waits while another client or
// thread has the key's lock; a read does not.
type Map struct {
	Name string
	// Thread stands for a Java thread, which is what owns a key's lock.
	Thread int64
}

func (m Map) request(kind uint32, numbers []int64, key Data, values ...Data) Request {
	r := Request{kind: kind, key: key, frames: make([]frame, 0, 2+len(values))}
	r.fixed = le.AppendUint64(make([]byte, 0, 8+8*len(numbers)), uint64(m.Thread))
	for _, n := range numbers {
		r.fixed = le.AppendUint64(r.fixed, uint64(n))
	}
	r.frames = append(r.frames, frame{content: []byte(m.Name)}, frame{content: key})
	for _, value := range values {
		r.frames = append(r.frames, frame{content: value})
	}
	return r
}

// Get reads a value; see [Reply.Value].
func (m Map) Get(key Data) Request { return m.request(kindGet, nil, key) }

// Value returns the value that a key had, or nil.
func (r Reply) Value() Data {
	if r.frames[0].flags&flagNull != 0 {
		return nil
	}
	return r.frames[0].content
}

// Set stores a value for ttl or, if that is zero, for good.
func (m Map) Set(key, value Data, ttl time.Duration) Request {
	return m.request(kindSet, []int64{ttl.Milliseconds()}, key, value)
}

// Delete removes a key.
func (m Map) Delete(key Data) Request { return m.request(kindDelete, nil, key) }

// Swap stores next if the key's value is old, byte for byte; see [Reply.Swapped].
// One of the two may be nil, for no value. If old is, the reply has a [Reply.Value].
func (m Map) Swap(key, old, next Data) Request {
	switch {
	case old == nil:
		return m.request(kindPutIfAbsent, []int64{0}, key, next)
	case next == nil:
		return m.request(kindRemove, nil, key, old)
	}
	return m.request(kindReplace, nil, key, old, next)
}

// Swapped reports whether a swap took place.
func (r Reply) Swapped() bool {
	if r.kind == kindPutIfAbsent+1 {
		return r.Value() == nil
	}
	return r.fixed[0] != 0
}

// Lock waits for a key's lock, and takes it for lease. A thread's calls must
// differ in reference, or they count as repeats.
func (m Map) Lock(key Data, lease time.Duration, reference int64) Request {
	return m.request(kindLock, []int64{lease.Milliseconds(), reference}, key)
}

// Unlock frees a key's lock.
func (m Map) Unlock(key Data, reference int64) Request {
	return m.request(kindUnlock, []int64{reference}, key)
}

// View reads an entry's statistics; see [Reply.Expiry].
func (m Map) View(key Data) Request { return m.request(kindEntryView, nil, key) }

// Expiry returns when the viewed entry expires, by the clock of the member that
// owns it and cut to a whole second. It returns false if there is no entry.
func (r Reply) Expiry() (time.Time, bool) {
	if len(r.frames) < 2 || len(r.frames[1].content) < 24 {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(le.Uint64(r.frames[1].content[16:]))).UTC(), true
}

// A Cursor is a place in a partition: pairs of an index and a table's size. Nil
// is the start.
type Cursor []byte

// Scan reads about count entries of a partition; see [Reply.Entries].
func (m Map) Scan(partition int32, from Cursor, count uint32) Request {
	if from == nil {
		from = le.AppendUint32(le.AppendUint32(nil, math.MaxInt32), math.MaxUint32)
	}
	return Request{
		kind: kindFetchEntries, partition: partition, fixed: le.AppendUint32(nil, count),
		frames: []frame{{content: []byte(m.Name)}, {content: from}},
	}
}

// An Entry is a key and its value.
type Entry struct{ Key, Value Data }

// Entries returns what a scan found, and where to go on, which is nil at the end.
func (r Reply) Entries() (entries []Entry, next Cursor) {
	for list := r.frames[2 : len(r.frames)-1]; len(list) >= 2; list = list[2:] {
		entries = append(entries, Entry{list[0].content, list[1].content})
	}
	if c := r.frames[0].content; len(entries) > 0 && len(c) >= 8 && int32(le.Uint32(c[len(c)-8:])) >= 0 {
		next = c
	}
	return entries, next
}

// Config reads the map's settings; see [Reply.MapConfig]. It is one of Management
// Center's requests, which a cluster may refuse.
func (m Map) Config() Request {
	return Request{kind: kindMapConfig, partition: -1, frames: []frame{{content: []byte(m.Name)}}}
}

// MapConfig is a map's settings.
type MapConfig struct {
	// Objects says that members keep values deserialized.
	Objects bool
	// Backups counts the copies that a write waits for.
	Backups int
	// Expires says that entries have a time to live or to idle, and Evicts that
	// they are removed to make room.
	Expires, Evicts bool
}

// MapConfig returns the settings that were asked for.
func (r Reply) MapConfig() MapConfig {
	const formatObject, evictionNone = 1, 2
	field := func(offset int) int { return int(int32(le.Uint32(r.fixed[offset:]))) }
	return MapConfig{
		Objects: field(0) == formatObject, Backups: field(4),
		Expires: field(12) > 0 || field(16) > 0, Evicts: field(29) != evictionNone,
	}
}
