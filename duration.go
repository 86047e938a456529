package shedlock

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"
)

var (
	isoDuration = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^p(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:[.,]\d*)?)s)?)?$`)
	})
	errDurationRange  = errors.New("too long; the limit is about 292 years")
	errDurationSyntax = errors.New("write it like 90s, 1h30m, 1d, PT20M, or as milliseconds")
)

// ParseDuration reads a duration as Go writes it ("1h30m"), as ShedLock does
// ("10s", "1d", or bare milliseconds), or as ISO-8601 days and time ("PT20M",
// "P1DT2H", "PT0.5S"). Letter case and surrounding space do not matter, so "M"
// is always minutes. A day is 24 hours. Negative durations, months, years and
// overflow are errors.
func ParseDuration(s string) (time.Duration, error) {
	d, err := parseDuration(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "+"))
	if err != nil {
		return 0, fmt.Errorf("shedlock: bad duration %.64q: %w", s, err)
	}
	return d, nil
}

func parseDuration(s string) (time.Duration, error) {
	switch {
	case len(s) > 64 || s == "":
		return 0, errDurationSyntax
	case strings.Contains(s, "-"):
		return 0, errors.New("it must not be negative")
	case s[0] == 'p':
		return parseISO(s)
	case strings.Trim(s, digits) == "":
		return parseTerm(s, "ms")
	}
	var total time.Duration
	for s != "" {
		afterNumber := strings.TrimLeft(s, digits+".")
		next := strings.TrimLeft(afterNumber, "dhmsnuµμ")
		d, err := parseTerm(s[:len(s)-len(afterNumber)], afterNumber[:len(afterNumber)-len(next)])
		if err != nil {
			return 0, err
		}
		if total += d; total < 0 {
			return 0, errDurationRange
		}
		s = next
	}
	return total, nil
}

const digits = "0123456789"

func parseISO(s string) (time.Duration, error) {
	parts := isoDuration().FindStringSubmatch(strings.ReplaceAll(s, "+", ""))
	date, _, _ := strings.Cut(s[1:], "t")
	switch {
	case parts == nil && strings.HasSuffix(date, "m") && strings.Trim(date, digits) == "m":
		return 0, fmt.Errorf("that is months, which have no fixed length; for minutes write PT%s", strings.ToUpper(date))
	case parts == nil && strings.ContainsAny(date, "ymw"):
		return 0, errors.New("years, months and weeks are not supported; write days, like P7D, and put T before hours and minutes")
	case parts == nil || s == "p" || strings.HasSuffix(s, "t"):
		return 0, errDurationSyntax
	}
	var plain string
	for i, unit := range []string{"d", "h", "m", "s"} {
		if number := parts[i+1]; number != "" {
			plain += strings.Replace(number, ",", ".", 1) + unit
		}
	}
	return parseDuration(plain)
}

// parseTerm reads one number, of digits and points, in one unit.
func parseTerm(number, unit string) (time.Duration, error) {
	factor := time.Duration(1)
	if unit == "d" {
		factor, unit = 24, "h"
	}
	// The same term with zeros cannot overflow, which tells the two errors apart.
	shape := strings.Map(func(r rune) rune { return min(r, '0') }, number)
	if _, err := time.ParseDuration(shape + unit); err != nil || unit == "" {
		return 0, errDurationSyntax
	}
	d, err := time.ParseDuration(number + unit)
	if err != nil || d > math.MaxInt64/factor {
		return 0, errDurationRange
	}
	return d * factor, nil
}
