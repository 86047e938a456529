package schedule_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

func TestCronRefusesTwoZones(t *testing.T) {
	_, err := schedule.Cron("CRON_TZ=Asia/Tokyo @daily", must(time.LoadLocation("Europe/Berlin")))
	if !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), "Europe/Berlin") {
		t.Errorf("got %v", err)
	}
}

func TestDisabledCronHasNoTicks(t *testing.T) {
	if off := must(schedule.Cron(" - ", nil)); !off.Next(time.Now()).IsZero() || !off.Latest(time.Now()).IsZero() {
		t.Errorf("%v has ticks", off)
	}
}

func TestAmbiguousCronShowsBothMeanings(t *testing.T) {
	for expr, matches := range map[string]func(day int, weekday time.Weekday) (bool, bool){
		"0 4 1-7 * */7":             func(d int, w time.Weekday) (bool, bool) { return d <= 7, w == time.Sunday },
		"0 4 */2 * mon":             func(d int, w time.Weekday) (bool, bool) { return d%2 == 1, w == time.Monday },
		"0 4 */10,5 * SUN/3":        func(d int, w time.Weekday) (bool, bool) { return d%10 == 1 || d == 5, w%3 == 0 },
		"TZ=GMT+8 0 12 */3 * */2,1": func(d int, w time.Weekday) (bool, bool) { return d%3 == 1, w%2 == 0 || w == time.Monday },
	} {
		_, err := schedule.Cron(expr, nil)
		ambiguous, ok := errors.AsType[*schedule.AmbiguousCronError](err)
		if !ok {
			t.Fatalf("Cron(%q) = %v", expr, err)
		}
		both, either := must(schedule.Cron(ambiguous.Both, nil)), must(schedule.Cron(ambiguous.Either, nil))
		for at := instant("2027-01-01T04:00:00Z"); at.Month() < time.April; at = at.AddDate(0, 0, 1) {
			day, weekday := matches(at.Day(), at.Weekday())
			if both.Latest(at).Equal(at) != (day && weekday) || either.Latest(at).Equal(at) != (day || weekday) {
				t.Fatalf("%q is spelled %+v, which is wrong on %v", expr, *ambiguous, at)
			}
		}
	}
}
