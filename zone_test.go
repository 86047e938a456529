package shedlock_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

func TestParseZone(t *testing.T) {
	winter := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"": "+00:00", "utc": "+00:00", "Z": "+00:00", " Asia/Shanghai\r": "+08:00", "Etc/GMT+8": "-08:00",
		"GMT+8": "+08:00", "gmt-3": "-03:00", "GMT+5:30": "+05:30", "UTC+0545": "+05:45", "+08:00": "+08:00", "-0330": "-03:30",
		// A URL's query turns a plus sign into a space.
		"GMT 8": "+08:00", " 08:00": "+08:00",
	} {
		zone, err := shedlock.ParseZone(text)
		if err != nil {
			t.Errorf("ParseZone(%q): %v", text, err)
		} else if got := winter.In(zone).Format("-07:00"); got != want {
			t.Errorf("ParseZone(%q) is at %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"Mars/Olympus", "GMT+15", "+08:60", "GMT+", "../UTC"} {
		if _, err := shedlock.ParseZone(text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("ParseZone(%q) = %v, want an error that names it", text, err)
		}
	}
}
