package redis

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
)

func TestSlot(t *testing.T) {
	// The check value of CRC-16/XMODEM, then the rules for braces.
	if sum := crc16(0, "123456789"); sum != 0x31C3 {
		t.Errorf("got checksum %#x", sum)
	}
	for key, hashed := range map[string]string{
		"a{b}c": "b", "a{b}{c}": "b", "a{{b}}": "{b", "}a{b}": "b", "a{}{b}": "a{}{b}", "a{b": "a{b", "a}b": "a}b",
	} {
		if got, want := slot(key), crc16(0, hashed)%slots; got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
}

func TestEverySlotHasAPad(t *testing.T) {
	for i, pad := range pads() {
		if word := string(pad[:]); int(slot(word)) != i || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" {
			t.Fatalf("slot %d has pad %q", i, word)
		}
	}
}

// A change would make every job forget its last tick.
func TestTickKeyIsStable(t *testing.T) {
	if got, want := tickKey("job-lock:default:report"), "job-lock:default:report\ttick:anti"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTickKeyWithAnyBraces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var s string
		for range 1 + random.IntN(4) {
			s += []string{"{", "}", "{}", ":", "a", "表", "tick:", fmt.Sprint(random.IntN(1000))}[random.IntN(8)]
		}
		return s
	}
	for range 20_000 {
		keys, name := newKeyspace(text(), text()), text()
		lock := keys.lock(name)
		tick := tickKey(lock)
		if slot(tick) != slot(lock) {
			t.Fatalf("%q and %q are in different slots", lock, tick)
		}
		if !strings.ContainsFunc(tick, unicode.IsControl) {
			t.Fatalf("%q could be a lock's key", tick)
		}
		for _, key := range []string{lock, tick} {
			if got, isTick := keys.name(key); got != name || isTick != (key == tick) {
				t.Fatalf("%q reads as name %q, tick: %t", key, got, isTick)
			}
		}
	}
}
