package protocol

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Data is a serialized key or value: a partition hash, a type and a payload. Nil
// is Java's null.
type Data []byte

const (
	dataHeader = 8

	typeString       = -11
	typeSerializable = -100
)

var be = binary.BigEndian

func newData(kind int32, size int) Data {
	return be.AppendUint32(make([]byte, 4, dataHeader+size), uint32(kind))
}

func (d Data) payload(kind int32) ([]byte, bool) {
	if len(d) < dataHeader || int32(be.Uint32(d[4:])) != kind {
		return nil, false
	}
	return d[dataHeader:], true
}

// String returns a Java String.
func String(s string) Data {
	return append(be.AppendUint32(newData(typeString, 4+len(s)), uint32(len(s))), s...)
}

// Text is the inverse of [String].
func (d Data) Text() (string, bool) {
	p, ok := d.payload(typeString)
	if !ok || len(p) < 4 || int64(be.Uint32(p)) != int64(len(p)-4) {
		return "", false
	}
	return string(p[4:]), true
}

// Serializable returns the object that a stream of Java's serialization holds.
func Serializable(stream []byte) Data {
	return append(newData(typeSerializable, len(stream)), stream...)
}

// Stream is the inverse of [Serializable].
func (d Data) Stream() ([]byte, bool) { return d.payload(typeSerializable) }

// Colocated returns a String key that is in the same partition as all others
// from this function.
func Colocated(s string) Data {
	key := String(s)
	be.PutUint32(key, 1)
	return key
}

// partition returns the partition of a key. A member believes the client on this.
func (d Data) partition(count int32) int32 {
	hash := int32(be.Uint32(d))
	if hash == 0 {
		hash = int32(murmur3(d[dataHeader:], 0x01000193))
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % count
}

// murmur3 is MurmurHash3, in its 32-bit form for x86.
func murmur3(b []byte, seed uint32) uint32 {
	scramble := func(k uint32) uint32 { return bits.RotateLeft32(k*0xcc9e2d51, 15) * 0x1b873593 }
	h, size := seed, uint32(len(b))
	for ; len(b) >= 4; b = b[4:] {
		h = bits.RotateLeft32(h^scramble(le.Uint32(b)), 13)*5 + 0xe6546b64
	}
	var tail [4]byte
	copy(tail[:], b)
	h ^= scramble(le.Uint32(tail[:])) ^ size
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}
