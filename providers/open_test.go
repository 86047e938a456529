package providers

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

var errBusy = errors.New("too many connections")

func init() {
	// This store is busy until the time in its URL.
	Register("slow", func(_ context.Context, u *url.URL) (Store, error) {
		if time.Now().UTC().Format(time.TimeOnly) < u.Opaque {
			return nil, shedlock.Transient(errBusy)
		}
		return memory.New(), nil
	})
}

func TestOpenWaitsForAStoreThatIsBusy(t *testing.T) {
	for _, c := range []struct {
		url         string
		limit, took time.Duration
		want        error
	}{
		{"slow:00:00:02", 0, 2 * time.Second, nil},
		{"slow:00:00:30", 0, 10 * time.Second, errBusy},
		{"slow:00:00:30", time.Minute, 30 * time.Second, nil},
		{"slow:00:00:30", time.Second, time.Second, errBusy},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, start := t.Context(), time.Now()
			if c.limit > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, c.limit)
				defer cancel()
			}
			_, err := Open(ctx, c.url)
			if late := time.Since(start) - c.took; !errors.Is(err, c.want) || late < 0 || late > 250*time.Millisecond {
				t.Errorf("%+v: got %v after %v", c, err, time.Since(start))
			}
		})
	}
}
