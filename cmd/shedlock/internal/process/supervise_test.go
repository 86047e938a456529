package process

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// The notice must never come while renewals succeed, nor take most of a lock.
func TestNoticeComesOnlyNearTheEnd(t *testing.T) {
	const day = 24 * time.Hour
	for _, test := range []struct {
		lock shedlock.Config
		end  time.Duration
	}{
		{shedlock.Config{}, day},
		{shedlock.Config{AtLeastFor: time.Hour}, day},
		{shedlock.Config{AtMostFor: time.Second}, time.Second},
		{shedlock.Config{AtMostFor: time.Second, KeepAlive: time.Minute}, time.Second},
		{shedlock.Config{AtMostFor: time.Minute, KeepAlive: time.Second, AtLeastFor: 30 * time.Second}, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := supervisor{Command: &Command{Lock: test.lock, Grace: day}}
			s.Lock.Name = "job"
			began := time.Now()
			_, err := shedlock.New(memory.New()).Run(t.Context(), s.Lock, func(ctx context.Context) error {
				for s.lock, _ = shedlock.FromContext(ctx); s.left() > s.notice(); {
					time.Sleep(s.left() - s.notice())
				}
				return nil
			})
			if early := test.end - time.Since(began); err != nil || early < lease(s.Lock)/5 || early > lease(s.Lock)/3 {
				t.Errorf("%+v: the notice came %v before the end; %v", test.lock, early, err)
			}
		})
	}
}
