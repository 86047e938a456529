package hazelcast

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/hazelcast/internal/javalock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A lock's value is Java's object followed by a trailer, which Java does not read.
// So one swap changes the whole lock. The trailer is trailerMark, five big-endian
// numbers and the owner. The numbers are a random one, which makes each value
// unique, the token, and in milliseconds since, the last tick and the previous tick.
//
// Java's writes drop the trailer. So the token and the last tick are also in the
// map of ticks, as "TOKEN,TICK". That copy counts only if there is no trailer.
const (
	trailerMark    = "shedlock1"
	trailerNumbers = 5
)

// released is the end of a released lock, which is then free by any Java node's clock.
var released = time.Unix(0, 0)

type (
	item   = cas.Item[*version]
	result = cas.Result[*version]
)

// A version is what the two maps have for a name. Either may be nil, and the
// tick copy also is if it was not read.
type version struct {
	value, tickCopy protocol.Data
	// java says that the value has no trailer.
	java bool
}

// encodeLock returns a lock's value, and the entry as it will be read from that.
func encodeLock(name string, e rules.Entry) (protocol.Data, rules.Entry) {
	e.Since = storeutil.FromMillis(storeutil.Millis(e.Since))
	if e.Released || e.Until.IsZero() {
		e.Until, e.Released = released, true
	}
	// With that as its least time too, the unlock of a Java task that has outlived
	// its own lock does not end this one.
	b := javalock.Append(make([]byte, 0, 512), name, javalock.Lock{AtLeastUntil: e.Until, AtMostUntil: e.Until, TimeToLive: e.Until})
	b = append(b, trailerMark...)
	for _, n := range [trailerNumbers]int64{
		rand.Int64(), e.Token, storeutil.Millis(e.Since), storeutil.Millis(e.LastTick), storeutil.Millis(e.PreviousTick),
	} {
		b = binary.BigEndian.AppendUint64(b, uint64(n))
	}
	return protocol.Serializable(append(b, e.Owner...)), e
}

func encodeTickCopy(e rules.Entry) protocol.Data {
	return protocol.String(strconv.FormatInt(e.Token, 10) + "," + strconv.FormatInt(storeutil.Millis(e.LastTick), 10))
}

// decode reads what the two maps have for a name.
func (s *session) decode(name string, value, tickCopy protocol.Data) result {
	r := result{Name: name}
	if value == nil && tickCopy == nil {
		return r
	}
	r.Version = &version{value: value, tickCopy: tickCopy}
	if value != nil {
		var ok bool
		if r.Entry, r.Version.java, ok = decodeLock(value); !ok {
			r.Err = fmt.Errorf("entry %q of map %s is not an uncompressed HazelcastLock of ShedLock 4.42 to 7.9; remove it, or use another map", name, s.lockMap.Name)
			return r
		}
	}
	if tickCopy != nil && (value == nil || r.Version.java) && !decodeTickCopy(tickCopy, &r.Entry) {
		r.Err = fmt.Errorf("entry %q of map %s is not a token and a tick; remove it", name, s.tickMap.Name)
	}
	return r
}

func decodeLock(value protocol.Data) (e rules.Entry, java, ok bool) {
	stream, _ := value.Stream()
	lock, trailer, ok := javalock.Cut(stream)
	if !ok {
		return e, false, false
	}
	e.Until, e.Released = lock.TimeToLive, lock.TimeToLive.Equal(released)
	if len(trailer) == 0 {
		// Java stores no owner. This one tells each of its locks from the next.
		e.Owner = "java:" + strconv.FormatInt(lock.AtMostUntil.UnixMilli(), 10)
		return e, true, true
	}
	trailer, marked := bytes.CutPrefix(trailer, []byte(trailerMark))
	if !marked || len(trailer) < 8*trailerNumbers {
		return e, false, false
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(trailer[8*i:])) }
	e.Token, e.Since, e.Owner = number(1), storeutil.FromMillis(number(2)), string(trailer[8*trailerNumbers:])
	e.LastTick, e.PreviousTick = storeutil.FromMillis(number(3)), storeutil.FromMillis(number(4))
	return e, false, true
}

func decodeTickCopy(tickCopy protocol.Data, e *rules.Entry) bool {
	text, _ := tickCopy.Text()
	first, second, _ := strings.Cut(text, ",")
	token, tokenErr := strconv.ParseInt(first, 10, 64)
	tick, tickErr := strconv.ParseInt(second, 10, 64)
	e.Token, e.LastTick, e.PreviousTick = token, storeutil.FromMillis(tick), storeutil.FromMillis(tick)
	return tokenErr == nil && tickErr == nil
}
