package redis

import (
	"strings"
	"sync"
)

const (
	slots = 1 << 14
	// tickMark starts with a character that no name, env or prefix has, so a
	// tick's key is never a lock's.
	tickMark = "\ttick:"
	padLen   = 4
)

// A keyspace has what the keys of a Provider start with.
type keyspace struct{ locks, runRecords string }

// newKeyspace puts run records where a user with rights to "prefix:*" may write,
// and where no listing of any env finds them, as no env has a tab.
func newKeyspace(prefix, env string) keyspace {
	return keyspace{locks: prefix + ":" + env + ":", runRecords: prefix + ":\truns:" + env + ":"}
}

// lock returns the key that exists while the lock is held.
func (k keyspace) lock(name string) string { return k.locks + name }

// runs returns the key of the lock's run record.
func (k keyspace) runs(name string) string { return k.runRecords + name }

// name returns the lock that a key of this keyspace belongs to.
func (k keyspace) name(key string) (name string, isTick bool) {
	if end := len(key) - len(tickMark) - padLen; end >= len(k.locks) && tickKey(key[:end]) == key {
		return key[len(k.locks):end], true
	}
	return key[len(k.locks):], false
}

// pattern returns the SCAN pattern for the keys of names that start with prefix.
func (k keyspace) pattern(prefix string) string { return globEscaper.Replace(k.lock(prefix)) + "*" }

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`)

// tickKey returns the key that keeps the last tick of the lock at lockKey.
//
// A script needs both in one Cluster slot, but Java's key has no hash tag to
// share, and a key with a stray brace cannot be made into one. So the key ends
// in letters that give it the lock key's checksum. It adds no brace, so a hash
// tag that lockKey does have stays in force.
func tickKey(lockKey string) string {
	sum := crc16(0, lockKey)
	// The checksum is linear: that of the whole is that of the key with zeros
	// for a pad, xor that of the pad.
	pad := pads()[(sum^crc16(sum, tickMark+"\x00\x00\x00\x00"))%slots]
	return lockKey + tickMark + string(pad[:])
}

// pads has, for each slot, the first word of four letters a to z in that slot.
// Stored keys depend on this choice.
var pads = sync.OnceValue(func() *[slots][padLen]byte {
	var table [slots][padLen]byte
	for n, missing := 0, slots; missing > 0; n++ {
		word := [padLen]byte{'a' + byte(n/(26*26*26)), 'a' + byte(n/(26*26)%26), 'a' + byte(n/26%26), 'a' + byte(n%26)}
		if pad := &table[crc16(0, string(word[:]))%slots]; pad[0] == 0 {
			*pad = word
			missing--
		}
	}
	return &table
})

// slot returns the Cluster slot of a key.
func slot(key string) uint16 {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		key = tag
	}
	return crc16(0, key) % slots
}

// crc16 continues Cluster's checksum, CRC-16/XMODEM, over s.
func crc16(sum uint16, s string) uint16 {
	for i := range len(s) {
		x := sum>>8 ^ uint16(s[i])
		x ^= x >> 4
		sum = sum<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return sum
}
