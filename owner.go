package shedlock

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// pauseSuffix ends the owner of a lock that [Executor.Pause] took.
const pauseSuffix = ":pause"

var acquisitions atomic.Uint64

// processID has a random part because containers share host names and process ids.
var processID = sync.OnceValue(func() string {
	host, err := os.Hostname()
	if err != nil || host == "" {
		host = "unknown"
	}
	host = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, host)
	return fmt.Sprintf("%.64s:%d:%.10s-", host, os.Getpid(), strings.ToLower(rand.Text()))
})

// newOwner returns "host:pid:random-count", which no other acquisition has. A
// pause adds pauseSuffix to it, and a recorded run the mark of package runs.
func newOwner() string {
	var buf [112]byte
	return string(strconv.AppendUint(append(buf[:0], processID()...), acquisitions.Add(1), 36))
}

// newReporter returns a short id for one writer of a run record, by which it
// knows its own write after a lost reply.
func newReporter() string { return strconv.FormatUint(mathrand.Uint64(), 36) }
