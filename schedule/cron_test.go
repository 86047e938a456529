package schedule_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func instant(s string) time.Time { return must(time.Parse(time.RFC3339, s)) }

// cronCases returns expression, zone, start and the next ticks for each case.
func cronCases() (cases [][]string) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/cron-cases.tsv")))) {
		if !strings.HasPrefix(line, "#") {
			cases = append(cases, strings.Split(strings.TrimSpace(line), "\t"))
		}
	}
	return cases
}

func TestCron(t *testing.T) {
	cases := append(cronCases(), [][]string{
		{"\ufeff 0  6\t* * mon \r\n", "UTC", "2027-01-01T00:00:00Z", "2027-01-04T06:00:00Z"},
		// Crontab counts a step from Sunday, and Spring from Monday.
		{"0 0 * * */2", "UTC", "2027-01-03T12:00:00Z", "2027-01-05T00:00:00Z 2027-01-07T00:00:00Z 2027-01-09T00:00:00Z 2027-01-10T00:00:00Z"},
		{"0 0 0 * * TUE-SUN/2", "UTC", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z 2027-01-05T00:00:00Z"},
		{"0 0 0 * * SUN-TUE", "UTC", "2027-01-01T12:00:00Z", "2027-01-03T00:00:00Z 2027-01-04T00:00:00Z 2027-01-05T00:00:00Z 2027-01-10T00:00:00Z"},
		{"0 0 * * FRI-MON", "UTC", "2027-01-02T12:00:00Z", "2027-01-03T00:00:00Z 2027-01-04T00:00:00Z 2027-01-08T00:00:00Z"},
		{"0 23-1 * * *", "UTC", "2027-01-01T12:00:00Z", "2027-01-01T23:00:00Z 2027-01-02T00:00:00Z 2027-01-02T01:00:00Z 2027-01-02T23:00:00Z"},
		{"0 0 0 ? JUL SUNL", "UTC", "2027-01-01T00:00:00Z", "2027-07-25T00:00:00Z"},
		{"0 0 30 2 MON", "UTC", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"},
		{"0 0 0 29 2 MON", "America/New_York", "2072-03-01T00:00:00Z", "2112-02-29T05:00:00Z"},
		// Seven fields are Quartz's, which counts weekdays from Sunday as 1.
		{"0 15 10 * * ? *", "UTC", "2027-01-01T12:00:00Z", "2027-01-02T10:15:00Z 2027-01-03T10:15:00Z"},
		{"0 0 0 * * MON *", "UTC", "2027-01-01T12:00:00Z", "2027-01-04T00:00:00Z"},
		{"0 0 0 ? * 2-6 *", "UTC", "2027-01-01T12:00:00Z", "2027-01-04T00:00:00Z 2027-01-05T00:00:00Z"},
		{"0 0 0 ? * 1,7 *", "UTC", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-09T00:00:00Z"},
		{"0 0 0 ? * 2/3 *", "UTC", "2027-01-01T12:00:00Z", "2027-01-04T00:00:00Z 2027-01-07T00:00:00Z 2027-01-11T00:00:00Z"},
		{"0 0 0 ? * */3 *", "UTC", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z 2027-01-03T00:00:00Z 2027-01-06T00:00:00Z"},
		{"0 0 0 ? * 6L *", "UTC", "2027-01-01T12:00:00Z", "2027-01-29T00:00:00Z"},
		{"0 0 0 ? * 6#3 *", "UTC", "2027-01-01T12:00:00Z", "2027-01-15T00:00:00Z"},
		{"CRON_TZ=Asia/Tokyo 0 9 * * *", "UTC", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z"},
		{"CRON_TZ=Asia/Tokyo\t0 0 9 * * *", "Asia/Tokyo", "2027-01-01T12:00:00Z", "2027-01-02T00:00:00Z"},
		{`tz="GMT+5:30" @daily`, "UTC", "2027-01-01T12:00:00Z", "2027-01-01T18:30:00Z"},
		{"@Every 1h30m", "Asia/Tokyo", "2027-01-01T00:00:00Z", "2027-01-01T01:30:00Z 2027-01-01T03:00:00Z"},
		// With one day field open, a step in the other has one meaning.
		{"0 0 */10 * *", "UTC", "2027-01-01T12:00:00Z", "2027-01-11T00:00:00Z"},
		{"0 0 */1 * MON", "UTC", "2027-01-01T12:00:00Z", "2027-01-04T00:00:00Z"},
		// The last day of a leap year, beyond the zone's listed changes.
		{"0 0 12 * * *", "Europe/Berlin", "2040-12-30T12:00:00Z", "2040-12-31T11:00:00Z 2041-01-01T11:00:00Z"},
		// Samoa had no 30 December 2011.
		{"0 0 9 * * *", "Pacific/Apia", "2011-12-29T00:00:00Z", "2011-12-29T19:00:00Z 2011-12-30T10:00:00Z 2011-12-30T19:00:00Z"},
	}...)
	for _, c := range cases {
		trigger, err := schedule.Cron(c[0], must(time.LoadLocation(c[1])))
		if err != nil {
			t.Error(err)
			continue
		}
		previous := instant(c[2])
		for i, text := range strings.Fields(c[3]) {
			want := instant(text)
			if got := trigger.Next(previous); !got.Equal(want) {
				t.Errorf("%v: Next(%v) = %v, want %v", trigger, previous, got.UTC(), want)
			}
			if got := trigger.Latest(want); !got.Equal(want) {
				t.Errorf("%v: Latest(%v) = %v", trigger, want, got.UTC())
			}
			if got := trigger.Latest(want.Add(-1)); i > 0 && !got.Equal(previous) {
				t.Errorf("%v: Latest just before %v = %v, want %v", trigger, want, got.UTC(), previous)
			}
			previous = want
		}
	}
}

var badCrons = map[string]string{
	"0 0 * * * 2026":                 "no field for the year",
	"0 0 30 2 *":                     "never fires",
	"0 0 0 1 * MON#2":                "never fires",
	"TZ=0":                           "1 fields",
	"CRON_TZ=Mars/Olympus 0 0 * * *": "Mars/Olympus",
	"0 12 * * ? *":                   `write "0 12 * * *"`,
	"0/5 * * * ? *":                  `write "0/5 * * * *"`,
	"0 18 ? * 2-6 *":                 `write "0 18 * * MON-FRI"`,
	"cron(15 10 ? * 6L *)":           `write "15 10 * * FRIL"`,
	"0 12 * * ? 2030":                "no field for the year",
	"? * * * *":                      "two day fields alone",
	"0 ? * * * *":                    "two day fields alone",
	"0 0 0 * * 2 *":                  `write "MON" for Quartz`,
	"0 0 0 ? * 0 *":                  "1-7",
	"0 4 1-7 * */7":                  `write "0 0 4 1-7 * 0" for days that match both fields, as cron reads it, or "0 4 1-7 * 0"`,
	"0 0 0 0 0 0 0 0":                "8 fields",
	"@reboot":                        "macros",
	"@every 5":                       "unit",
	"@every 0s":                      "1ms",
	"":                               "0 fields",
	"0 0 0 * * * 2026":               "year must be *",
	"60 * * * *":                     "minute",
	"0 24 * * *":                     "hour",
	"0 0 0 * *":                      "day of month",
	"0 0 5-0 * *":                    "day of month",
	"0 0 * JANUARY *":                "month",
	"0 0 * * MONDAY":                 "day of week",
	"0 0 * * FRI-MON/2":              "rising",
	"*/0 * * * *":                    "minute",
	"*-5 * * * *":                    "minute",
	", * * * * *":                    "second",
	"0 0 L-31 * *":                   "1-30",
	"0 0 * * 5#6":                    "1-5",
	strings.Repeat("1,", 1000):       "limit",
}

func TestBadCron(t *testing.T) {
	for expr, want := range badCrons {
		if _, err := schedule.Cron(expr, nil); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("Cron(%.30q) = %v, want an ErrConfig about %q", expr, err, want)
		}
	}
}

var oddZones = []string{"America/New_York", "Australia/Lord_Howe", "America/Havana", "Antarctica/Troll", "Africa/Casablanca", "Europe/Dublin"}

// The reference watches a local clock minute by minute.
func TestCronAcrossClockChanges(t *testing.T) {
	for _, name := range oddZones {
		zone := must(time.LoadLocation(name))
		for expr, matches := range map[string]func(hour, minute int) bool{
			"15 * * * *":     func(_, m int) bool { return m == 15 },
			"0 0 * * *":      func(h, m int) bool { return h == 0 && m == 0 },
			"*/20 0-3 * * *": func(h, m int) bool { return h <= 3 && m%20 == 0 },
			"45 1,2 * * *":   func(h, m int) bool { return (h == 1 || h == 2) && m == 45 },
		} {
			trigger, everyHour := must(schedule.Cron(expr, zone)), expr == "15 * * * *"
			shown := func(at time.Time) time.Time {
				_, offset := at.In(zone).Zone()
				return at.UTC().Add(time.Duration(offset) * time.Second)
			}
			change := instant("2025-01-01T00:00:00Z")
			for range 2 {
				_, change = change.In(zone).ZoneBounds()
				from := change.Add(-26 * time.Hour)
				want, reached := trigger.Next(from), shown(from)
				for at := from.Add(time.Minute); at.Before(change.Add(26 * time.Hour)); at = at.Add(time.Minute) {
					fires := everyHour && matches(0, shown(at).Minute())
					for !everyHour && reached.Before(shown(at)) {
						reached = reached.Add(time.Minute)
						fires = fires || matches(reached.Hour(), reached.Minute())
					}
					if fires != at.Equal(want) || !trigger.Next(at.Add(-time.Second)).Equal(want) {
						t.Fatalf("%v at %v: fires = %v, but the next tick is %v", trigger, at.In(zone), fires, want)
					}
					if fires {
						want = trigger.Next(at)
					}
				}
			}
		}
	}
}

func checkAround(t *testing.T, trigger schedule.Trigger, at time.Time) {
	latest, next := trigger.Latest(at), trigger.Next(at)
	if latest.After(at) || !next.After(at) || !trigger.Next(latest).Equal(next) || !trigger.Next(latest.Add(-1)).Equal(latest) {
		t.Errorf("%v at %v: Latest = %v and Next = %v are not its neighbours", trigger, at, latest, next)
	}
}

func FuzzCron(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range cronCases() {
		f.Add(c[0], random.Uint32(), uint8(random.Uint32()))
	}
	for expr := range badCrons {
		f.Add(expr, uint32(0), uint8(0))
	}
	var zones []*time.Location
	for _, name := range oddZones {
		zones = append(zones, must(time.LoadLocation(name)))
	}
	f.Fuzz(func(t *testing.T, expr string, unix uint32, zone uint8) {
		trigger, err := schedule.Cron(expr, zones[int(zone)%len(zones)])
		if err == nil && strings.TrimSpace(expr) != schedule.Disabled {
			checkAround(t, trigger, time.Unix(int64(unix), 5))
		} else if err != nil && !errors.Is(err, shedlock.ErrConfig) {
			t.Errorf("%v does not wrap ErrConfig", err)
		}
	})
}

func TestFixedRateTicks(t *testing.T) {
	// Seven hours do not divide a day, nor the time from year 1 to the epoch.
	trigger := must(schedule.FixedRate(7 * time.Hour))
	if got, want := trigger.Next(instant("1970-01-02T00:00:00Z")), instant("1970-01-02T04:00:00Z"); !got.Equal(want) {
		t.Errorf("Next = %v, want %v", got, want)
	}
	for _, at := range []time.Time{time.Unix(0, 0), time.Unix(-1, 0), time.Unix(1_800_000_000, 1)} {
		checkAround(t, trigger, at)
	}
	for _, period := range []time.Duration{0, -time.Second, 1500 * time.Microsecond, 1 << 62} {
		if _, err := schedule.FixedRate(period); !errors.Is(err, shedlock.ErrConfig) {
			t.Errorf("FixedRate(%v) = %v, want ErrConfig", period, err)
		}
	}
}

func BenchmarkCron(b *testing.B) {
	zone, at := must(time.LoadLocation("America/New_York")), instant("2112-02-01T12:00:00Z")
	for name, expr := range map[string]string{"minute": "0 * * * * *", "day": "0 30 2 * * *", "decades": "* * * 29 2 MON"} {
		trigger := must(schedule.Cron(expr, zone))
		for method, find := range map[string]func(time.Time) time.Time{"Next": trigger.Next, "Latest": trigger.Latest} {
			b.Run(name+"/"+method, func(b *testing.B) {
				for b.Loop() {
					find(at)
				}
			})
		}
	}
}
