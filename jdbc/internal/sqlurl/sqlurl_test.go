package sqlurl

import (
	"testing"
	"time"
)

func TestParseZone(t *testing.T) {
	winter := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, want := range map[string]string{
		"utc": "+0000", "Asia/Shanghai": "+0800", "+08:00": "+0800", "08:00": "+0800", "GMT 8": "+0800", "UTC-3:30": "-0330", "+0545": "+0545",
		"Local": "", "Asia/Shangai": "", "+25": "", "../UTC": "",
	} {
		got := ""
		if zone, err := parseZone(name); err == nil {
			got = winter.In(zone).Format("-0700")
		}
		if got != want {
			t.Errorf("%q: got offset %q, want %q", name, got, want)
		}
	}
}
