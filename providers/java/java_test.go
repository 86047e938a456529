package java

import (
	"testing"
	"time"
)

func TestTimeHasAFixedWidth(t *testing.T) {
	shanghai := time.FixedZone("", 8*60*60)
	for nanos, want := range map[int]string{
		0:           "2026-01-01T19:04:05.000Z",
		100_000_000: "2026-01-01T19:04:05.100Z",
		999_999_999: "2026-01-01T19:04:05.999Z",
	} {
		if got := Time(time.Date(2026, 1, 2, 3, 4, 5, nanos, shanghai)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
