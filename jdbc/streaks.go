package jdbc

import (
	"hash/maphash"
	"sync/atomic"
)

// These many refusals or wins in a row make the next one likely. A claim then
// uses a statement that is cheaper for that outcome, and the claim that ends the
// streak pays one more round trip.
const (
	// A loser reads before it tries to write, which also takes no row lock.
	losingStreak = -4
	// A winner on PostgreSQL replaces its own last mark and reads nothing. That
	// saves little, so it takes a long streak to be worth a round trip.
	winningStreak = 32
)

// streaks counts the latest wins of a name, or its refusals as negative. It has
// a fixed size and may forget. A slot has a name's hash, with the count in the
// low byte.
type streaks [slots]atomic.Uint64

const slots = 256

var streakSeed = maphash.MakeSeed()

func slotOf(name string) uint64 { return maphash.String(streakSeed, name) % slots }

func (s *streaks) find(name string) (slot *atomic.Uint64, tag uint64, count int8) {
	hash := maphash.String(streakSeed, name)
	slot, tag = &s[hash%slots], hash&^0xff
	if seen := slot.Load(); seen&^0xff == tag {
		count = int8(seen)
	}
	return slot, tag, count
}

func (s *streaks) of(name string) int8 {
	_, _, count := s.find(name)
	return count
}

func (s *streaks) note(name string, won bool) {
	slot, tag, count := s.find(name)
	if won {
		count = min(max(count, 0)+1, winningStreak)
	} else {
		count = max(min(count, 0)-1, losingStreak)
	}
	slot.Store(tag | uint64(byte(count)))
}
