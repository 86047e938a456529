package nats

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Keys that are not a lock's name start with reserved. The prefixes are followed
// by a name in base64url.
const (
	reserved   = "=shedlock."
	epochKey   = reserved + "epoch"
	lockPrefix = reserved + "lock."
	tickPrefix = reserved + "tick."
	runPrefix  = reserved + "run."
)

const (
	// operationHeader marks a deletion in any key-value bucket.
	operationHeader = "KV-Operation"
	// lockHeader is "TOKEN,SINCE,TICK,PREVIOUS_TICK,RELEASED,OWNER". Java's messages
	// have none, so any write of Java's voids it.
	lockHeader = "Shedlock-Lock"
	// restoredHeader has the version that a run record had before its bucket was lost.
	restoredHeader = "Shedlock-Restored"
)

var validKey = regexp.MustCompile(`^[-/=\w]+(\.[-/=\w]+)*$`)

// lockKey returns the name itself, as in Java, wherever NATS allows that.
func lockKey(name string) string {
	if validKey.MatchString(name) && !strings.HasPrefix(name, reserved) {
		return name
	}
	return encodedKey(lockPrefix, name)
}

func encodedKey(prefix, name string) string {
	return prefix + base64.RawURLEncoding.EncodeToString([]byte(name))
}

// lockName is the inverse of lockKey. It reports false for a key that is no lock's.
func lockName(key string) (string, bool) {
	name := key
	if encoded, ok := strings.CutPrefix(key, lockPrefix); ok {
		decoded, err := base64.RawURLEncoding.DecodeString(encoded)
		if err != nil {
			return "", false
		}
		name = string(decoded)
	}
	return name, lockKey(name) == key
}

// rounded returns e with whole milliseconds, as it is stored.
func rounded(e rules.Entry) rules.Entry {
	if !e.Released {
		e.Until = e.Until.Add(time.Millisecond - 1)
	}
	e.Since, e.Until = e.Since.Truncate(time.Millisecond), e.Until.Truncate(time.Millisecond)
	return e
}

// encodeLock returns a lock's header, and Java's value: its end in Unix milliseconds.
func encodeLock(e rules.Entry) (natsgo.Header, []byte) {
	details := fmt.Sprintf("%d,%d,%d,%d,%t,%s", e.Token, storeutil.Millis(e.Since),
		storeutil.Millis(e.LastTick), storeutil.Millis(e.PreviousTick), e.Released, e.Owner)
	return natsgo.Header{lockHeader: {details}}, binary.BigEndian.AppendUint64(nil, uint64(storeutil.Millis(e.Until)))
}

// isForeign reports whether Java or an operator wrote or deleted a lock last.
func isForeign(m message) bool { return m.revision != 0 && m.header.Get(lockHeader) == "" }

// decodeLock reads a lock's message. A foreign one has no owner, token or ticks.
func decodeLock(m message) (rules.Entry, error) {
	e := rules.Entry{Since: m.time.Truncate(time.Millisecond)}
	if !m.hasValue() {
		return e, nil
	}
	if len(m.data) != 8 {
		return rules.Entry{}, fmt.Errorf("its value has %d bytes, not 8", len(m.data))
	}
	e.Until = storeutil.FromMillis(int64(binary.BigEndian.Uint64(m.data)))
	if isForeign(m) {
		return e, nil
	}
	details := m.header.Get(lockHeader)
	fields := strings.SplitN(details, ",", 6)
	var numbers [4]int64
	valid := len(fields) == 6
	for i := 0; valid && i < len(numbers); i++ {
		n, err := strconv.ParseInt(fields[i], 10, 64)
		numbers[i], valid = n, err == nil
	}
	if !valid || fields[4] != "true" && fields[4] != "false" {
		return rules.Entry{}, fmt.Errorf("its header %s is %.200q", lockHeader, details)
	}
	e.Token, e.Since, e.Released, e.Owner = numbers[0], storeutil.FromMillis(numbers[1]), fields[4] == "true", fields[5]
	e.LastTick, e.PreviousTick = storeutil.FromMillis(numbers[2]), storeutil.FromMillis(numbers[3])
	return e, nil
}

func encodeTick(tick time.Time) []byte { return strconv.AppendInt(nil, storeutil.Millis(tick), 10) }

func decodeTick(m message) (time.Time, error) {
	if !m.hasValue() {
		return time.Time{}, nil
	}
	ms, err := strconv.ParseInt(string(m.data), 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("the copy of its last tick is %.200q", m.data)
	}
	return storeutil.FromMillis(ms), nil
}
