// Package javalock writes and reads the one object that Java's ShedLock keeps in
// Hazelcast, a serialized HazelcastLock. It understands no other stream.
package javalock

import (
	"bytes"
	"encoding/binary"
	"time"
	"unicode/utf16"
)

// A Lock has the times of a HazelcastLock. TimeToLive is when it ends. An unlock
// moves that to AtLeastUntil, or deletes the entry if that has passed.
type Lock struct{ AtLeastUntil, AtMostUntil, TimeToLive time.Time }

// The fixed parts of the stream. A text has its length before it, and "q\x00~"
// refers back to the n-th thing in the stream.
const (
	header = "\xac\xed\x00\x05" +
		"sr\x00\x39net.javacrumbs.shedlock.provider.hazelcast4.HazelcastLock" + serialVersionUID + "\x02\x00\x04" +
		"L\x00\x10lockAtLeastUntil" + "t\x00\x13Ljava/time/Instant;" +
		"L\x00\x0flockAtMostUntil" + reference + "\x01" +
		"L\x00\x04name" + "t\x00\x12Ljava/lang/String;" +
		"L\x00\x0atimeToLive" + reference + "\x01" +
		"xp"
	// serialVersionUID is -2585138281459638037, that of ShedLock 4.42 to 7.9.
	serialVersionUID = "\xdc\x1f\xbe\x6d\xfe\x55\xa0\xeb"
	reference        = "q\x00~\x00"

	// An Instant is written as a java.time.Ser: its class, then 13 bytes of which
	// the first is 2, then an end mark.
	firstInstant = "sr\x00\x0djava.time.Ser\x95\x5d\x84\xba\x1b\x22\x48\xb2\x0c\x00\x00xp" + "w\x0d\x02"
	laterInstant = "s" + reference + "\x04" + "w\x0d\x02"
	instantSize  = 8 + 4 + 1

	// maxSeconds is the year 9999. Later times are read as that.
	maxSeconds = 253402300799
)

var be = binary.BigEndian

// Append appends the stream for a lock whose name has at most 20,000 bytes.
func Append(b []byte, name string, l Lock) []byte {
	appendInstant := func(prefix string, t time.Time) {
		b = be.AppendUint64(append(b, prefix...), uint64(t.Unix()))
		b = append(be.AppendUint32(b, uint32(t.Nanosecond())), 'x')
	}
	b = append(b, header...)
	appendInstant(firstInstant, l.AtLeastUntil)
	appendInstant(laterInstant, l.AtMostUntil)
	text := modifiedUTF8(name)
	b = append(be.AppendUint16(append(b, 't'), uint16(len(text))), text...)
	appendInstant(laterInstant, l.TimeToLive)
	return b
}

// modifiedUTF8 encodes each UTF-16 unit by itself, and NUL in two bytes.
func modifiedUTF8(s string) []byte {
	b := make([]byte, 0, len(s))
	for _, u := range utf16.Encode([]rune(s)) {
		switch {
		case u != 0 && u < 0x80:
			b = append(b, byte(u))
		case u < 0x800:
			b = append(b, 0xc0|byte(u>>6), 0x80|byte(u)&0x3f)
		default:
			b = append(b, 0xe0|byte(u>>12), 0x80|byte(u>>6)&0x3f, 0x80|byte(u)&0x3f)
		}
	}
	return b
}

// Cut reads the lock at the start of a stream, and returns what follows it.
func Cut(stream []byte) (l Lock, rest []byte, ok bool) {
	p := parser{rest: stream}
	p.failed = !p.skip(header)
	l.AtLeastUntil = p.instant(firstInstant)
	l.AtMostUntil = p.instant(laterInstant)
	p.failed = p.failed || !p.skip("t")
	p.take(int(be.Uint16(p.take(2))))
	l.TimeToLive = p.instant(laterInstant)
	return l, p.rest, !p.failed
}

type parser struct {
	rest   []byte
	failed bool
	// instants are those that were written in full. They are things 5 and 6.
	instants []time.Time
}

func (p *parser) skip(prefix string) (found bool) {
	p.rest, found = bytes.CutPrefix(p.rest, []byte(prefix))
	return found
}

// take returns the next n bytes, or fails and returns zeros.
func (p *parser) take(n int) []byte {
	if len(p.rest) < n {
		p.failed = true
		return make([]byte, n)
	}
	b := p.rest[:n]
	p.rest = p.rest[n:]
	return b
}

func (p *parser) instant(prefix string) time.Time {
	if p.skip(prefix) {
		b := p.take(instantSize)
		seconds, nanos := int64(be.Uint64(b)), int64(be.Uint32(b[8:]))
		p.failed = p.failed || seconds < 0 || nanos >= 1e9 || b[12] != 'x'
		p.instants = append(p.instants, time.Unix(min(seconds, maxSeconds), nanos).UTC())
		return p.instants[len(p.instants)-1]
	}
	if p.skip(reference) {
		if i := int(p.take(1)[0]) - 5; i >= 0 && i < len(p.instants) {
			return p.instants[i]
		}
	}
	p.failed = true
	return time.Time{}
}
