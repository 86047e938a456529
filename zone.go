package shedlock

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// fixedZone also matches an offset with no sign, or a space for one, as that is
// what a URL's query makes of a plus sign.
var fixedZone = regexp.MustCompile(`(?i)^(?:UTC?|GMT)? ?([-+]?)(0?\d|1[0-4])(?::?([0-5]\d))?$`)

// ParseZone reads a time zone: an IANA name such as "Asia/Shanghai", "UTC", or a
// fixed offset as Java and Spring write it, such as "GMT+8", "GMT+5:30" or
// "+08:00". As in Java, GMT+8 is eight hours ahead of UTC, unlike the IANA zone
// Etc/GMT+8. The empty string is UTC.
//
// On a system without zone files, import time/tzdata.
func ParseZone(s string) (*time.Location, error) {
	s = strings.TrimSpace(s)
	switch strings.ToUpper(s) {
	case "", "UTC", "UT", "GMT", "Z":
		return time.UTC, nil
	}
	if parts := fixedZone.FindStringSubmatch(s); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi(parts[3])
		sign, seconds := "+", hours*3600+minutes*60
		if parts[1] == "-" {
			sign, seconds = "-", -seconds
		}
		return time.FixedZone(fmt.Sprintf("%s%02d:%02d", sign, hours, minutes), seconds), nil
	}
	zone, err := time.LoadLocation(s)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %.64q; write an IANA name with its capitals, such as Asia/Shanghai, or UTC, or an offset such as +08:00", s)
	}
	return zone, nil
}
